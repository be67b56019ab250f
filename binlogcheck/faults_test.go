package binlogcheck_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
)

func TestWorkInFlightAndOutsideWritesAreNoViolation(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.commit(transfer("t1", 1, 5), transfer("t2", 1, 7))
		r.decide(r.open(transfer("aborted", 2, 1)), events.Abort)
		r.exec("a", "UPDATE account SET balance = 0 WHERE id = 1", "DELETE FROM _lockstep_outcomes")
		r.apply(r.decided(transfer("halfway", 1, 1)), "a")
		r.open(transfer("undecided", 3, 1))
		report := r.check()
		r.expect(report, binlogcheck.Pass)
		r.Equal(binlogcheck.LogCoverage{
			FirstMessage: 1, LastMessage: r.counter, CommittedGroups: 3, AbortedGroups: 1, UndecidedGroups: 1, Committed: 4,
		}, report.Log)
		a, b := report.Shards[0], report.Shards[1]
		r.Equal([]int{3, 4, 0, 1, 4}, []int{a.Groups, a.RowChanges, a.InFlight, a.OutsideWrites, a.LiveRows})
		r.Equal([]int{2, 3, 1, 0, 4}, []int{b.Groups, b.RowChanges, b.InFlight, b.OutsideWrites, b.LiveRows})
		r.Equal(r.xa, a.XAGroups == a.Groups)
	})
}

func TestWorkThatWasTakenBackIsNotCounted(t *testing.T) {
	bothWays(t, func(r *rig) {
		g := r.decided(transfer("t", 1, 5))
		r.run(g, "a", append(g.script("a"), "SAVEPOINT w", "DELETE FROM account", "ROLLBACK TO w"))
		r.apply(g, "b")
		aborted := r.decide(r.open(transfer("aborted", 2, 1)), events.Abort)
		xid := r.xid(aborted, "a")
		r.exec("a", "XA START "+xid, strings.Join(aborted.script("a"), ";"), "XA END "+xid, "XA PREPARE "+xid, "XA ROLLBACK "+xid)
		r.expect(r.check(), binlogcheck.Pass)
	})
}

func TestLostCommit(t *testing.T) {
	bothWays(t, func(r *rig) {
		g := r.decided(intent("lost", "a", "DELETE FROM account WHERE id = 4"))
		r.claimApplied(g, "a")
		v := r.expectOnly(r.check(), binlogcheck.LostCommit, "a", "1 row of account deleted")
		r.Equal(g.GTID, v.GTID)
		r.Equal([]string{"lost"}, v.Transactions)
	})
}

func TestHalfATransaction(t *testing.T) {
	bothWays(t, func(r *rig) {
		g := r.decided(transfer("half", 2, 5))
		r.apply(g, "a")
		r.claimApplied(g, "b")
		r.commit(transfer("later", 2, 5))
		r.expectOnly(r.check(), binlogcheck.LostCommit, "b", "also writes to a", "transactions: half")
	})
}

func TestDoubledCommit(t *testing.T) {
	bothWays(t, func(r *rig) {
		g := r.commit(transfer("twice", 2, 5))
		r.exec("b", "DELETE FROM _lockstep_markers")
		r.exec("b", fmt.Sprintf("UPDATE _lockstep_shard SET floor = %d", g.GTID))
		r.apply(g, "b")
		v := r.expectOnly(r.check(), binlogcheck.DoubledCommit, "b", "updated account (id=2, balance=105) to (id=2, balance=110)")
		r.Equal([]string{"twice"}, v.Transactions)
		r.Regexp(`^binlog\.\d+:\d+$`, v.Binlog)
	})
}

func TestWorkThatTheLogDoesNotCommit(t *testing.T) {
	for name, c := range map[string]struct {
		kind  binlogcheck.Kind
		plant func(*rig, *round)
	}{
		"aborted":    {binlogcheck.AbortedApplied, func(r *rig, g *round) { r.decide(g, events.Abort) }},
		"next round": {binlogcheck.AbortedApplied, func(r *rig, g *round) { r.decide(g, events.NextRound) }},
		"taken over": {binlogcheck.AbortedApplied, func(r *rig, g *round) { r.takeOver("b"); r.decide(g, events.Commit) }},
		"second decision": {binlogcheck.AbortedApplied, func(r *rig, g *round) {
			r.decide(r.decide(g, events.Split), events.Commit)
		}},
		"undecided":    {binlogcheck.UndecidedWork, func(*rig, *round) {}},
		"missing vote": {binlogcheck.UndecidedWork, func(r *rig, g *round) { g.votes = g.votes[:1]; r.decide(g, events.Commit) }},
		"old epoch":    {binlogcheck.UndecidedWork, func(r *rig, g *round) { g.votes[1].Epoch--; r.decide(g, events.Commit) }},
		"unprepared":   {binlogcheck.UndecidedWork, func(r *rig, g *round) { g.votes[1].XA = true; r.decide(g, events.Commit) }},
		"unknown":      {binlogcheck.UnknownWork, func(_ *rig, g *round) { g.GTID = events.At(999, 0) }},
		"later round":  {binlogcheck.UnknownWork, func(_ *rig, g *round) { g.N++ }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, bank)
			g := r.open(transfer("ghost", 1, 5))
			c.plant(r, g)
			r.apply(g, "a")
			v := r.expectOnly(r.check(), c.kind, "a", "(id=1, balance=95)")
			r.Equal(name != "unknown", slices.Equal(v.Transactions, []string{"ghost"}))
		})
	}
}

