package onephase

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const (
	plain     = "CREATE TABLE t (id INT PRIMARY KEY, v INT, u INT UNIQUE); INSERT INTO t VALUES (1, 10, 1), (2, 20, 2);"
	update    = "UPDATE t SET v = v + 1 WHERE id = 1"
	remove    = "DELETE FROM t WHERE id = 2"
	documents = `CREATE TABLE t (id INT PRIMARY KEY, v INT, j JSON); INSERT INTO t VALUES (1, 1, JSON_ARRAY(1e0, 1.50, NOW(6), 'é')), (2, 2, '{"a":"é"}');`
)

func TestCommitsWithNoVoteInTheLog(t *testing.T) {
	r := openShared(t)
	sent := 0
	for voted := true; voted; sent++ {
		require.Less(t, sent, tries)
		since := r.head()
		r.commit(intent(bump))
		voted = len(logged[*events.Vote](r, since)) > 0
	}
	assert.Equal(t, fmt.Sprint(sent, sent), r.text("a", "SELECT n FROM counter")+" "+r.text("b", "SELECT n FROM counter"))
}

func TestIsRejectedWithoutSoleWriter(t *testing.T) {
	t.Parallel()
	r := open(t, mysqld.Shared(t), testenv.Options{Configure: func(c *testenv.Config) {
		shard := c.Shards["a"]
		shard.SoleWriter = false
		c.Shards["a"] = shard
	}})
	outcome, _ := r.client.Submit(r.ctx, intent(bump))
	require.Equal(t, lockstep.Rejected, outcome.State)
	assert.Equal(t, events.CodeInvalid, outcome.Error.Code)
	assert.Contains(t, outcome.Error.Message, "needs sole_writer on shard a")
}

// values changes a row from one value to another, deletes a row with the first, and inserts one with it.
func values(columnType, from, to string) []string {
	return []string{
		fmt.Sprintf("CREATE TABLE t (id INT PRIMARY KEY, v %s); INSERT INTO t VALUES (1, %s), (2, %[2]s)", columnType, from),
		"UPDATE t SET v = " + to + " WHERE id = 1", remove, "INSERT INTO t VALUES (3, " + from + ")",
	}
}

func set64() string {
	members := make([]string, 64)
	for i := range members {
		members[i] = fmt.Sprintf("'m%d'", i)
	}
	return "SET(" + strings.Join(members, ",") + ")"
}

// everyScalar has the binary and the text in documents of their own, as MariaDB gives a document one character set.
const everyScalar = `INSERT INTO t VALUES (3, 3, JSON_OBJECT('k', 1.50, 'b', REPEAT(x'61', 100), 'd', CURDATE(), 'e', 1e300, 'n', NOW(6),
'z', NOW(), 't', TIME'-1:02:03.5', 'u', 18446744073709551615, 'm', -0.000)), (4, 4, JSON_OBJECT('s', 'é\n<'))`

func TestUndoIsExact(t *testing.T) {
	r := openShared(t)
	for name, c := range map[string][]string{
		"beside JSON":        {documents, update, everyScalar},      // spirit 1078
		"BIT(9)":             values("BIT(9)", "b'100000001'", "0"), // seata 4444, binlog2sql 79
		"BIT(1)":             values("BIT(1)", "1", "0"),
		"TIMESTAMP(6)":       values("TIMESTAMP(6) NULL", "'2020-01-02 03:04:05.004500'", "NULL"), // seata 1434, gh-ost 452
		"DATETIME(6)":        values("DATETIME(6)", "'2020-01-02 03:04:05.004500'", "NOW(6)"),
		"MEDIUMINT UNSIGNED": values("MEDIUMINT UNSIGNED", "16777215", "1"),  // go-mysql 768
		"BLOB":               values("BLOB", "x'ff00fe275cc327e05c'", "'a'"), // binlog2sql 83
		"SET":                values(set64(), "'m0,m63'", "''"),              // gh-ost 637
		"empty SET":          values(set64(), "''", "'m63'"),                 // binlog2sql 49
		"large keys": { // seata 5806
			"CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, v INT); INSERT INTO t VALUES (9007199254740992, 1), (9007199254740993, 1), (18446744073709551615, 1)",
			"UPDATE t SET v = 2 WHERE id > 9007199254740992",
		},
		"key": {plain, "UPDATE t SET id = 7 WHERE id = 1"}, // seata 3066
		"part of a key": { // seata 4984
			"CREATE TABLE t (id INT, k VARCHAR(9), PRIMARY KEY (k, id)); INSERT INTO t VALUES (1, 'a'), (2, 'a')", "UPDATE t SET k = 'A' WHERE id = 1 AND k = 'a'",
		},
		"upsert": { // seata 5003
			"CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)", "INSERT INTO t VALUES (1, 5), (2, 5) ON DUPLICATE KEY UPDATE v = v + 1",
		},
		"delete, then insert": {plain, remove, "INSERT INTO t VALUES (2, 5, 5)"}, // seata 6822
		"two updates":         {plain, update, update},                           // seata 7980
		"unique keys swapped": {plain, "UPDATE t SET u = 9 WHERE id = 1", "UPDATE t SET u = 1 WHERE id = 2", "UPDATE t SET u = 2 WHERE id = 1"},
		"columns that the server fills": {
			`CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, v INT, at TIMESTAMP(6) DEFAULT '2001-01-01' ON UPDATE CURRENT_TIMESTAMP(6),
s INT AS (v + 1) STORED, g INT AS (v + 2) VIRTUAL, h INT INVISIBLE DEFAULT 4);
INSERT INTO t (id, v, h) VALUES (1, 1, 9), (2, 2, 9), (3, 3, 9); UPDATE t SET id = 0, at = at WHERE id = 3`,
			"UPDATE t SET v = 5, at = at WHERE id = 1", "UPDATE t SET v = 6 WHERE id = 2", "DELETE FROM t WHERE id = 0",
		},
		"foreign key": {
			"CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES t (id)); INSERT INTO t VALUES (1, NULL), (2, 1)",
			remove, "DELETE FROM t WHERE id = 1", "INSERT INTO t VALUES (3, NULL), (4, 3)",
		},
	} {
		r.run(name, func(r *rig) { r.requireExact(c[0], c[1:]...) })
	}
}

