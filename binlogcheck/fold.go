package binlogcheck

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
)

// fold gives the log the meaning that docs/log.md states, and writes it to the ledgers.
type fold struct {
	ledgers  map[string]*ledger
	ids      *ids
	findings *findings
	coverage LogCoverage

	writers events.Writers
	epochs  map[string]events.Position
	// recovered has the epoch of each shard's latest Floor, and direct the shards that have taken direct commits.
	recovered map[string]events.Position
	direct    map[string]bool
	accepted  []acceptance
	// open has the groups that are undecided.
	open map[events.Position]*group
	// now is when the log took the event that is being folded.
	now time.Time
	// vouched is set for the events that a checkpoint says have counted.
	vouched bool
}

// group is an undecided group, in its current round.
type group struct {
	*events.Group
	round events.Round
	plan  events.Plan
	parts map[string]*part
}

type part struct {
	vote     *events.Vote
	prepared bool
	// redo has the pieces of a redo log that came before the vote.
	redo []string
}

func newFold(origin *events.Origin, ledgers map[string]*ledger, ids *ids, findings *findings) *fold {
	f := &fold{
		ledgers: ledgers, ids: ids, findings: findings,
		coverage: LogCoverage{FirstMessage: origin.Through + 1, LastMessage: origin.Through},
		writers:  slices.Clone(origin.Writers), epochs: map[string]events.Position{}, open: map[events.Position]*group{},
		recovered: map[string]events.Position{}, direct: map[string]bool{},
	}
	for _, s := range origin.Shards {
		f.epochs[s.Name], f.direct[s.Name] = s.Epoch, s.Direct != nil
	}
	f.vouched = true
	for _, r := range origin.Records {
		f.now = r.Time
		f.event(r.Position, r.Event)
	}
	f.vouched = false
	return f
}

// next is the first position that has not been folded.
func (f *fold) next() events.Position { return events.At(f.coverage.LastMessage+1, 0) }

func (f *fold) message(m *events.Message) {
	f.coverage.LastMessage, f.now = m.Seq, m.Time
	f.noteUnread(m)
	if f.writers.Admit(m) {
		for i, event := range m.Events {
			f.event(events.At(m.Seq, i), event)
		}
	}
}

func (f *fold) event(at events.Position, event events.Event) {
	switch e := event.(type) {
	case *events.Group:
		f.begin(at, e)
	case *events.Vote:
		if p := f.part(e.Round, e.Shard, e.Epoch); p != nil && p.vote == nil {
			p.vote = e
		}
	case *events.Redo:
		if p := f.part(e.Round, e.Shard, e.Epoch); p != nil && p.vote == nil {
			p.redo = append(p.redo, e.Data)
		}
	case *events.Floor:
		if f.speaks(e.Shard, e.Epoch) {
			f.recovered[e.Shard] = e.Epoch
		}
	case *events.Direct:
		if f.speaks(e.Shard, e.Epoch) {
			f.direct[e.Shard] = true
		}
	case *events.Accept:
		f.accepted = append(f.accepted, acceptance{e, at})
	case *events.Prepared:
		if p := f.part(e.Round, e.Shard, e.Epoch); p != nil && p.vote != nil {
			p.prepared = true
		}
	case *events.Decision:
		f.decide(at, e)
	case *events.Applied:
		f.applied(at, e)
	case *events.Takeover:
		f.takeOver(at, e)
	}
}

func (f *fold) speaks(shard string, epoch events.Position) bool {
	return f.vouched || epoch != 0 && epoch == f.epochs[shard]
}

func (f *fold) part(round events.Round, shard string, epoch events.Position) *part {
	if g := f.open[round.GTID]; g != nil && g.round == round && f.speaks(shard, epoch) {
		return g.parts[shard]
	}
	return nil
}

func (f *fold) begin(at events.Position, spec *events.Group) {
	if len(spec.Transactions) == 0 || !wellFormed(spec.Plan, spec) {
		return
	}
	g := &group{Group: spec, round: events.Round{GTID: at}, plan: spec.Plan, parts: map[string]*part{}}
	join := func(shard string) {
		if g.parts[shard] == nil {
			g.parts[shard] = &part{}
		}
	}
	for _, t := range spec.Transactions {
		join(t.Home)
		join(cmp.Or(t.Keeper, t.Home))
		for i := range t.Statements {
			join(t.Statements[i].Shard)
		}
	}
	for _, shard := range slices.Concat(spec.Shards, spec.Asked) {
		join(shard)
	}
	f.open[at] = g
	for shard := range g.parts {
		if l := f.ledgers[shard]; l != nil {
			l.add(at, spec)
		} else {
			f.findings.limit("shard %s is in the log but not in the config, and was not checked", shard)
		}
	}
}

