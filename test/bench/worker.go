package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/colid/colid/test/internal/harness"
)

// A worker that commits nothing for this long has failed.
const stallTimeout = 2 * time.Minute

// A worker is a contender's process at work on a job.
type worker struct {
	process  *harness.Process
	started  time.Time
	progress func(context.Context) (position, error)
	stop     func() error
}

// A sample is what some work cost.
type sample struct {
	records   int
	cpu, wall float64 // seconds
	peak      float64 // MiB resident, over the life of the process

	catalogBytes int
}

func (s sample) perCPUSecond() float64 { return float64(s.records) / s.cpu }
func (s sample) perSecond() float64    { return float64(s.records) / s.wall }
func (s sample) cpuSeconds() float64   { return s.cpu }
func (s sample) seconds() float64      { return s.wall }
func (s sample) peakMiB() float64      { return s.peak }
func (s sample) catalogKiB() float64   { return float64(s.catalogBytes) / 1024 }

func (s sample) since(start sample) sample {
	return sample{records: s.records - start.records, cpu: s.cpu - start.cpu, wall: s.wall - start.wall, peak: s.peak}
}

// usage returns the cost so far. Memory comes from /proc, since what wait4 reports includes the parent's.
func (w *worker) usage() (sample, error) {
	process, err := procfs.NewProc(w.process.PID())
	if err != nil {
		return sample{}, err
	}
	cpu, cpuErr := cpuTime(process.PID)
	status, statusErr := process.NewStatus()
	used := sample{cpu: cpu.Seconds(), wall: time.Since(w.started).Seconds(), peak: float64(status.VmHWM) / (1 << 20)}
	return used, cmp.Or(cpuErr, statusErr)
}

// cpuTime reads the clock of clock_getcpuclockid(3), since /proc counts only hundredths of a second.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2
	var used unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used)
	return time.Duration(used.Nano()), err
}

// await waits until so many records are committed, and returns the cost so far.
func (w *worker) await(ctx context.Context, records int) (sample, error) {
	last, moved := 0, time.Now()
	for {
		asked := time.Now()
		done, err := w.progress(ctx)
		if err == nil && done.total() >= records {
			used, err := w.usage()
			used.records = done.total()
			return used, err
		}
		if done.total() > last {
			last, moved = done.total(), time.Now()
		}
		if time.Since(moved) > stallTimeout {
			return sample{}, w.failure(errors.Join(fmt.Errorf("stalled at %d of %d records", last, records), err))
		}
		select {
		case <-ctx.Done():
			return sample{}, ctx.Err()
		case <-w.process.Exited():
			return sample{}, w.failure(fmt.Errorf("ended at %d of %d records", last, records))
		case <-time.After(min(50*time.Millisecond+2*time.Since(asked), 500*time.Millisecond)): // spares a busy broker
		}
	}
}

// awaitExit waits for a command that ends by itself, and returns all that it cost.
func (w *worker) awaitExit() (sample, error) {
	var peak float64
	for {
		if used, err := w.usage(); err == nil { // fails once the process has gone
			peak = max(peak, used.peak)
		}
		select {
		case <-w.process.Exited():
			state := w.process.Wait()
			if !state.Success() {
				return sample{}, w.failure(errors.New(state.String()))
			}
			cpu := state.UserTime() + state.SystemTime()
			return sample{cpu: cpu.Seconds(), wall: time.Since(w.started).Seconds(), peak: peak}, nil
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (w *worker) terminate() error {
	if status := w.process.Stop(syscall.SIGTERM); status != 0 && status != heldStatus {
		return w.failure(fmt.Errorf("exit status %d after SIGTERM", status))
	}
	return nil
}

func (w *worker) failure(err error) error {
	lines := strings.Split(w.process.Log(), "\n")
	return fmt.Errorf("%w; the worker's log ends:\n%s", err, strings.Join(lines[max(0, len(lines)-40):], "\n"))
}

// A contender is a way to do a job.
type contender struct {
	name     string // for -contenders
	title    string
	expected rule
	start    func(context.Context, job) (*worker, error)
}

// A watch follows a worker for as long as a section cares to, and returns what it cost.
type watch func(context.Context, *worker) (sample, error)

// run starts a job, watches it, stops it, and checks all that it committed.
func (r *rig) run(ctx context.Context, c contender, j job, watch watch) (sample, error) {
	w, err := c.start(ctx, j)
	if err != nil {
		return sample{}, fmt.Errorf("starting %s: %w", c.name, err)
	}
	defer r.deleteTopics(ctx, j.outputs()...)
	used, err := watch(ctx, w)
	if err := cmp.Or(err, w.stop()); err != nil {
		return sample{}, fmt.Errorf("%s: %w", c.name, err)
	}
	done, err := w.progress(ctx)
	if err == nil {
		err = r.check(ctx, j, done, c.expected)
	}
	if err != nil {
		return sample{}, fmt.Errorf("%s: %w", c.name, err)
	}
	log.Printf("%s on %s: %s records, %.2f CPU-s, %.2f s, %.0f MiB", c.name, describe(j.sources), count(used.records), used.cpu, used.wall, used.peak)
	return used, nil
}

// drain measures a new process, with its start, on a whole backlog.
func (r *rig) drain(ctx context.Context, c contender, sources ...*source) (sample, error) {
	return r.run(ctx, c, newJob(sources...), func(ctx context.Context, w *worker) (sample, error) {
		return w.await(ctx, endOf(sources...).total())
	})
}
