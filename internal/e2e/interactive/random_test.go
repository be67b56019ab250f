package interactive

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/proxy"
)

var (
	randomSeed     = flag.Uint64("seed", 1, "the seed of the first random session")
	randomSessions = flag.Uint64("sessions", 16, "how many random sessions go through a crash")
)

const sampleScript = `
CREATE TABLE sample (id BIGINT AUTO_INCREMENT PRIMARY KEY, k INT UNIQUE, s VARCHAR(200), bin VARBINARY(200),
	d DECIMAL(40,10), f DOUBLE, at TIMESTAMP(6) NULL DEFAULT CURRENT_TIMESTAMP(6)) CHARACTER SET utf8mb4;
CREATE TABLE watched (id BIGINT AUTO_INCREMENT PRIMARY KEY, n INT);
CREATE TRIGGER doubles BEFORE INSERT ON watched FOR EACH ROW SET NEW.n = 2 * NEW.n;
CREATE FUNCTION twice(n INT) RETURNS INT DETERMINISTIC RETURN 2 * n;
CREATE PROCEDURE jot(n INT) INSERT INTO sample (s) VALUES (CONCAT(n, UUID()));`

// samples gives the same text under any settings.
const samples = `SELECT HEX(CAST(id AS BINARY)), k, HEX(s), HEX(bin), d, f, UNIX_TIMESTAMP(at) FROM sample
UNION ALL SELECT HEX(CAST(id AS BINARY)), n, 'watched', NULL, NULL, NULL, NULL FROM watched ORDER BY 1, 3`

