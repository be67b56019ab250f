package round

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

// rig is one shard, on which rounds run both fused and apart.
type rig struct {
	*Executor
	t      testing.TB
	schema string
	// dump reads every table. Generated ids are in columns named seq, and no two tables share one.
	dump   string
	groups int
	// resends gives some intents the ids of the group before.
	resends bool
	// seen counts what the fused runs did.
	seen map[string]int
}

// newRig takes the session's variables as a DSN's parameters.
func newRig(t testing.TB, soleWriter bool, variables, script string) *rig {
	server := mysqld.Shared(t)
	g := &rig{t: t, schema: server.Schema(t, script), seen: map[string]int{}}
	dsn := server.DSN(g.schema)
	if variables != "" {
		dsn += map[bool]string{false: "?", true: "&"}[strings.Contains(dsn, "?")] + variables
	}
	opened, err := shard.Open(t.Context(), shard.Options{
		Cluster: "lockstep", Name: "a", Log: 1, Config: config.Shard{DSN: dsn, SoleWriter: soleWriter}, LockWait: time.Minute,
	})
	require.NoError(t, err)
	t.Cleanup(opened.Close)
	_, err = opened.Fence(t.Context(), 1, 0)
	require.NoError(t, err)
	g.Executor = &Executor{Server: opened, IntentTime: time.Minute, Began: func(events.Round, uint64) {}}
	for _, created := range strings.Split(script, "CREATE TABLE ")[1:] {
		g.dump += fmt.Sprintf("SELECT * FROM %s ORDER BY 1, 2;", strings.Fields(created)[0])
	}
	return g
}

// sql makes a statement. Its arguments are spelled as in SQL, and a last one of "!" expects one row.
func sql(text string, args ...string) events.Statement {
	s := events.Statement{Shard: "a", SQL: text}
	for _, arg := range args {
		switch {
		case arg == "!":
			s.ExpectRows = new(uint64(1))
		case arg == "NULL":
			s.Args = append(s.Args, events.Value{})
		case arg == "true" || arg == "false":
			s.Args = append(s.Args, events.Value{Kind: events.KindBool, Text: arg})
		case arg[0] == '\'':
			s.Args = append(s.Args, events.Value{Kind: events.KindString, Text: arg[1 : len(arg)-1]})
		case arg[0] == 'b':
			s.Args = append(s.Args, events.Value{Kind: events.KindBytes, Text: arg[2 : len(arg)-1]})
		default:
			s.Args = append(s.Args, events.Value{Kind: events.KindNumber, Text: arg})
		}
	}
	return s
}

// each makes an intent of each list of arguments, which spaces separate.
func each(text string, lists ...string) (intents [][]events.Statement) {
	for _, list := range lists {
		intents = append(intents, []events.Statement{sql(text, strings.Fields(list)...)})
	}
	return intents
}

func clockOf(group int) int64 { return 1_800_000_000e6 + int64(group)*1e6 }

func (g *rig) group(intents [][]events.Statement) projector.Attempt {
	g.groups++
	spec := &events.Group{Lane: events.MainLane, Clock: clockOf(g.groups), Seed: uint64(g.groups)}
	for i, statements := range intents {
		intent := &events.Intent{ID: fmt.Sprintf("%08d-%d", g.groups, i), Statements: statements}
		if g.resends && i%7 == g.groups%7 {
			intent.ID = fmt.Sprintf("%08d-%d", g.groups-1, i)
		}
		require.Nil(g.t, admit.Check(intent))
		spec.Transactions = append(spec.Transactions, events.NewTransaction(intent, []string{"a"}))
	}
	return projector.Attempt{Round: events.Round{GTID: events.At(uint64(g.groups), 0)}, Spec: spec}
}

// trial is a run that has been rolled back.
type trial struct {
	*run
	vote     *events.Vote
	decision *events.Decision
	tables   []table
}

type table struct {
	columns []string
	rows    [][]events.Value
}

// begin runs a round until the machine is idle enough for it not to stall.
func (g *rig) begin(attempt projector.Attempt, how fusing) (*run, *Transaction, *events.Vote) {
	for tries := 0; ; tries++ {
		r := newRun(g.Server, attempt, nil)
		r.fusing = how
		txn, vote, err := g.execute(g.t.Context(), r)
		require.NoError(g.t, err)
		if txn != nil {
			return r, txn, vote
		}
		if tries == 30 {
			require.NotNil(g.t, r.current, "the round cannot begin")
			g.t.Fatalf("the round keeps stalling at %.300s", r.appendStep(nil, r.current))
		}
	}
}

func (g *rig) try(attempt projector.Attempt, how fusing) trial {
	r, txn, vote := g.begin(attempt, how)
	judged := projector.Group{Attempt: attempt, Parts: []projector.Part{{Shard: "a", Vote: vote}}}
	done := trial{r, vote, judged.Judge(), g.read(txn.session)}
	require.NoError(g.t, txn.Rollback())
	return done
}

func (g *rig) read(session *shard.Session) (tables []table) {
	session.Limit(0, time.Time{})
	require.NoError(g.t, session.Send([]byte(g.dump)))
	for more := true; more; more = session.More() {
		reply, err := session.Next()
		require.NoError(g.t, err)
		found := table{columns: names(reply.Columns)}
		for row := []events.Value{}; row != nil; {
			row, err = session.Row(reply.Columns)
			require.NoError(g.t, err)
			found.rows = append(found.rows, row)
		}
		tables = append(tables, found)
	}
	return tables
}

