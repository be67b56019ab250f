package operate

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// directRig is a shard a behind a gateway. Its participants are processes, which reach its server through link.
type directRig struct {
	*rig
	server *mysqld.Server
	link   *proxy.Proxy
	db     *sql.DB
	owner  *child.Child
	writer sync.WaitGroup
}

func newDirectRig(t *testing.T, server *mysqld.Server) *directRig {
	link, err := proxy.Start(server.Addr())
	require.NoError(t, err)
	t.Cleanup(link.Close)
	r := &directRig{server: server, link: link}
	r.rig = newRig(t, testenv.Options{
		Gateway: true, Idle: true,
		Shards: []testenv.Shard{{Name: "a", Script: script, SoleWriter: true, Server: server}},
		Configure: func(c *testenv.Config) {
			shard := c.Shards["a"]
			shard.DSN = strings.Replace(shard.DSN, server.Addr(), link.Addr(), 1)
			c.Shards["a"] = shard
		},
	})
	require.NoError(t, r.Run(testenv.Roles{Server: true, Coordinator: true, Gateway: true}).WaitReady(r.ctx))
	r.connect()
	r.owner, r.db = r.participant("owner"), r.gateway("a")
	r.serves()
	return r
}

func ownServer(t *testing.T, flags ...string) *mysqld.Server {
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

func (r *directRig) participant(name string) *child.Child {
	process, err := child.Program(r.program).Role(r.t.TempDir(), name, r.Config, "participant", "--shard", "a")
	require.NoError(r.t, err)
	r.t.Cleanup(process.Close)
	require.NoError(r.t, process.Start())
	require.NoError(r.t, process.WaitHealthy(r.ctx))
	return process
}

func (r *directRig) credit(account int) error {
	_, err := r.db.ExecContext(r.ctx, fmt.Sprint("UPDATE account SET balance = balance + 1 WHERE id = ", account))
	return err
}

func (r *directRig) serves() {
	r.t.Helper()
	r.until("a commits", func() bool { return r.credit(0) == nil })
}

// healsUnaided wants the shard to serve again, and never to have failed.
func (r *directRig) healsUnaided() {
	r.t.Helper()
	r.until("a commits", func() bool {
		require.Nil(r.t, r.state().Shard("a").Failure)
		return r.credit(0) == nil
	})
}

func (r *directRig) failsWith(evidence string) {
	r.t.Helper()
	r.awaitShard("a", func(s events.ShardState) bool { return s.Failure != nil && s.Failure.Epoch == s.Epoch })
	failure := r.state().Shard("a").Failure
	assert.Equal(r.t, events.LossDirect, failure.Loss)
	require.Contains(r.t, failure.Evidence, evidence)
}

func (r *directRig) accept() {
	r.t.Helper()
	r.lockstep(0, "resolve", "--shard", "a", "--accept", "--reason", "a test")
	r.serves()
}

func (r *directRig) backup() *mysqld.Backup {
	backup, err := r.server.Backup()
	require.NoError(r.t, err)
	return backup
}

// whileOpen does something while direct commits go on, so that the log cannot say which is the last.
func (r *directRig) whileOpen(do func() error) {
	r.t.Helper()
	var stopping atomic.Bool
	r.serves()
	r.writer.Go(func() {
		for !stopping.Load() && r.credit(1) == nil {
			continue
		}
	})
	r.t.Cleanup(r.writer.Wait)
	err := do()
	stopping.Store(true)
	require.NoError(r.t, err)
}

func (r *directRig) replica(opts mysqld.ReplicaOptions) *mysqld.Server {
	replica, err := r.server.StartReplica(r.ctx, opts)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { replica.Close() })
	require.NoError(r.t, replica.CatchUp(r.ctx))
	return replica
}

func (r *directRig) failOver(replica *mysqld.Server) {
	r.server.Kill()
	require.NoError(r.t, replica.Promote(r.ctx))
	r.server = replica
	r.link.Retarget(replica.Addr())
}

