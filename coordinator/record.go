package coordinator

import (
	"context"
	"slices"
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// Record is what is known of a transaction.
type Record struct {
	ID    string
	State events.State
	// Time is when it was logged, and Shards is where it ran. Either may be unknown.
	Time   time.Time
	Shards []string
}

// Serves reports whether a shard has an owner that is up.
func (c *Coordinator) Serves(shard string) bool {
	if c.owners.Of(shard) != nil {
		return true
	}
	_, why := c.owner(shard)
	return why == nil
}

// Epoch gives that of a shard's latest owner.
func (c *Coordinator) Epoch(shard string) events.Position {
	epoch, _ := c.owner(shard)
	return epoch
}

// RecordOf gives the record of an id, whether its transaction has finished or not.
func (c *Coordinator) RecordOf(ctx context.Context, id string) Record {
	ctx, cancel := context.WithTimeout(ctx, timing.Heal)
	defer cancel()
	record := Record{ID: id, State: c.outcomeOf(ctx, id).State}
	if record.State == events.StateUnknown {
		return record
	}
	if open := c.openRecords(func(_ *projector.Group, m projector.Member) bool { return m.Transaction.ID == id }); len(open) > 0 {
		record.Time, record.Shards = open[0].Time, open[0].Shards
	} else if stored, _ := c.lookUp(ctx, id); stored != nil {
		record.Time, record.Shards = time.UnixMicro(stored.Clock), c.shardsOf(ctx, stored)
	}
	return record
}

// shardsOf gives nil if the log no longer has the transaction.
func (c *Coordinator) shardsOf(ctx context.Context, stored *events.Stored) []string {
	logged, err := c.log.Record(ctx, stored.Round.GTID)
	if err != nil {
		return nil
	}
	if g := projector.Recall(logged, stored.Round); g != nil {
		for member := range g.Members() {
			if member.Intent == stored.Intent {
				return participants(g, member)
			}
		}
	}
	return nil
}

// Unresolved lists the transactions that are in the log, and not yet applied on all their shards.
func (c *Coordinator) Unresolved() []Record {
	return c.openRecords(func(g *projector.Group, _ projector.Member) bool { return !c.machine.Applied(g) })
}

func (c *Coordinator) openRecords(wanted func(*projector.Group, projector.Member) bool) []Record {
	return ask(c, func(m *protocol.Machine) (records []Record) {
		for _, g := range m.State().Groups() {
			for member := range g.Members() {
				if wanted(g, member) {
					records = append(records, Record{member.Transaction.ID, m.StateOf(g, member), g.Logged, participants(g, member)})
				}
			}
		}
		return records
	})
}

func participants(g *projector.Group, member projector.Member) []string {
	shards := append([]string{member.Transaction.Home}, g.Spec.Shards...)
	for _, statement := range member.Transaction.Statements {
		shards = append(shards, statement.Shard)
	}
	slices.Sort(shards)
	return slices.Compact(shards)
}