func TestWhatCannotBeUndoneTakesTwoPhases(t *testing.T) {
	r := openShared(t)
	const child = plain + "CREATE TABLE child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES t (id) ON DELETE %s); INSERT INTO child VALUES (1, 2)"
	for name, c := range map[string][3]string{
		"CASCADE":   {"cascades", fmt.Sprintf(child, "CASCADE"), remove}, // seata 6854
		"SET NULL":  {"cascades", fmt.Sprintf(child, "SET NULL"), remove},
		"no key":    {"no key", "CREATE TABLE t (id INT UNIQUE)", "INSERT INTO t VALUES (1)"},
		"FLOAT key": {"no key", "CREATE TABLE t (id FLOAT PRIMARY KEY)", "INSERT INTO t VALUES (0.1)"},
		"trigger":   {"trigger", plain + "CREATE TRIGGER gone BEFORE DELETE ON t FOR EACH ROW DO 0", "INSERT INTO t VALUES (3, 3, 3)"},
	} {
		r.run(name, func(r *rig) { r.requireTwoPhases(c[0], c[1], c[2]) })
	}
	// seata 6231, go-mysql 1142
	for _, statement := range []string{"UPDATE t SET j = '[]' WHERE id = 1", remove} {
		r.run("JSON", func(r *rig) {
			if r.mariaDB() { // There it is text.
				r.requireExact(documents, statement)
			} else {
				r.requireTwoPhases("JSON", documents, statement)
			}
		})
	}
}

// gh-ost 1176, go-mysql 533, binlog2sql 42, go-mysql 774
func TestServerSettings(t *testing.T) {
	t.Parallel()
	server := startServer(t, "--default-time-zone=+08:00", "--binlog-row-metadata=MINIMAL", "--loose-binlog-transaction-compression",
		"--loose-log-bin-compress", "--loose-log-bin-compress-min-len=10", "--binlog-ignore-db=elsewhere")
	r := open(t, server, testenv.Options{})
	for _, c := range [][]string{values("TIMESTAMP NULL", "'2020-01-02 03:04:05'", "NOW()"), values("BIGINT UNSIGNED", "18446744073709551615", "1")} {
		r.requireExact(c[0], c[1:]...)
	}
	settings := [][3]string{{"binlog_format", "MIXED", "ROW"}, {"binlog_row_image", "MINIMAL", "FULL"}, {"binlog_row_image", "NOBLOB", "FULL"}}
	if !r.mariaDB() {
		settings = append(settings, [3]string{"binlog_row_value_options", "PARTIAL_JSON", ""})
	}
	for _, s := range settings {
		// Only new connections take a setting.
		r.exec("a", fmt.Sprintf("SET GLOBAL %s = '%s'", s[0], s[1]))
		r.links["a"].Cut()
		r.requireTwoPhases(s[0]+"="+s[1], plain, update)
		r.exec("a", fmt.Sprintf("SET GLOBAL %s = '%s'", s[0], s[2]))
	}
	r.exec("a", "REVOKE REPLICATION SLAVE ON *.* FROM lockstep")
	require.NoError(t, r.Stop())
	require.NoError(t, r.Serve(r.ctx))
	r.requireTwoPhases("GRANT REPLICATION SLAVE", plain, update)
}

func TestUndoWhereCaseIsIgnored(t *testing.T) {
	t.Parallel()
	r := open(t, startServer(t, mysqld.LowerCaseNames), testenv.Options{Configure: func(c *testenv.Config) {
		a := c.Shards["a"]
		a.DSN = strings.Replace(a.DSN, "/shard_", "/SHARD_", 1)
		c.Shards["a"] = a
	}})
	r.requireExact(plain, "UPDATE "+strings.ToUpper(r.Shard("a").Schema)+".T SET t.v = 7 WHERE T.id = 1", "DELETE FROM T WHERE id = 2")
	const child = plain + "CREATE TABLE Child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES T (id) ON DELETE CASCADE)"
	r.requireTwoPhases("cascades", child, "DELETE FROM T WHERE id = 2")
}
