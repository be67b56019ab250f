package sim

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
)

// directCommit is what the oracle knows of one.
type directCommit struct {
	*change
	// server is the id of the one that took it, and mark what that had then.
	server, mark uint64
	// teller is the participant that told the client of it, if one has.
	teller *process
}

// loss is a server that has been taken for whole, as it was then, and what it lacks.
type loss struct {
	shard        *shard
	server, mark uint64
	commits      []*directCommit
}

func (s *shard) lacking(on *server) []*directCommit {
	return slices.DeleteFunc(slices.Clone(s.directs), func(d *directCommit) bool { return on.applied[d.branch] })
}

func (o *oracle) committingDirectly(s *server, c *change) {
	d := o.c.dialogue(c.branch.Key)
	o.c.took(committedDirectly, s.shard.name)
	s.shard.directs = append(s.shard.directs, &directCommit{change: c, server: s.id, mark: s.mark})
	o.steps = append(o.steps, step{at: o.tick(), direct: d, commits: true})
	o.tookEffect(d, c.branch)
	if primary := s.shard.primary; s != primary && primary.trusted {
		o.trusted(primary)
	}
}

// acknowledgedDirectly is told when a participant answers that a direct commit stands.
func (o *oracle) acknowledgedDirectly(p *participant, c *change) {
	i := slices.IndexFunc(p.shard.directs, func(d *directCommit) bool { return d.change == c })
	p.shard.directs[i].teller = p.process
}

// trusted is told when a recovery takes a server to have every direct commit. If
// it has not, no serial run explains what follows, and all that is left to judge
// is whether the loss comes to light.
func (o *oracle) trusted(s *server) {
	if s != s.shard.primary || o.c.spoiled {
		return
	}
	s.trusted = true
	lacking := s.shard.lacking(s)
	if len(lacking) == 0 {
		return
	}
	o.c.spoiled = true
	l := loss{shard: s.shard, server: s.id, mark: s.mark, commits: lacking}
	o.c.after(max(o.c.storm.until-o.c.now, 0)+2*time.Second, func() { o.judge(l) })
	if i := slices.IndexFunc(lacking, func(d *directCommit) bool { return d.teller != nil && !l.hides(d) }); i >= 0 {
		o.unnoticed(l, lacking[i], "the server shows it")
	}
}

// hides reports whether the server looks just as the commit's own would after a crash.
func (l loss) hides(d *directCommit) bool { return d.server == l.server && d.mark <= l.mark }

// judge lets the loss of an acknowledged commit go unseen only if nobody could know of it.
func (o *oracle) judge(l loss) {
	defer func() { o.c.over = true }()
	state := o.state.Shard(l.shard.name)
	if state.Failure != nil {
		o.c.took(lossFoundLate, l.shard.name)
		return
	}
	for _, d := range l.commits {
		switch {
		case d.teller == nil:
			o.c.took(lostInDoubt, l.shard.name)
		case !l.hides(d):
			o.unnoticed(l, d, "the server shows it")
		case !d.teller.dead:
			o.unnoticed(l, d, "the participant that acknowledged it lives")
		case slices.ContainsFunc(state.Directs(), d.toldBy):
			o.unnoticed(l, d, "the log has its tally")
		default:
			o.c.took(lostWithItsWitness, l.shard.name)
		}
	}
}

func (d *directCommit) toldBy(e events.Direct) bool {
	return e.Epoch == d.tally.Epoch && d.tally.Slot < len(e.Tallies) && e.Tallies[d.tally.Slot] >= d.tally.Number
}

func (o *oracle) unnoticed(l loss, d *directCommit, clue string) {
	o.c.spoiled = false
	o.c.violate(LossIsSeen, "shard %s serves without the direct commit %s, though %s",
		l.shard.name, o.c.dialogue(d.branch.Key).txn.ID, clue)
}

// mayLackDirects reports whether a shard has cause to stay failed for its direct commits.
func (o *oracle) mayLackDirects(s *shard) bool {
	latest := o.state.Shard(s.name).Direct
	if latest == nil {
		return false
	}
	return s.primary.mark < latest.Mark ||
		slices.ContainsFunc(s.lacking(s.primary), func(d *directCommit) bool { return d.teller != nil }) ||
		latest.Open && latest.Server != s.primary.id && o.owners[latest.Epoch].dead
}
