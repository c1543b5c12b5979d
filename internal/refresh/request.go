package refresh

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/evidence"
)

// errSuperseded says that another worker has stored a request first.
var errSuperseded = errors.New("another request for a refresh was stored meanwhile; see colid catalog history")

// Request has Debezium snapshot a table again, whether or not its rows are known to be rewritten.
func Request(ctx context.Context, c *cluster.Cluster, topic string) (Signal, error) {
	// A look comes first, so that the request covers the changes that no worker has met yet.
	sources, err := evidence.Open(ctx, evidence.Options{Cluster: c, Live: true})
	if err != nil {
		return Signal{}, err
	}
	defer sources.Close()
	if err := sources.Sync(ctx, nil); err != nil {
		return Signal{}, err
	}
	return request(ctx, c, c.Catalog.Get(topic), "on request")
}

// request stores a request in place of the entry's, and then sends its signal. In the other order, every worker would send one.
func request(ctx context.Context, c *cluster.Cluster, e *catalog.Entry, why string) (Signal, error) {
	s := standingOf(c.Config, e)
	signal, err := signalFor(ctx, c, e, s)
	if err != nil {
		return Signal{}, err
	}
	ours := catalog.Refresh{ID: signal.ID, At: time.Now().UTC(), Change: s.change, Covers: s.keys(), Repeated: why == whyUnanswered}
	if err := replace(ctx, c, e.Topic, e.Refresh.ID, ours, ""); err != nil {
		return Signal{}, err
	}
	// Once the request is stored, a stop must not leave it half done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*sendTimeout)
	defer cancel()
	if err := signal.send(ctx, c); err != nil {
		return Signal{}, errors.Join(err, replace(ctx, c, e.Topic, ours.ID, e.Refresh, ""))
	}
	ours.Sent = true
	err = replace(ctx, c, e.Topic, ours.ID, ours, fmt.Sprintf("Debezium is asked to snapshot %s again, %s", signal.Table, why))
	if errors.Is(err, errSuperseded) {
		return signal, nil
	}
	return signal, err
}

// replace stores a request if the table's is still the one with the given ID.
func replace(ctx context.Context, c *cluster.Cluster, topic, id string, r catalog.Refresh, note string) error {
	_, err := c.Catalog.Update(ctx, topic, func(change *catalog.Change) error {
		if change.Refresh.ID != id {
			return errSuperseded
		}
		change.Refresh = r
		if note != "" {
			change.Note("%s", note)
		}
		return nil
	})
	return err
}

func signalFor(ctx context.Context, c *cluster.Cluster, e *catalog.Entry, s standing) (Signal, error) {
	signalTopic := c.Config.Sources[s.prefix].SignalTopic
	switch {
	case len(e.Table.Columns) == 0:
		return Signal{}, fmt.Errorf("colid has met no row of %s, so it has nothing to refresh; colid status lists the tables", e.Topic)
	case s.prefix == "":
		return Signal{}, fmt.Errorf("%s belongs to none of the sources in %s. Add the connector's topic.prefix under sources, "+
			"with its signal.kafka.topic as signal_topic", e.Topic, c.Config.Path)
	case signalTopic == "":
		return Signal{}, fmt.Errorf("sources.%s in %s has no signal_topic. Set it to the connector's signal.kafka.topic", s.prefix, c.Config.Path)
	case e.Looks.Merged || e.Statements.Merged:
		return Signal{}, fmt.Errorf("%s has the rows of several tables, and colid cannot name them all. Signal the connector for each", e.Topic)
	case !hasKey(e.Table):
		return Signal{}, fmt.Errorf("the records of %s have no key, and Debezium reads a table again only by its key", e.Topic)
	}
	if s.table == "" {
		var err error
		if s.schema, s.table, err = tableOfRecords(ctx, c, e); err != nil {
			return Signal{}, err
		}
	}
	return Signal{ID: "colid-" + rand.Text(), Source: s.prefix, SignalTopic: signalTopic, Table: collection(s.schema, s.table)}, nil
}