// wellFormed reports whether a plan names the group's intents in order, each with all that its fate needs.
func wellFormed(plan events.Plan, spec *events.Group) bool {
	for i, x := range plan {
		if x.Intent < 0 || x.Intent >= len(spec.Transactions) || i > 0 && x.Intent <= plan[i-1].Intent ||
			x.Fate < events.FateWitness || x.Fate > events.FateHeld ||
			x.Fate == events.FateStored && x.Stored == nil ||
			(x.Fate.Aborts() || x.Fate == events.FateRejected || x.Fate == events.FateHeld) && x.Error == nil {
			return false
		}
		if x.Fate == events.FateWitness {
			if at := x.Error.Statement; at == nil || *at < 0 || *at >= len(spec.Transactions[x.Intent].Statements) {
				return false
			}
		}
	}
	return true
}

func (f *fold) decide(at events.Position, d *events.Decision) {
	g := f.open[d.Round.GTID]
	if g == nil || g.round != d.Round || !wellFormed(d.Plan, g.Group) {
		return
	}
	switch d.Verdict {
	case events.Commit:
		if voted := f.withVotes(g, d.Votes); voted.ready() {
			f.commit(at, voted)
		}
	case events.NextRound:
		g.round.N, g.plan = g.round.N+1, d.Plan
		for shard, p := range g.parts {
			*p = part{}
			f.record(g, shard, nil, func(*entry) {})
		}
	case events.Abort, events.Split:
		f.abort(at, g)
	}
}

// withVotes gives a one-phase group with the votes that a decision carries. They
// count only with the decision, so the group itself is left as it is.
func (f *fold) withVotes(g *group, votes []events.Vote) *group {
	if !g.OnePhase {
		return g
	}
	voted := *g
	voted.parts = maps.Clone(g.parts)
	for i, v := range votes {
		if p := voted.parts[v.Shard]; p != nil && p.vote == nil && v.Round == g.round && f.speaks(v.Shard, v.Epoch) {
			voted.parts[v.Shard] = &part{vote: &votes[i]}
		}
	}
	return &voted
}

func (g *group) ready() bool {
	for _, p := range g.parts {
		if p.vote == nil || p.vote.Stall != events.NoStall || p.vote.XA && !p.prepared {
			return false
		}
	}
	return true
}

func (f *fold) abort(at events.Position, g *group) {
	delete(f.open, g.round.GTID)
	f.coverage.AbortedGroups++
	for shard := range g.parts {
		f.record(g, shard, &duty{members: g.membersOn(shard)}, func(e *entry) { e.Aborted = at })
	}
}

func (g *group) membersOn(shard string) (members []member) {
	for i, t := range g.Transactions {
		if slices.Contains(g.Shards, shard) || slices.ContainsFunc(t.Statements, func(s events.Statement) bool { return s.Shard == shard }) {
			members = append(members, member{id: t.ID, intent: i})
		}
	}
	return members
}

// record brings a group's entry on a shard up to date. The duty may be nil.
func (f *fold) record(g *group, shard string, d *duty, change func(*entry)) {
	if l := f.ledgers[shard]; l != nil {
		l.update(g.round.GTID, func(e *entry) {
			if e.Round = uint32(g.round.N); d != nil {
				e.Duty = l.store(g.round.GTID, d)
			}
			change(e)
		})
	}
}

func (f *fold) applied(at events.Position, a *events.Applied) {
	if l := f.ledgers[a.Shard]; l != nil && f.speaks(a.Shard, a.Epoch) {
		l.update(a.GTID, func(e *entry) {
			if e.Decided != 0 && e.Applied == 0 {
				e.Applied = at
			}
		})
	}
}

func (f *fold) takeOver(at events.Position, t *events.Takeover) {
	if t.Replaces != f.epochs[t.Shard] {
		return
	}
	f.epochs[t.Shard] = at
	for _, g := range f.open {
		if g.parts[t.Shard] != nil {
			f.abort(at, g)
		}
	}
}

// undecided names the transactions of a group that is still open.
func (f *fold) undecided(gtid events.Position, shard string) *duty {
	if g := f.open[gtid]; g != nil {
		return &duty{members: g.membersOn(shard)}
	}
	return &duty{}
}
