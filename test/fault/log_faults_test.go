//go:build integration

package fault

import (
	"cmp"
	"fmt"
)

// repeatEvents has the connector crash twice: wherever it happens to be, and just after a change of schema.
func (in injection) repeatEvents() error {
	table := in.anyTable()
	table.Lock()
	defer table.Unlock()
	table.Repeat(in.ctx, 1+in.dice.IntN(400))
	return cmp.Or(table.AlterAndRepeat(in.ctx), in.kill())
}

// failOver starts the log anew, and alters the table at positions that the old log had for other schemas.
// The tables take turns, since colid follows only four new logs of one table in a day.
func (in injection) failOver() error {
	table := in.tables[(in.seed+in.failovers.Add(1))%uint64(len(in.tables))]
	table.Lock()
	defer table.Unlock()
	table.Failover(in.ctx)
	return cmp.Or(in.kill(), table.Alter(in.ctx), in.awaitCaughtUp(in.ctx, table))
}

// renameKey must leave the bytes of the output's keys as they were, or the folded state has each row twice.
func (in injection) renameKey() error {
	table := in.anyTable()
	table.Lock()
	defer table.Unlock()
	rename := table.PlanKeyRename()
	return cmp.Or(in.apply(in.ctx, rename.Declare), rename.Execute(in.ctx), in.kill())
}

// renameTable sends a table's rows to a new topic while a worker is dead, so that the old one has a backlog.
func (in injection) renameTable() error {
	table := []*table{in.items, in.payments}[in.dice.IntN(2)]
	if table == in.payments {
		in.replayMu.Lock()
		defer in.replayMu.Unlock()
	}
	table.Lock()
	defer table.Unlock()
	topic := fmt.Sprintf("%s_%d", table.topics[0], len(table.topics)+1)
	if err := in.apply(in.ctx, func() { table.topics = append(table.topics, topic) }); err != nil {
		return err
	}
	if err := in.createSource(in.ctx, topic, 3); err != nil {
		return err
	}
	w := in.anyWorker()
	w.kill()
	table.Write(in.ctx, 300)
	err := cmp.Or(table.Move(in.ctx, topic), in.pauseUpTo(sessionTimeout/2), w.start())
	w.Unlock()
	return cmp.Or(err, in.awaitCaughtUp(in.ctx, table))
}
