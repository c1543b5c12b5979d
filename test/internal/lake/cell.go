package lake

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Null is how a null is printed, as by PostgreSQL's COPY.
const Null = `\N`

// A cell is a value as a reader gives it. Dates are in days and times in microseconds.
type cell struct {
	Kind, Text string
	Items      []*cell
}

func texts(cells []*cell) []string {
	all := make([]string, len(cells))
	for i, c := range cells {
		all[i] = c.String()
	}
	return all
}

// String follows PostgreSQL, so that a copy can be compared with its source as text.
func (c *cell) String() string {
	if c == nil {
		return Null
	}
	number, _ := strconv.ParseInt(c.Text, 10, 64) // of the kinds that have one
	switch c.Kind {
	case "float":
		return floatText(c.Text, 32, 1e6)
	case "double":
		return floatText(c.Text, 64, 1e15)
	case "date":
		return timeText(number, math.MaxInt32, time.Unix(number*86400, 0), "-01-02")
	case "time":
		return time.UnixMicro(number).UTC().Format("15:04:05.999999")
	case "timestamp":
		return timeText(number, math.MaxInt64, time.UnixMicro(number), "-01-02 15:04:05.999999")
	case "timestamptz":
		return timeText(number, math.MaxInt64, time.UnixMicro(number), "-01-02 15:04:05.999999-07")
	case "list":
		return "{" + strings.Join(elements(c.Items), ",") + "}"
	case "struct":
		return "(" + strings.Join(elements(c.Items), ",") + ")"
	}
	return c.Text
}

func floatText(text string, bits int, exponentFrom float64) string {
	value, err := strconv.ParseFloat(text, 64)
	size := math.Abs(value)
	switch {
	case err != nil:
		return err.Error()
	case math.IsInf(value, 0):
		return map[bool]string{true: "Infinity", false: "-Infinity"}[value > 0]
	case size >= exponentFrom || size > 0 && size < 1e-4:
		return strconv.FormatFloat(value, 'e', -1, bits)
	}
	return strconv.FormatFloat(value, 'f', -1, bits)
}

func timeText(number, infinity int64, t time.Time, afterYear string) string {
	switch t = t.UTC(); {
	case number == infinity:
		return "infinity"
	case number == -infinity:
		return "-infinity"
	case t.Year() < 1:
		return fmt.Sprintf("%04d%s BC", 1-t.Year(), t.Format(afterYear))
	}
	return fmt.Sprintf("%04d%s", t.Year(), t.Format(afterYear))
}

func elements(items []*cell) []string {
	all := texts(items)
	for i, text := range all {
		switch {
		case items[i] == nil:
			all[i] = "NULL"
		case items[i].Items == nil && (text == "" || text == "NULL" || strings.ContainsAny(text, `{},"\ `)):
			all[i] = `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
		}
	}
	return all
}
