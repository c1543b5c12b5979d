// Package catalog stores tables in a Kafka topic of one partition, used as a compare-and-set log.
//
// It keeps three promises. Every reader folds the same log into the same tables, since only the
// first entry on a revision counts. An entry is used only once it has been read back as that winner,
// so an ID is stored before any record has it. And a log that has lost entries, or has one of a
// newer format, stops everything, since carrying on could give an ID to a second column.
// A table with a field that this release does not know can be read, and is never written.
//
// A compacted topic keyed by table would be smaller, and lost: compaction keeps the loser of a race.
package catalog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Catalog follows the log. It is safe for concurrent use.
type Catalog struct {
	// OpenedAt is when this process began to follow the log.
	OpenedAt time.Time

	topic   string
	options []kgo.Opt
	client  *kgo.Client
	stop    context.CancelFunc

	// writing makes this process's updates to one table take turns, which spares them lost races.
	writing sync.Map

	mu     sync.RWMutex
	log    fold
	exists bool
	// won has the outcome of each entry that a caller is waiting for.
	won    map[string]bool
	damage error
	// refusal is the brokers' newest answer, if that was neither records nor a loss.
	refusal error
	updated chan struct{}
}

// Open reads the log to its end and keeps following it. The topic is created with the first Update.
func Open(ctx context.Context, topic string, connection []kgo.Opt) (*Catalog, error) {
	c := &Catalog{OpenedAt: time.Now().UTC(), topic: topic, log: newFold(topic), won: map[string]bool{}, updated: make(chan struct{})}
	c.options = append(slices.Clip(connection),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxBytes(4<<20), kgo.KeepControlRecords(),
		kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(MessageBytes), kgo.ProducerBatchCompression(kgo.SnappyCompression()),
		kgo.AllowIdempotentProduceCancellation(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	var err error
	if c.client, err = kgo.NewClient(c.options...); err != nil {
		return nil, err
	}
	following, stop := context.WithCancel(context.Background())
	c.stop = stop
	go c.follow(following)
	if err := c.Sync(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close stops following the log.
func (c *Catalog) Close() {
	c.stop()
	c.client.Close()
}

func (c *Catalog) follow(ctx context.Context) {
	for ctx.Err() == nil && c.Err() == nil {
		fetches := c.client.PollFetches(ctx)
		c.mu.Lock()
		c.refusal = fetches.Err()
		if _, truncated := errors.AsType[*kgo.ErrDataLoss](c.refusal); truncated || errors.Is(c.refusal, kerr.OffsetOutOfRange) {
			c.damage = c.log.cutShort()
		}
		if c.damage == nil {
			c.damage = c.take(fetches)
		}
		close(c.updated)
		c.updated = make(chan struct{})
		c.mu.Unlock()
	}
}

func (c *Catalog) take(fetches kgo.Fetches) error {
	for r := range fetches.RecordsAll() {
		winner, err := c.log.add(r)
		if err != nil {
			return err
		}
		if winner == nil {
			continue
		}
		if _, awaited := c.won[winner.Writer]; awaited {
			c.won[winner.Writer] = true
		}
	}
	return c.log.build()
}

// failure words an error of the brokers. doing is "reading" or "writing to".
func (c *Catalog) failure(doing string, err error) error {
	var fix string
	switch {
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		fix = " Give colid's login the rights to describe, read and write this topic."
	case errors.Is(err, kerr.MessageTooLarge):
		fix = fmt.Sprintf(" Raise this topic's max.message.bytes to at least %d.", MessageBytes)
	}
	return fmt.Errorf("%s the catalog topic %s: %w%s", doing, c.topic, err, fix)
}

// Err returns a *DamageError once the catalog can no longer be trusted.
func (c *Catalog) Err() error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.damage
}

// Get implements Store.
func (c *Catalog) Get(topic string) *Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.log.get(topic)
}

// Topics returns, in order, each table's newest source topic.
func (c *Catalog) Topics() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	topics := make([]string, 0, len(c.log.tables))
	for _, e := range c.log.tables {
		if c.log.get(e.Topic) == e { // or else another table has taken the topic over
			topics = append(topics, e.Topic)
		}
	}
	slices.Sort(topics)
	return topics
}

// Length returns how much of the log has been read. While it stays the same, so does every table.
func (c *Catalog) Length() int64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.log.next
}

// Owner returns the newest source topic of the table whose output a topic is or was, or "".
func (c *Catalog) Owner(output string) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.log.table(c.log.owners[output]).Topic
}

// OwnerID is Owner for that table's ID.
func (c *Catalog) OwnerID(output string) string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.log.owners[output]
}

// ByID returns a table's newest known revision, even if another table has taken its topics.
func (c *Catalog) ByID(id string) *Entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.log.table(id)
}

// Sync implements Store. It also notices a log that was deleted or cut short while we followed it.
func (c *Catalog) Sync(ctx context.Context) error {
	read := c.Length()
	admin := kadm.NewClient(c.client)
	starts, err := admin.ListStartOffsets(ctx, c.topic)
	var ends kadm.ListedOffsets
	if err == nil {
		ends, err = admin.ListEndOffsets(ctx, c.topic)
	}
	if err == nil && ends.Error() == nil && ends[c.topic][0].Offset < read { // as a leader may say that has not heard of its successor
		if err = letBrokersAgree(ctx); err == nil {
			ends, err = admin.ListEndOffsets(ctx, c.topic)
		}
	}
	if err == nil {
		err = errors.Join(starts.Error(), ends.Error())
	}
	switch missing := errors.Is(err, kerr.UnknownTopicOrPartition); {
	case missing && read == 0:
		return nil
	case missing:
		return c.confirmDeleted(ctx, err)
	case err != nil:
		return c.failure("reading", err)
	case starts[c.topic][0].Offset > 0 || ends[c.topic][0].Offset < read:
		return c.damaged(c.log.cutShort())
	}
	c.startFollowing()
	return c.await(ctx, ends[c.topic][0].Offset)
}

