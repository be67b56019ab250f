package upgrade

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/child"
)

func TestUpgrade(t *testing.T) {
	program, err := child.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	dirs, err := filepath.Glob("testdata/*/*")
	require.NoError(t, err)
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		t.Run(filepath.Base(filepath.Dir(dir))+"/"+filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			r, wanted := restore(t, program, dir), readJSON[want](t, dir, wantFile)
			require.NotEqual(t, wanted.Rows, r.rows(), "the fixture must have work in flight")
			serve := r.serve("upgraded", r.Config)
			r.requireWhole(wanted)
			r.requireFirstOutcomes(wanted)
			r.requireBarriersWork()
			r.requireNewWork()

			// The next start finds a log of both formats.
			rows := r.rows()
			require.NoError(t, serve.Kill())
			r.serve("restarted", r.Config)
			wanted.Rows = rows
			r.requireFirstOutcomes(wanted)
			require.Empty(t, r.barriers())
			r.command("status")
		})
	}
}

// The release of format 1 computed with a string argument as a DOUBLE. TestUpgrade holds its replay to that.
func TestFormat1ReplaysAStringAsItRan(t *testing.T) {
	const dir = "testdata/format-1/redo"
	require.Contains(t, readJSON[want](t, dir, wantFile).Rows["b.account"], "(3, 1000.023456789012400000)")
}

// requireWhole sends nothing again: all that was in flight must end unaided.
func (r *rig) requireWhole(wanted want) {
	for _, tx := range wanted.Transactions {
		r.requireOutcome(tx, r.outcomeOf(tx.ID))
	}
	require.Equal(r.t, wanted.Published, r.published(len(wanted.Published)))
	require.Equal(r.t, wanted.Rows, r.rows())
	require.Equal(r.t, wanted.Barriers, r.barriers())
	for _, shard := range r.Config.ShardNames() {
		require.Empty(r.t, r.branches(shard), "prepared branches of shard %s", shard)
	}
}

func (r *rig) requireOutcome(tx transaction, got outcome) {
	r.t.Helper()
	require.JSONEq(r.t, jsonText(r.t, tx.Outcome), jsonText(r.t, got), tx.ID)
}

// requireFirstOutcomes uses every id again.
func (r *rig) requireFirstOutcomes(wanted want) {
	for _, tx := range wanted.Transactions {
		if tx.Intent != nil {
			r.requireOutcome(tx, r.submit(string(tx.Intent)))
			for _, shard := range r.Config.ShardNames() {
				elsewhere := fmt.Sprintf(`{"id": %q, "statements": [{"shard": %q, "sql": "SELECT 1"}]}`, tx.ID, shard)
				require.Equal(r.t, "id_reused", r.submit(elsewhere).Error.Code, elsewhere)
			}
			continue
		}
		var refusal *mysql.MySQLError
		require.ErrorAs(r.t, r.interact(tx.ID, "c", 1, "COMMIT"), &refusal, tx.ID)
		require.EqualValues(r.t, 1062, refusal.Number, "%s: %v", tx.ID, refusal)
		r.requireOutcome(tx, r.outcomeOf(tx.ID))
	}
	require.Equal(r.t, "id_reused", r.submit(transfer("committed", "b", 999, "")).Error.Code)
	require.Equal(r.t, wanted.Rows, r.rows())
	require.Equal(r.t, wanted.Published, r.published(len(wanted.Published)))
}

// requireBarriersWork lifts the barriers. The intent "held" has waited behind one since before the upgrade.
func (r *rig) requireBarriersWork() {
	require.Equal(r.t, "denied", r.submit(note("denied", "denied")).Error.Code)
	require.Empty(r.t, r.rows()["a.held"])
	r.command("tables", "allow", "--shard", "a", "held", "denied")
	require.Equal(r.t, "committed", r.outcomeOf("held").State)
	require.Equal(r.t, "committed", r.submit(note("denied", "denied")).State)
	rows := r.rows()
	require.Equal(r.t, []string{"('held')"}, rows["a.held"])
	require.Equal(r.t, []string{"('denied')"}, rows["a.denied"])
}

// requireNewWork changes the rows that the work in flight had locked, on every shard and through both doors.
func (r *rig) requireNewWork() {
	for _, shard := range r.Config.ShardNames()[1:] {
		before := r.rows()[shard+".account"]
		require.Equal(r.t, "committed", r.submit(transfer("new-"+shard, shard, 1, "")).State)
		require.NoError(r.t, r.interact("new-interactive-"+shard, shard, 1, "COMMIT"))
		after := r.rows()[shard+".account"]
		require.NotEqual(r.t, before[0], after[0])
		require.NotEqual(r.t, before[1], after[1])
	}
}
