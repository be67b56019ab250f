package binlogcheck_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const bump = "UPDATE account SET balance = balance + 1 WHERE id = 3"

// abort gives an id the outcome aborted, on shard b.
func (r *rig) abort(id string) *round {
	r.amend = func(g *events.Group) {
		g.Plan = events.Plan{{Fate: events.FateAborted, Error: &events.Error{Code: events.CodeExpired}}}
	}
	g := r.open(intent(id, "b", bump))
	r.amend, g.sql["b"], g.votes[0].Reports, g.votes[0].Updated = nil, nil, nil, 0
	script := r.decide(g, events.Commit).script("b")
	script[0] = strings.Replace(script[0], "NULL", `'{"code": "expired"}'`, 1)
	r.run(g, "b", script)
	return g
}

func TestRepeatedID(t *testing.T) {
	onA := func(r *rig) { r.commit(intent("again", "a", bump)) }
	onB := func(r *rig) { r.commit(intent("again", "b", bump)) }
	aborted := func(r *rig) { r.abort("again") }
	interactive := func(r *rig) { r.apply(r.decide(r.interactive("again"), events.Commit), "a", "b") }
	for name, c := range map[string]struct {
		first, second func(*rig)
		shard, phrase string
	}{
		"on one shard":             {onA, onA, "a", "and committed again"},
		"on other shards":          {onA, onB, "b", "with its home on shard a"},
		"aborted, then committed":  {aborted, onA, "a", "again is aborted"},
		"committed, then aborted":  {onA, aborted, "b", "and aborted again"},
		"then through the gateway": {onB, interactive, "a", "with its home on shard b"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, bank)
			c.first(r)
			c.second(r)
			r.expectOnly(r.check(), binlogcheck.RepeatedID, c.shard, "transactions: again", c.phrase)
		})
	}
}

func TestAForgottenIDMayBeUsedAgain(t *testing.T) {
	r := newRig(t, bank)
	r.cfg.Retention.Outcomes = time.Hour
	commit := func(age time.Duration, shard string) {
		r.amend = func(g *events.Group) { g.Clock -= age.Microseconds() }
		r.commit(intent("again", shard, bump))
	}
	commit(61*time.Minute, "a")
	// This group was formed within the hour, and looked the id up after it.
	commit(2*time.Minute, "b")
	r.expect(r.check(), binlogcheck.Pass)
	commit(0, "a")
	r.expectOnly(r.check(), binlogcheck.RepeatedID, "a", "with its home on shard b")
}

// outcomeRow spells the row of a round's first intent.
func (g *round) outcomeRow(failure string) string {
	txn := g.group.Transactions[0]
	return fmt.Sprintf("('%s', X'%x', %d, %d, 0, %d, %s)", txn.ID, txn.Digest[:], g.GTID, g.N, g.group.Clock, failure)
}

func TestCopiesOfOutcomeRows(t *testing.T) {
	r := newRig(t, bank)
	committed, aborted := r.commit(intent("kept", "b", bump)), r.abort("refused")
	former := fmt.Sprintf("('former', X'00', %d, 0, 0, 0, NULL)", events.FormerLog)
	rows := committed.outcomeRow("NULL") + "," + aborted.outcomeRow(`'{"code": "expired"}'`) + "," + former
	for _, verb := range []string{"INSERT IGNORE", "REPLACE"} {
		r.exec("a", verb+" INTO _lockstep_outcomes VALUES "+rows)
		r.exec("b", verb+" INTO _lockstep_outcomes VALUES "+rows)
	}
	r.exec("a", "BEGIN", "DELETE FROM _lockstep_outcomes", "INSERT INTO _lockstep_outcomes VALUES "+rows, "COMMIT")
	report := r.check()
	r.expect(report, binlogcheck.Pass)
	r.Zero(report.Shards[0].OutsideWrites + report.Shards[1].OutsideWrites)
}

func TestWrongCopyOfAnOutcomeRow(t *testing.T) {
	for change, phrase := range map[string]string{
		"id = 'other'":              "the log gives it no outcome there",
		"gtid = gtid + 1":           "the log gives it no outcome there",
		"digest = X'01'":            "another digest",
		`error = '{"code": "sql"}'`: "is aborted with sql in group",
	} {
		r := newRig(t, bank)
		g := r.commit(intent("kept", "b", bump))
		r.exec("a", "INSERT INTO _lockstep_outcomes VALUES "+g.outcomeRow("NULL"))
		r.exec("a", "UPDATE _lockstep_outcomes SET "+change)
		v := r.expectOnly(r.check(), binlogcheck.WrongOutcome, "a", phrase)
		r.NotEmpty(v.Binlog)
	}
}

func TestAShardThatOnlyLooksIDsUp(t *testing.T) {
	r := newRig(t, bank)
	r.amend = func(g *events.Group) { g.Transactions[0].Keeper = "b" }
	commit := func(id string, reports ...events.Report) {
		g := r.open(intent(id, "a", bump))
		g.votes = append(g.votes, &events.Vote{Shard: "b", Epoch: r.epochs["b"], Round: g.Round, Reports: reports})
		r.apply(r.decide(g, events.Commit), "a")
	}
	commit("free")
	r.expect(r.check(), binlogcheck.Pass)
	commit("taken", events.Report{Stored: &events.Stored{}})
	r.expectOnly(r.check(), binlogcheck.BadDecision, "", "for taken, shard b voted that the id has an outcome already")
}

func TestANewColumnInLockstepsOwnTable(t *testing.T) {
	// With the least metadata, the binlog does not say what the columns were before.
	least := "--binlog-row-metadata=MINIMAL"
	if mysqld.Shared(t).MariaDB() {
		least = "--binlog-row-metadata=NO_LOG"
	}
	server := ownServer(t, least)
	r := rigOn(t, server, bank)
	for r.log.ID <= math.MaxInt64 {
		r = rigOn(t, server, bank)
	}
	r.commit(transfer("before", 1, 5))
	r.exec("a", "ALTER TABLE _lockstep_shard ADD COLUMN more BIGINT UNSIGNED NOT NULL DEFAULT 0")
	r.exec("a", "UPDATE _lockstep_shard SET format = 2")
	r.commit(transfer("after", 1, 5))
	report := r.check()
	r.expect(report, binlogcheck.Pass)
	r.Equal([]int{2, 0}, []int{report.Shards[0].Groups, report.Shards[0].OutsideWrites})

	// Nor does it excuse rows that no vote counts, as a change to a user's table may.
	g := r.decided(transfer("surplus", 1, 5))
	g.sql["a"] = append(g.sql["a"], "INSERT INTO account VALUES (9, 9)")
	r.apply(g, "a", "b")
	r.exec("a", "ALTER TABLE _lockstep_shard ADD COLUMN last INT")
	r.expectOnly(r.check(), binlogcheck.WrongCount, "a", "transactions: surplus")
}
