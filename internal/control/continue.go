package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/resolver"
)

// The findings about tables that move between topics.
const (
	CodeTopicLeft       = "stream.topic_left"
	codeOutOfOrder      = "stream.out_of_order"
	codeCannotContinue  = "stream.cannot_continue"
	codeNewTableWaiting = "stream.new_table_waiting"
	codeTableMoved      = "source.table_moved"
)

// FileSettings returns the config file's settings for a table: the blocks of all its topics, of which the later win.
// The file need not know of the table's moves, since the catalog does.
func FileSettings(cfg *config.Config, e *catalog.Entry) (config.Table, error) {
	if len(e.Feeds) == 0 {
		return cfg.Table(e.Topic), nil
	}
	topics := e.Topics()
	first := topics[0]
	for i := 0; i < len(topics); i++ {
		for _, member := range cfg.Lineage(topics[i]) {
			if !slices.Contains(topics, member) && slices.Contains(topics, cfg.Continues(member)) {
				topics = append(topics, member)
			}
		}
	}
	topics = slices.DeleteFunc(topics, func(topic string) bool { return cfg.IsNewTable(topic) && !isSuccessorIn(e, topic) })
	return cfg.Overlaid(first, topics...)
}

// isSuccessorIn reports whether a table began in a topic that another had left.
func isSuccessorIn(e *catalog.Entry, topic string) bool {
	return len(e.Feeds) > 0 && e.Feeds[0].Topic == topic && e.ID != topic
}

// tableOf returns the table that a topic belongs to once the file's continues are applied.
func tableOf(c *cluster.Cluster, topic string) *catalog.Entry {
	lineage := c.Config.Lineage(topic)
	if own := c.Catalog.Get(topic); slices.Contains(own.Topics(), lineage[0]) || len(own.Moves) > 0 {
		return own
	}
	if isCircle := c.Config.Continues(lineage[0]) != ""; isCircle {
		for _, member := range lineage { // the order of topics must not decide against a table that exists
			if e := c.Catalog.Get(member); len(e.Table.Columns) > 0 {
				return e
			}
		}
	}
	return c.Catalog.Get(lineage[0])
}

// declareMoves stores the file's continues for a table, and returns the file's settings for it.
// A topic that has had a table of its own in the meantime is taken over, and read again from its start.
func declareMoves(c *cluster.Cluster, table *catalog.Entry, change *catalog.Change) (config.Table, error) {
	if len(change.Feeds) == 0 {
		change.Route = table.Route // which a new table in a used topic begins with
	}
	e := &catalog.Entry{ID: table.ID, Topic: table.Topic, State: change.State}
	topics := e.Topics()
	for i := 0; i < len(topics); i++ {
		from := topics[i]
		for _, to := range successors(c.Config, from) {
			move := catalog.Move{From: from, To: to}
			holder := c.Catalog.Get(to)
			if slices.Contains(change.Moves, move) || isSuccessorIn(e, from) && slices.Contains(holder.Topics(), from) {
				continue // the second is a move of the table that had the topic before
			}
			rank := holder.Ranks[to]
			if holder.ID != table.ID {
				if len(holder.Feeds) > 0 {
					return config.Table{}, outcome.Blocked(codeCannotContinue, fmt.Sprintf("%s cannot continue %s, since it belongs to another table that has moved", to, from),
						"remove continues: the topic then keeps the table that it has")
				}
				rank++
			}
			change.AddMove(move, rank)
			change.Note("%s continues %s", to, from)
			e.State = change.State
			topics = e.Topics()
		}
	}
	return FileSettings(c.Config, e)
}

func successors(cfg *config.Config, from string) []string {
	var found []string
	for topic := range cfg.Tables {
		if cfg.Continues(topic) == from {
			found = append(found, topic)
		}
	}
	slices.Sort(found)
	return found
}

// awaitsNewTable reports whether the file gives a topic to a new table, and the one that has moved away still has it.
func awaitsNewTable(c *cluster.Cluster, topic string) bool {
	e := c.Catalog.Get(topic)
	return c.Config.IsNewTable(topic) && len(e.Moves) > 0 && !isSuccessorIn(e, topic)
}

