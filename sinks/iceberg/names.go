package iceberg

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	tables "github.com/apache/iceberg-go/table"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

// nameListTable has no rows. Its properties are each name that a copy has had or was about to get, so that a copy
// is found without loading all of a catalog's tables. They are only ever added, so a stale worker spoils none.
var nameListTable = tables.Identifier{"_colid", "tables"}

// ownerProperty says whose copy a table is.
const ownerProperty = "colid.table"

func (t *target) ownerOf(id string) string { return t.pipeline + "/" + t.sink + "/" + id }

func digest(text string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(text))) }

func namePrefix(owner string) string { return "colid.name." + digest(owner) + "." }

func nameOf(s sink.State) tables.Identifier { return tables.Identifier{s.Schema, s.Name} }

func (t *target) nameList(ctx context.Context) (*tables.Table, error) {
	t.naming.Lock()
	defer t.naming.Unlock()
	list, err := t.load(ctx, nameListTable)
	if !isMissing(err) {
		return list, err
	}
	list, err = t.create(ctx, nameListTable, iceberg.Properties{"comment": "colid finds its tables by the properties of this one."})
	if err == nil {
		return list, nil
	}
	if list, loadErr := t.load(ctx, nameListTable); loadErr == nil { // another worker was first
		return list, nil
	}
	return nil, err
}

// find returns an owner's table, or nil.
func (t *target) find(ctx context.Context, owner string) (*tables.Table, error) {
	list, err := t.nameList(ctx)
	if err != nil {
		return nil, err
	}
	prefix := namePrefix(owner)
	for key, text := range list.Properties() {
		var name tables.Identifier
		if !strings.HasPrefix(key, prefix) || json.Unmarshal([]byte(text), &name) != nil {
			continue
		}
		switch found, err := t.load(ctx, name); {
		case isMissing(err):
		case err != nil:
			return nil, err
		case found.Properties()[ownerProperty] == owner:
			return found, nil
		}
	}
	return nil, nil
}

// claimName lists a name that is free.
func (t *target) claimName(ctx context.Context, owner string, name tables.Identifier) error {
	list, err := t.nameList(ctx)
	if err != nil {
		return err
	}
	text, _ := json.Marshal(name)
	if key := namePrefix(owner) + digest(string(text)); list.Properties()[key] == "" {
		t.naming.Lock()
		_, err = t.commit(ctx, list, list.FS, nil, []tables.Update{tables.NewSetPropertiesUpdate(iceberg.Properties{key: string(text)})})
		t.naming.Unlock()
	}
	if err != nil {
		return err
	}
	existing, err := t.load(ctx, name)
	if isMissing(err) {
		return nil
	}
	if err != nil {
		return err
	}
	whose := "which colid did not create"
	switch other := existing.Properties()[ownerProperty]; other {
	case owner:
		return sink.ErrFenced
	case "":
	default:
		whose = "as the copy of " + other
	}
	return sink.Blocked(sink.CodeTableExists, fmt.Sprintf("the target already has %s, %s", strings.Join(name, "."), whose),
		resolver.Fix{Note: fmt.Sprintf("rename or drop it, or keep the copy elsewhere with sinks.%s.schema", t.sink)})
}

// followName gives the table the name in its committed state. No catalog renames in a commit, so Open does this too.
func (t *table) followName(ctx context.Context) error {
	from, to := t.stored.Identifier(), nameOf(t.state)
	if !t.state.Exists() || slices.Equal(from, to) {
		return nil
	}
	if err := t.claimName(ctx, t.owner, to); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	t.ensureNamespace(ctx, to)
	renamed, err := t.catalog.RenameTable(ctx, from, to)
	if errors.Is(err, catalog.ErrTableAlreadyExists) {
		return sink.ErrFenced
	}
	if err != nil {
		return err
	}
	t.stored, t.openFS = renamed, renamed.FS
	return nil
}
