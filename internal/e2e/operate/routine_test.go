package operate

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// newReplicatedBank has both shards on one server, and gives its replica and the command that switches to that.
func newReplicatedBank(t *testing.T) (r *rig, replica *mysqld.Server, reparent []string) {
	old, err := mysqld.Start(t.Context(), mysqld.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, old.Close()) })
	replica, err = old.StartReplica(t.Context(), mysqld.ReplicaOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, replica.Close()) })
	r = newRig(t, testenv.Options{
		Gateway: true,
		Shards:  []testenv.Shard{{Name: "a", Script: script, SoleWriter: true, Server: old}, {Name: "b", Script: script, Server: old}},
		Configure: func(c *testenv.Config) {
			for name, shard := range c.Shards {
				shard.Failover = []string{replica.Addr()}
				c.Shards[name] = shard
			}
		},
	})
	require.NoError(t, replica.CatchUp(r.ctx))
	return r, replica, []string{"reparent", "--shard", "a", "--to", replica.Addr(), "--admin-dsn", old.AdminDSN("")}
}

func TestReparentFinishesWhatAKilledRunLeft(t *testing.T) {
	t.Parallel()
	r, replica, reparent := newReplicatedBank(t)
	r.underLoad(func() {
		r.lockstep(0, "tables", "hold", "--shard", "a", "--whole-shard", "--reason", "reparent to "+replica.Addr())
		require.NoError(t, r.Shard("a").Server.SetReadOnly(r.ctx, true))
		assert.Contains(t, r.lockstep(0, reparent...), "moved")
	})
	assert.Empty(t, r.state().Shard("a").Barriers)
}

func TestReparentUnderLoad(t *testing.T) {
	t.Parallel()
	r, replica, reparent := newReplicatedBank(t)
	old, gateway := r.Shard("a").Server, r.gateway("a")
	moved := r.underLoad(func() {
		require.NoError(t, replica.CatchUp(r.ctx))
		require.NoError(t, replica.StopApplying(r.ctx))
		r.commit(lockstep.NewIntent("", add("a", 0, 0)))
		assert.Contains(t, r.lockstep(2, append(reparent, "--timeout", "1s")...), "has not caught up")
		require.NoError(t, replica.ResumeReplication(r.ctx))
		_, err := gateway.ExecContext(r.ctx, "INSERT INTO note (body) VALUES ('direct')")
		require.NoError(t, err)
		output := r.lockstep(0, reparent...)
		t.Log(output)
		assert.Contains(t, output, "shard a, b: moved")
	})
	assert.Contains(t, r.lockstep(0, reparent...), "already")
	assert.Empty(t, r.state().Shard("a").Barriers)

	r.restart(func() { require.NoError(t, old.SetReadOnly(r.ctx, false)) })
	r.commit(transfer("", 0))
	for shard, want := range map[string]int{"a": -moved - 1, "b": moved + 1} {
		var total int
		require.NoError(t, replica.Admin().QueryRowContext(r.ctx, "SELECT SUM(balance) FROM "+r.Shard(shard).Schema+".account").Scan(&total))
		assert.Equal(t, want, total)
	}
}

func TestAddingAndRetiringAShard(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Options{Idle: true, Shards: []testenv.Shard{shared(t, "a", true), shared(t, "b", false), shared(t, "c", true)}})
	c := r.Config.Shards["c"]
	delete(r.Config.Shards, "c")
	require.NoError(t, r.Serve(r.ctx))
	r.connect()
	r.commit(transfer("first", 0))

	r.restart(func() { r.Config.Shards["c"] = c })
	r.commit(lockstep.NewIntent("", add("a", 0, -1), add("c", 0, 1)))
	assert.Contains(t, r.lockstep(1, "retire", "--shard", "c"), "still in the config")
	r.lockstep(0, "tables", "deny", "--shard", "c", "--whole-shard")
	r.until("nothing is open", func() bool { return len(r.state().Groups()) == 0 })
	r.restart(func() { delete(r.Config.Shards, "c") })
	needs := r.state().Shard("c").Needs
	r.lockstep(0, "retire", "--shard", "c")

	r.commit(transfer("last", 0))
	for _, shard := range []string{"a", "b"} {
		r.awaitShard(shard, func(s events.ShardState) bool { return s.Needs > needs })
	}
	assert.Greater(t, r.state().Needed(), needs)
}

