package iceberg

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/sink"
)

const (
	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
	// Iceberg has no infinities. These and their negatives stand for them, as they do in DuckDB's Parquet files.
	infiniteDays   = math.MaxInt32
	infiniteMicros = math.MaxInt64
)

var (
	errTooFine    = errors.New("it has digits finer than a microsecond")
	errOutOfRange = errors.New("it is out of Iceberg's range")
	errNotATime   = errors.New("it is not a date or time in ISO 8601")
)

var infinities = map[string]int64{"infinity": 1, "-infinity": -1}

func appendDays(dst []byte, days int64) []byte {
	if sign := sink.InfiniteDate(days); sign != 0 {
		days = int64(sign) * infiniteDays
	}
	return appendInt(dst, days)
}

// microsecondEncoder reads a count of fractions of a second with so many digits.
func microsecondEncoder(digits int, to kind) sink.Encoder {
	unit, isTimestamp := int64(math.Pow10(digits)), to == kindTimestamp || to == kindTimestampTz
	return func(dst []byte, v avroid.Value) ([]byte, error) {
		count := v.Int()
		if sign := sink.InfiniteTimestamp(count, unit); sign != 0 && isTimestamp {
			return appendInt(dst, int64(sign)*infiniteMicros), nil
		}
		if unit == 1e6 && to != kindTime {
			return appendInt(dst, count), nil
		}
		return appendMicros(dst, count/unit, count%unit*(1e9/unit), to)
	}
}

func appendMicros(dst []byte, seconds, nanos int64, to kind) ([]byte, error) {
	const maxSeconds = math.MaxInt64/1_000_000 - 1
	micros := seconds*1e6 + nanos/1000
	switch {
	case nanos%1000 != 0:
		return dst, errTooFine
	case max(seconds, -seconds) > maxSeconds, to == kindTime && (micros < 0 || micros >= microsPerDay):
		return dst, errOutOfRange
	}
	return appendInt(dst, micros), nil
}

// appendISO reads a date, a time or a timestamp as Debezium writes it in text.
func appendISO(dst []byte, text string, to kind) ([]byte, error) {
	switch sign := infinities[text]; {
	case to == kindTime:
		text = "1970-01-01T" + strings.TrimSuffix(text, "Z") + "Z"
	case sign != 0 && to == kindDate:
		return appendInt(dst, sign*infiniteDays), nil
	case sign != 0:
		return appendInt(dst, sign*infiniteMicros), nil
	case to == kindDate:
		text = strings.TrimSuffix(text, "Z") + "T00:00:00Z"
	case to == kindTimestamp && !strings.HasSuffix(text, "Z"):
		text += "Z"
	}
	at, err := parseTimestamp(text)
	if err != nil {
		return dst, errNotATime
	}
	if to != kindDate {
		return appendMicros(dst, at.Unix(), int64(at.Nanosecond()), to)
	}
	days := at.Unix() / secondsPerDay
	if max(days, -days) >= infiniteDays {
		return dst, errOutOfRange
	}
	return appendInt(dst, days), nil
}

// parseTimestamp also reads a year with a sign or with more than four digits, by way of the calendar's cycle of 400 years.
func parseTimestamp(text string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339Nano, text)
	if err == nil || text == "" {
		return at, err
	}
	end := 1 + strings.IndexByte(text[1:], '-')
	year, err := strconv.ParseInt(text[:end], 10, 32)
	if err != nil {
		return at, err
	}
	alike := 2000 + year%400
	at, err = time.Parse(time.RFC3339Nano, strconv.FormatInt(alike, 10)+text[end:])
	return at.UTC().AddDate(int(year-alike), 0, 0), err
}
