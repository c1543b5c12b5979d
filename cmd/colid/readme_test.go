package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/resolver"
)

func readmeBlock(t *testing.T, language string) string {
	t.Helper()
	for _, block := range fencedBlock.FindAllStringSubmatch(manualPage(t, "../README.md"), -1) {
		if block[1] == language {
			return block[2]
		}
	}
	t.Fatalf("the README has no %s block", language)
	return ""
}

func TestReadmeShowsWhatTheDemoPrints(t *testing.T) {
	rest, _ := expectLine(t, 0, "demo")
	for part := range strings.SplitSeq(readmeBlock(t, "text"), "...\n") {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("the demo lacks:\n%s", part)
		}
	}
}

func TestReadmeSettlesARename(t *testing.T) {
	fix, _, _ := strings.Cut(strings.TrimPrefix(readmeBlock(t, "console"), "$ colid "), "\n")
	c, initLine := startForInit(t)
	orders := c.Table("shop.public.orders", 1, "id int key", "client_id long").WithLog(resolver.PostgreSQL)
	orders.Insert(1, 100)
	expectRun(t, 0, initLine)
	expectRun(t, 0, "check")
	expectRun(t, 0, "run --until-caught-up")

	orders.Alter("rename client_id customer_id")
	orders.Insert(2, 200)
	expectRun(t, 0, "run --until-caught-up")
	expectRun(t, 0, "fix", "colid "+fix)
	expectRun(t, 0, fix)
	orders.Insert(3, 300)
	expectRun(t, 0, "run --until-caught-up")
	if row := c.Read("canonical.shop.public.orders")[2].After().String(); row != "1:id=3 2:customer_id=300 4:client_id=300" {
		t.Errorf("the row is %s", row)
	}
}

func TestReadmeConfiguresASourceAndASink(t *testing.T) {
	lines := readmeBlock(t, "yaml")
	t.Setenv("SHOP_URL", "postgres://colid@127.0.0.1/shop")
	t.Setenv("COPY_URL", "postgres://colid@127.0.0.1/copy")
	c, initLine := startForInit(t)
	c.Table("shop.public.orders", 1, "id int key").Insert(1)
	expectRun(t, 0, initLine)
	written, err := os.ReadFile(cli.DefaultConfig)
	if err != nil {
		t.Fatal(err)
	}
	c.WriteFile(cli.DefaultConfig, string(written)+lines)
	cfg := loadWritten(t)
	if _, found := cfg.Sources["shop"]; !found {
		t.Error("the config has no source shop")
	}
	if _, found := cfg.Sinks["copy"]; !found {
		t.Error("the config has no sink copy")
	}
}

func TestReadmeListsEveryPage(t *testing.T) {
	_, table, _ := strings.Cut(manualPage(t, "../README.md"), "\n## Manual\n")
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no page: %v", err)
	}
	for _, page := range pages {
		if !strings.Contains(table, "(docs/"+filepath.Base(page)+")") {
			t.Errorf("the README's table lacks %s", filepath.Base(page))
		}
	}
}
