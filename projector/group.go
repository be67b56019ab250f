package projector

import (
	"cmp"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
)

// Group is an open group: undecided, or committed and not yet released.
type Group struct {
	Attempt
	// ID counts the log's groups, for the active list.
	ID uint64
	// Owner is the coordinator that logged it, and that has its callers.
	Owner events.WriterID
	// Logged is when the group was stored, and Began when its round was.
	Logged, Began time.Time
	// Parts has an entry for each of its shards, by name.
	Parts []Part
	// DecidedAt is the position of the decision to commit, or zero.
	DecidedAt events.Position

	trail []events.Position
	// room holds the parts and trail of a usual group, which then takes one allocation.
	room struct {
		parts [2]Part
		trail [8]events.Position
	}
}

// Part is one shard's progress in a group's round.
type Part struct {
	Shard string
	// OnlyAsked says that the shard only looks for ids, and so has nothing to apply.
	OnlyAsked bool
	Vote      *events.Vote
	Prepared  bool
	Applied   bool

	// redo has the pieces of a redo log, until the vote that ends it.
	redo []string
}

// newGroup gives nil for a group that is out of shape.
func newGroup(r events.Record, spec *events.Group) *Group {
	g := &Group{
		Attempt: Attempt{Round: events.Round{GTID: r.Position}, Spec: spec, Plan: spec.Plan},
		Owner:   r.Writer, Logged: r.Time, Began: r.Time,
	}
	g.Parts, g.trail = g.room.parts[:0], g.room.trail[:0]
	for i := range spec.Transactions {
		txn := &spec.Transactions[i]
		g.addPart(Part{Shard: txn.Home})
		for j := range txn.Statements {
			g.addPart(Part{Shard: txn.Statements[j].Shard})
		}
	}
	for _, shard := range spec.Shards {
		g.addPart(Part{Shard: shard})
	}
	for i := range spec.Transactions {
		if keeper := spec.Transactions[i].Keeper; keeper != "" {
			g.addPart(Part{Shard: keeper, OnlyAsked: true})
		}
	}
	for _, shard := range spec.Asked {
		g.addPart(Part{Shard: shard, OnlyAsked: true})
	}
	if len(spec.Transactions) == 0 || !validPlan(spec.Plan, spec) {
		return nil
	}
	return g
}

// addPart adds a part, unless its shard has one.
func (g *Group) addPart(part Part) {
	if g.Part(part.Shard) == nil {
		i, _ := slices.BinarySearchFunc(g.Parts, part, func(a, b Part) int { return cmp.Compare(a.Shard, b.Shard) })
		g.Parts = slices.Insert(g.Parts, i, part)
	}
}

// Part is the shard's part, or nil if the group does not name it.
func (g *Group) Part(shard string) *Part {
	for i := range g.Parts {
		if g.Parts[i].Shard == shard {
			return &g.Parts[i]
		}
	}
	return nil
}

// GTID is the group's position.
func (g *Group) GTID() events.Position { return g.Round.GTID }

// Party is the group as lock waits name it.
func (a Attempt) Party() events.Party { return events.Party{Began: a.Spec.Clock, GTID: a.Round.GTID} }

// Committed reports whether the log has the decision to commit.
func (g *Group) Committed() bool { return g.DecidedAt != 0 }

// Applied reports whether the log says that every shard has committed.
func (g *Group) Applied() bool { return g.all(func(p *Part) bool { return p.Applied }) }

// Ready reports whether the shard has done all that a commit needs of it.
func (p *Part) Ready() bool {
	return p.Vote != nil && p.Vote.Stall == events.NoStall && (!p.Vote.XA || p.Prepared)
}

func (g *Group) ready() bool { return g.all((*Part).Ready) }

func (g *Group) all(holds func(*Part) bool) bool {
	for i := range g.Parts {
		if !holds(&g.Parts[i]) {
			return false
		}
	}
	return true
}

func (g *Group) commit(at events.Position, parts []Part) {
	g.Parts, g.DecidedAt = parts, at
	for i := range parts {
		parts[i].Applied = parts[i].OnlyAsked
	}
}

func (g *Group) nextRound(r events.Record, plan events.Plan) {
	g.Round.N++
	g.Plan, g.Began = plan, r.Time
	for i := range g.Parts {
		g.Parts[i] = Part{Shard: g.Parts[i].Shard, OnlyAsked: g.Parts[i].OnlyAsked}
	}
}

func validPlan(plan events.Plan, spec *events.Group) bool {
	previous := -1
	for _, x := range plan {
		if x.Intent <= previous || x.Intent >= len(spec.Transactions) || !validExclusion(x, &spec.Transactions[x.Intent]) {
			return false
		}
		previous = x.Intent
	}
	return true
}

func validExclusion(x events.Exclusion, txn *events.Transaction) bool {
	switch x.Fate {
	case events.FateWitness:
		return x.Error != nil && x.Error.Statement != nil && uint(*x.Error.Statement) < uint(len(txn.Statements))
	case events.FateAborted, events.FateRejected, events.FateHeld:
		return x.Error != nil
	case events.FateStored:
		return x.Stored != nil
	default:
		return x.Fate == events.FateDeferred || x.Fate == events.FateIsolated
	}
}
