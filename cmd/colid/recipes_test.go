package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
)

var fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

// Each recipe runs block by block: SQL writes to the source, YAML replaces the table's settings,
// a console block must print what it shows, and a text block is the whole of the topic that its first line names.
func TestRecipes(t *testing.T) {
	t.Parallel()
	sections := strings.Split(manualPage(t, "recipes.md"), "\n## ")
	for _, section := range sections[1:] {
		title, _, _ := strings.Cut(section, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			r := &recipe{desk: &desk{Cluster: testkit.Start(t), t: t}}
			for _, block := range fencedBlock.FindAllStringSubmatch(sections[0]+section, -1) {
				switch text := block[2]; block[1] {
				case "sql":
					for statement := range strings.Lines(text) {
						r.executeSQL(strings.TrimSpace(statement))
					}
					r.catchUp()
				case "yaml":
					r.replaceSettings(text)
				case "console":
					for _, example := range strings.Split("\n"+text, "\n$ colid ")[1:] {
						r.expectAsShown(example)
					}
				case "text":
					r.expectTopic(text)
				default:
					t.Fatalf("nothing runs a %s block", block[1])
				}
			}
		})
	}
}

// A recipe is a desk that remembers the inserted rows, for an UPDATE to write again.
type recipe struct {
	*desk
	inserted []testkit.Values
}

// catchUp does what a running worker would.
func (d *desk) catchUp() {
	d.t.Helper()
	if status, out := d.exactly("run", "--until-caught-up", "--config", d.Config); status == 1 {
		d.t.Fatal(out)
	}
}

var topicsLine = regexp.MustCompile(`(?m)^topics: .*\n`)

// replaceSettings also restarts the worker if the lines change its topics, as the page tells the reader to.
func (r *recipe) replaceSettings(lines string) {
	r.t.Helper()
	r.configure("")
	if !topicsLine.MatchString(lines) {
		r.addToConfig(lines)
		return
	}
	r.WriteFile("colid.yaml", topicsLine.ReplaceAllString(r.configText(), "")+lines)
	r.catchUp()
}

func (r *recipe) expectAsShown(example string) {
	r.t.Helper()
	command, shown, _ := strings.Cut(example, "\n")
	arguments := strings.Fields(command)
	status, out := r.exactly(append(arguments, "--config", r.Config)...)
	out = strings.NewReplacer(" --config "+r.Config, "", r.Config, cli.DefaultConfig).Replace(out)
	pattern := strings.NewReplacer("\\.\\.\\.\n", ".*", `\.\.\.`, ".*").Replace(regexp.QuoteMeta(strings.TrimSpace(shown)))
	if status == 1 || !regexp.MustCompile("(?s)^"+pattern+"$").MatchString(strings.TrimSpace(out)) {
		r.t.Errorf("colid %s exits %d, and prints:\n%s\nThe page shows:\n%s", command, status, out, shown)
	}
	if slices.Contains([]string{"apply", "fix", "skip"}, arguments[0]) && !slices.Contains(arguments, "--dry-run") {
		r.catchUp()
	}
}

func (r *recipe) expectTopic(block string) {
	r.t.Helper()
	heading, shown, _ := strings.Cut(block, "\n")
	var rows strings.Builder
	for _, m := range r.Read(strings.TrimPrefix(heading, "# ")) {
		fmt.Fprintln(&rows, m.After())
	}
	if diff := cmp.Diff(shown, rows.String()); diff != "" {
		r.t.Errorf("%s (-page +got):\n%s", heading, diff)
	}
}

var (
	sqlCreate = regexp.MustCompile(`^CREATE TABLE orders \((.*)\);$`)
	sqlInsert = regexp.MustCompile(`^INSERT INTO \w+ VALUES \((.*)\);$`)
	sqlUpdate = regexp.MustCompile(`^UPDATE orders SET (\w+) = (\w+)::text;$`)
	sqlMove   = regexp.MustCompile(`^ALTER TABLE orders RENAME TO (\w+);$`)
	sqlWords  = strings.NewReplacer("ALTER TABLE orders ", "", "RENAME COLUMN", "rename", "ADD COLUMN", "add", "DROP COLUMN", "drop",
		"ALTER COLUMN", "retype", " TO ", " ", " TYPE ", " ", "PRIMARY KEY", "key", "bigint", "long", "text", "string", ";", "")
)

func (r *recipe) executeSQL(statement string) {
	switch {
	case strings.HasPrefix(statement, "-- at "):
		r.orders.At(strings.TrimPrefix(statement, "-- at "))
	case sqlCreate.MatchString(statement):
		columns := sqlWords.Replace(sqlCreate.FindStringSubmatch(statement)[1])
		r.orders = r.Table("shop.orders", 0, strings.Split(columns, ", ")...).WithLog(resolver.PostgreSQL)
		r.CreateTopic("shop.orders", 1, "retention.ms="+strconv.FormatInt((time.Since(testkit.Epoch)+7*24*time.Hour).Milliseconds(), 10))
		r.configure("")
	case sqlInsert.MatchString(statement):
		values := sqlValues(sqlInsert.FindStringSubmatch(statement)[1])
		r.orders.Insert(values...)
		r.inserted = append(r.inserted, r.orders.Row(values...))
	case sqlUpdate.MatchString(statement):
		columns := sqlUpdate.FindStringSubmatch(statement)
		for _, row := range r.inserted {
			row[columns[1]] = fmt.Sprint(row[columns[2]])
			r.orders.Update(nil, row)
		}
	case sqlMove.MatchString(statement):
		r.orders.Source.Table = sqlMove.FindStringSubmatch(statement)[1]
		r.orders.Topic = "shop." + r.orders.Source.Table
		r.CreateTopic(r.orders.Topic, 1)
	default:
		r.orders.Alter(sqlWords.Replace(statement))
	}
}

func sqlValues(list string) (values []any) {
	for literal := range strings.SplitSeq(list, ", ") {
		if number, err := strconv.Atoi(literal); err == nil {
			values = append(values, number)
		} else {
			values = append(values, strings.Trim(literal, "'"))
		}
	}
	return values
}

// The example's files are used as they are, but for the addresses.
func TestExampleConfig(t *testing.T) {
	t.Parallel()
	d := &desk{Cluster: testkit.Start(t), t: t}
	d.must(os.CopyFS(d.Dir, os.DirFS("../../examples")))
	text, err := os.ReadFile(d.Config)
	d.must(err)
	d.WriteFile("colid.yaml", strings.NewReplacer("localhost:9092", d.Brokers()[0], "http://localhost:8081", d.RegistryURL()).Replace(string(text)))
	d.addToConfig(`http: {listen: "off"}`)
	d.Table("shop.public.orders", 1, "id int key", "client_id long", "shipping struct<zip:string>").Insert(1, 100, testkit.Values{"zip": "0150"})
	d.Table("shop.public.payments", 1, "id int key", "amount decimal(10,2)").Insert(1, nil)
	d.Table("shop.public.page_views", 1, "id int key").Raw(nil, []byte("junk"))

	d.run(2, "schema_contract.null_in_required_column")
	if row := d.Read("canonical.shop.public.orders")[0].After().Plain(); row != `id=1 customer_id=100 shipping={postcode="0150"}` {
		t.Errorf("the order is %s", row)
	}
	if letters := d.Records("dead-letter.shop.public.page_views"); len(letters) != 1 || string(letters[0].Value) != "junk" {
		t.Errorf("the dead letters are %v", letters)
	}
}
