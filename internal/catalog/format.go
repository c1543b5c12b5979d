package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/colid/colid/internal/catalog/edit"
	"github.com/colid/colid/resolver"
)

// Format is the version of the entries that this release writes, and the newest that it reads.
//
// In format 1, every entry has the whole state. In format 2, an entry has the edits to the revision before it.
// Once the edits since the last whole state outweigh that state, the next entry is a whole one again, a checkpoint.
// So checkpoints cost no more than the edits do, and a reader applies no more edits than one state's worth.
const Format = 2

// A record is an entry as the log has it.
type record struct {
	Format int `json:"format"`
	// Table is the table's ID. Format 1 knew tables by their topics alone, hence the name.
	Table   string    `json:"topic"`
	Base    int       `json:"base"`
	Writer  string    `json:"writer"`
	At      time.Time `json:"at,omitzero"`
	Changes []string  `json:"changes,omitempty"`

	// A record has one of these three.
	Checkpoint json.RawMessage `json:"checkpoint,omitempty"`
	Edits      []edit.Edit     `json:"edits,omitempty"`
	Part       *part           `json:"part,omitempty"`

	text    []byte
	offset  int64
	unknown error
}

func (r *record) isWhole() bool { return r.Format == 1 || r.Checkpoint != nil }

// stored is what the next entry of a table builds on, beside its State.
type stored struct {
	// allowance is how many bytes of edits may follow before a checkpoint is due.
	allowance int
	// unknown names a field that a newer release has written, and that State lacks.
	unknown error
}

func unreadable(cause error) error {
	return &DamageError{Problem: fmt.Sprintf("the catalog has an entry that cannot be read (%v)", cause), Fix: Restore}
}

func checkFormat(format int) error {
	if format <= Format {
		return nil
	}
	return &DamageError{
		Problem: fmt.Sprintf("the catalog has an entry of the newer format %d, and this release reads up to %d", format, Format),
		Fix:     "upgrade colid",
	}
}

// parse reads a text into a record or an Entry. A field that the type lacks comes back as unknown, and is no error.
func parse[T any](text []byte, into *T) (unknown, err error) {
	err = edit.Unmarshal(text, into)
	if errors.Is(err, edit.ErrUnknownField) {
		return err, nil
	}
	if err != nil {
		var version struct{ Format int }
		_ = json.Unmarshal(text, &version) // a newer format need not fit our types
		return nil, cmp.Or(checkFormat(version.Format), unreadable(err))
	}
	return nil, nil
}

func checkHeader(format int, table string, base int) error {
	if err := checkFormat(format); err != nil {
		return err
	}
	if format < 1 || table == "" || base < 0 {
		return unreadable(errors.New("it lacks its format or its topic"))
	}
	return nil
}

// parseRecord leaves a whole state unread, since a later one may replace it.
func parseRecord(text []byte) (*record, error) {
	r := &record{}
	unknown, err := parse(text, r)
	if err != nil {
		return nil, err
	}
	if err := checkHeader(r.Format, r.Table, r.Base); err != nil {
		return nil, err
	}
	if !r.isWhole() && len(r.Edits) == 0 && r.Part == nil {
		return nil, unreadable(errors.New("it has neither a checkpoint nor edits"))
	}
	r.text, r.unknown = text, unknown
	return r, nil
}

