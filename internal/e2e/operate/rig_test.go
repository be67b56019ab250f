package operate

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/projector/repair"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// patience only keeps a test that hangs from hanging for ever.
const patience = 100 * time.Second

const script = `
CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
INSERT INTO account VALUES (0,0),(1,0),(2,0),(3,0);
CREATE TABLE note (id INT AUTO_INCREMENT PRIMARY KEY, body TEXT);
CREATE VIEW rich AS SELECT id FROM account WHERE balance > 0;`

var (
	programDir string
	program    = sync.OnceValues(func() (child.Program, error) { return child.Build(context.Background(), programDir) })
)

// suite removes the binary before mysqld.Main exits.
type suite struct{ *testing.M }

func (s suite) Run() int {
	var err error
	if programDir, err = os.MkdirTemp("", "lockstep-operate-"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(programDir) }()
	return s.M.Run()
}

func TestMain(m *testing.M) { mysqld.Main(leak.Check(suite{m})) }

type rig struct {
	*testenv.Cluster
	t       *testing.T
	ctx     context.Context
	program string
	client  *lockstep.Client
	log     *eventlog.Log
}

// shared is a shard on the shared server.
func shared(t *testing.T, name string, soleWriter bool) testenv.Shard {
	return testenv.Shard{Name: name, Script: script, SoleWriter: soleWriter, Server: mysqld.Shared(t)}
}

// newBank has a shard a that uses no XA, and a shard b that does.
func newBank(t *testing.T) *rig {
	return newRig(t, testenv.Options{Shards: []testenv.Shard{shared(t, "a", true), shared(t, "b", false)}})
}

func newRig(t *testing.T, opts testenv.Options) *rig {
	built, err := program()
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{Cluster: testenv.New(t, opts), t: t, ctx: ctx, program: string(built)}
	if !opts.Idle {
		r.connect()
	}
	return r
}

func (r *rig) connect() {
	nc, err := r.ConnectAdmin()
	require.NoError(r.t, err)
	r.until("there is a log", func() bool { r.log, err = eventlog.Open(r.ctx, nc, r.Config.Name); return err == nil })
	r.client, err = r.Client()
	require.NoError(r.t, err)
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.ctx, r.program, args...)
	cmd.Env = append(os.Environ(), r.Env()...)
	return cmd
}

// lockstep runs the binary, checks its exit status, and gives its output.
func (r *rig) lockstep(status int, args ...string) string {
	r.t.Helper()
	cmd := r.command(args...)
	output, _ := cmd.CombinedOutput()
	require.Equal(r.t, status, cmd.ProcessState.ExitCode(), "%q: %s", args, output)
	return string(output)
}

// restart takes up a changed config, with something done while Lockstep is stopped.
func (r *rig) restart(meanwhile func()) {
	r.t.Helper()
	r.relaunch(meanwhile)
	require.NoError(r.t, r.Serving().WaitReady(r.ctx))
}

// relaunch does not wait for shards, which may have failed.
func (r *rig) relaunch(meanwhile func()) {
	r.t.Helper()
	require.NoError(r.t, r.Stop())
	meanwhile()
	require.NoError(r.t, r.WriteConfig(r.ConfigFile))
	now, cancel := context.WithCancel(r.ctx)
	cancel()
	_ = r.Serve(now) // it only stops waiting
	r.until("NATS is back", func() bool { _, err := r.ConnectAdmin(); return err == nil })
	r.connect()
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	require.NoError(r.t, child.Until(r.ctx, what, func() (bool, error) { return holds(), nil }))
}

func (r *rig) awaitShard(name string, holds func(events.ShardState) bool) {
	r.t.Helper()
	s := r.state()
	require.NoError(r.t, s.Await(r.ctx, func() (bool, error) { return holds(s.Shard(name)), nil }))
}

func (r *rig) state() *repair.Cursor {
	state, err := repair.Current(r.ctx, r.log)
	require.NoError(r.t, err)
	return state
}

func add(shard string, account, amount int) lockstep.Statement {
	return lockstep.SQL(shard, "UPDATE account SET balance = balance + ? WHERE id = ?", lockstep.Int(amount), lockstep.Int(account)).Expect(1)
}

func transfer(id string, account int) lockstep.Intent {
	return lockstep.NewIntent(id, add("a", account, -1), add("b", account, 1))
}

func (r *rig) commit(in lockstep.Intent) lockstep.Outcome {
	r.t.Helper()
	outcome, err := r.client.Submit(r.ctx, in)
	require.NoError(r.t, err)
	return outcome
}

func (r *rig) exec(shard, sql string) {
	r.t.Helper()
	_, err := r.DB(shard).ExecContext(r.ctx, sql)
	require.NoError(r.t, err)
}

func (r *rig) number(shard, query string) (n int) {
	r.t.Helper()
	require.NoError(r.t, r.DB(shard).QueryRowContext(r.ctx, query).Scan(&n))
	return n
}

func (r *rig) total(shard string) int { return r.number(shard, "SELECT SUM(balance) FROM account") }

// underLoad does some work between commits of transfers, none of which may fail, and counts them.
func (r *rig) underLoad(work func()) int {
	r.t.Helper()
	var commits atomic.Int64
	var stopping atomic.Bool
	var clients sync.WaitGroup
	stop := func() { stopping.Store(true); clients.Wait() }
	defer stop()
	for account := range 4 {
		client := r.client
		clients.Go(func() {
			for pace := time.Tick(20 * time.Millisecond); !stopping.Load(); <-pace {
				if _, err := client.Submit(r.ctx, transfer("", account)); !assert.NoError(r.t, err) {
					return
				}
				commits.Add(1)
			}
		})
	}
	more := func() {
		goal := commits.Load() + 8
		r.until("transfers commit", func() bool { return commits.Load() >= goal })
	}
	more()
	work()
	more()
	stop()
	return int(commits.Load())
}

func (r *rig) requireMoved(amount int) {
	r.t.Helper()
	require.Equal(r.t, [2]int{-amount, amount}, [2]int{r.total("a"), r.total("b")})
}

func (r *rig) binlogcheck() *binlogcheck.Report {
	r.t.Helper()
	nc, err := r.ConnectAdmin()
	require.NoError(r.t, err)
	report, err := binlogcheck.Run(r.ctx, r.Config, nc, binlogcheck.Options{})
	require.NoError(r.t, err)
	return report
}

func name(prefix string, n int) string { return fmt.Sprint(prefix, "-", n) }
