package crash

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// patience only keeps a test that hangs from hanging for ever.
const patience = 3 * time.Minute

const script = "CREATE TABLE entry (n INT AUTO_INCREMENT PRIMARY KEY, id VARCHAR(128) NOT NULL, amount INT NOT NULL CHECK (amount < 100));"

var rigCount atomic.Int32

// rig is shards a and b, with no process yet.
type rig struct {
	*testenv.Cluster
	t      *testing.T
	ctx    context.Context
	dir    string
	admin  *nats.Conn
	client *lockstep.Client
}

// process has links of its own to NATS and to shard a.
type process struct {
	*child.Child
	nats, mysql *proxy.Proxy
}

// newRig puts shard a on a server of its own, if one is given.
func newRig(t *testing.T, soleWriter bool, own *mysqld.Server) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	door, err := sharedNATS.NewDoor()
	require.NoError(t, err)
	r := &rig{t: t, ctx: ctx, dir: t.TempDir()}
	r.Cluster = testenv.New(t, testenv.Options{
		Idle: true,
		Shards: []testenv.Shard{
			{Name: "a", Script: script, SoleWriter: soleWriter, Server: cmp.Or(own, server)},
			{Name: "b", Script: script, SoleWriter: soleWriter, Server: server},
		},
		Configure: func(cfg *testenv.Config) {
			cfg.Name, cfg.NATS = events.Name(fmt.Sprint("rig", rigCount.Add(1))), door.Settings
		},
	})
	r.admin, err = r.ConnectAdmin()
	require.NoError(t, err)
	r.client, err = r.Client()
	require.NoError(t, err)
	return r
}

// start starts a command, and does not wait for it.
func (r *rig) start(name string, command ...string) *process {
	door, err := sharedNATS.NewDoor()
	require.NoError(r.t, err)
	direct := r.Shard("a").Server.Addr()
	p := &process{nats: door.Links[0]}
	p.mysql, err = proxy.Start(direct)
	require.NoError(r.t, err)
	r.t.Cleanup(p.mysql.Close)

	cfg, a := *r.Config, r.Config.Shards["a"]
	a.DSN = strings.Replace(a.DSN, direct, p.mysql.Addr(), 1)
	cfg.NATS, cfg.Shards = door.Settings, maps.Clone(cfg.Shards)
	cfg.Shards["a"] = a
	p.Child, err = program.Role(r.dir, name, &cfg, command...)
	require.NoError(r.t, err)
	r.t.Cleanup(func() {
		if p.Close(); r.t.Failed() {
			log, _ := os.ReadFile(filepath.Join(r.dir, name+".log"))
			r.t.Logf("%s:\n%s", name, log)
		}
	})
	require.NoError(r.t, p.Start())
	return p
}

func (r *rig) participant(name, shard string) *process {
	return r.start(name, "participant", "--shard", shard)
}

// startRoles starts a coordinator and a participant for each shard.
func (r *rig) startRoles() (coordinator, a *process) {
	coordinator, a = r.start("coordinator", "coordinator"), r.participant("a", "a")
	r.healthy(coordinator, a, r.participant("b", "b"))
	return coordinator, a
}

func (r *rig) healthy(processes ...*process) {
	r.t.Helper()
	for _, p := range processes {
		require.NoError(r.t, p.WaitHealthy(r.ctx))
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	require.NoError(r.t, child.Until(r.ctx, what, func() (bool, error) { return holds(), nil }))
}

// transfer adds a row to each shard, so that a repeat would show. Shard b refuses an amount of 100.
func transfer(id string, amount int) lockstep.Intent {
	const add = "INSERT INTO entry (id, amount) VALUES (?, ?)"
	return lockstep.NewIntent(id,
		lockstep.SQL("a", add, lockstep.String(id), lockstep.Int(-amount)), lockstep.SQL("b", add, lockstep.String(id), lockstep.Int(amount)))
}

// sendOnce leaves it to Lockstep to finish an intent.
func (r *rig) sendOnce(in lockstep.Intent) {
	data, err := events.EncodeIntent(&in)
	require.NoError(r.t, err)
	require.NoError(r.t, r.admin.PublishRequest(r.Config.Name.Submit(), r.admin.NewInbox(), data))
}

func (r *rig) submit(in lockstep.Intent) lockstep.Outcome {
	r.t.Helper()
	outcome, err := r.client.Submit(r.ctx, in)
	require.NotEqual(r.t, lockstep.Pending, outcome.State, "%v", err)
	return outcome
}

// settled waits until an id is not pending and the log has no open group, and gives the id's state.
func (r *rig) settled(id string) (state lockstep.State) {
	r.t.Helper()
	r.until(id+" is settled", func() bool {
		idle := len(r.fold().Groups()) == 0
		outcome, err := r.client.Status(r.ctx, id)
		require.NoError(r.t, err)
		state = outcome.State
		return idle && state != lockstep.Pending
	})
	return state
}

func (r *rig) fold() *projector.State {
	log, err := eventlog.Open(r.ctx, r.admin, r.Config.Name)
	require.NoError(r.t, err)
	feed, err := log.NewFeed(r.ctx)
	require.NoError(r.t, err)
	state := projector.Restore(feed.Origin)
	for m, err := range log.Read(r.ctx, state.Seq+1, feed.Head) {
		require.NoError(r.t, err)
		state.Apply(m, func(projector.Change) {})
	}
	return state
}

// requireRows checks how many rows an id has on each shard.
func (r *rig) requireRows(id string, want int) {
	r.t.Helper()
	for _, shard := range r.Config.ShardNames() {
		var rows int
		require.NoError(r.t, r.DB(shard).QueryRowContext(r.ctx, "SELECT COUNT(*) FROM entry WHERE id = ?", id).Scan(&rows))
		require.Equal(r.t, want, rows, "rows of %s on shard %s", id, shard)
	}
}

// awaitNoLocks passes once no open or prepared transaction has a row of either shard.
func (r *rig) awaitNoLocks() {
	r.t.Helper()
	for _, shard := range r.Config.ShardNames() {
		for _, table := range []string{"entry", events.TableOutcomes, events.TableMarkers} {
			r.until("nothing locks "+table+" of shard "+shard, func() bool {
				var rows int
				return r.DB(shard).QueryRowContext(r.ctx, "SELECT COUNT(*) FROM "+table+" FORCE INDEX (PRIMARY) FOR UPDATE NOWAIT").Scan(&rows) == nil
			})
		}
	}
}

func (r *rig) requireBinlogsAgree() {
	r.t.Helper()
	report, err := binlogcheck.Run(r.ctx, r.Config, r.admin, binlogcheck.Options{})
	require.NoError(r.t, err)
	require.Equal(r.t, binlogcheck.Pass, report.Verdict, "%v %v", report.Violations, report.Limits)
}

// together runs subtests at once, however few the cores: they mostly wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

// eachWay runs a test with the redo log alone, and with XA.
func eachWay(t *testing.T, test func(t *testing.T, soleWriter bool)) {
	together(t, map[string]func(*testing.T){
		"redo": func(t *testing.T) { test(t, true) },
		"xa":   func(t *testing.T) { test(t, false) },
	})
}