func TestWrongCount(t *testing.T) {
	for _, instead := range []string{
		"DO 0", "UPDATE account SET balance = 0", "DELETE FROM account WHERE id = 1",
		"UPDATE account SET balance = 0 WHERE id = 1; INSERT INTO account VALUES (9, 9)", "UPDATE other SET balance = 0 WHERE id = 1",
	} {
		r := newRig(t, bank+strings.ReplaceAll(bank, "account", "other"))
		g := r.decided(transfer("t", 1, 5))
		g.sql["a"] = []string{instead}
		r.apply(g, "a", "b")
		r.expectOnly(r.check(), binlogcheck.WrongCount, "a", "1 row of account matched by UPDATE")
	}
}

func TestWrongOutcomeRow(t *testing.T) {
	r := newRig(t, bank)
	g := r.decided(intent("t", "a", "DELETE FROM account WHERE id = 1"))
	script := g.script("a")
	script[1] = strings.Replace(script[1], "NULL", `'{"code": "sql"}'`, 1)
	r.run(g, "a", script)
	r.expectOnly(r.check(), binlogcheck.WrongOutcome, "a", "missing: t is committed")
}

func TestCommitAgainstAGuard(t *testing.T) {
	r := newRig(t, bank)
	in := transfer("t", 1, 5)
	in.Statements[1] = in.Statements[1].Expect(2)
	r.commit(in)
	r.expectOnly(r.check(), binlogcheck.BadDecision, "", "statement 1 of t expects 2 rows, and shard b voted 1")
}

func TestSwappedOrder(t *testing.T) {
	bothWays(t, func(r *rig) {
		swap := func(first, second events.Intent) {
			g, h := r.decided(first), r.decided(second)
			r.apply(g, "a")
			r.apply(h, "a", "b")
			r.apply(g, "b")
		}
		swap(transfer("apart1", 2, 5), transfer("apart2", 3, 5))
		r.expect(r.check(), binlogcheck.Pass)
		swap(transfer("t1", 2, 5), transfer("t2", 2, 7))
		r.expectOnly(r.check(), binlogcheck.WrongOrder, "b", "transactions: t1", "account (id=2, balance=112)")
	})
}

func TestChangeWithTheBinlogOff(t *testing.T) {
	for statement, phrase := range map[string]string{
		"UPDATE account SET balance = 7 WHERE id = 1": "the table has account (id=1, balance=7)",
		"UPDATE account SET balance = 7 WHERE id = 2": "the next change found account (id=2, balance=7)",
		"UPDATE account SET balance = 7 WHERE id = 3": "left account (id=3, balance=100)",
		"DELETE FROM account WHERE id = 1":            "the table has no such row",
		"INSERT INTO account VALUES (9, 9)":           "the table has account (id=9, balance=9)",
	} {
		r := newRig(t, bank)
		r.commit(transfer("before", 1, 5))
		r.execUnlogged("b", statement)
		r.commit(transfer("after", 2, 5))
		r.expectOnly(r.check(), binlogcheck.UnloggedChange, "b", phrase)
	}
}

// A dump brings back the rows and the markers of its time, and leaves the binlog as it is.
func TestShardReloadedFromAnOlderDump(t *testing.T) {
	r := newRig(t, bank)
	r.commit(transfer("t1", 1, 5))
	r.commit(transfer("t2", 1, 5))
	tables := []string{events.TableMarkers, events.TableOutcomes, events.TableShard, "account"}
	for _, table := range tables {
		r.execUnlogged("a", fmt.Sprintf("CREATE TABLE dump%[1]s LIKE %[1]s; INSERT INTO dump%[1]s SELECT * FROM %[1]s", table))
	}
	g := r.commit(transfer("t3", 1, 5))
	for _, table := range tables {
		r.exec("a", fmt.Sprintf("DROP TABLE %[1]s; CREATE TABLE %[1]s LIKE dump%[1]s; INSERT INTO %[1]s SELECT * FROM dump%[1]s", table))
	}
	r.expectOnly(r.check(), binlogcheck.LostCommit, "a", "transactions: t3", "older copy")
	r.apply(g, "a")
	r.expect(r.check(), binlogcheck.Partial, "as by loading a dump")
}
