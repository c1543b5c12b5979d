package preflight

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/sinks/postgres"
)

func (c *checker) checkSinks(ctx context.Context) error {
	cfg := c.cluster.Config
	for _, name := range cfg.SinkNames() {
		if cfg.Sinks[name].IsIceberg() {
			c.checkIcebergSink(ctx, name)
		} else {
			c.checkPostgresSink(ctx, name)
		}
		if _, err := sink.Workers(ctx, c.cluster, name); err != nil {
			c.add(Failed, err.Error(), "grant Read on the group "+sink.GroupName(c.cluster, name))
		}
	}
	return nil
}

func (c *checker) checkPostgresSink(ctx context.Context, name string) {
	switch version, err := postgres.Check(ctx, c.cluster.Config, name); {
	case err != nil && version == "":
		c.add(Failed, fmt.Sprintf("the sink %s: %v", name, err), "")
	case err != nil:
		c.add(Failed, fmt.Sprintf("the sink %s cannot work in its target: %v", name, err),
			"give it a database in UTF8, and the grants that docs/security.md lists")
	default:
		c.add(OK, fmt.Sprintf("the sink %s may write to its target, PostgreSQL %s", name, version), "")
	}
}

func (c *checker) checkIcebergSink(ctx context.Context, name string) {
	program, err := sink.FindIcebergProgram()
	if err != nil {
		c.add(Failed, fmt.Sprintf("the sink %s: %v", name, err), "")
		return
	}
	said, err := exec.CommandContext(ctx, program, "check", "--config", c.cluster.Config.Path, "--", name).Output()
	if exit, found := errors.AsType[*exec.ExitError](err); found && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimSpace(strings.TrimPrefix(string(exit.Stderr), "colid:")))
	}
	if err != nil {
		c.add(Failed, fmt.Sprintf("the sink %s cannot work in its target: %v", name, err), "")
		return
	}
	c.add(OK, strings.TrimSpace(string(said)), "")
}
