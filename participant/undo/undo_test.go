package undo

import (
	"database/sql"
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

var (
	deletedRows = flag.Int("rows", 30_000, "how many rows the large undo puts back, up to a million")
	binlogMB    = flag.Int("binlog-mb", 64, "the size of the benchmark's large binlog")
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

// rig is a shard with a table t, on a server of its own.
type rig struct {
	testing.TB
	Undoer
	db     *sql.DB
	server *shard.Server
	round  events.Round
}

func open(t testing.TB, rows int, flags ...string) *rig {
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	require.NoError(t, server.CreateSchema(t.Context(), "s", fmt.Sprintf(`CREATE TABLE t (id INT PRIMARY KEY, v BIGINT, name VARCHAR(200));
CREATE TABLE filler (body LONGBLOB);
INSERT INTO t WITH RECURSIVE k (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM k WHERE n < 999)
SELECT x.n * 1000 + y.n, x.n * y.n, REPEAT(y.n, 40) FROM k x, k y WHERE x.n * 1000 + y.n < %d;`, rows)))
	r := &rig{TB: t}
	r.db, err = server.OpenAdmin("s")
	require.NoError(t, err)
	r.server, err = shard.Open(t.Context(), shard.Options{Cluster: "c", Name: "a", Log: 1, Config: config.Shard{DSN: server.DSN("s"), SoleWriter: true}})
	require.NoError(t, err)
	t.Cleanup(func() { r.Close(); r.server.Close(); r.db.Close() })
	_, err = r.server.Fence(t.Context(), 1, 0)
	require.NoError(t, err)
	return r
}

func (r *rig) exec(sql string) {
	_, err := r.db.Exec(sql)
	require.NoError(r, err)
}

// commit runs a statement as a one-phase round would.
func (r *rig) commit(statement string) {
	probe := r.Probe(r.Context(), r.server, r.server.Aside(r.Context()), false)
	require.NoError(r, probe.Ask())
	require.Empty(r, probe.Obstacle)
	r.round.GTID++
	r.exec(fmt.Sprintf("BEGIN; INSERT INTO _lockstep_markers VALUES (%d, 0, FALSE, '%s'); %s; COMMIT", r.round.GTID, probe.Place, statement))
}

func (r *rig) undo() error { return r.Undo(r.Context(), r.server, r.round, func(uint64) {}) }

func (r *rig) checksum() (sum string) {
	require.NoError(r, r.db.QueryRow("CHECKSUM TABLE t").Scan(new(string), &sum))
	return sum
}

// MyFlash 3
func TestALargeUndoKeepsMemoryBounded(t *testing.T) {
	r := open(t, *deletedRows)
	before := r.checksum()
	r.commit("DELETE FROM t")
	require.NoError(t, r.undo())
	assert.Equal(t, before, r.checksum())
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	t.Logf("%d rows put back; the heap's peak was %d MiB", *deletedRows, memory.HeapSys>>20)
	assert.Less(t, memory.HeapSys, uint64(64<<20))

	require.NoError(t, r.undo(), "a second undo does nothing")
	assert.Equal(t, before, r.checksum())

	r.commit("DELETE FROM t WHERE id = 1")
	r.exec("ALTER TABLE t DROP COLUMN v")
	var failure *protocol.Failure
	require.ErrorAs(t, r.undo(), &failure)
	assert.Contains(t, failure.Evidence, "altered")
}

func TestABinlogWithoutTheSchemaIsAnObstacle(t *testing.T) {
	for option, why := range map[string]string{"--skip-log-bin": "the binlog is off", "--binlog-do-db=other": "keeps the schema out"} {
		r := open(t, 1, option)
		probe := r.Probe(t.Context(), r.server, r.server.Aside(t.Context()), false)
		require.NoError(t, probe.Ask())
		assert.Contains(t, probe.Obstacle, why)
		assert.Empty(t, probe.Place)
	}
}

// BenchmarkUndo takes back 10 rows at the end of a small and of a large binlog.
func BenchmarkUndo(b *testing.B) {
	r, written := open(b, 1000), 0
	for _, size := range []int{1, *binlogMB} {
		for ; written < size; written++ {
			r.exec("BEGIN; INSERT INTO filler VALUES (REPEAT('x', 1 << 19)); DELETE FROM filler; COMMIT")
		}
		b.Run(fmt.Sprintf("%dMB", size), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				r.commit("UPDATE t SET v = v + 1 WHERE id < 10")
				b.StartTimer()
				require.NoError(b, r.undo())
			}
		})
	}
}

// MySQL does not send a replica the transactions from before gtid_mode changed.
func TestAnUndoOutlastsAChangeOfGTIDMode(t *testing.T) {
	r := open(t, 10)
	var version string
	require.NoError(t, r.db.QueryRow("SELECT @@version").Scan(&version))
	before := r.checksum()
	for _, modes := range [][]string{{"ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"}, {"OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"}} {
		r.commit("DELETE FROM t")
		for _, mode := range modes {
			// MariaDB always has GTIDs.
			if !strings.Contains(version, "MariaDB") {
				r.exec("SET GLOBAL gtid_mode = " + mode)
			}
		}
		require.NoError(t, r.undo())
		assert.Equal(t, before, r.checksum())
	}
}
