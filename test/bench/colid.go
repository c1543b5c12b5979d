package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/colid/colid/test/internal/harness"
)

const heldStatus = 2

const colidConfig = `name: %[1]s
kafka: {brokers: [%[2]q], %[3]s}
registry: {url: %[4]q}
commit_interval: %[5]s
topics: [%[6]s]
defaults:
  output_topic: "%[1]s.{topic}"
  schema_evolution: {on_type_change: new_column, dropped_columns: %[7]s}
  schema_identity:
    enabled: true
    columns:
      customer_id: {id: orders.customer_id, aliases: [{name: client_id}]}
      note: {id: orders.note, aliases: [{name: remarks}]}
`

// colidSetup is what a section changes about colid.
type colidSetup struct {
	name   string
	broker string // the plain listener if empty
	config string // more lines of colid.yaml
	env    []string
	binary string // the one under test if empty

	omitDropped, omitHeaders bool
}

func (r *rig) colid(setup colidSetup) contender {
	return contender{setup.name, "colid", normalised, func(ctx context.Context, j job) (*worker, error) {
		return r.startColid(ctx, j, setup, "run")
	}}
}

func (r *rig) plainColid() contender { return r.colid(colidSetup{name: "colid"}) }

func (r *rig) startColid(ctx context.Context, j job, setup colidSetup, arguments ...string) (*worker, error) {
	binary, broker := cmp.Or(setup.binary, r.binary), cmp.Or(setup.broker, r.Broker)
	if binary == "" {
		var err error
		if binary, err = harness.ColidBinary(); err != nil {
			return nil, err
		}
	}
	dropped := "keep"
	if setup.omitDropped {
		dropped = "omit"
	}
	kafka := "compression: " + r.compression
	if setup.omitHeaders {
		kafka += ", source_headers: omit"
	}
	path := filepath.Join(r.dir, j.name+".yaml")
	config := fmt.Sprintf(colidConfig, j.name, broker, kafka, r.Registry, r.commitInterval, strings.Join(topicsOf(j.sources), ", "), dropped)
	if err := os.WriteFile(path, []byte(config+setup.config), 0o600); err != nil {
		return nil, err
	}
	arguments = append(arguments, "--config", path)
	if r.profiles != "" {
		profile := filepath.Join(r.profiles, setup.name+".prof")
		log.Print("profiling into ", profile)
		arguments = append(arguments, "--cpu-profile", profile)
	}
	cmd := exec.CommandContext(ctx, binary, arguments...)
	cmd.Env = append(append(os.Environ(), setup.env...), r.env...)
	return r.startWorker(cmd, j.name)
}

func (r *rig) startWorker(cmd *exec.Cmd, group string) (*worker, error) {
	w := &worker{started: time.Now(), progress: r.groupProgress(group)}
	w.stop = w.terminate
	var err error
	w.process, err = harness.StartProcess(cmd)
	return w, err
}
