package avroid

import (
	"slices"

	"github.com/colid/colid/resolver"
)

// A slot is a field that is read after the scan. The zero slot is a field that the schema lacks.
type slot struct {
	step  *step
	index int
}

// sourceSlots are the fields of Debezium's source block that say where a row is from.
type sourceSlots struct {
	log                                     resolver.Log
	lsn, sequence, file, pos, row, txID, op slot
	// table has the server's name, the database, the schema and the table.
	table [4]slot
}

// findSource looks for the source's fields in a record, under each prefix in turn: flattening adds them to the row.
func findSource(r *reader, prefixes ...string) sourceSlots {
	find := func(name string, op scanOp) slot {
		for _, prefix := range prefixes {
			if found := r.slot(prefix+name, op); found.step != nil {
				return found
			}
		}
		return slot{}
	}
	s := sourceSlots{
		lsn: find("lsn", opLong), sequence: find("sequence", opText), txID: find("txId", opLong),
		file: find("file", opText), pos: find("pos", opLong), row: find("row", opInt),
		table: [4]slot{find("name", opText), find("db", opText), find("schema", opText), find("table", opText)},
	}
	switch {
	case s.lsn.step != nil:
		s.log = resolver.PostgreSQL
	case s.file.step != nil && s.pos.step != nil:
		s.log = resolver.MySQL
	}
	return s
}

// findPosition prepares the scan to read positions. source is nil for a flat row.
func (s *Schema) findPosition(source *reader) {
	if source == nil {
		s.source = findSource(s.reader, "__source_", "__")
		s.source.op = s.reader.slot("__op", opDeleted)
		return
	}
	s.source = findSource(source, "")
	s.source.op = s.reader.slot("op", opText)
	s.sourceBlock = s.reader.slot("source", opInner)
}

func (r *reader) slot(name string, op scanOp) slot {
	if i := r.record.field(name); i >= 0 && r.steps[i].op == op {
		return slot{step: &r.steps[i], index: r.base + i}
	}
	return slot{}
}

// start returns where the field's value starts, or -1 if there is none.
func (s slot) start(c *Cursor) int {
	if s.step == nil {
		return -1
	}
	at := int(c.starts[s.index])
	if s.step.tagged == 1 && c.buf[at] == s.step.nullTag {
		return -1
	}
	return at + int(s.step.tagged)
}

func (s slot) number(c *Cursor) int64 {
	at := s.start(c)
	if at < 0 {
		return 0
	}
	value, _ := c.long(at)
	return max(value, 0)
}

func (s slot) text(c *Cursor) []byte {
	at := s.start(c)
	if at < 0 {
		return nil
	}
	for c.buf[at] >= 0x80 { // past the length, since the next field's start tells as much
		at++
	}
	return c.buf[at+1 : c.starts[s.index+1]]
}

func (s *Schema) hasSource(c *Cursor) bool {
	return s.sourceBlock.step == nil || s.sourceBlock.start(c) >= 0
}

// readSourceFields reads the time and the position of a scanned record.
func (s *Schema) readSourceFields(c *Cursor) {
	c.Position, c.Snapshot, c.TxID = resolver.Position{}, false, 0
	if !s.hasSource(c) {
		return
	}
	c.Time = resolver.Time(min(s.time.number(c), 1<<61))
	if s.source.log == "" {
		return
	}
	from := &s.source
	c.Snapshot = string(from.op.text(c)) == "r"
	if from.log == resolver.MySQL {
		c.Position = resolver.Position{File: lastNumber(from.file.text(c)), Offset: from.pos.number(c), Row: int(from.row.number(c))}
		return
	}
	c.Position.Offset, c.TxID = from.lsn.number(c), from.txID.number(c)
	if c.Position.Offset == 0 { // as in an incremental snapshot
		c.Position.Offset, c.Snapshot = lastNumber(from.sequence.text(c)), true
	}
}

// lastNumber returns the last run of digits in a text, such as binlog.000003 or ["24023128",null], or zero.
func lastNumber(text []byte) (number int64) {
	const maxDigits = 18
	unit, digits := int64(1), 0
	for _, b := range slices.Backward(text) {
		isDigit := b >= '0' && b <= '9'
		if digits == maxDigits || digits > 0 && !isDigit {
			break
		}
		if isDigit {
			number += unit * int64(b-'0')
			unit *= 10
			digits++
		}
	}
	return number
}

// Log returns the kind of log whose positions the schema's records carry, if any.
func (s *Schema) Log() resolver.Log { return s.source.log }

// A Source is the table that a row is from. What the record does not say is empty.
type Source struct {
	// Server is Debezium's topic.prefix.
	Server, Database, Schema, Table string
}

// Source returns the table that the scanned row is from.
func (c *Cursor) Source() Source {
	if c.schema == nil || !c.schema.hasSource(c) {
		return Source{}
	}
	t := &c.schema.source.table
	return Source{string(t[0].text(c)), string(t[1].text(c)), string(t[2].text(c)), string(t[3].text(c))}
}

// IsFrom reports whether Source would return s. It allocates nothing.
func (c *Cursor) IsFrom(s *Source) bool {
	if c.schema == nil || !c.schema.hasSource(c) {
		return *s == Source{}
	}
	t := &c.schema.source.table
	return string(t[3].text(c)) == s.Table && string(t[2].text(c)) == s.Schema &&
		string(t[1].text(c)) == s.Database && string(t[0].text(c)) == s.Server
}
