// Command gopeer is the benchmark's peers in Go: a transactional copy, with or without colid's headers, and, given
// -schema, colid's job done with goavro's maps. It runs until SIGTERM.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type settings struct {
	brokers, registry string
	name, from, to    string
	compression       string
	commitInterval    time.Duration
	schemaID          int
	headers           bool
}

func main() {
	var s settings
	flag.StringVar(&s.brokers, "brokers", "", "bootstrap address")
	flag.StringVar(&s.registry, "registry", "", "schema registry URL")
	flag.StringVar(&s.name, "name", "", "group and transactional ID")
	flag.StringVar(&s.from, "from", "", "source topic")
	flag.StringVar(&s.to, "to", "", "output topic")
	flag.StringVar(&s.compression, "compression", "snappy", "codec of the output")
	flag.DurationVar(&s.commitInterval, "commit-interval", 100*time.Millisecond, "length of a transaction")
	flag.IntVar(&s.schemaID, "schema", 0, "ID of the output schema; without it, records are copied")
	flag.BoolVar(&s.headers, "headers", false, "add the headers that say where a record came from")
	flag.Parse()
	if err := run(s); err != nil {
		log.Fatal(err)
	}
}

func run(s settings) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if s.schemaID == 0 {
		return transact(ctx, s, nil)
	}
	s.headers = true
	job, err := newGoavroJob(ctx, s.registry, s.schemaID)
	if err != nil {
		return err
	}
	return transact(ctx, s, job)
}
