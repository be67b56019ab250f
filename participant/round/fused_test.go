package round

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const hazards = `
CREATE TABLE plain (id INT PRIMARY KEY, n INT NOT NULL, s VARCHAR(9), u INT UNIQUE, at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP, CHECK (n < 100));
CREATE TABLE pair (a INT, b VARCHAR(9), n INT, PRIMARY KEY (a, b));
CREATE TABLE link (a INT, b INT, PRIMARY KEY (a, b));
CREATE TABLE danish (id VARCHAR(9) COLLATE utf8mb4_danish_ci PRIMARY KEY, n INT);
CREATE TABLE prefix (id VARCHAR(9), n INT, PRIMARY KEY (id(2)));
CREATE TABLE derived (id INT PRIMARY KEY, n INT, g INT AS (n + 1) STORED UNIQUE);
CREATE TABLE watched (id INT PRIMARY KEY, n INT);
CREATE TABLE parent (id INT PRIMARY KEY, n INT);
CREATE TABLE child (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES parent (id));
CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id));
CREATE TABLE journal (seq INT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL) AUTO_INCREMENT = 1000;
CREATE TRIGGER watch BEFORE UPDATE ON watched FOR EACH ROW SET NEW.n = NEW.n + 1;
CREATE VIEW veil AS SELECT * FROM plain;
INSERT INTO plain (id, n, s) VALUES (1, 9, 'a'), (2, 9, 'b'), (3, 9, 'c'), (4, 9, 'd');
INSERT INTO pair VALUES (1, 'é', 0), (1, 'f', 0), (2, 'e', 0);
INSERT INTO link VALUES (1, 1), (2, 1);
INSERT INTO danish VALUES ('aa', 0), ('b', 0);
INSERT INTO prefix VALUES ('a', 0), ('b', 0);
INSERT INTO derived (id, n) VALUES (1, 1), (2, 2);
INSERT INTO watched VALUES (1, 0), (2, 0);
INSERT INTO parent VALUES (1, 0), (2, 0), (3, 0), (4, 0);`