func TestACopyThatIsPutBackFailsItsShard(t *testing.T) {
	t.Parallel()
	r := newDirectRig(t, ownServer(t, "--skip-log-bin"))

	var backup *mysqld.Backup
	r.whileOpen(func() error { backup = r.backup(); return nil })
	for range 20 {
		r.serves()
	}
	require.NoError(t, r.server.Restore(r.ctx, backup))
	r.failsWith("lacks up to")
	assert.Contains(t, r.lockstep(1, "status"), "data_lost")

	t.Log("the failure outlives the participant that noticed it")
	epoch := r.state().Shard("a").Epoch
	require.NoError(t, r.owner.Kill())
	require.NoError(t, r.owner.Start())
	r.awaitShard("a", func(s events.ShardState) bool { return s.Epoch > epoch })
	r.failsWith("lacks up to")
	r.accept()

	t.Log("a crash loses nothing")
	r.whileOpen(func() error { return r.server.Restart(r.ctx) })
	r.healsUnaided()

	t.Log("nor does a power cut")
	r.whileOpen(r.owner.Kill)
	require.NoError(t, r.server.Restart(r.ctx))
	require.NoError(t, r.owner.Start())
	r.healsUnaided()

	t.Log("one statement of DDL is lost")
	r.writer.Wait()
	backup = r.backup()
	r.until("the table is made", func() bool {
		_, err := r.db.ExecContext(r.ctx, "CREATE TABLE IF NOT EXISTS extra (id INT PRIMARY KEY)")
		return err == nil
	})
	require.NoError(t, r.server.Restore(r.ctx, backup))
	r.failsWith("lacks up to 1 of")
}

func TestADumpThatIsLoadedUnderTheOwnerFailsItsShard(t *testing.T) {
	t.Parallel()
	r := newDirectRig(t, mysqld.Shared(t))
	// The server knows when a table was made only to the second.
	const age = `SELECT TIMESTAMPDIFF(SECOND, MAX(CREATE_TIME), NOW()) FROM information_schema.TABLES
WHERE TABLE_SCHEMA = DATABASE()`
	r.until("the tables are a second old", func() bool { return r.number("a", age) > 0 })
	r.exec("a", "CREATE TABLE dumped LIKE _lockstep_tallies; INSERT INTO dumped SELECT * FROM _lockstep_tallies")
	require.NoError(t, r.credit(0))
	r.exec("a", "RENAME TABLE _lockstep_tallies TO replaced, dumped TO _lockstep_tallies")
	r.failsWith("lacks up to 1 of")
}

func TestAFailoverIsJudgedByWhatTheParticipantAcknowledged(t *testing.T) {
	t.Parallel()
	r := newDirectRig(t, ownServer(t))
	replica := r.replica(mysqld.ReplicaOptions{})
	r.serves()
	require.NoError(t, replica.CatchUp(r.ctx))
	r.failOver(replica)
	r.healsUnaided()

	t.Log("a replica lacks one commit, which another has acknowledged")
	r.replica(mysqld.ReplicaOptions{SemiSync: true})
	lagging := r.replica(mysqld.ReplicaOptions{})
	require.NoError(t, lagging.StopReplication(r.ctx))
	require.NoError(t, r.credit(0))
	r.failOver(lagging)
	r.failsWith("lacks up to 1 of")
}

func TestAFailoverIsInDoubtUntilTheParticipantSpeaks(t *testing.T) {
	t.Parallel()
	r := newDirectRig(t, ownServer(t))
	replica := r.replica(mysqld.ReplicaOptions{SemiSync: true})
	spare := r.participant("spare")
	r.whileOpen(func() error {
		err := r.owner.Pause()
		r.failOver(replica)
		return err
	})
	r.failsWith("has not said which were the last")

	require.NoError(t, r.owner.Resume())
	r.serves()
	require.NoError(t, spare.Check())
	assert.Nil(t, r.state().Shard("a").Failure)
}

func TestEachDirectCommitIsTalliedUntilARebind(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.Options{Gateway: true, Shards: []testenv.Shard{shared(t, "a", true)}})
	var writers sync.WaitGroup
	db := r.gateway("a")
	for range 8 {
		writers.Go(func() {
			for range 10 {
				_, err := db.ExecContext(r.ctx, "INSERT INTO note (body) VALUES ('direct')")
				assert.NoError(t, err)
			}
		})
	}
	writers.Wait()
	assert.Equal(t, 80, r.number("a", "SELECT SUM(number) FROM "+events.TableTallies))
	assert.Empty(t, r.binlogcheck().Violations)

	require.NoError(t, r.Stop())
	require.NoError(t, os.RemoveAll(r.Config.NATS.Store))
	require.ErrorContains(t, r.Serve(r.ctx), "belongs to log")
	r.lockstep(0, "rebind", "--shard", "a", "--accept-loss")
	assert.Zero(t, r.number("a", "SELECT COUNT(*) FROM "+events.TableTallies), "the new log has the same epochs")
}
