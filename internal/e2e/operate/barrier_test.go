package operate

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func (r *rig) awaitHeld(id string) {
	r.t.Helper()
	r.until(id+" is held", func() bool {
		outcome, _ := r.client.Status(r.ctx, id)
		return outcome.Error != nil && outcome.Error.Code == events.CodeUnavailable && strings.Contains(outcome.Error.Message, "table account of shard a is held")
	})
}

func TestAHoldOutlastsARestartAndStopsOnlyItsTables(t *testing.T) {
	t.Parallel()
	r := newBank(t)
	r.commit(transfer("before", 0))
	assert.Contains(t, r.lockstep(0, "tables", "hold", "--shard", "a", "account"), "in force")
	r.restart(func() {})

	direct := r.client.Start(r.ctx, transfer("direct", 0))
	viewed := r.client.Start(r.ctx, lockstep.NewIntent("viewed", lockstep.SQL("a", "SELECT * FROM rich")))
	r.awaitHeld("direct")
	r.awaitHeld("viewed")
	r.commit(lockstep.NewIntent("", lockstep.SQL("a", "INSERT INTO note (body) VALUES ('x')"), add("b", 1, 0)))
	assert.Len(t, r.commit(transfer("before", 0)).Results, 2, "a stored outcome beats a hold")
	r.requireMoved(1)

	r.lockstep(0, "tables", "allow", "--shard", "a", "ACCOUNT")
	for _, call := range []*lockstep.Call{direct, viewed} {
		_, err := call.Wait()
		require.NoError(t, err)
	}
	r.requireMoved(2)
}

func TestMovingATable(t *testing.T) {
	t.Parallel()
	r := newBank(t)
	write := func(id, shard string) lockstep.Intent {
		return lockstep.NewIntent(id, lockstep.SQL(shard, "INSERT INTO note (body) VALUES (?)", lockstep.String(id)))
	}
	catchUp := fmt.Sprintf("REPLACE INTO note SELECT * FROM %s.note", r.Shard("a").Schema)
	r.commit(write("first", "a"))
	r.exec("b", catchUp)
	r.commit(write("second", "a"))
	r.lockstep(0, "tables", "hold", "--shard", "b", "note")
	r.lockstep(0, "tables", "deny", "--shard", "a", "note")

	denied, _ := r.client.Submit(r.ctx, write("third", "a"))
	require.Equal(t, events.StateRejected, denied.State)
	assert.Equal(t, events.CodeDenied, denied.Error.Code)
	assert.Equal(t, "a", denied.Error.Shard)
	r.commit(write("second", "a")) // a stored outcome beats a deny
	moved := r.client.Start(r.ctx, write("third", "b"))
	r.exec("b", catchUp)
	r.lockstep(0, "tables", "allow", "--shard", "b", "note")

	outcome, err := moved.Wait()
	require.NoError(t, err)
	assert.EqualValues(t, 3, outcome.Results[0].LastInsertID)
	assert.Equal(t, [2]int{2, 3}, [2]int{r.number("a", "SELECT COUNT(*) FROM note"), r.number("b", "SELECT COUNT(*) FROM note")})
}

// halfRun starts a transfer that has run on shard a, and waits for a lock on b until release.
func (r *rig) halfRun(id string) (call *lockstep.Call, release func()) {
	tx, err := r.DB("b").BeginTx(r.ctx, nil)
	require.NoError(r.t, err)
	_, err = tx.Exec("SELECT * FROM account WHERE id = 0 FOR UPDATE")
	require.NoError(r.t, err)
	call = r.client.Start(r.ctx, transfer(id, 0))
	r.until("shard a has voted", func() bool {
		groups := r.state().Groups()
		return len(groups) == 1 && groups[0].Spec.Lane == events.SoloLane && groups[0].Part("a").Ready()
	})
	return call, func() { require.NoError(r.t, tx.Rollback()) }
}