// after returns the revision that a table's records lead to. Only the first of them may be whole.
func (e *Entry) after(records []*record) (*Entry, error) {
	s, last := e.stored, records[len(records)-1]
	var base State
	switch {
	case records[0].isWhole():
		var err error
		base, s, err = records[0].wholeState()
		if err != nil {
			return nil, err
		}
		records = records[1:]
	case e.Revision() == 0:
		return nil, unreadable(errors.New("it has edits, and no state before it"))
	default:
		base = e.mapTables(resolver.Table.Stored)
	}
	var edits []edit.Edit
	for _, r := range records {
		edits = append(edits, r.Edits...)
		s.allowance -= len(r.text)
		s.unknown = cmp.Or(s.unknown, r.unknown)
	}
	state, err := edit.Apply(base, edits)
	if errors.Is(err, edit.ErrUnknownField) {
		s.unknown, err = err, nil
	}
	if err == nil {
		err = state.validate()
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return &Entry{
		Format: last.Format, ID: e.ID, Topic: state.newestTopic(e.ID), Base: last.Base, Writer: last.Writer, At: last.At, Changes: last.Changes,
		State: state.mapTables(resolver.Table.Restored), stored: s,
	}, nil
}

// wholeState gives format 1 no allowance. Edits so never build on a migration, which a later release might do differently.
func (r *record) wholeState() (State, stored, error) {
	if r.Format == 1 {
		var e Entry
		unknown, err := parse(r.text, &e)
		return e.State, stored{unknown: unknown}, err
	}
	var state State
	unknown, err := parse(r.Checkpoint, &state)
	return state, stored{allowance: len(r.Checkpoint), unknown: cmp.Or(unknown, r.unknown)}, err
}

// encode returns the text of the entry that follows base, or nil if the two differ in their views alone.
func (e *Entry) encode(base *Entry) ([]byte, error) {
	before, state := base.mapTables(resolver.Table.Stored), e.mapTables(resolver.Table.Stored)
	edits, err := edit.Diff(&before, &state)
	if err != nil || len(edits) == 0 {
		return nil, err
	}
	if err := base.checkAllIsKnown(); err != nil {
		return nil, err
	}
	r := record{Format: Format, Table: e.ID, Base: e.Base, Writer: e.Writer, At: e.At, Changes: e.Changes, Edits: edits}
	text, err := json.Marshal(r)
	if err != nil || len(text) <= base.stored.allowance {
		return text, err
	}
	r.Edits = nil
	if r.Checkpoint, err = json.Marshal(state); err != nil {
		return nil, err
	}
	return json.Marshal(r)
}

// checkAllIsKnown keeps a table from being written again without a field that a newer release has given it.
func (e *Entry) checkAllIsKnown() error {
	if e.stored.unknown == nil {
		return nil
	}
	return &DamageError{
		Problem: fmt.Sprintf("the entry of %s has the %v, so a newer release wrote it, and this one would lose that", e.Topic, e.stored.unknown),
		Fix:     "upgrade colid",
	}
}

// mapTables returns the state with each of its tables converted: its own, and those of its replays' plans.
func (s *State) mapTables(convert func(resolver.Table) resolver.Table) State {
	c := Change{State: *s}
	c.Table = convert(s.Table)
	for topic, out := range s.Outputs {
		if out.Replay != nil && out.Replay.Plan != nil {
			replay, plan := *out.Replay, *out.Replay.Plan
			plan.Table = convert(plan.Table)
			replay.Plan, out.Replay = &plan, &replay
			c.SetOutput(topic, out)
		}
	}
	return c.State
}

func (s *State) validate() error {
	err := errors.Join(s.Table.Validate(), s.Route.validate())
	for _, out := range s.Outputs {
		if out.Replay != nil && out.Replay.Plan != nil {
			err = errors.Join(err, out.Replay.Plan.Table.Validate())
		}
	}
	return err
}

// Encode returns an entry whole, as an export has it.
func Encode(e *Entry) ([]byte, error) {
	if err := e.checkAllIsKnown(); err != nil {
		return nil, err
	}
	whole := *e
	whole.Format, whole.State = Format, e.mapTables(resolver.Table.Stored)
	return json.Marshal(whole)
}

// Decode reads what Encode has written, or an entry of format 1.
func Decode(text []byte) (*Entry, error) {
	e := &Entry{}
	unknown, err := parse(text, e)
	if err != nil {
		return nil, err
	}
	e.ID, e.stored.unknown = cmp.Or(e.ID, e.Topic), unknown
	if err := cmp.Or(checkHeader(e.Format, e.Topic, e.Base), e.checkAllIsKnown()); err != nil {
		return nil, err
	}
	if err := e.validate(); err != nil {
		return nil, unreadable(err)
	}
	e.State = e.mapTables(resolver.Table.Restored)
	return e, nil
}
