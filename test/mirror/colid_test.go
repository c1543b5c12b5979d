//go:build integration

package mirror_test

import (
	"context"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/test/internal/harness"
)

// A service is a colid command that is started again whenever it ends.
type service struct {
	process atomic.Pointer[harness.Process]
	starts  atomic.Int32
}

func (m *mirror) serve(arguments ...string) *service {
	ctx, cancel := context.WithCancel(m.t.Context())
	s := &service{}
	var running sync.WaitGroup
	var logs []string
	running.Go(func() {
		for ctx.Err() == nil {
			process, err := harness.StartColid(ctx, m.dir, arguments...)
			if err != nil {
				logs = append(logs, err.Error())
				return
			}
			s.process.Store(process)
			s.starts.Add(1)
			process.Wait()
			logs = append(logs, process.Log())
			time.Sleep(200 * time.Millisecond)
		}
	})
	m.t.Cleanup(func() {
		cancel()
		running.Wait()
		showIfFailed(m.t, strings.Join(arguments, " "), logs)
	})
	return s
}

func showIfFailed(t *testing.T, command string, logs []string) {
	if t.Failed() {
		lines := strings.Split(strings.Join(logs, ""), "\n")
		t.Logf("the log of colid %s ends:\n%s", command, strings.Join(lines[max(0, len(lines)-150):], "\n"))
	}
}

func (s *service) kill() {
	if process := s.process.Load(); process != nil {
		process.Kill()
	}
}

// crash kills one of the target's server processes, after which PostgreSQL ends all others and recovers from its log.
func crash(ctx context.Context, target database) error {
	rows, err := target.texts(ctx, "SELECT pg_backend_pid()")
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(rows[0][0])
	if err != nil {
		return err
	}
	return syscall.Kill(pid, syscall.SIGKILL)
}

// killOne kills the sink, the worker or the target, in turn, at some moment of the next second.
func (m *mirror) killOne(turn int) {
	time.Sleep(rand.N(time.Second))
	m.kills++
	switch turn % 3 {
	case 0:
		m.sink.kill()
	case 1:
		m.worker.kill()
	case 2:
		if err := harness.Await(m.t.Context(), func(ctx context.Context) error { return crash(ctx, m.copy) }); err != nil {
			m.t.Error(err)
		}
	}
}

// settleHold runs the first command that a hold offers, as an operator would, and reports whether there was one.
func (m *mirror) settleHold(t *testing.T) bool {
	t.Helper()
	status, err := harness.RunColid(t.Context(), m.dir, "status", "--format", "json")
	harness.Require(t, err)
	var report control.Report
	if json.Unmarshal([]byte(status.Stdout), &report) != nil {
		return false
	}
	for _, table := range report.Tables {
		for _, hold := range table.Holds {
			if hold.Settled {
				continue
			}
			if hold.Code != "schema_identity.unproven" {
				t.Fatalf("%s is held: %+v", table.Topic, hold.Finding)
			}
			command := hold.Fixes[0].Command
			fixed, err := harness.RunColid(t.Context(), m.dir, strings.Fields(command)[1:]...)
			t.Logf("%s\n%s: %+v", hold.Message, command, fixed)
			harness.Require(t, err)
			return fixed.Status == 0
		}
	}
	return false
}