func TestAHoldWaitsForAPreparedTransaction(t *testing.T) {
	t.Parallel()
	r := newBank(t)
	call, release := r.halfRun("prepared")

	interrupted := r.command("ddl", "--shard", "a", "ALTER TABLE account ADD x INT")
	require.NoError(t, interrupted.Start())
	r.awaitShard("a", func(s events.ShardState) bool { return len(s.Barriers) == 1 })
	require.NoError(t, interrupted.Process.Signal(os.Interrupt))
	require.Error(t, interrupted.Wait())
	assert.Empty(t, r.state().Shard("a").Barriers)

	assert.Contains(t, r.lockstep(2, "tables", "hold", "--shard", "a", "account", "--timeout", "200ms"), "not in force")
	release()
	r.awaitShard("a", func(s events.ShardState) bool { return s.Barriers[0].InForce })
	assert.Equal(t, -1, r.total("a"))
	_, err := call.Wait()
	require.NoError(t, err)

	r.lockstep(0, "ddl", "--shard", "a", "ALTER TABLE account ADD x INT")
	assert.Len(t, r.state().Shard("a").Barriers, 1, "ddl leaves another's hold")
}

func TestDDLUnderLoad(t *testing.T) {
	t.Parallel()
	r := newBank(t)
	r.requireMoved(r.underLoad(func() {
		for _, shard := range []string{"a", "b"} {
			r.lockstep(0, "ddl", "--shard", shard, "ALTER TABLE account ADD x INT FIRST, ALGORITHM = COPY")
		}
	}))
	assert.Equal(t, 4, r.number("b", "SELECT COUNT(*) FROM account WHERE x IS NULL"))
	for sql, why := range map[string]string{
		"ALTER TABLE account ADD x INT":    "Duplicate column",
		"DROP TABLE note; DROP TABLE rich": "one statement",
		"DELETE FROM account":              "must create",
		"DROP TABLE _lockstep_markers":     "Lockstep's own",
		"DROP TABLE other.note":            "own schema",
	} {
		assert.Contains(t, r.lockstep(1, "ddl", "--shard", "a", sql), why)
	}
	assert.Empty(t, r.state().Shard("a").Barriers)
}

func TestOnlineSchemaChange(t *testing.T) {
	t.Parallel()
	root, err := mysqld.UnpackDebian(t.Context(), "percona-toolkit")
	require.NoError(t, err)
	within := func(pattern string) string {
		dirs, err := filepath.Glob(filepath.Join(root, pattern))
		require.NoError(t, err)
		return strings.Join(dirs, ":")
	}
	r := newBank(t)
	dsn, err := mysql.ParseDSN(r.Shard("b").Server.AdminDSN(r.Shard("b").Schema))
	require.NoError(t, err)
	host, port, err := net.SplitHostPort(dsn.Addr)
	require.NoError(t, err)
	tool := exec.CommandContext(r.ctx, filepath.Join(root, "usr/bin/pt-online-schema-change"),
		"--execute", "--alter", "ADD x INT FIRST", "--plugin", "../../../examples/pt-osc/lockstep.pl", "--no-version-check", "--recursion-method", "none",
		fmt.Sprintf("h=%s,P=%s,u=%s,p=%s,D=%s,t=account", host, port, dsn.User, dsn.Passwd, dsn.DBName))
	tool.Env = r.command().Env
	tool.Env = append(tool.Env, "LOCKSTEP_SHARD=b", "PATH="+programDir+":"+os.Getenv("PATH"),
		"PERL5LIB="+within("usr/lib/*/perl5/*"), "LD_LIBRARY_PATH="+within("usr/lib/*-linux-*"))
	if plugins := within("usr/lib/*/libmariadb3/plugin"); plugins != "" {
		tool.Env = append(tool.Env, "MARIADB_PLUGIN_DIR="+plugins)
	}

	r.requireMoved(r.underLoad(func() {
		output, err := tool.CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Equal(t, 3, strings.Count(string(output), "hold on account is in force"), "%s", output)
	}))
	assert.Equal(t, 4, r.number("b", "SELECT COUNT(*) FROM account WHERE x IS NULL"))
	assert.Empty(t, r.state().Shard("b").Barriers)
}
