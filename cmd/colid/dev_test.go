package main

import (
	"bufio"
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/testkit"
)

func TestDevPrintsCommandsThatWork(t *testing.T) {
	t.Chdir(t.TempDir())
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, writer := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer writer.Close()
		status <- cli.Execute(ctx, newRootCommand(), strings.Fields("dev --kafka-port 0 --registry-port 0 --rate 1000 --records 3 --rename-at 3"), writer, writer)
	}()
	var initLine string
	for lines := bufio.NewScanner(output); lines.Scan() && lines.Text() != "All 3 orders are written."; {
		if line, found := strings.CutPrefix(lines.Text(), "  colid init"); found {
			initLine = "init" + line
		}
	}

	expectRun(t, 0, initLine, "Tables: 1")
	if out := expectRun(t, 0, "check"); strings.Contains(out, "warning") {
		t.Error(out)
	}
	expectRun(t, 0, "run --until-caught-up", "schema_identity.suspected_rename")
	cfg := loadWritten(t)
	messages, err := testkit.ReadMessages(ctx, cfg.Kafka.Brokers, cfg.Registry.URL, "shop.public.orders")
	var rows []string
	for _, m := range messages {
		rows = append(rows, m.Key.Plain()+" / "+m.After().Plain())
	}
	slices.Sort(rows)
	want := []string{"id=1 / id=1 client_id=101 amount=1.25", "id=2 / id=2 client_id=102 amount=2.5", "id=3 / id=3 customer_id=103 amount=3.75"}
	if err != nil || !slices.Equal(rows, want) {
		t.Error(rows, err)
	}

	_, port, _ := strings.Cut(cfg.Kafka.Brokers[0], ":")
	expectRun(t, 1, "dev --registry-port 0 --kafka-port "+port, "choose other ports")
	if stop(); <-status != 0 {
		t.Error("dev does not end with status 0")
	}
}
