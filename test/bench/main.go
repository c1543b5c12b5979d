// Command bench measures colid beside its peers on a real Kafka broker, checks every output, and prints Markdown
// tables. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/colid/colid/test/internal/harness"
)

type options struct {
	only, contenders       []string
	records, runs, topics  int
	turns, changes         int
	window, commitInterval time.Duration
	compression            string

	binary, profiles, chart string
	release                 string
	env                     []string
	serve, clusterFile      string
}

type section struct {
	name    string
	measure func(*rig, context.Context) error
}

// Many topics come last, since they leave the broker slower.
var sections = []section{
	{"throughput", (*rig).throughput},
	{"json", (*rig).jsonThroughput},
	{"replay", (*rig).replay},
	{"growth", (*rig).growth},
	{"memory", (*rig).memory},
	{"width", (*rig).width},
	{"latency", (*rig).latency},
	{"idle", (*rig).idle},
	{"source", (*rig).withSource},
	{"sink", (*rig).sink},
	{"iceberg", (*rig).iceberg},
	{"iceberg-memory", (*rig).icebergMemory},
	{"build", (*rig).firstBuild},
	{"topics", (*rig).manyTopics},
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func parse(arguments []string) (options, error) {
	o := options{contenders: contenderNames}
	for _, s := range sections {
		o.only = append(o.only, s.name)
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Func("only", "`sections` to run, of "+strings.Join(o.only, ","), narrow(&o.only))
	flags.Func("contenders", "`workers` for throughput and json, of "+strings.Join(o.contenders, ","), narrow(&o.contenders))
	flags.IntVar(&o.records, "records", 2_000_000, "records in the backlog; a turn in a round has a fortieth of them")
	flags.IntVar(&o.turns, "rounds", 121, "rounds of short turns, for throughput and json")
	flags.IntVar(&o.runs, "runs", 3, "runs of each worker, for the sections that use a whole backlog")
	flags.IntVar(&o.changes, "changes", 1000, "changes of schema in the larger table of the growth section")
	flags.StringVar(&o.release, "release", "", "use this `binary` as the worker of that name, instead of building the last release")
	flags.IntVar(&o.topics, "topics", 1000, "topics in the section of that name")
	flags.DurationVar(&o.window, "window", 15*time.Second, "how long to watch latency, idling and the slow broker")
	flags.DurationVar(&o.commitInterval, "commit-interval", 100*time.Millisecond, "every worker's commit interval")
	flags.StringVar(&o.compression, "compression", "snappy", "every worker's output `codec`")
	flags.StringVar(&o.binary, "colid", "", "measure this `binary` instead of building cmd/colid")
	flags.Func("env", "`NAME=value` for colid's environment; may be repeated", func(entry string) error {
		o.env = append(o.env, entry)
		return nil
	})
	flags.StringVar(&o.profiles, "profiles", "", "`directory` for colid's CPU profiles, the last of each kind of run")
	flags.StringVar(&o.chart, "chart", "", "`file` for the chart (docs/performance.svg when no flag is given)")
	flags.StringVar(&o.serve, "serve", "", "only keep a broker and a registry running, and write their addresses to this `file`")
	flags.StringVar(&o.clusterFile, "cluster", "", "use the broker of -serve with this `file`, and the records already loaded there")
	if err := flags.Parse(arguments); err != nil {
		return o, err
	}
	if flags.NArg() > 0 || o.records < 1000 || o.runs < 1 || o.turns < 1 || o.topics < 10 || o.changes < 10 || o.window < time.Second {
		return o, errors.New("give only flags, with at least -records 1000, -runs 1, -rounds 1, -topics 10, -changes 10 and -window 1s")
	}
	if len(arguments) > 0 {
		return o, nil
	}
	root, err := harness.Root()
	o.chart = filepath.Join(root, "docs", "performance.svg")
	return o, err
}

// narrow returns a flag that replaces a list of names by some of them.
func narrow(names *[]string) func(string) error {
	known := *names
	return func(list string) error {
		*names = strings.Split(list, ",")
		for _, name := range *names {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
		}
		return nil
	}
}

func run(ctx context.Context, arguments []string, report io.Writer) error {
	o, err := parse(arguments)
	if err != nil {
		return err
	}
	if o.serve != "" {
		return serve(ctx, o.serve)
	}
	machine, err := hardware()
	if err != nil {
		return err
	}
	if o.profiles != "" {
		if err := os.MkdirAll(o.profiles, 0o750); err != nil {
			return err
		}
	}
	c, stop, err := openCluster(ctx, o.clusterFile)
	if err != nil {
		return err
	}
	defer stop()
	r, err := newRig(o, c, report)
	if err != nil {
		return err
	}
	defer r.admin.Close()
	fmt.Fprintf(report, "%s, shared by the worker, the broker and the benchmark.\n", machine)
	var failed []string
	for _, s := range sections {
		if slices.Contains(o.only, s.name) && ctx.Err() == nil && !r.measure(ctx, s) {
			failed = append(failed, s.name)
		}
	}
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return ctx.Err()
}

// measure runs a section, and ends every process that it started.
func (r *rig) measure(ctx context.Context, s section) (ok bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	started := time.Now()
	if err := s.measure(r, ctx); err != nil {
		log.Printf("%s failed: %v", s.name, err)
		return false
	}
	log.Printf("%s took %s", s.name, time.Since(started).Round(time.Second))
	return true
}
