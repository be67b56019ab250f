package sim

import (
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// disk is what outlives a server's restart.
type disk struct {
	rows         table
	outcomes     map[string]*events.Stored
	markers      map[events.Position]int
	branches     []*change
	epoch, floor events.Position
	// applied is for the oracle: it has each marker that there ever was.
	applied map[events.Position]bool
}

// write is one entry of a server's binlog. A replica or a backup has the first so many.
type write func(*disk)

// change is what a round's transaction writes.
type change struct {
	round    events.Round
	rows     map[int]row
	outcomes map[string]*events.Stored
	marker   bool
}

func newDisk(binlog []write) *disk {
	d := &disk{rows: newTable(), outcomes: map[string]*events.Stored{}, markers: map[events.Position]int{}, applied: map[events.Position]bool{}}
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
	for key, r := range c.rows {
		d.rows[key] = r
	}
	maps.Copy(d.outcomes, c.outcomes)
	if c.marker {
		d.markers[c.round.GTID], d.applied[c.round.GTID] = c.round.N, true
	}
}
