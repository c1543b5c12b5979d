package postgres

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/sink"
)

const (
	secondsPerDay = 24 * 60 * 60
	// PostgreSQL's first date, the date of its last timestamp, and its last date, in days since 1970.
	firstDay = -2_440_588
	lastDay  = 106_762_939
	lastDate = 2_145_042_905
)

var (
	errTooFine    = errors.New("it has digits finer than a microsecond")
	errOutOfRange = errors.New("it is out of PostgreSQL's range")
)

// timeEncoder writes a count of days, or of fractions of a second with so many digits.
func timeEncoder(digits int, typ string) sink.Encoder {
	if typ == "date" {
		return appendDays
	}
	unit := int64(math.Pow10(digits))
	return func(dst []byte, v avroid.Value) ([]byte, error) {
		count := v.Int()
		if typ == timestampType || typ == timestamptzType {
			return appendTimestamp(dst, count, unit, typ == timestamptzType)
		}
		seconds, nanos := count/unit, count%unit*(1e9/unit)
		switch {
		case nanos%1000 != 0:
			return dst, errTooFine
		case typ == timeType && (count < 0 || count > secondsPerDay*unit):
			return dst, errOutOfRange
		case typ == timeType:
			return appendClock(dst, seconds, nanos), nil
		}
		// Each part has its own sign, so that no IntervalStyle reads it otherwise.
		dst = append(strconv.AppendInt(dst, seconds/secondsPerDay, 10), " days +"...)
		if count < 0 {
			dst[len(dst)-1], seconds, nanos = '-', -seconds, -nanos
		}
		return appendClock(dst, seconds%secondsPerDay, nanos), nil
	}
}

func appendDays(dst []byte, v avroid.Value) ([]byte, error) {
	switch days := v.Int(); {
	case days >= firstDay && days <= lastDate:
		dst, era := appendDate(dst, days*secondsPerDay)
		return append(dst, era...), nil
	case sink.InfiniteDate(days) > 0:
		return append(dst, "infinity"...), nil
	case sink.InfiniteDate(days) < 0:
		return append(dst, "-infinity"...), nil
	}
	return dst, errOutOfRange
}

func appendTimestamp(dst []byte, count, unit int64, zoned bool) ([]byte, error) {
	seconds, nanos := count/unit, count%unit*(1e9/unit)
	if nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	switch infinity := sink.InfiniteTimestamp(count, unit); {
	case infinity > 0:
		return append(dst, "infinity"...), nil
	case infinity < 0:
		return append(dst, "-infinity"...), nil
	case nanos%1000 != 0:
		return dst, errTooFine
	case seconds < firstDay*secondsPerDay || seconds >= (lastDay+1)*secondsPerDay:
		return dst, errOutOfRange
	}
	dst, era := appendDate(dst, seconds)
	dst = appendClock(append(dst, ' '), (seconds%secondsPerDay+secondsPerDay)%secondsPerDay, nanos)
	if zoned {
		dst = append(dst, 'Z')
	}
	return append(dst, era...), nil
}

// appendDate also returns what must follow the whole value.
func appendDate(dst []byte, seconds int64) (_ []byte, era string) {
	y, month, day := time.Unix(seconds, 0).UTC().Date()
	dst, era = appendYear(dst, y)
	return appendPair(append(appendPair(append(dst, '-'), int64(month)), '-'), int64(day)), era
}

// appendYear takes an ISO year, in which the year before 1 is 0.
func appendYear(dst []byte, y int) (_ []byte, era string) {
	if y <= 0 {
		y, era = 1-y, " BC"
	}
	for place := 1000; place > y; place /= 10 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(y), 10), era
}

func appendPair(dst []byte, n int64) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func appendClock(dst []byte, seconds, nanos int64) []byte {
	dst = append(appendPair(dst, seconds/3600), ':')
	dst = append(appendPair(dst, seconds/60%60), ':')
	dst = appendPair(dst, seconds%60)
	if micros := nanos / 1000; micros != 0 {
		dst = appendPair(appendPair(appendPair(append(dst, '.'), micros/10000), micros/100%100), micros%100)
	}
	return dst
}

// appendISO rewrites what PostgreSQL would refuse or round in an ISO 8601 date or time.
func appendISO(dst, text []byte, typ string) ([]byte, error) {
	if _, fraction, found := bytes.Cut(text, []byte(".")); found {
		digits := fraction[:len(fraction)-len(bytes.TrimLeft(fraction, "0123456789"))]
		if len(bytes.TrimRight(digits, "0")) > 6 {
			return dst, errTooFine
		}
	}
	if typ != timestamptzType && typ != timetzType {
		text = bytes.TrimSuffix(text, []byte("Z"))
	}
	if typ == timeType || typ == timetzType || len(text) == 0 {
		return append(dst, text...), nil
	}
	end := 1 + bytes.IndexByte(text[1:], '-')
	if end == 0 { // an infinity
		return append(dst, text...), nil
	}
	y, err := strconv.Atoi(string(text[:end]))
	if err != nil {
		return dst, errors.New("it is not a date")
	}
	dst, era := appendYear(dst, y)
	return append(append(dst, text[end:]...), era...), nil
}
