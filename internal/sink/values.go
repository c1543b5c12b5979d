package sink

import (
	"math"
	"slices"
	"strings"

	"github.com/colid/colid/resolver"
)

// Debezium's names for the types that the resolver knows only by name.
const (
	VariableDecimal = "io.debezium.data.VariableScaleDecimal"
	Point           = "io.debezium.data.geometry.Point"
	BitString       = "io.debezium.data.Bits"
	ISODate         = "io.debezium.time.IsoDate"
	ISOTime         = "io.debezium.time.IsoTime"
	ISOTimestamp    = "io.debezium.time.IsoTimestamp"
	ISOInterval     = "io.debezium.time.Interval"
	Year            = "io.debezium.time.Year"
)

// The JDBC driver's marks for infinite timestamps. Debezium sends them in any unit coarser than nanoseconds,
// and its older versions divide them by 1000 for milliseconds.
const (
	driverInfinity      = 9223372036825200000
	driverMinusInfinity = -9223372036832400000
)

// An infinite date overflows on its way to days since 1970, to a number that depends on Debezium's version and on its snapshot's driver.
var (
	infiniteDays      = []int64{2146033979, -2147472692, -622191234, -622191233}
	minusInfiniteDays = []int64{-2147472691, -625821272}
)

// InfiniteDate returns 1 for the days that stand for infinity, -1 for minus infinity, and else 0.
func InfiniteDate(days int64) int {
	switch {
	case slices.Contains(infiniteDays, days):
		return 1
	case slices.Contains(minusInfiniteDays, days):
		return -1
	}
	return 0
}

// InfiniteTimestamp is InfiniteDate for a count of which unit make a second.
func InfiniteTimestamp(count, unit int64) int {
	switch coarse := unit < 1e9; {
	case count == math.MaxInt64, coarse && count == driverInfinity, unit == 1000 && count == driverInfinity/1000:
		return 1
	case count == math.MinInt64, coarse && count == driverMinusInfinity, unit == 1000 && count == driverMinusInfinity/1000:
		return -1
	}
	return 0
}

// IsUnsigned reports whether a long is MySQL's unsigned one, in which a negative number stands for one above 2^63.
func IsUnsigned(t resolver.Type) bool {
	name := strings.ToUpper(t.Native.Type)
	return t.Kind == resolver.Long && t.Meaning == "" && (name == "SERIAL" || strings.HasPrefix(name, "BIGINT UNSIGNED"))
}

// AppendBits appends the digits of bytes that have the lowest bit first. A bit string of no declared length has lost its leading zeros on the way.
func AppendBits(dst, data []byte, length int) []byte {
	const longestDeclared = 83_886_080
	bit := func(i int) byte {
		if i/8 >= len(data) {
			return 0
		}
		return data[i/8] >> (i % 8) & 1
	}
	used := 8 * len(data)
	for used > 0 && bit(used-1) == 0 {
		used--
	}
	if length > longestDeclared {
		length = 0
	}
	for i := max(length, used) - 1; i >= 0; i-- {
		dst = append(dst, '0'+bit(i))
	}
	return dst
}
