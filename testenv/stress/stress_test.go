package stress

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/proxy"
)

func TestRuns(t *testing.T) {
	program, err := child.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	for name, test := range map[string]func(*testing.T, child.Program){
		"a pass leaves nothing":         passLeavesNothing,
		"a failure keeps its evidence":  failureKeepsEvidence,
		"sabotage is found":             sabotageIsFound,
		"a process that exits is found": exitIsFound,
		"a load is no fault":            loadIsNoFault,
		"a load excuses nothing":        loadExcusesNothing,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, program)
		})
	}
}

// command runs the binary with a temporary folder of its own.
func command(t *testing.T, program child.Program, args ...string) (stdout, temp string, status int) {
	cmd := exec.CommandContext(t.Context(), string(program), append([]string{"stress", "--topology=serve", "--clients=32"}, args...)...)
	temp = t.TempDir()
	cmd.Env, cmd.Stderr = append(os.Environ(), "TMPDIR="+temp), t.Output()
	out, _ := cmd.Output() // The status says it all.
	return string(out), temp, cmd.ProcessState.ExitCode()
}

func passLeavesNothing(t *testing.T, program child.Program) {
	out, temp, status := command(t, program, "--json", "--faults=2", "--transactions=1000", "--only=serve-killed")
	require.Zero(t, status, out)
	var report Report
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	assert.Equal(t, binlogcheck.Pass, report.Binlogcheck.Verdict)
	assert.GreaterOrEqual(t, report.Faults[0].Fired, 2)
	assert.GreaterOrEqual(t, report.Transactions, 1000)
	assert.Greater(t, report.Binlogcheck.History.Changes, report.Transactions/2)
	left, err := os.ReadDir(temp)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func failureKeepsEvidence(t *testing.T, program child.Program) {
	out, temp, status := command(t, program, "--seed=7", "--only=connections-killed", "--heal-within=1ns")
	require.Equal(t, 1, status, out)
	assert.Regexp(t, `violation: connections-killed on . took .* to heal`, out)
	assert.Regexp(t, `FAIL: .*--seed 7`, out)
	for _, name := range []string{historyFile, "serve.log", "faults.log"} {
		kept, err := filepath.Glob(filepath.Join(temp, "*", name))
		require.NoError(t, err)
		require.Len(t, kept, 1, name)
		assert.Contains(t, out, "kept in "+filepath.Dir(kept[0]))
	}
}

// planted runs with one fault that Lockstep is not meant to survive.
func planted(t *testing.T, program child.Program, inject func(*scene) error) *Report {
	return plantedAs(t, Options{Program: program, Faults: 1}, "planted", inject)
}

func plantedAs(t *testing.T, opts Options, name string, inject func(*scene) error) *Report {
	opts.Topology, opts.Clients = Serve, 32
	require.NoError(t, opts.validate())
	only := &plan{rand: rand.New(rand.NewPCG(1, 1)), cards: []*kind{{name: name, scope: everything, inject: inject}}}
	report, err := runIn(t.Context(), t.TempDir(), opts, only)
	require.NoError(t, err)
	require.Equal(t, binlogcheck.Fail, report.Verdict)
	return report
}

func loadIsNoFault(t *testing.T, program child.Program) {
	out, _, status := command(t, program, "--json", "--transactions=1", "--only=hot-row")
	require.Zero(t, status, out)
	var report Report
	require.NoError(t, json.Unmarshal([]byte(out), &report))
	assert.Zero(t, report.FaultsFired)
	assert.Equal(t, "hot-row", report.Loads[0].Kind)
}

// loadExcusesNothing injects faults under the name of a load.
func loadExcusesNothing(t *testing.T, program child.Program) {
	opts := Options{Program: program, Transactions: 1, Only: []string{"hot-row"}}
	report := plantedAs(t, opts, "hot-row", func(s *scene) error {
		sessions, disconnect, err := s.connect(1, s.target.name)
		if err != nil {
			return err
		}
		defer disconnect()
		s.target.link.Arm(proxy.Trigger{Match: proxy.Contains("ALTER TABLE"), Action: proxy.LoseReply})
		sessions[0].exec("ALTER TABLE child FORCE")
		return killConnections(s)
	})
	violations := strings.Join(report.Violations, "\n")
	assert.Regexp(t, "no fault explains this answer at .*: Error 1180", violations)
	assert.Contains(t, violations, "no fault explains the takeover of shard")
}

func sabotageIsFound(t *testing.T, program child.Program) {
	report := planted(t, program, func(s *scene) error {
		c := s.newClient(1000)
		sql := func(text string) func() error {
			return func() error { return s.tamper("b", text) }
		}
		c.earlier.intent = probeIntent("forgotten", []string{"b"})
		c.earlier.intent.Statements[0].SQL += " AND commits >= 0"
		first := func() (err error) { c.earlier.outcome, err = c.submit(s.ctx, c.earlier.intent); return err }
		return inOrder(
			sql("UPDATE account SET balance = balance + 1 WHERE id = 100"),
			sql("INSERT INTO list VALUES (-1, 'stray')"),
			func() error {
				l := s.workloads[1].(*lists)
				l.mu.Lock() // so that the batch is not checked meanwhile
				defer l.mu.Unlock()
				return sql(fmt.Sprintf("INSERT INTO list VALUES (%d, '9999 ') ON DUPLICATE KEY UPDATE items = CONCAT(items, '9999 ')", l.current.key("b", 0).id))()
			},
			first, func() error { return s.forget("forgotten") }, s.with(c.reuseID), s.with(c.resend),
			func() error { return s.record(lockstep.Outcome{ID: "invented", State: lockstep.Committed}, nil) },
		)
	})
	violations := strings.Join(report.Violations, "\n")
	for _, want := range []string{
		"account 100 of shard b", "the lists of shard b", "of shard b has item 9999",
		"one id had two outcomes", "id forgotten was committed, and other statements",
	} {
		assert.Contains(t, violations, want)
	}
	assert.NotZero(t, report.Binlogcheck.Counts[binlogcheck.WrongAnswer])
}

// tamper runs a statement on a shard's server, behind Lockstep's back.
func (s *scene) tamper(shard, statement string) error {
	for {
		_, err := s.cluster.shard(shard).db.ExecContext(s.ctx, statement)
		if victim, ok := errors.AsType[*mysql.MySQLError](err); !ok || victim.Number != events.ErrnoRetry {
			return err
		}
	}
}

// forget deletes an id's outcome from every shard. Its keepers hold their copies in memory before
// they store them, so it goes on until the status is unknown: a shard looks in memory first, and
// then no copy is left that could reach a table.
func (s *scene) forget(id string) error {
	return child.Until(s.ctx, "every shard forgets "+id, func() (bool, error) {
		for _, shard := range shardNames {
			if err := s.tamper(shard, "DELETE FROM "+events.TableOutcomes+" WHERE id = '"+id+"'"); err != nil {
				return false, err
			}
		}
		outcome, err := s.client.Status(s.ctx, id)
		return outcome.State == lockstep.Unknown, err
	})
}

func exitIsFound(t *testing.T, program child.Program) {
	report := planted(t, program, func(s *scene) error {
		return errors.Join(s.serve.Kill(), os.Remove(filepath.Join(s.dir, "serve.yaml")), s.serve.Start())
	})
	assert.Contains(t, report.Violations[0], "serve exited unasked")
}