// confirmDeleted asks again a little later, since a broker that has just started can deny a topic that exists.
func (c *Catalog) confirmDeleted(ctx context.Context, cause error) error {
	if err := letBrokersAgree(ctx); err != nil {
		return err
	}
	topics, err := kadm.NewClient(c.client).ListTopics(ctx)
	if err != nil || topics.Has(c.topic) {
		return c.failure("reading", errors.Join(cause, err))
	}
	return c.damaged(&DamageError{Problem: "the catalog topic " + c.topic + " was deleted", Fix: Restore})
}

func letBrokersAgree(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(2 * time.Second):
		return nil
	}
}

func (c *Catalog) damaged(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.damage = err
	return err
}

func (c *Catalog) startFollowing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.exists {
		c.exists = true
		c.client.AddConsumePartitions(fromStart(c.topic))
	}
}

func fromStart(topic string) map[string]map[int32]kgo.Offset {
	return map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(0)}}
}

// await returns once every entry before an offset has been folded.
func (c *Catalog) await(ctx context.Context, offset int64) error {
	for waited := false; ; waited = true {
		c.mu.RLock()
		read, damage, refusal, updated := c.log.next, c.damage, c.refusal, c.updated
		c.mu.RUnlock()
		switch {
		case damage != nil || read >= offset:
			return damage
		case refusal != nil && waited: // one from before the call may be over
			return c.failure("reading", refusal)
		}
		select {
		case <-updated:
		case <-ctx.Done():
			return c.failure("reading", ctx.Err())
		}
	}
}

// Update implements Store. After a lost race it runs change again, on the winner.
func (c *Catalog) Update(ctx context.Context, topic string, change func(*Change) error) (*Entry, error) {
	return c.UpdateByID(ctx, c.Get(topic).ID, change)
}

// UpdateByID is Update for a table that need not have its topics yet, or any longer.
func (c *Catalog) UpdateByID(ctx context.Context, id string, change func(*Change) error) (*Entry, error) {
	turn, _ := c.writing.LoadOrStore(id, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	for {
		if err := c.Err(); err != nil {
			return nil, err
		}
		base := c.ByID(id)
		next, err := base.next(change)
		if err != nil {
			return nil, err
		}
		if next == nil {
			return base, nil
		}
		next.Writer = rand.Text()
		text, err := next.encode(base)
		if err != nil {
			return nil, err
		}
		if text == nil {
			return base, nil
		}
		won, err := c.append(ctx, next, text)
		if err != nil {
			return nil, err
		}
		if won {
			if newest := c.ByID(id); newest.Writer == next.Writer {
				return newest, nil
			}
			return next, nil
		}
	}
}

func (c *Catalog) append(ctx context.Context, e *Entry, text []byte) (won bool, err error) {
	values, err := split(e, text)
	if err != nil {
		return false, err
	}
	if err := c.create(ctx); err != nil {
		return false, err
	}
	c.mu.Lock()
	c.won[e.Writer] = false
	read := c.log.next
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		won = c.won[e.Writer]
		delete(c.won, e.Writer)
	}()
	var last *kgo.Record
	for _, value := range values {
		last = &kgo.Record{Topic: c.topic, Key: []byte(e.ID), Value: value}
		if err := c.client.ProduceSync(ctx, last).FirstErr(); err != nil {
			return false, c.failure("writing to", err)
		}
	}
	if last.Offset >= 0 && last.Offset < read {
		return false, c.damaged(c.log.cutShort())
	}
	return false, c.await(ctx, last.Offset+1)
}

// TryCreate asks the brokers whether they would create a catalog topic, and creates nothing.
func TryCreate(ctx context.Context, admin *kadm.Client, topic string) error {
	answers, err := admin.ValidateCreateTopics(ctx, 1, -1, topicSettings(), topic)
	if err = cmp.Or(err, answers.Error()); err != nil {
		return fmt.Errorf("creating the catalog topic %s: %w", topic, err)
	}
	return nil
}

// topicSettings leave max.message.bytes to the cluster, which may cap it.
func topicSettings() map[string]*string {
	return map[string]*string{
		"cleanup.policy": new("delete"), "retention.ms": new("-1"), "retention.bytes": new("-1"), "unclean.leader.election.enable": new("false"),
	}
}

func (c *Catalog) create(ctx context.Context) error {
	c.mu.RLock()
	exists := c.exists
	c.mu.RUnlock()
	if exists {
		return nil
	}
	_, err := kadm.NewClient(c.client).CreateTopic(ctx, 1, -1, topicSettings(), c.topic)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		return fmt.Errorf("creating the catalog topic %s: %w", c.topic, err)
	}
	c.startFollowing()
	return nil
}

// History calls visit with each revision of each table, oldest first.
func (c *Catalog) History(ctx context.Context, visit func(*Entry)) error {
	end := c.Length()
	client, err := kgo.NewClient(append(slices.Clip(c.options), kgo.ConsumePartitions(fromStart(c.topic)))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for log := newFold(c.topic); log.next < end; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return c.failure("reading", err)
		}
		for r := range fetches.RecordsAll() {
			winner, err := log.add(r)
			if err = cmp.Or(err, log.build()); err != nil {
				return err
			}
			if winner != nil {
				visit(log.table(winner.Table))
			}
		}
	}
	return nil
}
