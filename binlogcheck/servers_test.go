package binlogcheck_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestShardPutBackToAnOlderCopy(t *testing.T) {
	t.Parallel()
	server := ownServer(t)
	r := rigOn(t, server, bank)
	r.commit(transfer("kept", 1, 5))
	backup, err := server.Backup()
	r.NoError(err)
	g := r.commit(transfer("lost", 1, 5))
	next, stop := r.follow()
	next(func(p binlogcheck.Progress) bool { return p.Transactions == 2 && p.RowChanges == 12 })

	r.NoError(server.Restore(t.Context(), backup))
	r.expectOnly(r.check(), binlogcheck.LostCommit, "a", "transactions: lost")
	next(func(p binlogcheck.Progress) bool { return p.Violations > 0 })
	r.expectOnly(stop(), binlogcheck.LostCommit, "a", "transactions: lost")

	r.takeOver("a")
	r.apply(g, "a")
	r.expect(r.check(), binlogcheck.Pass)
}

func TestFollowOutlastsRotationsAndCrashes(t *testing.T) {
	t.Parallel()
	server := ownServer(t, "--loose-binlog-transaction-compression=ON", "--loose-log-bin-compress=ON", "--loose-log-bin-compress-min-len=10")
	r := rigOn(t, server, bank)
	next, stop := r.follow()
	for i, fault := range []func(){
		func() { r.exec("a", "FLUSH BINARY LOGS") },
		func() {
			killed, err := server.KillConnections(t.Context())
			r.NoError(err)
			r.Positive(killed)
		},
		func() {
			server.Kill()
			next(func(p binlogcheck.Progress) bool { return p.Trouble != "" })
			r.NoError(server.Restart(t.Context()))
		},
		func() {},
	} {
		r.xa = i%2 == 0
		r.commit(transfer(fmt.Sprint("t", i), 1, 5))
		next(func(p binlogcheck.Progress) bool { return p.RowChanges == 8+2*(i+1) })
		fault()
	}
	r.expect(r.check(), binlogcheck.Pass)
	r.execUnlogged("a", "UPDATE account SET balance = 7 WHERE id = 1")
	next(func(p binlogcheck.Progress) bool { return p.Violations > 0 })
	report := stop()
	r.expectOnly(report, binlogcheck.UnloggedChange, "a", "balance=7")
	r.Equal(4, report.Shards[0].Groups)
}

func TestFailover(t *testing.T) {
	t.Parallel()
	old := ownServer(t)
	r := rigOn(t, old, bank)
	replica, err := old.StartReplica(t.Context(), mysqld.ReplicaOptions{})
	r.NoError(err)
	defer replica.Close()
	r.cfg.Shards["a"] = config.Shard{DSN: r.cfg.Shards["a"].DSN, Failover: []string{replica.Addr()}}
	r.xa = true
	r.commit(transfer("before", 1, 5))
	r.NoError(replica.CatchUp(t.Context()))
	next, stop := r.follow()
	next(func(p binlogcheck.Progress) bool { return p.RowChanges == 10 })

	r.NoError(replica.Promote(t.Context()))
	r.servers["a"] = replica
	r.takeOver("a")
	r.commit(transfer("after", 1, 5))
	for _, report := range []*binlogcheck.Report{stop(), r.check()} {
		r.expect(report, binlogcheck.Pass, replica.Addr())
		r.Equal(2, report.Shards[0].Groups)
	}
	old.Kill()
	r.expect(r.check(), binlogcheck.Pass, replica.Addr())
}