func TestWhatFuses(t *testing.T) {
	g := newRig(t, false, "", hazards)
	for _, c := range []struct {
		fused      int
		text, args string
	}{
		{4, "UPDATE plain SET n = n + ? WHERE id = ?", "1 1, 2 2, 3 1, 4 '2'"},
		{2, "UPDATE plain SET n = n - ? WHERE id = ? AND n >= ?", "1 1 1 !, 50 3 50 !, 1 2 1 !, 1 9 1"},
		{2, "UPDATE plain SET n = ?, s = n WHERE id = ?", "5 1, 500 3, 6 2"},
		{2, "UPDATE plain SET s = ? WHERE s = ? AND id = ?", "'x' 'C' 3, 'y' 'd' 4"},
		{2, "UPDATE plain SET s = CONCAT(s, 'x') WHERE id = ?", "1, 3"},
		{3, "UPDATE plain SET n = ? WHERE id = ?", "1 1, 1.5 2, '1' 3, true 4"},
		{3, "UPDATE pair SET n = n + ? WHERE b = ? AND a = ?", "1 'E' 1, 2 'f' 1, 3 'e' 2, 4 'e' 1"},
		{2, "UPDATE parent SET n = ? WHERE id = ?", "1 1, 2 2"},
		{3, "SELECT * FROM pair WHERE a = ? AND b = ?", "1 'e', 7 'e', 2 'E'"},
		{3, "INSERT INTO journal (n) VALUES (?)", "1, 2, 3, NULL"},
		{2, "INSERT INTO journal VALUES (?, 0)", "5, '6'"},
		{2, "INSERT INTO child VALUES (?, ?)", "1 1, 3 2, 2 9"},
		{2, "INSERT INTO plain (id, n, u) VALUES (?, 0, ?)", "11 1, 13 2, 12 1"},
		{2, "DELETE FROM child WHERE id = ?", "1, 3"},

		{0, "UPDATE plain SET n = n + 1 WHERE id = ?", "1, 1"},
		{0, "UPDATE plain SET n = n + 1 WHERE id = ?", "'01', 2.0"},
		{0, "UPDATE plain SET n = ? WHERE id = ?", "1 1, 1.5 2, '1.25' 3"},
		{0, "UPDATE plain SET s = CONCAT(s, ?) WHERE id = ?", "'x' 1, 'y' 2"},
		{0, "UPDATE plain SET u = ? WHERE id = ?", "7 1, 8 2"},
		{0, "UPDATE plain SET id = id + 20 WHERE id = ?", "11, 13"},
		{0, "UPDATE plain SET n = RAND() * 9 WHERE id = ?", "1, 2"},
		{0, "UPDATE plain SET n = LENGTH(UUID()) WHERE id = ?", "1, 2"},
		{0, "UPDATE plain SET n = LAST_INSERT_ID() WHERE id = ?", "1, 2"},
		{0, "UPDATE plain SET n = 1 WHERE id = ? AND n > 0 OR n = 7", "1, 2"},
		{0, "UPDATE plain SET n = 1 WHERE n BETWEEN 0 AND id = ?", "1, 0"},
		{0, "UPDATE IGNORE plain SET n = 1 WHERE id = ?", "1, 2"},
		{0, "UPDATE veil SET n = 2 WHERE id = ?", "1, 2"},
		{0, "UPDATE pair SET n = 1 WHERE a = ?", "1, 2"},
		{0, "UPDATE pair SET n = 1 WHERE a = 1 AND b = ?", "'é', 'f'"},
		{0, "UPDATE danish SET n = 1 WHERE id = ?", "'aa', 'b'"},
		{0, "UPDATE prefix SET n = 1 WHERE id = ?", "'a', 'b'"},
		{0, "UPDATE derived SET n = ? WHERE id = ?", "5 2, 2 1"},
		{0, "UPDATE watched SET n = 1 WHERE id = ?", "1, 2"},
		{0, "DELETE FROM parent WHERE id = ?", "3, 4"},
		{0, "DELETE FROM link WHERE a = ? AND b = 1", "1, 2"},
		{0, "INSERT INTO tree VALUES (?, ?)", "1 NULL, 2 1"},
		{0, "INSERT INTO journal VALUES (?, 0)", "0, 0"},
		{0, "INSERT INTO parent VALUES (?, n + 1)", "7, 8"},
		{0, "INSERT INTO parent VALUES (?, 0) ON DUPLICATE KEY UPDATE n = 5", "1, 9"},
		{0, "SELECT COUNT(*) FROM plain WHERE id = ?", "1, 2"},
	} {
		t.Run(c.text, func(t *testing.T) {
			g.t = t
			assert.Equal(t, c.fused, g.commit(each(c.text, strings.Split(c.args, ", ")...)).fusedTasks())
		})
	}
	g.t = t
	inline := slices.Concat(each("UPDATE plain SET n = n + 2, s = 'it''s' WHERE id = 1", ""), each("UPDATE plain SET n = n + 3, s = '?' WHERE id = 2", ""))
	assert.Equal(t, 2, g.commit(inline).fusedTasks())
}

// In each group, a read holds one write back, which another must not overtake.
func TestForeignKeysKeepTheirOrder(t *testing.T) {
	g := newRig(t, true, "", hazards)
	parent, child := "INSERT INTO parent VALUES (?, 0)", "INSERT INTO child VALUES (?, ?)"
	assert.Empty(t, g.commit(slices.Concat(each("SELECT n FROM parent WHERE id = ?", "7"), each(parent, "7"), each(child, "1 7"))).attempt.Plan)
	assert.Len(t, g.commit(slices.Concat(each("SELECT * FROM child WHERE id = ?", "2"), each(child, "2 8"), each(parent, "8"))).attempt.Plan, 1)
	assert.Empty(t, g.commit(slices.Concat(each("SELECT * FROM child WHERE id = ?", "1"),
		each("DELETE FROM child WHERE id = ?", "1"), each("DELETE FROM parent WHERE id = ?", "7"))).attempt.Plan)
}