func TestRestartingRoleByRoleWithANewPassword(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Options{Idle: true, Shards: []testenv.Shard{shared(t, "a", true), shared(t, "b", false)}})
	require.NoError(t, r.Run(testenv.Roles{Server: true}).WaitReady(r.ctx))
	roles := []testenv.Roles{{Coordinator: true}, {Shards: []string{"a"}}, {Shards: []string{"b"}}}
	var running []*testenv.Process
	for _, role := range roles {
		running = append(running, r.Run(role))
	}
	for _, p := range running {
		require.NoError(t, p.WaitReady(r.ctx))
	}
	r.connect()

	// A second account stands for the second password, which MariaDB lacks.
	next := *r.Config
	dsn, err := next.Shards["a"].MySQL()
	require.NoError(t, err)
	dsn.User, dsn.Passwd = r.Shard("a").Schema, "rotated"
	a := next.Shards["a"]
	a.DSN = dsn.FormatDSN()
	next.Shards = maps.Clone(next.Shards)
	next.Shards["a"] = a
	r.Config = &next
	r.grantPrinted(dsn)

	r.requireMoved(r.underLoad(func() {
		for i, role := range roles {
			require.NoError(t, r.Run(role).WaitReady(r.ctx))
			require.NoError(t, running[i].Stop())
			r.commit(lockstep.NewIntent("", add("a", 0, 0), add("b", 0, 0)))
		}
	}))
	assert.Positive(t, r.number("a", fmt.Sprintf("SELECT COUNT(*) FROM information_schema.processlist WHERE user = '%s'", dsn.User)))
}

// grantPrinted makes shard a's account with nothing but what doctor prints.
func (r *rig) grantPrinted(dsn *mysql.Config) {
	require.NoError(r.t, r.WriteConfig(r.ConfigFile))
	r.exec("a", fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'; GRANT SELECT ON `%s`.* TO %[1]s", dsn.User, dsn.Passwd, strings.ReplaceAll(dsn.DBName, "_", `\_`)))
	assert.Contains(r.t, r.lockstep(1, "doctor"), "may not see what a statement reaches; fix: GRANT TRIGGER, SHOW VIEW, EXECUTE ON")
	printed, _, _ := strings.Cut(r.lockstep(0, "doctor", "--print-grants"), "-- shard b")
	r.exec("a", printed)
	assert.NotContains(r.t, r.lockstep(0, "doctor", "--json"), dsn.Passwd)
}

func TestRestoringTheLogAndAShard(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Options{Shards: []testenv.Shard{{Name: "a", Script: script, SoleWriter: true}, shared(t, "b", false)}})
	server, saved := r.Shard("a").Server, filepath.Join(t.TempDir(), "log")
	r.commit(transfer("first", 0))
	backup, err := server.Backup()
	require.NoError(t, err)
	r.commit(transfer("second", 0))

	r.restart(func() {
		require.NoError(t, os.CopyFS(saved, os.DirFS(r.Config.NATS.Store)))
		require.NoError(t, os.RemoveAll(r.Config.NATS.Store))
		require.NoError(t, server.Restore(r.ctx, backup))
		r.Config.NATS.Store = saved
	})
	r.requireMoved(2)
	require.NoError(t, r.Stop()) // before its store is removed
}

func TestStartingANewLog(t *testing.T) {
	t.Parallel()
	r := newBank(t)
	r.commit(transfer("old", 0))
	require.NoError(t, r.Stop())
	require.NoError(t, os.RemoveAll(r.Config.NATS.Store))
	require.ErrorContains(t, r.Serve(r.ctx), "belongs to log")

	for _, shard := range []string{"a", "b"} {
		assert.Contains(t, r.lockstep(0, "rebind", "--shard", shard), "nothing was changed")
		r.lockstep(0, "rebind", "--shard", shard, "--accept-loss")
	}
	require.NoError(t, r.Serve(r.ctx))
	r.connect()
	r.commit(transfer("new", 0))
	assert.Empty(t, r.commit(transfer("old", 0)).Results, "they went with the old log")
	r.requireMoved(2)
}
