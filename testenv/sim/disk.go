package sim

import (
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/projector"
)

// disk is what outlives a server's restart.
type disk struct {
	rows         table
	outcomes     map[string]*events.Stored
	markers      map[events.Position]marker
	branches     []*change
	epoch, floor events.Position
	mark         uint64
	tallies      map[protocol.TallyRow]uint64
	ring         events.Ring
	// These are for the oracle: each commit that there ever was, and the last to write each row.
	applied map[events.Branch]bool
	authors [accounts]*change
}

// marker has what the binlog would give an undo.
type marker struct {
	*change
	before table
	undone bool
}

// write is one entry of a server's binlog. A replica or a backup has the first so many.
type write func(*disk)

// change is what a transaction writes.
type change struct {
	branch events.Branch
	// round is zero for a direct commit.
	round            events.Round
	rows             map[int]row
	outcomes         map[string]*events.Stored
	marker, onePhase bool
	// tally is for a direct commit.
	tally protocol.Tally
}

func newChange(branch events.Branch) *change {
	return &change{branch: branch, rows: map[int]row{}, outcomes: map[string]*events.Stored{}}
}

func (c *change) setRound(attempt projector.Attempt, wrote bool) {
	c.round, c.marker, c.onePhase = attempt.Round, wrote, attempt.Spec.OnePhase
}

func newDisk(binlog []write) *disk {
	d := &disk{rows: newTable(), outcomes: map[string]*events.Stored{}, markers: map[events.Position]marker{}, applied: map[events.Branch]bool{}}
	d.tallies = map[protocol.TallyRow]uint64{}
	for _, w := range binlog {
		w(d)
	}
	return d
}

func (c *change) prepare(d *disk) { d.branches = append(d.branches, c) }

func (c *change) forget(d *disk) {
	d.branches = slices.DeleteFunc(d.branches, func(b *change) bool { return b == c })
}

func (c *change) commit(d *disk) {
	c.forget(d)
	if c.marker {
		d.markers[c.round.GTID], d.applied[events.Branch{Round: c.round}] = marker{change: c, before: d.rows}, true
	} else if c.round.GTID == 0 {
		d.applied[c.branch] = true
		if row := (protocol.TallyRow{Epoch: c.tally.Epoch, Slot: c.tally.Slot}); d.tallies[row] >= c.tally.After {
			d.tallies[row] = max(d.tallies[row], c.tally.Number)
		}
	}
	for key, r := range c.rows {
		d.rows[key], d.authors[key] = r, c
	}
	maps.Copy(d.outcomes, c.outcomes)
}

func (m marker) undo(d *disk) {
	for key := range m.rows {
		d.rows[key], d.authors[key] = m.before[key], nil
	}
	for id := range m.outcomes {
		delete(d.outcomes, id)
	}
	m.undone = true
	d.markers[m.round.GTID] = m
}
