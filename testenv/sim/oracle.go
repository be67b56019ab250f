package sim

import (
	"bytes"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// oracle reads each message as it is stored, and sees each commit and answer
// as it happens. It uses the fold, but takes none of the roles' word.
type oracle struct {
	c     *cluster
	state *projector.State
	// behind is a fold that waits at the latest checkpoint, to compare with it.
	behind *projector.State
	groups int
	clock  int
	// speakers has the shards that have voted on each round, and lastVote when the last did.
	speakers map[events.Round][]string
	lastVote map[events.Round]int
	// applied has the shards on which each round has been durable.
	applied   map[events.Round][]string
	committed map[events.Position]*commit
	ends      map[string]end
	// overran has the intents that ran out of time on some shard.
	overran map[*events.Transaction]bool
	// hindered has those that did so through an outsider or a fault.
	hindered map[string]bool
	steps    []step

	// effects has the interactive transactions that committed.
	effects      map[*dialogue]events.Branch
	acknowledged map[events.Branch]int
	sights       []sight
	// owners has the participant of each epoch that has had a mark.
	owners map[events.Position]*process
}

// commit is a round that the log commits.
type commit struct{ group *projector.Group }

// end is where an id got its outcome.
type end struct {
	*commit
	projector.Member
}

func newOracle(c *cluster) *oracle {
	return &oracle{
		c: c, state: projector.Restore(&events.Origin{}), behind: projector.Restore(&events.Origin{}),
		lastVote: map[events.Round]int{}, committed: map[events.Position]*commit{}, ends: map[string]end{},
		overran: map[*events.Transaction]bool{}, hindered: map[string]bool{},
		speakers: map[events.Round][]string{}, applied: map[events.Round][]string{},
		effects: map[*dialogue]events.Branch{}, acknowledged: map[events.Branch]int{},
		owners: map[events.Position]*process{},
	}
}

func (o *oracle) read(m *events.Message) {
	counted := make([]bool, len(m.Events))
	o.state.Apply(m, func(c projector.Change) {
		counted[c.Record.Position.Index()] = true
		o.changed(c)
	})
	for i, event := range m.Events {
		if !counted[i] {
			o.countIgnored(event)
		}
	}
}

func (o *oracle) changed(c projector.Change) {
	switch e := c.Record.Event.(type) {
	case *events.Group:
		o.groups++
	case *events.Vote:
		o.spoke(e)
		o.countReports(c.Group, e)
		if r := projector.ReportOf(e, 0); r != nil && r.Failure != nil && r.Failure.Code == events.CodeTimeout {
			o.overran[&c.Group.Spec.Transactions[0]] = true
		}
	case *events.Decision:
		o.decided(c, e)
	case *events.Takeover:
		if c.Kind == projector.Aborted {
			o.c.took(abortedByTakeover, "log")
		}
	case *events.Applied:
		o.checkApplied(o.committed[e.GTID], e.Shard, Atomic)
	case *events.Failed:
		o.failed(e)
	case *events.Checkpoint:
		o.checkCheckpoint(e)
	}
}

func (o *oracle) decided(c projector.Change, d *events.Decision) {
	g := c.Group
	o.countDecision(c, d)
	if o.committed[g.GTID()] != nil {
		o.c.violate(LogDecides, "round %s is decided again after its commit", d.Round)
	}
	if c.Kind == projector.Aborted {
		return
	}
	o.steps = append(o.steps, step{at: o.lastVote[d.Round], attempt: g.Attempt, commits: c.Kind == projector.Committed})
	if c.Kind == projector.Committed {
		o.commit(g)
	}
}

func (o *oracle) commit(g *projector.Group) {
	commit := &commit{group: g}
	o.committed[g.GTID()] = commit
	if g.Spec.Lane == events.SessionLane {
		o.c.took(sessionCommitted, "log")
		o.tookEffect(o.c.dialogue(g.Spec.Transactions[0].Digest), events.Branch{Round: g.Round})
	}
	for m := range g.Members() {
		if !m.Ends() {
			continue
		}
		if first, again := o.ends[m.Transaction.ID]; again {
			o.c.violate(SameOutcome, "%s ends in round %s and again in %s", m.Transaction.ID, first.group.Round, g.Round)
		}
		o.ends[m.Transaction.ID] = end{commit, m}
	}
}

// committing is told of each commit on a server, just before it.
func (o *oracle) committing(s *server, c *change) {
	switch commit := o.committed[c.round.GTID]; {
	case c.round.GTID == 0:
		o.committingDirectly(s, c)
	case s.applied[events.Branch{Round: c.round}]:
		o.c.violate(Atomic, "shard %s commits round %s twice", s.shard.name, c.round)
	case commit == nil && c.onePhase:
		o.c.took(committedEarly, s.shard.name)
	case commit == nil || commit.group.Round != c.round:
		o.c.violate(LogDecides, "shard %s commits round %s, which the log does not", s.shard.name, c.round)
	}
	o.applied[c.round] = append(o.applied[c.round], s.shard.name)
}

// undoing is told of each undo on a server, just before it.
func (o *oracle) undoing(s *server, m marker) {
	o.c.took(undone, s.shard.name)
	if m.undone {
		o.c.violate(Atomic, "shard %s undoes round %s twice", s.shard.name, m.round)
	} else if o.committed[m.round.GTID] != nil || o.state.Group(m.round.GTID) != nil {
		o.c.violate(LogDecides, "shard %s undoes round %s, which the log has not aborted", s.shard.name, m.round)
	}
}

func (o *oracle) checkApplied(c *commit, shard string, promise Invariant) {
	if c.group.Part(shard).Vote.Wrote && !slices.Contains(o.applied[c.group.Round], shard) {
		o.c.violate(promise, "round %s is said to be applied, but shard %s has not committed it", c.group.Round, shard)
	}
}

// failed allows for the losses that the design cannot heal: of a commit that
// used XA or was direct, and of more than the log still has.
func (o *oracle) failed(f *events.Failed) {
	s := o.c.shard(f.Shard)
	cause := s.rewound && (s.xa || strings.Contains(f.Evidence, events.ErrHole.Error()))
	if f.Loss == events.LossDirect {
		cause = s.mayFail(f.Evidence) // needsOperator looks closer
	}
	if !cause || f.Code != events.CodeDataLost {
		o.falseAlarm(f.Shard, f.Evidence)
	}
	o.c.took(failedWithCause, f.Shard)
}

func (o *oracle) heard(beat *events.Beat) {
	if beat.Health == events.Stalled {
		o.c.took(reportedStalled, beat.Shard)
	}
	// An owner that has yet to learn of its successor speaks for nobody.
	cause := o.c.shard(beat.Shard).mayFail(beat.Detail)
	if beat.Health == events.Broken && !cause && beat.Epoch == o.state.Shard(beat.Shard).Epoch {
		o.falseAlarm(beat.Shard, beat.Detail)
	}
}

// mayFail allows for a loss, and for the doubt that a new server can leave about direct commits.
func (s *shard) mayFail(evidence string) bool {
	return s.rewound || s.promoted && strings.Contains(evidence, "may lack direct commits")
}

func (o *oracle) falseAlarm(shard, evidence string) {
	// A replay that differs may be right, and show that the commits fit no order.
	o.replay()
	o.c.violate(NoFalseAlarm, "shard %s is failed: %s", shard, evidence)
}

func (o *oracle) needsOperator() bool {
	return slices.ContainsFunc(o.c.shards, func(s *shard) bool {
		failure := o.state.Shard(s.name).Failure
		return failure != nil && (failure.Loss != events.LossDirect || o.mayLackDirects(s))
	})
}

// checkCheckpoint shows that a reader's state does not depend on where it began.
func (o *oracle) checkCheckpoint(k *events.Checkpoint) {
	for _, m := range o.c.log.messages[o.behind.Seq:k.Through] {
		o.behind.Apply(m, func(projector.Change) {})
	}
	encode := func(k *events.Checkpoint) []byte {
		data, _ := events.EncodeMessage(logID, 0, 0, []events.Event{k})
		return data
	}
	if want := o.behind.Snapshot(); !bytes.Equal(encode(k), encode(want)) {
		o.c.violate(LogDecides, "a checkpoint has %+v, but the log folds to %+v", k, want)
	}
}