// successor returns the first state of a new table in a topic. ready is false until the old table has been read out of it.
func successor(c *cluster.Cluster, topic string) (e *catalog.Entry, ready bool) {
	old := c.Catalog.Get(topic)
	id, route := old.Succeed(topic)
	unread := slices.ContainsFunc(old.Feeds[old.Drained:], func(f catalog.Feed) bool { return f.Topic == topic })
	return &catalog.Entry{ID: id, Topic: topic, Base: -1, State: catalog.State{Route: route}}, !unread
}

// StartNewTables gives each topic that the file marks with new_table its own table, as soon as the old one is done with it.
func StartNewTables(ctx context.Context, c *cluster.Cluster) error {
	for topic := range c.Config.Tables {
		if !awaitsNewTable(c, topic) {
			continue
		}
		if e, ready := successor(c, topic); ready {
			if _, err := publishOnce(ctx, c, e); err != nil {
				return err
			}
		}
	}
	return nil
}

func newTableWaiting(topic string) resolver.Finding {
	return resolver.Finding{
		Code:    codeNewTableWaiting,
		Message: topic + " still feeds the table that it had, so the new table cannot start there yet",
		Fixes:   []resolver.Fix{{Note: "apply again once the old table has a row in its new topic, and workers have read it that far"}},
	}
}

// MoveWarnings says where a table's rows go now, if the source has proven a move to a topic that colid does not read.
func MoveWarnings(cfg *config.Config, e *catalog.Entry) []resolver.Finding {
	move, found := e.LastProvenMove()
	if !found || cfg.Reads(move.To) {
		return nil
	}
	return []resolver.Finding{{
		Code:    codeTableMoved,
		Message: fmt.Sprintf("the table was renamed or moved, so its rows now go to %s, which colid does not read", move.To),
		Fixes: []resolver.Fix{{Note: fmt.Sprintf("see that the connector captures the table under its new name, add %s to topics in %s, and restart the workers; "+
			"the table keeps its IDs and its output", move.To, cfg.Path)}},
	}}
}

// TopicLeft is the hold of a record that came to a topic while its table was in another.
func TopicLeft(r *catalog.Route, topic string) resolver.Finding {
	f := resolver.Finding{Code: CodeTopicLeft, Message: fmt.Sprintf("this record came to %s while the table was in another topic, so it has no place in the table's history", topic)}
	if len(r.Feeds) == 0 {
		return f
	}
	if now := r.Feeds[len(r.Feeds)-1].Topic; now != topic && !slices.Contains(r.Reachable(now), topic) {
		f.Fixes = []resolver.Fix{
			{Note: "if the table was renamed back, say so", Manifest: fmt.Sprintf("continues: %s\n", now)},
			{
				Note:     "if another table has taken the name, give it an output, and move the old table's settings to the block of " + now,
				Manifest: fmt.Sprintf("new_table: true\noutput_topic: canonical.%s.2\n", topic),
			},
		}
	}
	f.Fixes = append(f.Fixes, resolver.Fix{Note: "if Debezium has sent old events again after a restart, skip them; if they only came late, skip them and snapshot the table again"})
	return f
}

// Preview returns a topic's table as it would be with the file's settings and continues applied, though with the
// output that it has, and its feeds. It stores nothing.
func Preview(ctx context.Context, c *cluster.Cluster, topic string) (state catalog.State, feeds []catalog.Feed, warnings []resolver.Finding, err error) {
	table := *tableOf(c, topic)
	draft := catalog.Change{State: table.State}
	settings, err := declareMoves(c, &table, &draft)
	if err != nil {
		return state, nil, nil, err
	}
	settings.OutputTopic = cmp.Or(draft.Settings.OutputTopic, settings.OutputTopic)
	published, err := Publish(&draft, settings)
	if err != nil {
		return state, nil, nil, err
	}
	table.State = draft.State
	feeds, err = feedsOf(ctx, c, &table)
	return table.State, feeds, published.Warnings, err
}
