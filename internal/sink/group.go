package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/outcome"
)

const (
	adminTimeout = 10 * time.Second
	// rivalReturnsWithin is how soon a living process takes an instance ID back. Only that shows that there is one,
	// since a late request of a dead process fences a worker too.
	rivalReturnsWithin = 30 * time.Second
)

var errRival = errors.New("another worker of this sink has the instance ID")

// GroupName returns the consumer group in which a sink's workers share its tables.
func GroupName(c *cluster.Cluster, sink string) string { return c.Config.Name + ".sink." + sink }

// A group says which tables this worker should have. It fetches nothing, and nothing relies on it for
// safety: two workers may both think that a table is theirs, and the target fences one.
type group struct {
	name, instanceID string
	admin            *kadm.Client
	client           *kgo.Client
	subscribed       map[string]bool

	mu sync.Mutex
	// assigned has output topics, and is nil outside the group. It is replaced, never changed.
	assigned map[string]bool
	fatal    error
}

func join(ctx context.Context, c *cluster.Cluster, sink string, o Options) (g *group, err error) {
	g = &group{name: GroupName(c, sink), instanceID: o.InstanceID, admin: c.Admin, subscribed: map[string]bool{}}
	g.removeMember(ctx) // a member that comes back with other topics would cause no rebalance
	assign := func(assigned map[string]bool) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.assigned = assigned
	}
	g.client, err = kgo.NewClient(c.Options(
		kgo.ConsumerGroup(g.name), kgo.InstanceID(o.InstanceID), kgo.Balancers(byTable{kgo.RoundRobinBalancer()}), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(c.Config.Kafka.SessionTimeout), kgo.HeartbeatInterval(min(time.Second, c.Config.Kafka.SessionTimeout/3)),
		kgo.AdjustFetchOffsetsFn(func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
			return map[string]map[int32]kgo.Offset{}, nil
		}),
		kgo.OnPartitionsAssigned(func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			assigned := map[string]bool{}
			for topic := range partitions {
				assigned[topic] = true
			}
			assign(assigned)
		}),
		kgo.OnPartitionsLost(func(context.Context, *kgo.Client, map[string][]int32) { assign(nil) }),
		kgo.WithHooks(g),
	)...)
	return g, err
}

// OnGroupManageError implements kgo.HookGroupManageError.
func (g *group) OnGroupManageError(err error) {
	if errors.Is(err, kerr.FencedInstanceID) {
		err = outcome.Fatal(fmt.Errorf("%w %s: give each its own with --instance-id", errRival, g.instanceID))
	}
	if !outcome.IsOutage(err) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.fatal = fmt.Errorf("the group %s: %w", g.name, err)
	}
}

func (g *group) err() error {
	g.client.PollFetches(nil) //nolint:staticcheck // with no context it does not wait, and drops the errors that the hook has had
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fatal
}

// stayInGroup takes the worker's instance ID back, unless it has just done so.
func (w *worker) stayInGroup(ctx context.Context) error {
	err := w.group.err()
	if !errors.Is(err, errRival) || time.Since(w.rejoinedAt) < rivalReturnsWithin {
		return err
	}
	w.Logger.Warn("the group has fenced this worker, which joins it again")
	w.group.leave(ctx)
	again, err := join(ctx, w.cluster, w.name, w.Options)
	if err != nil {
		return err
	}
	w.group, w.rejoinedAt = again, time.Now()
	w.group.subscribe(slices.Collect(maps.Keys(w.partitions)))
	return nil
}

func (g *group) subscribe(topics []string) {
	topics = slices.DeleteFunc(topics, func(topic string) bool { return g.subscribed[topic] })
	for _, topic := range topics {
		g.subscribed[topic] = true
	}
	g.client.AddConsumeTopics(topics...)
}

func (g *group) assignment() (outputs map[string]bool, joined bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.assigned, g.assigned != nil
}

func (g *group) leave(ctx context.Context) {
	fenced := g.err() != nil
	g.client.Close()
	if !fenced {
		g.removeMember(ctx)
	}
}

// removeMember may fail, since the member's session ends anyway.
func (g *group) removeMember(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_, _ = g.admin.LeaveGroup(ctx, kadm.LeaveGroup(g.name).InstanceIDs(g.instanceID))
}

// byTable gives all partitions of a topic to one member, and each member as many topics as the next.
type byTable struct{ kgo.GroupBalancer }

func (byTable) ProtocolName() string { return "colid-by-table" }

func (b byTable) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return balancer, balancer.MemberTopics(), nil
}

func (byTable) Balance(b *kgo.ConsumerBalancer, topics map[string]int32) kgo.IntoSyncAssignment {
	plan, counts := b.NewPlan(), map[*kmsg.JoinGroupResponseMember]int{}
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		var owner *kmsg.JoinGroupResponseMember
		b.EachMember(func(member *kmsg.JoinGroupResponseMember, wants *kmsg.ConsumerMemberMetadata) {
			if slices.Contains(wants.Topics, topic) && (owner == nil || counts[member] < counts[owner]) {
				owner = member
			}
		})
		if owner == nil {
			continue
		}
		counts[owner]++
		for partition := range topics[topic] {
			plan.AddPartition(owner, topic, partition)
		}
	}
	return plan
}