func TestPurgedBinlogsAndWrongFormats(t *testing.T) {
	t.Parallel()
	server := ownServer(t, "--loose-slave-connections-needed-for-purge=0")
	r := rigOn(t, server, bank)
	purge := func() {
		r.exec("a", "FLUSH BINARY LOGS")
		// MariaDB keeps a file until it has made a checkpoint.
		r.Eventually(func() bool {
			_, err := server.Admin().Exec("PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 DAY")
			report, _ := binlogcheck.Run(t.Context(), r.cfg, r.nc, binlogcheck.Options{})
			return err == nil && report != nil && report.Shards[0].Groups == 0
		}, time.Minute, 50*time.Millisecond)
	}
	r.commit(transfer("purged", 1, 5))
	purge()
	r.expect(r.check(), binlogcheck.Inconclusive, "too late for 1 committed group")
	r.commit(transfer("kept", 1, 5))
	r.expect(r.check(), binlogcheck.Partial, "too late for 1 committed group")
	g := r.decided(transfer("lost", 1, 5))
	r.claimApplied(g, "a")
	r.expectOnly(r.check(), binlogcheck.LostCommit, "a", "transactions: lost")

	// Of this branch, which is named by its key, the binlog has only the commit.
	cut := r.decide(r.interactive("cut"), events.Abort)
	xid := r.xid(cut, "a")
	conn, err := server.Admin().Conn(t.Context())
	r.NoError(err)
	defer conn.Close()
	_, err = conn.ExecContext(t.Context(), "USE "+r.schemas["a"]+"; XA START "+xid+";"+strings.Join(cut.script("a"), ";")+"; XA END "+xid+"; XA PREPARE "+xid)
	r.NoError(err)
	purge()
	_, err = conn.ExecContext(t.Context(), "XA COMMIT "+xid)
	r.NoError(err)
	r.expect(r.check(), binlogcheck.Fail, "aborted_applied", "transactions: cut")

	refused := func(phrase string) {
		_, err := binlogcheck.Run(t.Context(), r.cfg, r.nc, binlogcheck.Options{})
		r.ErrorContains(err, phrase)
	}
	r.exec("a", "SET GLOBAL binlog_row_image = 'MINIMAL'")
	refused("fix: SET GLOBAL binlog_row_image = 'FULL'")
	r.exec("a", "SET GLOBAL binlog_row_image = 'FULL'", "SET GLOBAL binlog_format = 'MIXED'")
	refused("binlog_format=MIXED")
	r.exec("a", "SET GLOBAL binlog_format = 'ROW'")
	r.exec("a", append(append([]string{"SET binlog_format = 'STATEMENT'", "BEGIN"}, g.script("a")...), "COMMIT")...)
	refused("as statements")
}

func TestTrimmedLog(t *testing.T) {
	r := newRig(t, bank)
	r.commit(transfer("trimmed", 1, 5))
	open := r.open(transfer("open", 1, 5))
	checkpoint := &events.Checkpoint{Through: r.counter, Trail: []events.Position{open.GTID}}
	for shard, epoch := range r.epochs {
		checkpoint.Shards = append(checkpoint.Shards, events.ShardState{Name: shard, Epoch: epoch})
	}
	r.append(checkpoint)
	r.apply(r.decide(open, events.Commit), "a", "b")
	r.NoError(r.log.Trim(t.Context(), open.GTID.Seq(), time.Now().Add(time.Hour)))
	report := r.checkWith(r.history(`{"id": "trimmed", "state": "committed"}`))
	r.expect(report, binlogcheck.Partial, "the log was trimmed", "no longer has 1 group", "1 answer of the history could not be checked")
	r.Equal(1, report.Shards[0].Groups)

	r.NoError(r.log.Trim(t.Context(), r.counter, time.Now().Add(time.Hour)))
	_, err := binlogcheck.Run(t.Context(), r.cfg, r.nc, binlogcheck.Options{})
	r.ErrorIs(err, events.ErrHole)
}

func TestNothingToCheck(t *testing.T) {
	r := newRig(t, bank)
	r.expect(r.check(), binlogcheck.Inconclusive, "no binlog has a group")
	r.commit(transfer("t", 1, 5))
	r.expect(r.checkWith(r.history("\n")), binlogcheck.Inconclusive, "the history has no answers")
	r.expect(r.checkWith(binlogcheck.Options{SkipLiveRows: true}), binlogcheck.Partial, "live rows were not compared")
	b := r.cfg.Shards["b"]
	delete(r.cfg.Shards, "b")
	r.expect(r.check(), binlogcheck.Partial, "shard b is in the log but not in the config")
	r.cfg.Shards["a"] = b
	_, err := binlogcheck.Run(t.Context(), r.cfg, r.nc, binlogcheck.Options{})
	r.ErrorContains(err, `is shard "b"`)
}

func TestFollowOutlastsTrimming(t *testing.T) {
	t.Parallel()
	r := newRig(t, bank)
	next, stop := r.follow()
	waiting := r.decided(transfer("waiting", 2, 5))
	r.apply(waiting, "a")
	for i := range 4 {
		r.commit(transfer(fmt.Sprint("t", i), 1, 5))
		next(func(p binlogcheck.Progress) bool { return p.Message == r.counter })
		r.NoError(r.log.Trim(t.Context(), r.counter, time.Now().Add(time.Hour)))
	}
	r.apply(waiting, "b")
	report := stop()
	r.expect(report, binlogcheck.Pass)
	r.Equal(5, report.Shards[1].Groups)
}