var (
	randomOptions = []string{"", "clientFoundRows=true", "charset=latin1", "collation=utf8mb4_bin&clientFoundRows=true", "charset=utf8"}
	randomBegins  = []string{"BEGIN", "BEGIN", "START TRANSACTION WITH CONSISTENT SNAPSHOT"}
	randomLevels  = []string{"SERIALIZABLE", "SERIALIZABLE", "SERIALIZABLE", "REPEATABLE READ", "REPEATABLE READ", "READ COMMITTED"}
	randomValues  = []any{
		nil, 0, 7, -1, uint64(math.MaxUint64), 0.1, 1e-7, true, "", "0", "12345678901234567890.0123456789", "é😀", `a\'b"`,
		[]byte{0, 0xff, '\\'}, time.Date(2020, 2, 29, 1, 2, 3, 4000, time.UTC),
	}
	randomIDs = []any{nil, 0, 0.0, "0", "", false, []byte("0"), 3, "5"}
	// In these, # stands for a small number, and each ? gets a random value.
	repeatableSteps = []string{
		"SET sql_mode = ''", "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'", "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'",
		"SET time_zone = '+0#:30'", "SET NAMES latin1", "SET NAMES utf8mb4 COLLATE utf8mb4_bin", "SET div_precision_increment = #",
		"SET timestamp = 170000000#.25", "SET timestamp = DEFAULT", "SET auto_increment_increment = 1#", "SET sql_safe_updates = 1",
		"SAVEPOINT p", "ROLLBACK TO p",
		"INSERT INTO sample (s, bin) VALUES (?, ?)",
		"INSERT INTO sample (d, f) VALUES (? + 1, ? / 3), (# / 7, RAND())",
		"INSERT INTO sample (id, k) VALUES (?, #)",
		"INSERT INTO sample (id, s) VALUES (0, 'zero')",
		"INSERT INTO sample (id, s) VALUES (0x00, 'hex zero')",
		"INSERT INTO sample (id, s) VALUES ('0', 'quoted zero')",
		`INSERT INTO sample (s, bin) VALUES ('é\n' /* a comment */, CONCAT(NOW(6), LAST_INSERT_ID()))`,
		"INSERT INTO sample (at) VALUES ('2021-03-0# 04:05:06')",
		"INSERT IGNORE INTO sample (k, s) VALUES (#, ?), (#, 'second')",
		"INSERT INTO sample (k, s) VALUES (#, 'new') ON DUPLICATE KEY UPDATE s = 'old'",
		"INSERT INTO sample (k) VALUES (#) ON DUPLICATE KEY UPDATE id = LAST_INSERT_ID(id)",
		"INSERT INTO sample (d) VALUES (twice(#))",
		"INSERT INTO watched (n) VALUES (#), (#)",
		"REPLACE INTO sample (k, s) VALUES (#, ?)",
		"UPDATE sample SET s = ? WHERE k < #",
		"UPDATE sample SET d = 1, f = ('a' = 'A') WHERE k = #",
		"UPDATE sample SET s = UPPER(s) WHERE id = LAST_INSERT_ID()",
		"DELETE FROM sample WHERE k = #",
	}
	unrepeatableSteps = [][]string{
		{"INSERT INTO sample (s) VALUES (UUID())"},
		{"SET @v = ?", "INSERT INTO sample (bin) VALUES (@v)"},
		{"CALL jot(#)"},
		{"INSERT INTO sample (d) SELECT id FROM account"},
		{"LOAD DATA LOCAL INFILE 'Reader::lines' INTO TABLE sample (s)"},
		{"CREATE TEMPORARY TABLE scratch (n INT)", "INSERT INTO scratch VALUES (#)", "INSERT INTO watched (n) SELECT MAX(n) FROM scratch"},
		{"SAVEPOINT q", "INSERT INTO sample (s) VALUES ('gone')", "CREATE TEMPORARY TABLE scratch (n INT)", "ROLLBACK TO q"},
		{"PREPARE p FROM 'INSERT INTO sample (d) VALUES (# + ?)'", "SET @n = #.5", "EXECUTE p USING @n"},
	}
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// step runs a statement, which may fail as it would on any server.
func (s session) step(r *rand.Rand, statement string) {
	s.t.Helper()
	for strings.Contains(statement, "#") {
		statement = strings.Replace(statement, "#", strconv.Itoa(1+r.IntN(6)), 1)
	}
	var args []any
	for len(args) < strings.Count(statement, "?") && !strings.HasPrefix(statement, "PREPARE") {
		args = append(args, pick(r, randomValues))
	}
	if strings.Contains(statement, "(id, k)") {
		args[0] = pick(r, randomIDs)
	}
	_, err := s.conn.ExecContext(s.ctx, statement, args...)
	s.t.Logf("%s %v: %v", statement, args, err)
	if err != nil {
		require.NotContains(s.t, []int{0, events.ErrnoRetry, events.ErrnoRefused}, errno(err), err)
	}
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func (b *bank) samples(from querier) (lines []string) {
	b.t.Helper()
	rows, err := from.QueryContext(b.ctx, samples)
	require.NoError(b.t, err)
	defer rows.Close()
	for rows.Next() {
		var c [7]sql.NullString
		require.NoError(b.t, rows.Scan(&c[0], &c[1], &c[2], &c[3], &c[4], &c[5], &c[6]))
		lines = append(lines, fmt.Sprint(c))
	}
	require.NoError(b.t, rows.Err())
	return lines
}

func (b *bank) crashRandomSession(seed uint64) {
	r := rand.New(rand.NewPCG(seed, 0))
	b.commitsAgain(b.session())
	s := b.sessionWith(pick(r, randomOptions))
	s.do("USE b", "SET SESSION TRANSACTION ISOLATION LEVEL "+pick(r, randomLevels))
	s.do(pick(r, randomBegins), add("a", 1, -1), add("b", 1, 1))
	const steps = 12
	odd := r.IntN(3 * steps)
	for i := range steps {
		s.step(r, pick(r, repeatableSteps))
		if i == odd {
			for _, statement := range pick(r, unrepeatableSteps) {
				s.step(r, statement)
			}
		}
	}
	saw, moved := b.samples(s.conn), s.text(balance("b", 1))
	fault := onCommit(b.link, proxy.Drop)
	s.do("COMMIT")
	b.fired(fault)
	b.until("b has the commit", func() bool {
		require.Empty(b.t, logged[*events.Failed](b))
		return b.stored("b", "SELECT balance FROM account WHERE id = 1") == moved
	})
	require.Equal(b.t, saw, b.samples(b.DB("b")))
}

func TestRandomSessionsSurviveACrashAfterTheVote(t *testing.T) {
	t.Parallel()
	mysql.RegisterReaderHandler("lines", func() io.Reader { return strings.NewReader("one\ntwo\n") })
	eachDoor(t, setup{soleWriter: true, script: sampleScript}, func(t *testing.T, b *bank) {
		_, err := b.DB("b").ExecContext(b.ctx, "SET GLOBAL local_infile = 1")
		require.NoError(t, err)
		first := *randomSeed
		if b.apart {
			first += *randomSessions
		}
		for seed := first; seed < first+*randomSessions; seed++ {
			if !t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { b.with(t).crashRandomSession(seed) }) {
				return
			}
		}
		b = b.with(t)
		byXA := map[bool]int{}
		for _, vote := range logged[*events.Vote](b) {
			if vote.Shard == "b" && vote.Wrote {
				byXA[vote.XA]++
			}
		}
		assert.Len(t, byXA, 2, "some sessions must be replayed, and some prepare with XA")
		b.binlogcheck()
	})
}
