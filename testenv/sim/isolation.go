package sim

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// sight is what a reader saw in its snapshot.
type sight struct {
	reader string
	began  int
	views  [3]*disk
}

func (s *sight) shows(work events.Branch) bool {
	return slices.ContainsFunc(s.views[:], func(view *disk) bool { return view.applied[work] })
}

// tick reads a clock that orders all that the oracle notes.
func (o *oracle) tick() int {
	o.clock++
	return o.clock
}

// spoke notes a shard's vote on a round, the first time that anyone else could know it.
func (o *oracle) spoke(v *events.Vote) {
	if speakers := o.speakers[v.Round]; !slices.Contains(speakers, v.Shard) {
		o.speakers[v.Round], o.lastVote[v.Round] = append(speakers, v.Shard), o.tick()
	}
}

// shown checks the author of a row that a client gets to see.
func (o *oracle) shown(d *dialogue, author *change) {
	if author != nil && author.onePhase && o.committed[author.round.GTID] == nil {
		o.c.violate(Serializable, "%s is shown a row of round %s, which may yet be undone", d.txn.ID, author.round)
	}
}

// released notes a transaction that only read. A replaced server may give old rows.
func (o *oracle) released(s *server, d *dialogue, at int) {
	if s == s.shard.primary {
		o.steps = append(o.steps, step{at: at, direct: d})
	}
}

func (o *oracle) tookEffect(d *dialogue, work events.Branch) {
	if o.effects[d] = work; d.state == events.StateAborted {
		o.c.violate(TrueAnswer, "%s commits, but its client was told that it was rolled back", d.txn.ID)
	}
}

// toldClient checks the end of an interactive transaction.
func (o *oracle) toldClient(d *dialogue) {
	writes := slices.ContainsFunc(d.plan, func(st events.Statement) bool { return parse(&st).writes() })
	switch work, committed := o.effects[d]; {
	case committed && d.state == events.StateAborted, !committed && writes && d.state == events.StateCommitted:
		o.c.violate(TrueAnswer, "the client of %s is told that it is %s", d.txn.ID, d.state)
	case committed && d.state == events.StateCommitted:
		o.acknowledge(work)
	}
}

func (o *oracle) acknowledge(work events.Branch) {
	if o.acknowledged[work] == 0 {
		o.acknowledged[work] = o.tick()
	}
}

// checkSight wants a serial run in which all that the reader saw comes before it, and the rest after.
func (o *oracle) checkSight(s *sight) {
	o.c.took(snapshotRead, s.reader)
	db, order := newDatabase(), "the order of snapshot "+s.reader
	for _, before := range [...]bool{true, false} {
		for _, step := range o.steps {
			if !step.commits || s.shows(step.work()) != before {
				continue
			}
			if at := o.acknowledged[step.work()]; !before && at != 0 && at < s.began {
				o.c.violate(TrueAnswer, "snapshot %s lacks %v, which was acknowledged before", s.reader, step.work())
			}
			o.repeat(&db, step, order)
		}
		for i, view := range s.views {
			if before && view.rows != db[i] {
				o.c.violate(Serializable, "snapshot %s has %v on shard %s, and the commits that it shows leave %v", s.reader, view.rows, shardNames[i], db[i])
			}
		}
	}
}
