package iceberg

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	tables "github.com/apache/iceberg-go/table"

	"github.com/colid/colid/internal/config"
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

// notInCatalogs matches what the library refuses in a name, or would send to a REST catalog as an escape.
var notInCatalogs = regexp.MustCompile(`[/%\p{Cc}]|^\.\.?$`)

// nameOf writes such characters as Iceberg does in Avro's names. A directory has its own escapes.
func (t *target) nameOf(s sink.State) tables.Identifier {
	if t.properties["type"] == config.DirectoryCatalog {
		return tables.Identifier{s.Schema, s.Name}
	}
	escape := func(found string) string { return fmt.Sprintf("_x%X", found) }
	return tables.Identifier{notInCatalogs.ReplaceAllStringFunc(s.Schema, escape), notInCatalogs.ReplaceAllStringFunc(s.Name, escape)}
}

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

// claimName lists a name for an owner. It fails if another's table has the name, and returns the owner's if that has it.
func (t *target) claimName(ctx context.Context, owner string, name tables.Identifier) (*tables.Table, error) {
	list, err := t.nameList(ctx)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(name)
	if key := namePrefix(owner) + digest(string(text)); list.Properties()[key] == "" {
		t.naming.Lock()
		_, err = t.commit(ctx, list, list.FS, nil, []tables.Update{tables.NewSetPropertiesUpdate(iceberg.Properties{key: string(text)})})
		t.naming.Unlock()
	}
	if err != nil {
		return nil, err
	}
	existing, err := t.load(ctx, name)
	if isMissing(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	whose := "which colid did not create"
	switch other := existing.Properties()[ownerProperty]; other {
	case owner:
		return existing, nil
	case "":
	default:
		whose = "as the copy of " + other
	}
	return nil, sink.Blocked(sink.CodeTableExists, fmt.Sprintf("the target already has %s, %s", strings.Join(name, "."), whose),
		resolver.Fix{Note: fmt.Sprintf("rename or drop it, or keep the copy elsewhere with sinks.%s.schema", t.sink)})
}

// followName gives the table the name in its committed state. No catalog renames in a commit, so Open does this too.
func (t *table) followName(ctx context.Context) error {
	from, to := t.stored.Identifier(), t.nameOf(t.state)
	if !t.state.Exists() || slices.Equal(from, to) {
		return nil
	}
	renamed, err := t.claimName(ctx, t.owner, to) // which it has already, if the catalog ignores the letter case that has changed
	if err == nil && renamed == nil {
		renamed, err = t.rename(ctx, from, to)
	}
	if err != nil {
		return err
	}
	if renamed.Metadata().TableUUID() != t.stored.Metadata().TableUUID() {
		return sink.ErrFenced
	}
	t.stored, t.openFS = renamed, renamed.FS
	return nil
}

func (t *target) rename(ctx context.Context, from, to tables.Identifier) (*tables.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	t.ensureNamespace(ctx, to)
	renamed, err := t.catalog.RenameTable(ctx, from, to)
	if errors.Is(err, catalog.ErrTableAlreadyExists) {
		return nil, t.nameIsTaken(ctx, to, err)
	}
	return renamed, err
}

// nameIsTaken explains a catalog's refusal of a name that no table had a moment before.
func (t *target) nameIsTaken(ctx context.Context, name tables.Identifier, refusal error) error {
	if _, err := t.load(ctx, name); !isMissing(err) {
		return fmt.Errorf("%w: %w", sink.ErrFenced, refusal)
	}
	return sink.Blocked(sink.CodeTableExists, "the target already has "+strings.Join(name, ".")+", as a view or a folder",
		resolver.Fix{Note: "move it, or keep the copy elsewhere with sinks." + t.sink + ".schema"})
}
