package protocol

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

const (
	// copyBatch is the most outcome rows that one statement stores.
	copyBatch = 2000
	// maxCopies bounds those that wait in memory.
	maxCopies = 256 << 10
)

// errBehind ends the tenure. Recovery then reads the copies from the log, at the server's pace.
var errBehind = errors.New("the server is too far behind in storing the outcomes that it keeps")

// copies has the outcome rows that the shard keeps for other homes, from their
// commit until the server has them. The floor does not pass them, so a recovery
// finds in the log those that a crash has lost.
type copies struct {
	// waiting is in log order, and its first storing are on their way to the server.
	waiting []waitingCopy
	storing int
	byID    map[string]*events.Stored
	// dueAt is when the next batch may go, however small. After a failure, none goes before.
	dueAt  time.Time
	failed bool
	// dropped says that they have passed their bound.
	dropped bool
}

type waitingCopy struct {
	*events.OutcomeRow
	decidedAt events.Position
}

// copiesOf yields the outcome rows of a committed group that a shard keeps, and does not write itself.
func copiesOf(g *projector.Group, shard string, keeps func(id string) bool) iter.Seq[*events.OutcomeRow] {
	return func(yield func(*events.OutcomeRow) bool) {
		for member := range g.Members() {
			txn := member.Transaction
			if !member.Ends() || txn.Home == shard || !keeps(txn.ID) {
				continue
			}
			// The id shares the memory of its whole message.
			if !yield(&events.OutcomeRow{ID: strings.Clone(txn.ID), Stored: g.Stored(member)}) {
				return
			}
		}
	}
}

// keeps reports whether the shard must copy an id. Until recovery has read the ring, that is any.
func (m *Machine) keeps(id string) bool {
	return m.phase != serving || m.floor.Ring.Keeps(m.config.Shard, id) || m.collection.ring.Keeps(m.config.Shard, id)
}

func (m *Machine) noteCopies(g *projector.Group) {
	c := &m.copies
	if len(c.waiting) >= maxCopies || c.dropped {
		*c = copies{dropped: true}
		return
	}
	if c.byID == nil {
		c.byID = map[string]*events.Stored{}
	}
	for row := range copiesOf(g, m.config.Shard, m.keeps) {
		c.waiting = append(c.waiting, waitingCopy{row, g.DecidedAt})
		c.byID[row.ID] = &row.Stored
	}
}

// siftCopies drops those that came during recovery, and are other shards' to keep.
func (m *Machine) siftCopies() {
	m.copies.waiting = slices.DeleteFunc(m.copies.waiting, func(w waitingCopy) bool {
		if m.keeps(w.ID) {
			return false
		}
		delete(m.copies.byID, w.ID)
		return true
	})
}

func (m *Machine) storeCopies() {
	c := &m.copies
	full := len(c.waiting) >= copyBatch && !c.failed
	if c.storing > 0 || len(c.waiting) == 0 || m.now.Before(c.dueAt) && !full {
		return
	}
	c.storing = min(len(c.waiting), copyBatch)
	rows := make([]*events.OutcomeRow, c.storing)
	for i := range rows {
		rows[i] = c.waiting[i].OutcomeRow
	}
	m.start(Job{Kind: StoreCopies, Rows: rows})
}

func (m *Machine) copiesStored(err error) {
	c := &m.copies
	stored := c.storing
	c.storing, c.failed, c.dueAt = 0, err != nil, m.now.Add(timing.Copy)
	if c.failed {
		return
	}
	for _, w := range c.waiting[:stored] {
		if c.byID[w.ID] == &w.Stored {
			delete(c.byID, w.ID)
		}
	}
	c.waiting = slices.Delete(c.waiting, 0, stored)
}

// Holds reports whether the server has all that the log has committed for it, up to a message.
func (m *Machine) Holds(through uint64) bool {
	c := &m.copies
	return m.phase == serving && m.state.Seq >= through && !c.dropped &&
		(len(c.waiting) == 0 || c.waiting[0].decidedAt.Seq() > through) &&
		!slices.ContainsFunc(m.runs, func(r *run) bool { return r.decidedAt != 0 && r.decidedAt.Seq() <= through })
}

// copyOutcomes stores the copies that the shard has missed. It reads the log a
// second time, since an aborted XA branch may lock an id's row until the first is done.
func (r *recovery) copyOutcomes(ctx context.Context, origin *events.Origin, epoch events.Position) error {
	state := projector.Restore(origin)
	keeps := func(id string) bool { return r.ring.Keeps(r.name, id) }
	var rows []*events.OutcomeRow
	for m, err := range r.log.Read(ctx, origin.Through+1, epoch.Seq()) {
		if err != nil {
			return err
		}
		state.Apply(m, func(c projector.Change) {
			if c.Kind == projector.Committed {
				rows = slices.AppendSeq(rows, copiesOf(c.Group, r.name, keeps))
			}
		})
		if len(rows) < copyBatch && m.Seq < epoch.Seq() {
			continue
		}
		for batch := range slices.Chunk(rows, copyBatch) {
			if err := r.shard.StoreCopies(ctx, batch); err != nil {
				return err
			}
		}
		rows = nil
	}
	return nil
}
