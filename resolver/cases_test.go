package resolver_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/internal/testkit/manifest"
	"github.com/colid/colid/resolver"
)

var update = flag.Bool("update", false, "rewrite the output in testdata/*.txt")

// TestCases runs testdata/*.txt. A line "== title" starts a new table, "> " a command, "| " more of its input and
// "#" a comment. The other lines are the output. The commands are:
//
//	settings YAML           publish a table's block
//	row [@TIME] COLUMNS     resolve a row; columns are as for testkit.NewShape, joined by "; "
//	untimed, tombstone      the same for a row with no source time, and for a key alone
//	log KIND                give the rows from here on positions of postgresql or mysql
//	proof TABLE IDS         prove the rows from here on: each field's identity, with =NAME for its name in the first look
//	fixes                   the last finding's commands
//	fix N                   follow the Nth fix of the last finding, and try a held row again
//	undo                    take back the last fix
//	warnings [@TIME]        what an operator has yet to settle
//	columns                 the catalog
//	replay [COLUMN...]      resolve all rows so far for a new output, promoting these columns
//	compare                 judge each input line, "SOURCE into COLUMN"
//
// A time is RFC 3339, or a clock time on 2026-01-01. A row with none comes a minute after the one before, from 00:01.
// After the time may come #OFFSET, /PARTITION and "snapshot". A row with no offset comes 100 after the one before.
// An output field is written ID:name=source fields, with "!" if it is required.
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := runFile(t, strings.Split(strings.TrimSpace(strings.ReplaceAll(string(want), "\r", "")), "\n"))
			if *update {
				err = os.WriteFile(file, []byte(got), 0o600)
			} else if diff := gocmp.Diff(strings.ReplaceAll(string(want), "\r", ""), got); diff != "" {
				err = fmt.Errorf("-want +got, and -update rewrites the file:\n%s", diff)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func runFile(t *testing.T, lines []string) string {
	var out strings.Builder
	var c *tableCase
	dir := t.TempDir()
	for i, line := range lines {
		if line == "" || strings.ContainsAny(line[:1], "=>#") {
			fmt.Fprintln(&out, line)
		}
		if strings.HasPrefix(line, "== ") {
			c = &tableCase{t: t, dir: dir, title: line, out: &out, now: resolver.TimeOf(testkit.Epoch), output: "live"}
		}
		if command, found := strings.CutPrefix(line, "> "); found {
			verb, input, _ := strings.Cut(command, " ")
			for _, more := range lines[i+1:] {
				if !strings.HasPrefix(more, "| ") {
					break
				}
				fmt.Fprintln(&out, more)
				input += "\n" + more[2:]
			}
			c.run(verb, strings.TrimSpace(input))
		}
	}
	return out.String()
}

type tableCase struct {
	t          *testing.T
	dir, title string
	out        *strings.Builder

	yaml     string
	settings resolver.Settings
	table    resolver.Table
	output   string
	now      resolver.Time
	history  []resolver.Observation
	held     *resolver.Observation
	finding  resolver.Finding
	lastKey  string

	log       resolver.Log
	offset    int64
	partition int32
	snapshot  bool
	marks     [4]resolver.Mark
	proof     *resolver.Proof
	beforeFix *tableCase
}

func (c *tableCase) print(format string, args ...any) { fmt.Fprintf(c.out, format+"\n", args...) }

func (c *tableCase) must(err error) {
	if err != nil {
		c.t.Fatalf("%s: %v", c.title, err)
	}
}

func (c *tableCase) run(verb, input string) {
	switch verb {
	case "settings":
		c.publish(input)
	case "row", "untimed", "tombstone":
		seen := c.observe(verb, c.takePlace(c.takeTime(input)))
		c.history = append(c.history, seen)
		c.resolve(seen)
	case "fix":
		number, err := strconv.Atoi(input)
		c.must(err)
		c.follow(c.finding.Fixes[number-1])
	case "new": // colid fix --new, with no place
		decided, err := resolver.Decide(c.table, c.settings, &c.history[len(c.history)-1], resolver.Decision{New: []string{input}})
		c.must(err)
		c.print("decided at %v", decided.Positions())
	case "log":
		c.log = resolver.Log(input)
	case "proof":
		c.prove(strings.Fields(input))
	case "fixes":
		for _, fix := range c.finding.Fixes {
			c.print("    %s", cmp.Or(fix.Command, strings.Join(strings.Fields(fix.Manifest), " "), fix.Note))
		}
	case "undo":
		c.table, c.settings, c.yaml = resolver.Undo(c.table, c.beforeFix.table), c.beforeFix.settings, c.beforeFix.yaml
		c.resolve(c.history[len(c.history)-1])
	case "warnings":
		c.takeTime(input)
		c.report("warning", resolver.Warnings(c.table, c.settings, c.now)...)
	case "columns":
		c.printColumns()
	case "replay":
		c.replay(strings.Fields(input))
	case "compare":
		for line := range strings.Lines(input) {
			source, column, _ := strings.Cut(strings.TrimSpace(line), " into ")
			verdict := resolver.Compare(c.observe("row", "x "+source).Fields[0].Type, c.observe("row", "x "+column).Fields[0].Type)
			c.print("%s into %s: %s", source, column, []string{"same", "fits", "widens", "incompatible"}[verdict])
		}
	default:
		c.t.Fatalf("%s: unknown command %s", c.title, verb)
	}
}

func (c *tableCase) takeTime(input string) (rest string) {
	if c.now += 60_000; !strings.HasPrefix(input, "@") {
		return input
	}
	text, rest, _ := strings.Cut(input[1:], " ")
	if !strings.Contains(text, "T") {
		text = "2026-01-01T" + text + ":00Z"
	}
	at, err := time.Parse(time.RFC3339, text)
	c.must(err)
	c.now = resolver.TimeOf(at)
	return rest
}

func (c *tableCase) takePlace(input string) (rest string) {
	c.offset, c.partition, c.snapshot = c.offset+100, 0, false
	for {
		word, rest, _ := strings.Cut(input, " ")
		number, _ := strconv.Atoi(word[1:])
		switch {
		case word[0] == '#':
			c.offset = int64(number)
		case word[0] == '/':
			c.partition = int32(number)
		case word == "snapshot":
			c.snapshot = true
		default:
			return input
		}
		input = rest
	}
}

// prove takes "doubt" in place of the identities for a change that the source cannot explain.
// Then each or=1,2 is a reading, the likeliest first, and each at=OFFSET a likely place.
func (c *tableCase) prove(words []string) {
	c.proof = &resolver.Proof{Table: words[0]}
	for _, word := range words[1:] {
		id, was, hasWas := strings.Cut(word, "=")
		if id == "doubt" {
			c.proof.Doubt = "it was not watched"
			_, _ = fmt.Sscanf(was, "%d-%d", &c.proof.From.Offset, &c.proof.Through.Offset) // the range is optional
			continue
		}
		if id == "or" {
			c.proof.Readings = append(c.proof.Readings, strings.Split(was, ","))
			continue
		}
		if id == "at" {
			offset, err := strconv.ParseInt(was, 10, 64)
			c.must(err)
			c.proof.Candidates = append(c.proof.Candidates, resolver.Position{Offset: offset})
			continue
		}
		c.proof.Columns = append(c.proof.Columns, id)
		if hasWas {
			c.proof.Was = append(c.proof.Was, was)
		}
	}
}

func (c *tableCase) observe(verb, columns string) resolver.Observation {
	shape := testkit.NewShape("t", strings.Split(columns, "; ")...)
	seen := resolver.Observation{Time: c.now, Untimed: verb != "row", Tombstone: verb == "tombstone"}
	if c.log != "" && verb == "row" {
		seen.Log, seen.Position, seen.Snapshot, seen.Proof = c.log, resolver.Position{Offset: c.offset}, c.snapshot, c.proof
		seen.Partition = c.partition
	}
	if !seen.Tombstone {
		value, err := avroid.Parse(shape.Envelope)
		c.must(err)
		seen.Fields = value.Fields()
	}
	if shape.Key != "" {
		key, err := avroid.Parse(shape.Key)
		c.must(err)
		seen.Key, seen.KeyRecord = key.Fields(), key.Name()
	}
	return seen
}

func (c *tableCase) publish(text string) {
	settings, err := manifest.Load(c.dir, text)
	if err != nil {
		_, detail, _ := strings.Cut(err.Error(), ": ")
		c.print("invalid: %s", detail)
		return
	}
	if r, err := resolver.Apply(c.table, settings, c.output); c.accept(r, err) {
		c.yaml, c.settings = text, settings
	}
}

// accept prints an outcome, and stores its table unless it is blocked.
func (c *tableCase) accept(r resolver.Resolution, err error) bool {
	if blocked, found := errors.AsType[*resolver.BlockedError](err); found {
		c.report("blocked", blocked.Finding)
		return false
	}
	c.must(errors.Join(err, r.Table.Validate()))
	for _, change := range r.Changes {
		if len(c.table.Columns) > 0 {
			c.print("%s", change.Message)
		}
	}
	c.report("warning", r.Warnings...)
	c.table = r.Table
	return true
}

func (c *tableCase) report(kind string, findings ...resolver.Finding) {
	for _, f := range findings {
		c.print("%s %s: %s", kind, f.Code, f.Message)
		c.finding = f
	}
}

func (c *tableCase) resolve(seen resolver.Observation) {
	seen.Output, seen.Mark, c.held = c.output, c.marks[seen.Partition], &seen
	r, err := resolver.Resolve(c.table, c.settings, seen)
	if !c.accept(r, err) {
		return
	}
	if !seen.Tombstone {
		if _, within := r.Reach.Locate(&resolver.Mark{}, seen.Position, seen.Time, seen.Snapshot); !within && seen.Position == (resolver.Position{Offset: r.Position.Offset}) {
			c.t.Errorf("%s: the record at %s is out of its own reach", c.title, r.Position)
		}
		c.marks[seen.Partition].Advance(r.Position, seen.Time, seen.Snapshot)
	}
	if restored := c.table.Stored().Restored(); !gocmp.Equal(restored, c.table, cmpopts.EquateEmpty()) {
		c.t.Errorf("%s: the table is another once it is stored: %s", c.title, gocmp.Diff(c.table, restored))
	}
	c.held, seen.Approved, seen.Mark = nil, false, c.marks[seen.Partition]
	if again, err := resolver.Resolve(c.table, c.settings, seen); err != nil || again.Changed || !gocmp.Equal(again.Row, r.Row, cmpopts.EquateEmpty()) {
		c.t.Errorf("%s: the same record resolves otherwise the second time (%v): %s", c.title, err, gocmp.Diff(r.Table, again.Table))
	}
	c.printMapping(seen, r)
}

func (c *tableCase) printMapping(seen resolver.Observation, r resolver.Resolution) {
	if r.Ignored {
		c.print("the table is left out")
		return
	}
	if !seen.Tombstone {
		c.print("row %s", layout(r.Row.Columns, seen.Fields, r.Row.Bindings))
	}
	// A key is shown when it is news.
	key := layout(r.Key.Columns, seen.Key, r.Key.Bindings)
	if key != c.lastKey && c.lastKey != "" || seen.Tombstone {
		c.print("key %s", key)
	}
	c.lastKey = key
}

func layout(columns []resolver.OutputColumn, fields []resolver.Field, bindings []resolver.Binding) string {
	var parts []string
	for _, column := range columns {
		part := fmt.Sprintf("%d:%s", column.ID, column.Name)
		if column.InnerIDs != nil {
			part += fmt.Sprint(column.InnerIDs)
		}
		if column.Required {
			part += "!"
		}
		separator, inner := "=", ""
		for i, b := range bindings {
			if b.Column == column.Shows {
				part, separator = part+separator+fields[i].Name, "+"
				inner = layout(column.Fields, fields[i].Fields, b.Fields)
			}
		}
		if inner != "" {
			part += "{" + inner + "}"
		}
		parts = append(parts, part)
	}
	for i, b := range bindings {
		if b.Quarantined {
			parts = append(parts, "("+fields[i].Name+" quarantined)")
		} else if !slices.ContainsFunc(columns, func(c resolver.OutputColumn) bool { return c.Shows == b.Column }) {
			parts = append(parts, "("+fields[i].Name+" left out)")
		}
	}
	return strings.Join(parts, " ")
}

func (c *tableCase) follow(fix resolver.Fix) {
	c.beforeFix = new(*c)
	for line := range strings.Lines(cmp.Or(fix.Manifest, fix.Command)) {
		c.print("    %s", strings.TrimSuffix(line, "\n"))
	}
	if fix.Manifest == "" {
		c.table = resolver.Approve(c.table)
	} else {
		text, err := manifest.Paste(c.yaml, fix.Manifest)
		c.must(err)
		c.publish(text)
	}
	if c.held != nil {
		c.held.Approved = fix.Manifest == ""
		c.resolve(*c.held)
	}
}

func (c *tableCase) printColumns() {
	for _, column := range c.table.Columns {
		var line strings.Builder
		fmt.Fprintf(&line, "%d %s %s", column.ID, c.table.Path(column.ID), column.Type)
		for _, fact := range []struct {
			holds bool
			text  string
		}{
			{column.Key, "key"},
			{column.DroppedAt() != 0, "dropped by " + column.DroppedAt().String()},
			{column.CompanionOf != 0, fmt.Sprint("companion of ", column.CompanionOf)},
			{column.MirrorOf != 0, fmt.Sprint("mirror of ", column.MirrorOf)},
			{column.MergedInto != 0, fmt.Sprint("merged into ", column.MergedInto)},
		} {
			if fact.holds {
				line.WriteString(", " + fact.text)
			}
		}
		c.print("%s", line.String())
	}
}

func (c *tableCase) replay(promote []string) {
	output := c.output + ".replayed"
	h, err := resolver.ResolveHistory(c.table, c.settings, c.history, output, promote)
	if !c.accept(resolver.Resolution{Table: h.Table}, err) {
		return
	}
	c.output, c.held = output, nil
	for i, step := range h.Steps {
		c.printMapping(c.history[i], step)
	}
}
