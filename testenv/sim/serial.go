package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// step is a round that committed, or whose votes led to another, or a transaction that ended directly.
type step struct {
	// at is when it held all its locks, which for a round is its last vote. That is the
	// serial order: a prepared XA branch may let its read locks go before it is decided.
	at int
	// attempt has the plan that was committed, or the one that the votes led to.
	attempt projector.Attempt
	direct  *dialogue
	commits bool
}

// work is what a disk calls the step's commit.
func (s step) work() events.Branch {
	if s.direct != nil {
		return events.Branch{Key: s.direct.key()}
	}
	return events.Branch{Round: s.attempt.Round}
}

// database has each shard's rows.
type database [3]table

func newDatabase() database { return database{newTable(), newTable(), newTable()} }

// run runs statements up to the first that fails.
func (db *database) run(statements []events.Statement) (results []events.Result) {
	for i := range statements {
		op := parse(&statements[i])
		result := op.apply(&db[slices.Index(shardNames, statements[i].Shard)][op.key])
		if result.RowsAffected == 0 {
			break
		}
		results = append(results, result)
	}
	return results
}

// replay runs the transactions one at a time. Each must do what it did in the cluster.
func (o *oracle) replay() database {
	db := newDatabase()
	slices.SortStableFunc(o.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	judged := map[*events.Transaction]bool{}
	for _, s := range o.steps {
		if s.direct != nil {
			o.repeat(&db, s, serialRun)
			continue
		}
		for m := range s.attempt.Members() {
			switch {
			case m.Fate == events.FateAborted && !judged[m.Transaction]:
				// Its reason has to hold when it is found, and not when it is written down.
				judged[m.Transaction] = true
				o.checkReason(db, s.attempt, m)
			case !s.commits:
			case m.Fate == events.FateWitness:
				o.c.took(witnessCommitted, m.Transaction.ID)
				o.checkReason(db, s.attempt, m)
			case m.Runs():
				o.repeatMember(&db, s.attempt, m, serialRun)
			}
		}
	}
	for i := range o.sights {
		o.checkSight(&o.sights[i])
	}
	return db
}

const serialRun = "a serial run"

// repeat runs what a step committed.
func (o *oracle) repeat(db *database, s step, order string) {
	if d := s.direct; d != nil {
		o.compare(db, d.txn.ID, d.plan, d.results, order)
		return
	}
	for m := range s.attempt.Members() {
		if m.Runs() {
			o.repeatMember(db, s.attempt, m, order)
		}
	}
}

func (o *oracle) repeatMember(db *database, attempt projector.Attempt, m projector.Member, order string) {
	if attempt.Spec.Lane == events.SessionLane {
		o.repeat(db, step{direct: o.c.dialogue(m.Transaction.Digest)}, order)
	} else {
		o.compare(db, m.Transaction.ID, m.Statements(), o.committed[attempt.Round.GTID].group.Results(m.Intent), order)
	}
}

func (o *oracle) compare(db *database, id string, statements []events.Statement, got []events.Result, order string) {
	if want := db.run(statements); len(want) < len(statements) || !sameResults(got, want) {
		o.c.violate(Serializable, "%s gave %v, and %v in %s", describeTransaction(&events.Transaction{ID: id, Statements: statements}), got, want, order)
	}
}

func (o *oracle) checkReason(db database, attempt projector.Attempt, m projector.Member) {
	var holds bool
	switch m.Error.Code {
	case events.CodeExpired:
		o.c.took(intentExpired, m.Transaction.ID)
		holds = slices.ContainsFunc(o.c.requests, func(r *request) bool {
			return r.Transaction.Digest == m.Transaction.Digest && !r.NotAfter.IsZero() && r.NotAfter.UnixMicro() <= attempt.Spec.Clock
		})
	case events.CodeSQL:
		o.c.took(rollbackKept, m.Transaction.ID)
		_, committed := o.effects[o.c.dialogue(m.Transaction.Digest)]
		holds = !committed
	case events.CodeTimeout:
		holds = attempt.Spec.Lane == events.SoloLane
		if ownTime(m.Transaction) >= intentTime {
			o.c.took(intentTimedOut, m.Transaction.ID)
		} else {
			// Another transaction's slowness never fails an intent.
			holds = holds && o.hindered[m.Transaction.ID]
			o.c.took(waiterTimedOut, m.Transaction.ID)
		}
	default:
		statements := slices.Clone(m.Transaction.Statements[:*m.Error.Statement+1])
		// A shard that ran out of time let its locks go, so what passed there may no longer pass.
		if o.overran[m.Transaction] {
			statements = slices.DeleteFunc(statements, func(st events.Statement) bool { return st.Shard != m.Error.Shard })
		}
		holds = len(db.run(statements)) == len(statements)-1
	}
	if !holds {
		o.c.violate(TrueAnswer, "%s is aborted in round %s with %s, which did not hold", describeTransaction(m.Transaction), attempt.Round, m.Error.Code)
	}
}

// checkShards compares the healed shards with the serial run.
func (o *oracle) checkShards(db database) {
	for i, s := range o.c.shards {
		if s.primary.rows != db[i] {
			o.c.violate(Atomic, "shard %s has %v, and a serial run leaves %v", s.name, s.primary.rows, db[i])
		}
		for _, id := range slices.Sorted(maps.Keys(s.primary.outcomes)) {
			if end, ended := o.ends[id]; !ended || s.primary.outcomes[id].Round != end.group.Round {
				o.c.violate(SameOutcome, "shard %s has an outcome of %s that the log does not", s.name, id)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(o.ends)) {
		if end := o.ends[id]; o.c.shard(end.Transaction.Home).primary.outcomes[id] == nil {
			o.c.violate(SameOutcome, "%s ended in round %s, but has no home row", id, end.group.Round)
		}
	}
}
