package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/released"
)

const buildTarget = 1.3

// firstBuild compiles this checkout and the release side by side, so that both meet the same machine.
func (r *rig) firstBuild(ctx context.Context) error {
	root, err := harness.Root()
	if err != nil {
		return err
	}
	release, err := released.Source()
	if err != nil {
		return err
	}
	var cpu [2]float64
	var builds errgroup.Group
	for i, source := range []string{release, root} {
		builds.Go(func() (err error) {
			cpu[i], err = buildWithEmptyCache(ctx, source)
			return err
		})
	}
	if err := builds.Wait(); err != nil {
		return err
	}
	r.heading("The first build", "`go build ./cmd/colid` with an empty build cache. One run.")
	ratio := cpu[1] / cpu[0]
	r.table([][]string{
		{"commit", "CPU-seconds", "against the release", "target"},
		{"the first release", number(cpu[0]), "1", "none"},
		{"this one", number(cpu[1]), fmt.Sprintf("%.2f times", ratio), target(ratio <= buildTarget, "at most %.1f", buildTarget)},
	})
	return nil
}

func buildWithEmptyCache(ctx context.Context, source string) (cpuSeconds float64, err error) {
	dir, err := harness.TempDir("build")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(ctx, "go", "build", "-o", filepath.Join(dir, "colid"), "./cmd/colid")
	cmd.Dir, cmd.Env = source, append(os.Environ(), "GOCACHE="+filepath.Join(dir, "cache"))
	if _, err := harness.Output(cmd); err != nil {
		return 0, err
	}
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), nil
}
