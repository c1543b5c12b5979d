package consumer

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/time/rate"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/resolver"
	"github.com/colid/colid/sinks"
)

// adminTimeout bounds a round of requests outside a transaction.
const adminTimeout = 2 * time.Minute

// A worker is one member of one group. It runs session after session, each with a new Kafka client.
type worker struct {
	Options
	cluster   *cluster.Cluster
	projector *projector.Projector
	group     string

	// currentRoutes returns the routes that the worker should have now, by source topic.
	currentRoutes func(context.Context) (map[string]*route, error)
	// ends, if set, makes the worker stop once every partition is held or has reached its end.
	ends map[cluster.Partition]int64
	// replay is set for a replay, which starts at its Starts and never passes ends.
	replay  *catalog.Replay
	limiter *rate.Limiter
	onReady func(bool)

	// started says that the worker has been let in once, after which a missing permission counts as an outage.
	started bool
	// refusals has, by output topic, why a write failed lately.
	refusals sync.Map
	// largeRecords has a largeRecord for each topic that needs a client with a higher limit.
	largeRecords sync.Map
}

// A route is where one source topic's records go.
type route struct {
	id         kadm.TopicID
	partitions int32
	output     sinks.Topic
	deadLetter string
	byKey      bool
}

func (r *route) same(other *route) bool {
	a, b := *r, *other
	a.output.Err, b.output.Err = nil, nil
	return a == b && (r.output.Err == nil) == (other.output.Err == nil)
}

// errRestart ends a session whose routes or assignment are out of date.
var errRestart = errors.New("the session starts again")

// A replacedError says that another process has taken this worker's instance ID.
type replacedError struct{ id string }

func (e *replacedError) Error() string {
	return fmt.Sprintf("another worker has started with the instance ID %q and has taken over; give each worker its own with --instance-id", e.id)
}

// rivalReturnsWithin is how soon a living process takes an instance ID back. Only that shows that there is one: a late
// request of a dead process fences a worker too, and so does a new coordinator that has lost the worker's joining.
const rivalReturnsWithin = 30 * time.Second

// run works until ctx ends, the ends are reached, or something happens that no retry can mend.
// After any other failure it starts over from the committed offsets, which is always safe.
func (w *worker) run(ctx context.Context) error {
	pause := &backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 3 * time.Second}
	var replacedAt time.Time
	for {
		began := time.Now()
		member, err := w.runSession(ctx)
		if isFenced(err) && ctx.Err() == nil && w.isReplaced(ctx, member, err) {
			if time.Since(replacedAt) < rivalReturnsWithin {
				return &replacedError{w.InstanceID}
			}
			replacedAt = time.Now()
		}
		_, held := errors.AsType[*HeldError](err)
		switch {
		case held, !outcome.IsOutage(err), !w.started && errors.Is(err, kerr.TopicAuthorizationFailed):
			return err
		case ctx.Err() != nil:
			if !errors.Is(err, context.Canceled) && !errors.Is(err, errRestart) {
				w.Logger.Warn("stopped without a last commit; those records will be read again", "error", err)
			}
			return ctx.Err()
		case errors.Is(err, errRestart):
			continue
		case time.Since(began) > 5*time.Second:
			pause.Reset()
		}
		w.Logger.Warn("starting over from the committed offsets", "error", err)
		if !sleep(ctx, pause.NextBackOff()) {
			return ctx.Err()
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func isAnyOf(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func isFenced(err error) bool {
	return isAnyOf(err, kerr.FencedInstanceID, kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState)
}

// isReplaced tells a successor from a transaction that merely timed out, which fences a producer in the same way.
func (w *worker) isReplaced(ctx context.Context, member string, cause error) bool {
	if !errors.Is(cause, kerr.FencedInstanceID) && !sleep(ctx, time.Second) { // a successor fences first and joins next
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	groups, _ := w.cluster.Admin.DescribeGroups(ctx, w.group)
	return member != "" && slices.ContainsFunc(groups[w.group].Members, func(m kadm.DescribedGroupMember) bool {
		return m.InstanceID != nil && *m.InstanceID == w.InstanceID && m.MemberID != member
	})
}

// leave gives up this worker's partitions at once. A static member otherwise keeps them until its session times out.
func (w *worker) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	if _, err := w.cluster.Admin.LeaveGroup(ctx, kadm.LeaveGroup(w.group).InstanceIDs(w.InstanceID)); err != nil {
		w.Logger.Debug("could not leave the group", "error", err)
	}
}

// isMisassigned reports whether a settled group leaves out one of our partitions, or gives us one that we
// do not read. A static member that comes back with other topics causes no rebalance by itself.
func (w *worker) isMisassigned(ctx context.Context, routes map[string]*route) bool {
	groups, err := w.cluster.Admin.DescribeGroups(ctx, w.group)
	if err != nil || groups[w.group].State != "Stable" {
		return false
	}
	assigned, member := map[string]int32{}, false
	for _, m := range groups[w.group].Members {
		ours := m.InstanceID != nil && *m.InstanceID == w.InstanceID
		member = member || ours
		if assignment, ok := m.Assigned.AsConsumer(); ok {
			for _, t := range assignment.Topics {
				assigned[t.Topic] += int32(len(t.Partitions))
				if ours && routes[t.Topic] == nil {
					return true
				}
			}
		}
	}
	for topic, r := range routes {
		if member && assigned[topic] < r.partitions {
			return true
		}
	}
	return false
}

// routesTo makes sure that each source has its output topic.
func (w *worker) routesTo(ctx context.Context, sources kadm.TopicDetails, output func(*catalog.Entry) string) (map[string]*route, error) {
	routes := map[string]*route{}
	var needs []sinks.Need
	for topic, source := range sources {
		e := w.cluster.Catalog.Get(topic)
		r := &route{id: source.ID, partitions: int32(len(source.Partitions)), deadLetter: e.Settings.DeadLetterTopic, byKey: e.Outputs[output(e)].ByKey}
		routes[topic], needs = r, append(needs, sinks.Need{Name: output(e), Source: topic, Partitions: r.partitions, ByKey: r.byKey})
	}
	topics, err := sinks.Ensure(ctx, w.cluster.Admin, needs...)
	for _, n := range needs {
		routes[n.Source].output = topics[n.Name]
	}
	return routes, err
}

func reporter(log *slog.Logger, c *cluster.Cluster) func(topic string, f resolver.Finding, warning bool) {
	return func(topic string, f resolver.Finding, warning bool) {
		if warning {
			log.Warn(f.Message, append([]any{"code", f.Code, "topic", topic}, fixAttributes(control.ForConfig(control.ForTopic(f, topic), c.Config.Path))...)...)
		} else {
			log.Info(f.Message, "topic", topic)
		}
	}
}

// fixAttributes puts the first fix in a log line. colid status prints them all, ready to paste.
func fixAttributes(f resolver.Finding) []any {
	if len(f.Fixes) == 0 {
		return nil
	}
	fix := f.Fixes[0]
	if action := fix.Manifest + fix.Command; action != "" {
		return []any{"fix", fix.Note + ": " + action}
	}
	return []any{"fix", fix.Note}
}