// commit takes a group through its rounds, checks each against a run apart, and
// commits the last by replaying its fused vote. It gives that run.
func (g *rig) commit(intents [][]events.Statement) trial {
	g.t.Helper()
	return g.commitGroup(g.group(intents))
}

// commitLiterals is commit for arguments that all become literals, as inline values do.
func (g *rig) commitLiterals(intents [][]events.Statement) trial {
	g.t.Helper()
	attempt := g.group(intents)
	attempt.Spec.LiteralArgs = true
	return g.commitGroup(attempt)
}

func (g *rig) commitGroup(attempt projector.Attempt) trial {
	g.t.Helper()
	for ; ; attempt.Round.N++ {
		got, want := g.try(attempt, hopeful), g.try(attempt, apart)
		g.note(got)
		for _, s := range got.shares {
			require.True(g.t, s.stopped() || len(s.report.Results) == len(s.tasks), "a task of intent %d never ran", s.Intent)
		}
		if want.decision.Verdict == events.Commit || got.decision.Verdict == events.Commit {
			g.requireSame(want, got)
			g.replay(got)
			return got
		}
		g.requireSameVerdicts(want, got)
		if got.decision.Verdict == events.Abort {
			return got
		}
		attempt.Plan = got.decision.Plan
	}
}

func (g *rig) note(done trial) {
	if done.fusing != hopeful {
		g.seen["miscount"]++
	}
	for i := range done.shares {
		s := &done.shares[i]
		if s.report.Stored != nil {
			g.seen["stored"]++
			continue
		}
		if !s.Runs() && len(s.tasks) > 0 {
			g.seen[fmt.Sprint("witness, taken back: ", s.takenBack)]++
		}
		for _, t := range s.tasks {
			if t.fused && t.done {
				g.seen[fmt.Sprint(t.parsed.Verb, ", drew an id: ", t.drewID)]++
			}
			if t.needless && done.doomed {
				g.seen["needless"]++
			}
		}
	}
}

func (done trial) fusedTasks() (count int) {
	for i := range done.shares {
		for _, t := range done.shares[i].tasks {
			if t.fused && t.done {
				count++
			}
		}
	}
	return count
}

// describe spells out reports and rows. A generated id is named for the statement that drew it.
func (done trial) describe(intents func(int) bool) (lines []string) {
	drawn := map[string]string{}
	for _, report := range done.vote.Reports {
		results := slices.Clone(report.Results)
		for _, i := range report.Generated {
			drawn[strconv.FormatUint(results[i].LastInsertID, 10)] = fmt.Sprint("id of ", report.Intent, ".", i)
			results[i].LastInsertID = 0
		}
		if intents(report.Intent) {
			lines = append(lines, fmt.Sprintf("%v\n%+v %v %s", done.attempt.Spec.Transactions[report.Intent].Statements,
				results, report.Generated, events.EncodeOutcome(&events.Outcome{Error: report.Failure})))
		}
	}
	if !intents(-1) {
		return lines
	}
	for _, table := range done.tables {
		for _, row := range table.rows {
			if row = slices.Clone(row); row != nil && table.columns[0] == "seq" && drawn[row[0].Text] != "" {
				row[0].Text = drawn[row[0].Text]
			}
			lines = append(lines, fmt.Sprintf("%q", row))
		}
	}
	return append(lines, fmt.Sprint("updated ", done.vote.Updated))
}

func (g *rig) requireSame(want, got trial) {
	g.t.Helper()
	all := func(int) bool { return true }
	require.Equal(g.t, want.describe(all), got.describe(all))
}

// requireSameVerdicts checks what counts of a round that cannot commit: a
// failure that gets no witness, and the earliest, unless a needless write hid it.
func (g *rig) requireSameVerdicts(want, got trial) {
	g.t.Helper()
	counts := map[int]bool{}
	for _, x := range slices.Concat(want.decision.Plan, got.decision.Plan) {
		counts[x.Intent] = counts[x.Intent] || x.Fate == events.FateAborted || x.Fate == events.FateRejected
	}
	for i := range want.shares {
		s := &want.shares[i]
		if failed := s.report.Failure != nil; len(s.tasks) > 0 && failed == s.Runs() {
			counts[s.Intent] = counts[s.Intent] || !slices.ContainsFunc(got.shares[i].tasks, func(t task) bool { return t.needless })
			break
		}
	}
	pick := func(intent int) bool { return counts[intent] }
	require.Equal(g.t, want.describe(pick), got.describe(pick))
}

func (g *rig) replay(done trial) {
	require.NoError(g.t, g.Replay(g.t.Context(), done.attempt, done.vote))
	if !g.Server.Config.SoleWriter {
		// Only tests replay such a shard, where an id may be set and never drawn.
		used, err := g.Server.Session(g.t.Context(), shard.Rounds)
		require.NoError(g.t, err)
		require.NoError(g.t, used.Discard())
	}
	session, err := g.Server.Session(g.t.Context(), shard.Chores)
	require.NoError(g.t, err)
	defer session.Release()
	require.Equal(g.t, done.tables, g.read(session))
}
