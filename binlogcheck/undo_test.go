package binlogcheck_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
)

// earlyCommit has shard a commit a one-phase round that is not decided. It gives the right undo.
func earlyCommit(t *testing.T) (r *rig, g *round, undo []string) {
	r = newRig(t, bank)
	r.commit(transfer("first", 1, 1))
	r.onePhase = true
	g = r.open(intent("early", "a", "UPDATE account SET balance = balance - 5 WHERE id = 2", "a", "UPDATE account SET balance = 7 WHERE id = 2",
		"a", "DELETE FROM account WHERE id = 3", "a", "INSERT INTO account VALUES (9, 9)"))
	r.run(g, "a", g.script("a"))
	return r, g, []string{
		"DELETE FROM account WHERE id = 9", "INSERT INTO account VALUES (3, 100)", "UPDATE account SET balance = 100 WHERE id = 2",
		"DELETE FROM _lockstep_outcomes WHERE id = 'early'", fmt.Sprintf("UPDATE _lockstep_markers SET undone = undone + 1 WHERE gtid = %d", g.GTID),
	}
}

func (r *rig) commitOnOffers(g *round) {
	d := &events.Decision{Round: g.Round, Verdict: events.Commit}
	for _, vote := range g.votes {
		d.Votes = append(d.Votes, *vote)
	}
	r.append(d)
}

func (r *rig) floor(shard string) { r.append(&events.Floor{Shard: shard, Epoch: r.epochs[shard]}) }

func (r *rig) expectOnA(groups, undone, inFlight int) {
	r.t.Helper()
	report := r.check()
	r.expect(report, binlogcheck.Pass)
	a := report.Shards[0]
	r.Equal([]int{groups, undone, inFlight, 0}, []int{a.Groups, a.Undone, a.InFlight, a.OutsideWrites})
}

func TestEarlyCommitIsInFlightUntilDecided(t *testing.T) {
	r, g, _ := earlyCommit(t)
	g.votes[0].Epoch--
	r.commitOnOffers(g)
	r.expectOnA(1, 0, 1)
	g.votes[0].Epoch++
	r.commitOnOffers(g)
	r.expectOnA(2, 0, 0)
}

func TestEarlyCommitIsCheckedOnceDecided(t *testing.T) {
	r, g, _ := earlyCommit(t)
	next, stop := r.follow()
	next(func(p binlogcheck.Progress) bool { return p.RowChanges >= 6 })
	g.votes[0].Reports[0].Results[2].RowsAffected++
	r.commitOnOffers(g)
	next(func(p binlogcheck.Progress) bool { return p.Violations > 0 })
	r.expectOnly(stop(), binlogcheck.WrongCount, "a", "2 rows of account deleted")
}

func TestUndoIsDueAfterRecovery(t *testing.T) {
	r, g, undo := earlyCommit(t)
	r.decide(g, events.Abort)
	r.floor("a")
	r.takeOver("a")
	r.expectOnA(1, 0, 1)
	r.floor("a")
	r.expectOnly(r.check(), binlogcheck.MissingUndo, "a", "transactions: early", "inserted account (id=9, balance=9)")
	r.run(g, "a", undo)
	r.expectOnA(1, 1, 0)
	r.run(g, "a", undo[4:])
	r.expectOnly(r.check(), binlogcheck.WrongUndo, "a", "had undone at")
}

func TestUndoThatIsNotTheReverse(t *testing.T) {
	for _, c := range []struct {
		step           int
		instead, table string
	}{
		{0, "DO 0", "account"},
		{1, "INSERT INTO account VALUES (3, 101)", "account"},
		{2, "UPDATE account SET balance = 95 WHERE id = 2", "account"},
		{2, "UPDATE account SET balance = 100 WHERE id <= 2", "account"},
		{3, "DO 0", events.TableOutcomes},
	} {
		r, g, undo := earlyCommit(t)
		r.takeOver("a")
		r.run(g, "a", slices.Replace(undo, c.step, c.step+1, c.instead))
		r.floor("a")
		r.expectOnly(r.check(), binlogcheck.WrongUndo, "a", "in "+c.table+" that is not the reverse")
	}
}

func TestUndoThatTheLogDoesNotCallFor(t *testing.T) {
	r, g, undo := earlyCommit(t)
	r.run(g, "a", undo)
	r.expectOnly(r.check(), binlogcheck.WrongUndo, "a", "not a one-phase round that the log aborts")
	r.commitOnOffers(g)
	r.expectOnly(r.check(), binlogcheck.WrongUndo, "a", "not a one-phase round that the log aborts")
}
