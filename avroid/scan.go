package avroid

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/colid/colid/resolver"
)

// A Cursor holds one scanned record. Reuse it, from one goroutine at a time; the zero Cursor is ready.
type Cursor struct {
	// Time is the record's source time, or zero if it carries none.
	Time resolver.Time
	// Position is the record's place in its database's log, with no epoch, or zero if it carries none.
	Position resolver.Position
	// Snapshot marks a row with a position that a snapshot read. Its Time is the connector's.
	Snapshot bool
	// TxID is PostgreSQL's 32-bit transaction ID, or zero.
	TxID int64
	// Routed counts the values of the new row image that the last Append sent to companions.
	Routed int

	// schema is that of the last Scan, if it succeeded.
	schema *Schema
	buf    []byte
	// starts has, for each reader's fields, where the field starts, and then where the record ends.
	starts []int32
	// deleted marks a flat row that stands for a delete, and checking a row image that is new.
	deleted, checking bool
	emptyItems        int
	problem, field    string

	// Room for conversions.
	number, remainder big.Int
	text              []byte
}

// Scan checks that body is exactly one value of the schema, and notes where its fields lie.
// The Cursor refers to body until the next Scan. The error, if any, is a *RecordError.
func (s *Schema) Scan(c *Cursor, body []byte) error {
	size, err := s.ScanFirst(c, body)
	if err == nil && size != len(body) {
		c.schema = nil
		return &RecordError{Code: CodeMalformed, Message: fmt.Sprintf("%d bytes follow the end of the record", len(body)-size)}
	}
	return err
}

// ScanFirst is Scan for the first of several values in a row, as container files hold them. It returns the value's size.
func (s *Schema) ScanFirst(c *Cursor, values []byte) (int, error) {
	if len(values) > maxRecordBytes {
		return 0, &RecordError{Code: CodeMalformed, Message: fmt.Sprintf("it is larger than the limit of %d MiB", maxRecordBytes>>20)}
	}
	c.buf, c.Time, c.deleted, c.emptyItems = values, 0, false, 0
	c.schema = nil
	c.reserve(s.slots)
	end := s.reader.scan(c, 0)
	if end < 0 {
		return 0, c.takeError()
	}
	c.schema = s
	s.readSourceFields(c)
	return end, nil
}

func (c *Cursor) takeError() error {
	err := &RecordError{Code: CodeMalformed, Column: c.field, Message: c.problem}
	c.problem, c.field = "", ""
	return err
}

func (c *Cursor) reserve(slots int) {
	if len(c.starts) < slots {
		c.starts = slices.Grow(c.starts, slots-len(c.starts))[:slots]
	}
}

type scanOp uint8

const (
	opOther scanOp = iota
	opText
	opLong
	opInt
	opRecord
	opInner // a record whose own fields are noted too
	opDeleted
)

// A reader notes where the fields of one record start, in its own part of Cursor.starts.
type reader struct {
	record *node
	base   int
	steps  []step
	forms  []usualForm
}

type step struct {
	op scanOp
	// tagged is 1 for a union of null and one type, and nullTag is the byte that selects null.
	tagged  byte
	nullTag byte
	typ     *node
	inner   *reader
}

func newReader(record *node, slots *int) *reader {
	r := &reader{record: record, base: *slots, steps: make([]step, len(record.fields)), forms: make([]usualForm, len(record.fields))}
	*slots += len(record.fields) + 1
	for i, f := range record.fields {
		s := step{typ: f.typ}
		if len(f.typ.of) == 2 && f.typ.nullAt() >= 0 {
			s.tagged, s.nullTag, s.typ = 1, byte(2*f.typ.nullAt()), f.typ.bare()
		}
		switch s.typ.kind {
		case kindString, kindBytes:
			s.op = opText
		case kindLong:
			s.op = opLong
		case kindInt:
			s.op = opInt
		case kindRecord:
			s.op = opRecord
		}
		r.steps[i], r.forms[i] = s, usualFormOf(s)
	}
	return r
}

// watchDeleted makes the scan look at a text field that can mark a flat row as deleted.
func (r *reader) watchDeleted(name string) {
	if found := r.slot(name, opText); found.step != nil {
		found.step.op, r.forms[found.index-r.base] = opDeleted, noUsualForm
	}
}

const (
	problemShort  = "the record ends too soon"
	problemBranch = "a union's branch is out of range"
	problemNumber = "a number is too long"
)

// scan returns where the record ends, or -1. Fields in their usual form are passed in runs, and scanField checks all others.
func (r *reader) scan(c *Cursor, at int) int {
	steps := r.steps
	starts := c.starts[r.base:][:len(steps)+1]
	for i := 0; ; i++ {
		i, at = skipUsual(c.buf, r.forms, starts, i, at)
		if at > len(c.buf) {
			return r.fail(c, i-1, problemShort)
		}
		starts[i] = int32(at)
		if i == len(steps) {
			return at
		}
		at = steps[i].scanField(c, at)
		if at < 0 {
			return r.fail(c, i, c.problem)
		}
	}
}

func (s *step) scanField(c *Cursor, at int) int {
	if s.tagged == 1 {
		at++
		switch {
		case at > len(c.buf):
			return c.fail(problemShort)
		case c.buf[at-1] == s.nullTag:
			return at
		case c.buf[at-1] != s.nullTag^2:
			return c.fail(problemBranch)
		}
	}
	if s.op == opInner {
		return s.inner.scan(c, at)
	}
	end := c.skip(s.typ, at, 0)
	if s.op == opDeleted && end >= 0 {
		text, _ := c.span(at)
		c.deleted = c.deleted || string(text) == "true" || string(text) == "d"
	}
	return end
}

func (r *reader) fail(c *Cursor, field int, problem string) int {
	if c.field == "" {
		c.field = r.record.fields[field].name
	}
	return c.fail(problem)
}