// The first intent's failure gets no witness, even in a round that cannot commit.
func TestTheFirstIntentFailsForItsTrueReason(t *testing.T) {
	g := newRig(t, true, "", hazards)
	const debit, credit = "UPDATE plain SET n = n - ? WHERE id = ? AND n >= ?", "UPDATE plain SET n = n + ? WHERE id = ?"
	attempt := g.group([][]events.Statement{
		{sql(debit, "1", "1", "1", "!"), sql(credit, "500", "2", "!"), sql(debit, "50", "3", "50", "!")}, {sql(credit, "1", "4", "!")},
	})
	assert.Equal(t, events.CodeSQL, g.try(attempt, careful).vote.Reports[0].Failure.Code)

	attempt = g.group(each(debit, "9 1 9 !", "9 1 9 !"))
	attempt.Plan = events.Plan{{Fate: events.FateWitness, Error: &events.Error{Code: events.CodeExpectRows, Statement: new(0)}}}
	assert.Nil(t, g.try(attempt, hopeful).vote.Reports[1].Failure, "a witness that passes leaves nothing for it to see")
}

func TestLaxModeKeepsInsertsApart(t *testing.T) {
	g := newRig(t, true, "sql_mode=%27%27", "CREATE TABLE t (id TINYINT PRIMARY KEY, n INT NOT NULL);")
	assert.Zero(t, g.commit(each("INSERT INTO t VALUES (?, ?)", "1 NULL", "2 2", "300 3", "400 4")).fusedTasks())
}

// Every type of column is given, and compared with, every class of literal.
func TestConversions(t *testing.T) {
	types := strings.Split("TINYINT;BIGINT UNSIGNED;DECIMAL(30,3);FLOAT;DOUBLE;BIT(9);YEAR;DATE;TIME(2);DATETIME(1);TIMESTAMP NULL;"+
		"CHAR(9);TEXT CHARACTER SET latin1;VARBINARY(30);ENUM('2', 'é', '70');SET('1', '70');JSON", ";")
	values := strings.Fields(`1 2 70 -1 0 20260102 9007199254740993 9007199254740992 18446744073709551615 0.5 1.5 -2.5 70.0 1.25 2.10 1e1 1e-40 2e-40
		'1' '2' '70' '1.5' '9007199254740993' '9007199254740992' '2026-01-02' '2026-1-2T03:04:05.67' '03:04' 'é' '😀' '' '{"a":1.0}' b'1' b'70' b'é' true false NULL`)
	script := "CREATE TABLE t (id INT PRIMARY KEY, n DECIMAL(40,4) DEFAULT 0"
	for i, columnType := range types {
		script += fmt.Sprintf(", c%d %s", i, columnType)
	}
	script += ");"
	var keyed, twice []string
	// A guard is written another way if all its values are of one class.
	byClass := make([][]string, 3)
	for i, value := range values {
		script += fmt.Sprintf("INSERT INTO t (id) VALUES (%d);", i)
		if class := slices.IndexFunc([]string{`^-?\d{1,18}$`, `^-?\d+\.\d$`, `^'[\d.]+'$`}, func(pattern string) bool {
			return regexp.MustCompile(pattern).MatchString(value)
		}); class >= 0 {
			byClass[class] = append(byClass[class], fmt.Sprint(value, " ", i), fmt.Sprint(value, " ", i+1))
		}
		keyed, twice = append(keyed, fmt.Sprint(value, " ", i)), append(twice, fmt.Sprint(value, " ", value, " ", i))
	}
	for _, variables := range []string{"", "sql_mode=%27%27"} {
		g := newRig(t, true, variables, script)
		for i := range types {
			column := "c" + strconv.Itoa(i)
			assigned := g.commitLiterals(each("UPDATE t SET "+column+" = ? WHERE id = ?", keyed...))
			assert.Positive(t, assigned.fusedTasks(), types[i])
			g.commitLiterals(each("UPDATE t SET n = n + 1 WHERE "+column+" = ? AND id = ?", keyed...))
			for _, lists := range byClass {
				g.commitLiterals(each("UPDATE t SET n = n + 1 WHERE "+column+" = ? AND id = ?", lists...))
			}
			g.commitLiterals(each("UPDATE t SET n = "+column+" * ? WHERE "+column+" >= -? AND id = ?", twice...))
			g.commitLiterals(each("SELECT "+column+" FROM t WHERE id = ?", "0", "1", "2", "9", "20", "24", "27"))
		}
	}
}

