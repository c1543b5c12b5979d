package iceberg

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"

	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/sink"
)

func sinkWith(properties map[string]string) *config.Config {
	settings := config.Sink{Iceberg: map[string]config.Secret{}}
	for key, value := range properties {
		settings.Iceberg[key] = config.Secret{Value: value}
	}
	return &config.Config{Name: "shop", Sinks: map[string]config.Sink{"lake": settings}}
}

// openTable takes over the lake's one table, and returns a function that commits a name for it.
func (l lake) openTable() (commitName func(name string) error) {
	target, err := Open(l.ctx, sinkWith(map[string]string{"type": config.DirectoryCatalog, "warehouse": l.dir}), "lake", l.log())
	l.must(err)
	opened, state, err := target.Open(l.ctx, "id")
	l.must(err)
	l.t.Cleanup(opened.Close)
	return func(name string) error {
		before := state
		state.Schema, state.Name = "public", name
		if err := opened.Write(l.ctx, &sink.Batch{Before: before, After: state}); err != nil {
			return err
		}
		return opened.Commit(l.ctx)
	}
}

func TestAStaleWorkerCreatesNoSecondCopyUnderAFormerName(t *testing.T) {
	l := newLake(t)
	stale, successor := l.openTable(), l.openTable()
	l.must(successor("orders"))
	l.must(successor("sales"))
	err := stale("orders")
	if _, statErr := os.Lstat(filepath.Join(l.dir, "public", "orders")); !errors.Is(err, sink.ErrFenced) || statErr == nil {
		t.Errorf("the stale worker got %v, and its table %v", err, statErr)
	}
}

func TestATableGoesOnWhereTheCatalogIgnoresLetterCase(t *testing.T) {
	l := newLake(t)
	commitName := l.openTable()
	l.must(commitName("orders"))
	if err := os.Symlink("orders", filepath.Join(l.dir, "public", "Orders")); !errors.Is(err, os.ErrExist) {
		l.must(err)
	}
	l.must(commitName("Orders"))
	l.must(l.openTable()("Orders"))
	if got := l.load("Orders").CurrentSnapshot().SequenceNumber; got != 3 {
		t.Errorf("the table has %d commits", got)
	}
}

func TestARenameToTheNameOfAFolderIsHeld(t *testing.T) {
	l := newLake(t)
	commitName := l.openTable()
	l.must(commitName("orders"))
	l.must(os.Mkdir(filepath.Join(l.dir, "public", "sales"), 0o755))
	err := commitName("sales")
	if finding, _, _ := outcome.FindingOf(err); finding.Code != sink.CodeTableExists || !strings.Contains(finding.Message, "public.sales") {
		t.Errorf("got %v", err)
	}
}

func TestACatalogGetsNamesThatItAccepts(t *testing.T) {
	rest := target{properties: iceberg.Properties{"type": config.RESTCatalog}}
	name := rest.nameOf(sink.State{Schema: "..", Name: "in/out 100%\tä.b"})
	if err := catalog.ValidateTableIdentifier(name); err != nil || name[0] != "_x2E2E" || name[1] != "in_x2Fout 100_x25_x09ä.b" {
		t.Errorf("got %q: %v", name, err)
	}
}
