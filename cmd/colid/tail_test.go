package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/testkit"
)

// expectLine runs a command line that must end with the status.
func expectLine(t *testing.T, status int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, messages strings.Builder
	if got := cli.Execute(t.Context(), newRootCommand(), args, &out, &messages); got != status {
		t.Fatalf("colid %s: exit status %d, want %d\n%s%s", strings.Join(args, " "), got, status, &out, &messages)
	}
	return out.String(), messages.String()
}

// expectPicked compares one part of each JSON line, named by its dotted path.
func expectPicked(t *testing.T, lines, path string, want ...string) {
	t.Helper()
	var got []string
	for line := range strings.Lines(lines) {
		value := json.RawMessage(line)
		for key := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
			var object map[string]json.RawMessage
			if err := json.Unmarshal(value, &object); err != nil && value != nil {
				t.Fatalf("%v: %s", err, line)
			}
			value = object[key]
		}
		got = append(got, strings.TrimSpace(string(value)))
	}
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("%s:\n got %s\nwant %s", path, strings.Join(got, " | "), strings.Join(want, " | "))
	}
}

func TestTailReadsSourcesOutputsAndDeadLetters(t *testing.T) {
	c := testkit.Start(t)
	orders := c.Table("orders", 1, "id int key", "client_id long", "amount decimal(9,2)", "due date")
	orders.Insert(1, int64(1)<<62+1, "12.50", 19_000)
	orders.Raw([]byte("plain"), []byte{0xff, 1})
	orders.Delete(1)
	config := c.Configure("on_bad_record: dead_letter\nschema_identity: {enabled: true, columns: {customer_id: {id: c, aliases: [client_id]}}}")
	expectLine(t, 0, "run", "-c", config, "--until-caught-up")

	source, _ := expectLine(t, 0, "tail", "orders", "-c", config, "--from-beginning")
	expectPicked(t, source, "value.after", `{"id":1,"client_id":4611686018427387905,"amount":"12.50","due":"2022-01-08"}`, "", "null", "")
	expectPicked(t, source, "key", `{"id":1}`, `"plain"`, `{"id":1}`, `{"id":1}`)
	expectPicked(t, source, "value_base64", "", `"/wE="`, "", "")
	if !strings.HasPrefix(source, `{"partition":0,"offset":0,"timestamp":"2026-01-01T00:00:00Z",`) || !strings.HasSuffix(source, `"value":null}`+"\n") {
		t.Errorf("the source is\n%s", source)
	}

	output, _ := expectLine(t, 0, "tail", "canonical.orders", "-c", config)
	expectPicked(t, output, "value.after.customer_id", "4611686018427387905", "", "")

	letters, _ := expectLine(t, 0, "tail", "dead-letter.orders", "-c", config, "--headers")
	expectPicked(t, letters, "value_base64", `"/wE="`)
	if !strings.Contains(letters, `"dead_letter":"record.unframed: `) || !strings.Contains(letters, `{"key":"__connect.errors.offset","value":"1"}`) {
		t.Errorf("the dead letters are\n%s", letters)
	}

	if _, message := expectLine(t, 1, "tail", "ordres", "-c", config); !strings.Contains(message, "ordres") {
		t.Errorf("a missing topic: %s", message)
	}
}

func TestTailCountsRecordsAndNotOffsets(t *testing.T) {
	c := testkit.Start(t)
	orders := c.Table("orders", 2, "id int key")
	config := c.Configure("")
	for id := range 5 {
		orders.On(int32(id / 2 % 2)).Insert(id)
		expectLine(t, 0, "run", "-c", config, "--until-caught-up") // each commit leaves a marker
	}
	for last, want := range map[string][]string{"0": nil, "1": {"4"}, "3": {"2", "3", "4"}, "99": {"0", "1", "2", "3", "4"}} {
		out, _ := expectLine(t, 0, "tail", "canonical.orders", "-c", config, "-n", last)
		expectPicked(t, out, "key.id", want...)
	}
}

func TestTailFollows(t *testing.T) {
	c := testkit.Start(t)
	orders := c.Table("orders", 2, "id int key")
	orders.Insert(1)
	orders.Insert(2)
	config := c.Configure("")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	reader, writer := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer writer.Close()
		status <- cli.Execute(ctx, newRootCommand(), []string{"tail", "orders", "-c", config, "-n", "1", "--follow"}, writer, t.Output())
	}()
	lines := bufio.NewScanner(reader)
	lines.Scan()
	expectPicked(t, lines.Text(), "key.id", "2")
	orders.On(1).Insert(3)
	lines.Scan()
	expectPicked(t, lines.Text(), "key.id", "3")
	if interrupt(); lines.Scan() || <-status != 0 {
		t.Errorf("an interrupt did not end it cleanly: %s", lines.Text())
	}
}

func TestTailAndFilesReadConnectJSON(t *testing.T) {
	c := testkit.Start(t)
	t.Chdir(c.Dir)
	c.Table("orders", 1, "id int key").Raw(nil, []byte(`{"schema":{"type":"struct","name":"Row","fields":[{"field":"client_id","type":"int64"},`+
		`{"field":"due","type":"int32","name":"io.debezium.time.Date"}]},"payload":{"client_id":42,"due":19000}}`))
	c.Configure("format: json\n" + clientRenamed)
	expectLine(t, 0, "run", "--until-caught-up")
	const canonical = `{"customer_id":42,"due":"2022-01-08"}`
	for topic, want := range map[string]string{"orders": `{"client_id":42,"due":"2022-01-08"}`, "canonical.orders": canonical} {
		out, _ := expectLine(t, 0, "tail", topic)
		expectPicked(t, out, "value", want)
	}
	expectMessage(t, 0, "replay --topic orders --to-dir out --file-format jsonl")
	expectPicked(t, loadFile(t, "out/orders-0.jsonl"), "value", canonical)
}
