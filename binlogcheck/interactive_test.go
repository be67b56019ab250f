package binlogcheck_test

import (
	"testing"
	"time"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
)

// interactive logs a transaction that runs one UPDATE on both shards, which
// matches two rows and changes one. Each redo log comes in two pieces.
func (r *rig) interactive(id string) *round {
	const sql = "UPDATE account SET balance = balance + id - 1 WHERE id <= 2"
	g := &round{shards: []string{"a", "b"}, sql: map[string][]string{"a": {sql}, "b": {sql}}}
	g.group = &events.Group{Lane: events.SessionLane, Shards: g.shards, Transactions: []events.Transaction{{ID: id, Digest: events.Key{id[0]}, Home: "a"}}}
	g.group.Clock = time.Now().UnixMicro()
	g.GTID = r.append(g.group)
	redo := string(events.AppendStep(nil, &events.Step{Query: events.Query{SQL: sql}, Counts: events.Counts{Affected: 1, Matched: 2}}))
	for _, shard := range g.shards {
		r.append(&events.Redo{Shard: shard, Epoch: r.epochs[shard], Round: g.Round, Data: redo[:9]})
		g.votes = append(g.votes, &events.Vote{Shard: shard, Epoch: r.epochs[shard], Round: g.Round, Wrote: true, XA: r.xa, Redo: redo[9:]})
	}
	return g
}

func TestInteractiveTransactions(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.append(&events.Snapshot{Readers: []events.Key{{1}}})
		r.apply(r.decide(r.interactive("one"), events.Commit), "a", "b")
		r.decide(r.interactive("lost"), events.Abort)
		const rolledBack = `, "state": "aborted", "error": {"code": "sql", "mysql_errno": 1213}}` + "\n"
		r.expect(r.checkWith(r.history(`{"id": "lost"`+rolledBack+`{"id": "one", "state": "committed"}`)), binlogcheck.Pass)
		r.expectOnly(r.checkWith(r.history(`{"id": "one"`+rolledBack)), binlogcheck.WrongAnswer, "")

		g := r.decide(r.interactive("two"), events.Commit)
		g.sql["b"] = []string{"UPDATE account SET balance = 0 WHERE id <= 2"}
		r.apply(g, "a", "b")
		r.expectOnly(r.check(), binlogcheck.WrongCount, "b", "transactions: two", "1 row changed by UPDATE")
	})
}

func TestDirectCommitsAreWritesOutsideTheLog(t *testing.T) {
	r := newRig(t, bank)
	a := r.cfg.Shards["a"]
	a.SoleWriter = true
	r.cfg.Shards["a"] = a
	r.commit(transfer("first", 1, 1))
	r.exec("a", "XA START 'd'", "UPDATE account SET balance = 1 WHERE id = 1", "XA END 'd'", "XA COMMIT 'd' ONE PHASE")
	r.commit(transfer("second", 1, 1))
	r.expect(r.check(), binlogcheck.Pass, "1 outside write", "WARNING")
	r.append(&events.Direct{Shard: "a", Epoch: r.epochs["a"], Open: true})
	r.NotContains(text(r.check()), "WARNING")
}
