package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/colid/colid/internal/catalog/edit"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/evidence/look"
	"github.com/colid/colid/internal/evidence/statement"
	"github.com/colid/colid/resolver"
)

// An Entry is one revision of one table, whole. Once stored or returned it is never changed.
type Entry struct {
	// Format is the one that the revision was stored in.
	Format int `json:"format"`
	// ID never changes. It is the table's first topic, with a number if another table had that topic before.
	ID string `json:"id,omitempty"`
	// Topic is the newest of the table's source topics.
	Topic string `json:"topic"`
	// Base is the revision that the entry was built on. Only the first entry on a base counts.
	Base int `json:"base"`
	// Writer is random, so that a writer can tell whether its entry won.
	Writer string    `json:"writer"`
	At     time.Time `json:"at"`
	// Changes say, for people, what the entry did.
	Changes []string `json:"changes,omitempty"`
	State

	stored stored
}

// Revision counts the entries that have won for this table. It is zero for one that has none.
func (e *Entry) Revision() int { return e.Base + 1 }

// State is everything that is stored about a table. It holds results, never inputs that later code might judge differently.
type State struct {
	Settings config.Table `json:"settings"`
	// SettingsReadAt is when the config file that Settings come from was read.
	SettingsReadAt time.Time `json:"settings_read_at,omitzero"`
	// Applied has a digest of each version of the settings that has ever been published.
	Applied []string       `json:"applied,omitempty"`
	Table   resolver.Table `json:"table"`
	// Outputs is keyed by output topic.
	Outputs map[string]Output `json:"outputs,omitempty"`
	Skips   []Skip            `json:"skips,omitempty"`
	// Fixes are the runs of colid fix that can still be taken back, or whose change is unsettled again. The newest is last.
	Fixes []Fix `json:"fixes,omitempty"`
	// Looks are what PostgreSQL has said of the table's columns.
	Looks look.History `json:"looks,omitzero"`
	// Statements is what MySQL's history topic has said of the table.
	Statements statement.Timeline `json:"statements,omitzero"`
	// Refresh is the newest snapshot that colid has asked Debezium for.
	Refresh Refresh `json:"refresh,omitzero"`
	Route
}

// A Refresh is a request that Debezium snapshot the table again.
type Refresh struct {
	// ID is the signal's, and At when it was taken on. Sent says that the signal topic has it.
	ID   string    `json:"id"`
	At   time.Time `json:"at"`
	Sent bool      `json:"sent,omitempty"`
	// Change names the source's newest change of the table at that time.
	Change string `json:"change,omitempty"`
	// Covers names the rewrites that this or an earlier snapshot has brought over.
	Covers []string `json:"covers,omitempty"`
	// Finished says that the snapshot is known to have ended before any later change.
	Finished bool `json:"finished,omitempty"`
	// Repeated says that the request before this one brought no row.
	Repeated bool `json:"repeated,omitempty"`
}

// A Fix is one run of colid fix, with what it takes to undo it.
type Fix struct {
	// Flags are those of the command, such as --rename a=b.
	Flags string    `json:"flags"`
	At    time.Time `json:"at"`
	// Revision is the table's last revision before the fix.
	Revision int `json:"revision"`
	// Before and After are the rules in force without the fix and with it.
	Before resolver.Settings `json:"before"`
	After  resolver.Settings `json:"after"`
	// Offsets are, by source partition, those of the first records that can have been written under the fix.
	Offsets []int64 `json:"offsets,omitempty"`
	// Held is the record that showed the change. It is nil if the fix answered a warning.
	Held   *RecordID `json:"held,omitempty"`
	Undone bool      `json:"undone,omitempty"`
	// Unproven says that the source could not place that record, so the rows near it may be on the wrong side of the change.
	Unproven bool `json:"unproven,omitempty"`
}

// A RecordID names one record of one of the table's source topics.
type RecordID struct {
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// A Skip is an operator's leave to pass held records.
type Skip struct {
	// Topic may be empty for the table's first.
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition"`
	// From and Through are offsets, both included.
	From    int64     `json:"from"`
	Through int64     `json:"through"`
	Code    string    `json:"code"`
	At      time.Time `json:"at"`
	// HeldSince is when the hold began. A lost position is excused for that one hold only.
	HeldSince time.Time `json:"held_since,omitzero"`
}

// SkippedIn returns the newest Skip that covers a hold.
func (s *State) SkippedIn(topic string, partition int32, offset int64, code string) (Skip, bool) {
	for _, skip := range slices.Backward(s.Skips) {
		inTopic := skip.Topic == topic || skip.Topic == "" && s.beganIn(topic)
		if inTopic && skip.Partition == partition && skip.Code == code && offset >= skip.From && offset <= skip.Through {
			return skip, true
		}
	}
	return Skip{}, false
}

// A DamageError says that the catalog cannot be trusted. Nothing may go on, since IDs could be reused.
type DamageError struct{ Problem, Fix string }

func (e *DamageError) Error() string { return e.Problem + ": " + e.Fix }

// Restore is the fix for a catalog that has lost entries.
const Restore = "column IDs could be reused, so colid stops. Delete the catalog topic and restore an export with colid catalog import"

// A Change is the next revision of a table while it is being made. Its maps and slices
// are shared with the revision before, so replace them and never write into them.
type Change struct {
	State
	notes []string
}

// Note adds a line to the table's history.
func (c *Change) Note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// next runs a change on an entry. It returns nil if the state stays as it is.
func (e *Entry) next(change func(*Change) error) (*Entry, error) {
	c := Change{State: e.State}
	if err := change(&c); err != nil {
		return nil, err
	}
	if edit.Same(&e.State, &c.State) {
		return nil, nil
	}
	if c.Table.LastID < e.Table.LastID {
		return nil, fmt.Errorf("%s: the last ID would fall from %d to %d, and IDs are never reused", e.Topic, e.Table.LastID, c.Table.LastID)
	}
	next := &Entry{
		Format: Format, ID: cmp.Or(e.ID, e.Topic), Topic: c.newestTopic(e.Topic),
		Base: e.Revision(), At: time.Now().UTC(), Changes: c.notes, State: c.State,
	}
	return next, c.Table.Validate()
}

func blank(id string) *Entry { return &Entry{Format: Format, ID: id, Topic: id, Base: -1} }