func TestGeneratedIDsHoldBesideAnotherWriter(t *testing.T) {
	g := newRig(t, false, "", `CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1);
CREATE TABLE journal (seq INT AUTO_INCREMENT PRIMARY KEY, n INT, p INT DEFAULT 1, FOREIGN KEY (p) REFERENCES parent (id));`)
	admin := mysqld.Shared(t).Admin()
	ctx, stop := context.WithCancel(t.Context())
	var rival sync.WaitGroup
	defer rival.Wait()
	defer stop()
	rival.Go(func() {
		for ctx.Err() == nil {
			_, err := admin.Exec("BEGIN;" + strings.Repeat("INSERT INTO "+g.schema+".journal () VALUES ();", 50) + "ROLLBACK")
			assert.NoError(t, err)
		}
	})
	lists := make([]string, 400)
	for i := range lists {
		lists[i] = strconv.Itoa(i)
	}
	for last, gaps := uint64(0), 0; gaps < 10; {
		r, txn, vote := g.begin(g.group(each("INSERT INTO journal (n) VALUES (?)", lists...)), hopeful)
		require.Equal(t, len(lists), trial{run: r}.fusedTasks())
		first := vote.Reports[0].Results[0].LastInsertID
		txn.session.Limit(0, time.Time{})
		rows, err := txn.session.Rows(fmt.Sprintf("SELECT seq FROM journal FORCE INDEX (PRIMARY) WHERE seq >= %d AND n >= 0 ORDER BY seq LIMIT %d", first, len(lists)))
		require.NoError(t, err)
		require.NoError(t, txn.Rollback())
		for i, report := range vote.Reports {
			require.Equal(t, rows[i][0].Text, strconv.FormatUint(report.Results[0].LastInsertID, 10))
		}
		if first > last+1 {
			gaps++
		}
		last = first + uint64(len(lists)) - 1
	}
}

func (g *rig) lock(query string) {
	outsider, err := mysqld.Shared(g.t).Admin().BeginTx(g.t.Context(), nil)
	require.NoError(g.t, err)
	_, err = outsider.Exec("USE " + g.schema + ";" + query)
	require.NoError(g.t, err)
}

func TestFusedStatementsLockOnlyTheirRows(t *testing.T) {
	g := newRig(t, true, "", hazards+"INSERT INTO pair VALUES (3, 'a', 0), (2, 'a', 0);")
	g.lock("UPDATE plain SET n = 0 WHERE id = 4; UPDATE pair SET n = 1 WHERE a = 2 AND b = 'a'; UPDATE pair SET n = 1 WHERE a = 3 AND b = 'a'")
	g.dump = "SELECT 1"
	for _, verb := range []string{"UPDATE %s SET n = 5", "SELECT n FROM %s", "SELECT NULL FROM %s", "DELETE FROM %s"} {
		intents := slices.Concat(
			each(fmt.Sprintf(verb, "plain")+" WHERE id = ?", "1", "2", "3"),
			each(fmt.Sprintf(verb, "pair")+" WHERE a = ? AND b = ?", "1 'e'", "1 'f'", "2 'e'"))
		assert.Equal(t, 6, g.try(g.group(intents), careful).fusedTasks(), verb)
	}
}

func TestAStallNamesItsIntent(t *testing.T) {
	g := newRig(t, true, "", hazards)
	g.lock("UPDATE plain SET n = 0 WHERE id = 3")
	attempt := g.group(each("UPDATE plain SET n = ? WHERE id = ?", "1 1", "2 2", "3 3", "4 4"))
	runs := 0
	g.Began = func(events.Round, uint64) { runs++ }
	// A busy machine may stall any statement.
	for tries := 0; ; tries++ {
		runs = 0
		txn, vote, err := g.Execute(t.Context(), attempt)
		require.NoError(t, err)
		require.Nil(t, txn)
		require.LessOrEqual(t, runs, 2)
		if vote.Stall == events.StallSlow && vote.Suspect == 2 {
			return
		}
		require.Less(t, tries, 10, "%+v", vote)
	}
}
