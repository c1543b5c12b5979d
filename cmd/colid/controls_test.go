package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/testkit"
)

// A desk is an operator's: a cluster with the table orders, and the command line.
type desk struct {
	*testkit.Cluster
	t      *testing.T
	orders *testkit.Table
}

// newDesk also makes the test parallel.
func newDesk(t *testing.T, partitions int32, settings string) *desk {
	t.Helper()
	t.Parallel()
	return openDesk(t, partitions, settings)
}

func openDesk(t *testing.T, partitions int32, settings string) *desk {
	t.Helper()
	d := &desk{Cluster: testkit.Start(t), t: t}
	d.orders = d.Table("orders", partitions, "id int key", "client_id long", "code int")
	d.configure(settings)
	return d
}

func (d *desk) configure(settings string) { d.Configure(settings, `http: {listen: "off"}`) }

// exactly runs a command line as it is, and returns its status and both outputs.
func (d *desk) exactly(arguments ...string) (int, string) {
	var out deskOutput
	return cli.Execute(d.t.Context(), newRootCommand(), arguments, &out, &out), out.text.String()
}

type deskOutput struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *deskOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

// expect runs a command on the desk's config, and checks its status and that it says each text.
func (d *desk) expect(status int, command string, texts ...string) string {
	d.t.Helper()
	got, out := d.exactly(append(strings.Fields(command), "--config", d.Config)...)
	if got != status {
		d.t.Fatalf("colid %s: status %d, want %d\n%s", command, got, status, out)
	}
	for _, text := range texts {
		if !strings.Contains(out, text) {
			d.t.Fatalf("colid %s does not say %q:\n%s", command, text, out)
		}
	}
	return out
}

func (d *desk) run(status int, texts ...string) {
	d.t.Helper()
	d.expect(status, "run --until-caught-up", texts...)
}

// startWorker runs a worker until the test ends.
func (d *desk) startWorker() {
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan int)
	go func() {
		done <- cli.Execute(ctx, newRootCommand(), []string{"run", "--config", d.Config, "--instance-id", "night-shift"}, io.Discard, io.Discard)
	}()
	d.t.Cleanup(func() {
		stop()
		if status := <-done; status != 0 {
			d.t.Errorf("the worker exited with %d", status)
		}
	})
}

func reportOf[T any](d *desk, command string) (report T) {
	d.t.Helper()
	var out, problems strings.Builder
	cli.Execute(d.t.Context(), newRootCommand(), append(strings.Fields(command), "--format", "json", "--config", d.Config), &out, &problems)
	if err := json.Unmarshal([]byte(out.String()), &report); err != nil {
		d.t.Fatalf("colid %s: %v\n%s%s", command, err, &out, &problems)
	}
	return report
}

func (d *desk) status() control.TableStatus {
	d.t.Helper()
	return reportOf[control.Report](d, "status --topic orders").Tables[0]
}

// paste takes the fix whose note has some words from what a command printed. It runs a command as it stands,
// and adds settings to the file and applies them.
func (d *desk) paste(printed, words string) {
	d.t.Helper()
	fix := regexp.MustCompile(`(?m)^# .*` + regexp.QuoteMeta(words) + `.*\n((?:.+\n)+)`).FindStringSubmatch(printed)
	if fix == nil {
		d.t.Fatalf("no fix says %q:\n%s", words, printed)
	}
	if command, found := strings.CutPrefix(fix[1], "colid "); found {
		if status, out := d.exactly(strings.Fields(command)...); status != 0 {
			d.t.Fatalf("%s: status %d\n%s", fix[1], status, out)
		}
		return
	}
	d.addToConfig(fix[0])
	d.expect(0, "apply", "Published")
}

func (d *desk) addToConfig(lines string) {
	d.t.Helper()
	text, err := os.ReadFile(d.Config)
	d.must(err)
	d.WriteFile("colid.yaml", string(text)+lines)
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *desk) rows() (rows []string) {
	d.t.Helper()
	for _, m := range d.Read("canonical.orders") {
		rows = append(rows, m.After().String())
	}
	return rows
}

func (d *desk) expectRows(want ...string) {
	d.t.Helper()
	if diff := cmp.Diff(want, d.rows()); diff != "" {
		d.t.Fatalf("the output (-want +got):\n%s", diff)
	}
}

func (d *desk) expectLastRow(want string) {
	d.t.Helper()
	if rows := d.rows(); len(rows) == 0 || rows[len(rows)-1] != want {
		d.t.Fatalf("the output does not end in %s:\n%s", want, strings.Join(rows, "\n"))
	}
}

// expectDeadLetters checks the source offsets of the dead letters, in order of partition.
func (d *desk) expectDeadLetters(offsets ...string) {
	d.t.Helper()
	var got []string
	for _, r := range d.Records("dead-letter.orders") {
		got = append(got, testkit.Message{Record: r}.Header("__connect.errors.offset"))
	}
	if diff := cmp.Diff(offsets, got); diff != "" {
		d.t.Fatalf("the dead letters (-want +got):\n%s", diff)
	}
}

func (d *desk) deleteTopic(topic string) {
	d.t.Helper()
	_, err := d.Admin.DeleteTopic(d.t.Context(), topic)
	d.must(err)
}

func (d *desk) deleteRecordsBelow(offset int64) {
	d.t.Helper()
	_, err := d.Admin.DeleteRecords(d.t.Context(), kadm.Offsets{"orders": {0: {Topic: "orders", At: offset}}})
	d.must(err)
}

const renamedClient = `schema_identity: {enabled: true, columns: {customer_id: {id: customer, aliases: [client_id]}}}`
