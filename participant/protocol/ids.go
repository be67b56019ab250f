package protocol

import (
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// One id has one outcome, whatever shards its transactions name.
//
// A transaction writes its outcome row on its home, which is one of its own
// shards. That row cannot stop the same id on other shards. So every id also has
// two keepers, found by hash among all shards, and each copies the row from the
// log (copies.go). A transaction names one keeper that is up, and that shard
// takes part in its group. Before it votes, it looks in three places:
//
//  1. The open groups. If an earlier one is undecided and has the id, the id is
//     contested, and the intent is left for a later group. So of two that are
//     open together, only the earlier can commit.
//  2. The copies that it has yet to store.
//  3. Its table. A home finds a row there by trying to insert its own.
//
// An outcome moves through these in that order, and enters each before it leaves
// the one before, so it cannot slip between. No lock is held on an id, and no
// round waits for one.
//
// A shard vouches only for the ids of its own ring (collect.go). While an id has
// no keeper, as after an upgrade, its group asks every shard instead.
//
// One home by hash over all shards would be simpler, but its outage would stop
// a share of every other shard's intents.

// idCheck is what a run has learnt of its ids.
type idCheck struct {
	checked bool
	// unknown has the ids that wait to be looked up in the table.
	unknown []string
	// taken has a report for each intent whose id is not free.
	taken []events.Report
	// onlyAsked says that the shard has no other part in the group, and so no transaction.
	onlyAsked bool
}

// lookups is the one LookUp job that may be under way. It serves all the runs
// that were waiting, so that a wave of commits takes one connection.
type lookups struct {
	runs     []*run
	failedAt time.Time
}

// checkIDs looks in memory for the ids that this shard answers for, and has the rest looked up.
func (m *Machine) checkIDs(r *run) {
	r.checked = true
	ring := m.state.Trusted(m.floor.Ring)
	for member := range r.attempt.Members() {
		txn := member.Transaction
		home := txn.Home == m.config.Shard
		if !member.Ends() || !home && !m.asked(txn) {
			continue
		}
		stored := m.Remembers(txn.ID)
		switch {
		case stored != nil:
			r.taken = append(r.taken, events.Report{Intent: member.Intent, Stored: stored})
		case m.state.Contested(txn.ID, r.attempt.Round.GTID), !m.vouches(r, ring, txn):
			r.taken = append(r.taken, events.Report{Intent: member.Intent, Contested: true})
		case !home:
			r.unknown = append(r.unknown, txn.ID)
		}
	}
	if len(r.unknown) > 0 {
		r.job, r.jobAt = LookUp, m.now
	} else if r.onlyAsked {
		m.takeVote(r, &events.Vote{Suspect: events.NoSuspect})
	}
}

func (m *Machine) asked(txn *events.Transaction) bool {
	return txn.Keeper == m.config.Shard || txn.Keeper == ""
}

// Remembers gives an outcome that the shard's table may not have yet, or nil.
func (m *Machine) Remembers(id string) *events.Stored {
	if stored := m.state.Ended(id); stored != nil {
		return stored
	}
	return m.copies.byID[id]
}

// vouches reports whether the shards that were asked would know of the id, as
// far as this one can tell. The coordinator chose them by an older state.
func (m *Machine) vouches(r *run, ring events.Ring, txn *events.Transaction) bool {
	switch txn.Keeper {
	case m.config.Shard:
		return ring.Keeps(m.config.Shard, txn.ID)
	case "":
		return m.state.Ring().Within(r.attempt.Spec.Asked)
	}
	return true
}

func (m *Machine) lookUp() {
	if m.lookups.runs != nil {
		return
	}
	var ids []string
	for _, r := range m.runs {
		if r.job == LookUp && len(ids) < copyBatch {
			ids, m.lookups.runs = append(ids, r.unknown...), append(m.lookups.runs, r)
		}
	}
	if ids != nil {
		m.start(Job{Kind: LookUp, IDs: ids})
	}
}

func (m *Machine) lookedUp(result Result) {
	for _, r := range m.lookups.runs {
		m.takeFound(r, result)
	}
	m.lookups.runs = nil
	if result.Err != nil {
		m.lookups.failedAt = m.now
	}
}

func (m *Machine) takeFound(r *run, result Result) {
	r.job = 0
	for member := range r.attempt.Members() {
		stored := result.Found[member.Transaction.ID]
		if stored != nil && member.Ends() {
			r.taken = append(r.taken, events.Report{Intent: member.Intent, Stored: stored})
		}
	}
	if result.Err != nil {
		m.takeVote(r, &events.Vote{Stall: events.StallBusy, Suspect: events.NoSuspect})
	} else if r.onlyAsked {
		m.takeVote(r, &events.Vote{Suspect: events.NoSuspect})
	}
}

// withoutTaken is the round as the server is to run it.
func (r *run) withoutTaken() projector.Attempt {
	attempt := r.attempt
	if len(r.taken) == 0 {
		return attempt
	}
	plan := make(events.Plan, 0, len(r.taken)+len(attempt.Plan))
	for _, report := range r.taken {
		plan = append(plan, events.Exclusion{Intent: report.Intent, Fate: events.FateDeferred})
	}
	plan = append(plan, attempt.Plan...)
	slices.SortStableFunc(plan, func(a, b events.Exclusion) int { return a.Intent - b.Intent })
	attempt.Plan = slices.CompactFunc(plan, func(a, b events.Exclusion) bool { return a.Intent == b.Intent })
	return attempt
}

// takeVote adds what the shard knows of ids to a run's vote.
func (m *Machine) takeVote(r *run, vote *events.Vote) {
	passed := vote.Stall == events.NoStall
	if passed && len(r.taken) > 0 {
		vote.Reports = append(vote.Reports, r.taken...)
		slices.SortFunc(vote.Reports, func(a, b events.Report) int { return a.Intent - b.Intent })
		// An interactive transaction's redo log is split, and needs no room.
		if !r.interactive() && events.EncodedSize(vote) > events.MaxEventBytes-1<<10 {
			vote = &events.Vote{Stall: events.StallOversize, Suspect: events.NoSuspect}
		}
	}
	vote.Shard, vote.Epoch, vote.Round = m.config.Shard, m.epoch, r.attempt.Round
	r.vote, r.begun, r.open = vote, true, passed && !r.onlyAsked
}
