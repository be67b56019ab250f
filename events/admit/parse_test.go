package admit

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

// admitted has statements with the tables that they name.
var admitted = map[string]string{
	"SELECT 1":                          "",
	"\uFEFF  select 1 ;; -- done":       "",
	"/* a; */ SELECT # b;\n 1 -- c;":    "",
	"SELECT '@a; /*! x */', `@`, 1--1":  "",
	"(SELECT a FROM t) UNION (TABLE u)": "t u",
	"SELECT /*+ INDEX(t i) */ * FROM t FORCE INDEX (i) WHERE a = ? LIMIT ?, ? FOR UPDATE":     "t",
	"SELECT * FROM t AS a FOR UPDATE OF a":                                                    "t",
	"SELECT * FROM t LOCK IN SHARE MODE":                                                      "t",
	"SELECT * FROM s.t, `a``b` WHERE x IN (SELECT y FROM u) ORDER BY (SELECT 1 FROM v)":       "s.t a`b u v",
	"SELECT j->>'$.a', _latin1'a' COLLATE latin1_bin, X'00', 0x1, 1e3, .5 FROM 1t":            "1t",
	"SELECT * FROM JSON_TABLE((SELECT j FROM t), '$[*]' COLUMNS (a INT PATH '$')) x":          "t",
	"SELECT JSON_VALUE(j, '$.a' RETURNING SIGNED), NOW() + INTERVAL ? DAY FROM t":             "t",
	"SELECT SUM(a) OVER w FROM t WINDOW w AS (ORDER BY (SELECT 1 FROM u))":                    "t u",
	"SELECT SUM(a) OVER (PARTITION BY (SELECT 1 FROM u)) FROM t":                              "u t",
	"SELECT GROUP_CONCAT(a ORDER BY (SELECT 1 FROM u)) FROM t":                                "u t",
	"SELECT a MEMBER OF (j), a LIKE ? ESCAPE '!', CAST(a AS DECIMAL(5,2)), t.select FROM t":   "t",
	"WITH t AS (SELECT * FROM t) SELECT * FROM t":                                             "t",
	"WITH RECURSIVE c AS (SELECT 1 UNION ALL SELECT 1 FROM c) SELECT * FROM c":                "",
	"SELECT * FROM (WITH c AS (SELECT 1) SELECT * FROM c) d, c":                               "c",
	"(WITH c AS (SELECT 1) SELECT * FROM c) UNION SELECT * FROM c":                            "c",
	"WITH a AS (SELECT * FROM b), b AS (SELECT 1) SELECT * FROM a":                            "b",
	"WITH c AS (SELECT 1) DELETE FROM t WHERE a IN (SELECT * FROM c)":                         "t",
	"INSERT INTO t VALUES (?, DEFAULT), (1, 2) AS new ON DUPLICATE KEY UPDATE a = new.a":      "t",
	"INSERT IGNORE t SET a = (SELECT 1 FROM u)":                                               "t u",
	"INSERT INTO t (a) SELECT a FROM u ON DUPLICATE KEY UPDATE a = (SELECT VALUES(a) FROM v)": "u t v",
	"REPLACE INTO t PARTITION (p0) VALUES ()":                                                 "t",
	"UPDATE t JOIN u USING (a) SET t.b = u.b":                                                 "t u",
	"DELETE a FROM t a LEFT JOIN u ON a.x = u.x":                                              "t u",
	"DELETE FROM a USING t AS a, u":                                                           "t u",
}

// refused has statements by the cause that the refusal names.
var refused = map[string][]string{
	"only SELECT": {
		"COMMIT", "ROLLBACK", "BEGIN", "START TRANSACTION", "SAVEPOINT a", "SET autocommit = 1", "XA END 'a'", "LOCK TABLES t WRITE",
		"CREATE TABLE t (a INT)", "TRUNCATE t", "ANALYZE TABLE t", "FLUSH TABLES", "CALL p()", "DO 1", "USE s", "SHOW TABLES",
		"LOAD DATA INFILE 'a' INTO TABLE t", "PREPARE s FROM 'COMMIT'", "EXPLAIN SELECT 1", "HANDLER t OPEN", "KILL 1",
	},
	"empty":               {"", " ; ", "-- SELECT 1", "SELECT * FROM ``"},
	"several statements":  {"SELECT 1; COMMIT", "SELECT 1 --\n; COMMIT", `SELECT '\\'; COMMIT`, "SELECT 1 --1; COMMIT"},
	"executable comments": {"SELECT 1 /*!, 2 */", "SELECT 1 /*!80000 ; COMMIT */", "SELECT 1 /*M! , 2 */", "SELECT 1 /*T! , 2 */"},
	"only hints":          {"SELECT /*+ SET_VAR(sql_mode='') */ 1", "SELECT /*+ MAX_EXECUTION_TIME(1) */ 1"},
	"variables":           {"SELECT @a", "SELECT @@identity", "UPDATE t SET a = (@a := 1)", "SELECT 1 INTO @a"},
	"left on the connection": {
		"SELECT ROW_COUNT()", "SELECT found_rows ()", "SELECT `row_count`()", "SELECT 1 FROM t ORDER BY ROW_COUNT()",
		"SELECT SUM(1) OVER (ORDER BY FOUND_ROWS())", "INSERT INTO t VALUES (1) ON DUPLICATE KEY UPDATE a = ROW_COUNT()",
		"SELECT * FROM JSON_TABLE(ROW_COUNT(), '$' COLUMNS (a INT PATH '$')) x",
	},
	"SQL_CALC_FOUND_ROWS": {"SELECT SQL_CALC_FOUND_ROWS * FROM t"},
	"named locks":         {"SELECT GET_LOCK('a', 1)", "SELECT RELEASE_ALL_LOCKS()", "DELETE FROM t WHERE IS_FREE_LOCK('a')"},
	"SKIP LOCKED":         {"SELECT * FROM t FOR UPDATE SKIP LOCKED", "SELECT * FROM (SELECT * FROM t FOR SHARE NOWAIT) d"},
	"INTO":                {"SELECT 1 INTO OUTFILE 'a'", "SELECT * FROM t INTO DUMPFILE 'a'", "INSERT t SELECT 1 INTO a"},
	"server's files":      {"SELECT LOAD_FILE('a')"},
	"sequences":           {"SELECT NEXTVAL(s)", "SELECT NEXT VALUE FOR s"},
	"replication":         {"SELECT SOURCE_POS_WAIT('a', 1)"},
	"DELAYED":             {"INSERT DELAYED INTO t VALUES (1)"},
	"Lockstep's own":      {"DELETE FROM _lockstep_markers", "SELECT (SELECT 1 FROM s.`_LOCKSTEP_shard`)"},
	"not closed":          {"SELECT 'a", `SELECT 'a\'`, "SELECT `a", "SELECT 1 /* a"},
	"not UTF-8":           {"SELECT '\xbf'"},
	"syntax":              {"SELECT FROM", "SELECT (1", "SELECT 'a' ?", "SELECT a ILIKE b"},
	"RETURNING":           {"DELETE FROM t RETURNING a", "UPDATE t SET a=1 RETURNING a", "INSERT t SET a=1 RETURNING *"},
	"closes nothing":      {"SELECT 1)"},
	"symbol":              {"SELECT {d '2020-01-01'}", `SELECT \N`, "SELECT 1\x00"},
	"a dot":               {"SELECT 1 FROM s . t", "SELECT 1 FROM .t"},
	"runs into":           {"SELECT 1e1FROM t", "SELECT 1.e(1)"},
	"as a quote":          {"SELECT $a$ ' $a$"},
	"joined to":           {"SELECT ? 'a'"},
	"position":            {"SELECT a FROM t ORDER BY ?", "SELECT a FROM t GROUP BY (?)"},
	"not one of its":      {"UPDATE t SET u.a = 1"},
}

func TestAdmitted(t *testing.T) {
	for sql, want := range admitted {
		st, err := Parse(sql)
		if !assert.NoError(t, err, sql) {
			continue
		}
		assert.ElementsMatch(t, strings.Fields(want), tableNames(st), sql)
	}
}

func tableNames(statements ...*Statement) (names []string) {
	for _, st := range statements {
		for _, table := range st.Tables {
			names = append(names, strings.TrimPrefix(table.Schema+"."+table.Name, "."))
		}
	}
	return names
}

func TestRefused(t *testing.T) {
	for cause, sqls := range refused {
		for _, sql := range sqls {
			_, err := Parse(sql)
			assert.ErrorContains(t, err, cause, sql)
		}
	}
}

func TestFunctions(t *testing.T) {
	st, err := Parse("SELECT CONCAT(f(1), s.g(), `abs`(1)), MID (a, 1, 1), RAND(), UUID(), LAST_INSERT_ID(), a + INTERVAL 1 DAY")
	require.NoError(t, err)
	assert.ElementsMatch(t, []Routine{{"", "f", false}, {"s", "g", true}, {"", "abs", true}, {"", "mid", true}}, st.Functions)
	assert.Equal(t, "UUID()", st.Volatile)
	assert.True(t, st.UsesRand && st.UsesLastInsertID)
}

// fill repeats a piece until the statement is nearly as long as allowed.
func fill(head, piece, tail string) string {
	return head + strings.Repeat(piece, (MaxBytes-len(head)-len(tail))/len(piece)) + tail
}

// allocated gives the bytes of heap and stack that Parse takes.
func allocated(sql string) (uint64, error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := Parse(sql)
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc + max(after.StackInuse, before.StackInuse) - before.StackInuse, err
}

func TestPastLimits(t *testing.T) {
	var tables strings.Builder
	for i := range MaxTables + 2 {
		fmt.Fprintf(&tables, " UNION SELECT 1 FROM t%d", i)
	}
	for name, sql := range map[string]string{
		"bytes":       "SELECT 1" + strings.Repeat(" ", MaxBytes),
		"parentheses": fill("SELECT ", "(", ""),
		"sum":         fill("SELECT 1", "+1", ""),
		"bits":        fill("SELECT 1", "|1", ""),
		"negation":    fill("SELECT ", "!", "1"),
		"terms":       "SELECT 1" + strings.Repeat(" OR a", 11_000),
		"joins":       "SELECT 1 FROM t" + strings.Repeat(" JOIN t", MaxDepth),
		"tables":      "SELECT 1" + tables.String(),
	} {
		bytes, err := allocated(sql)
		assert.ErrorIs(t, err, ErrTooLarge, name)
		assert.Less(t, bytes, uint64(64<<20), name)
	}
}

func TestCostIsLinear(t *testing.T) {
	for _, c := range [][3]string{
		{"INSERT INTO t VALUES (1, 'a')", ", (?, 'abc')", ""},
		{"SELECT 1 FROM t WHERE a = 1", " OR a = 1", ""},
		{"SELECT 1 FROM t WHERE a IN (1", ", ?", ")"},
		{"SELECT a", ", MIN(a)", " FROM t GROUP BY a"},
		{"UPDATE t SET a = 1", ", a = RAND()", ""},
		{"SELECT 1", " UNION SELECT a FROM t LIMIT 1", ""},
		{"SELECT CASE", " WHEN a = 1 THEN -1", " END"},
	} {
		small, err := allocated(c[0] + strings.Repeat(c[1], 1000) + c[2])
		require.NoError(t, err, c[0])
		large, err := allocated(c[0] + strings.Repeat(c[1], 10_000) + c[2])
		require.NoError(t, err, c[0])
		assert.Less(t, large, 20*small, c[0])
	}
}

func TestCacheIsBounded(t *testing.T) {
	var c cache
	kept := &Statement{Size: generationBytes / 8}
	c.put("kept", kept)
	for i := range 100 {
		c.put(fmt.Sprint(i), &Statement{Size: kept.Size})
		require.Same(t, kept, c.get("kept"))
	}
	assert.LessOrEqual(t, len(c.young)+len(c.old), 16)
}

func FuzzParse(f *testing.F) {
	for sql := range admitted {
		f.Add(sql, `'\`)
	}
	for _, sqls := range refused {
		for _, sql := range sqls {
			f.Add(sql, "")
		}
	}
	f.Add(trigger, "")
	f.Fuzz(func(t *testing.T, sql, arg string) {
		for _, kind := range []string{"TRIGGER", "FUNCTION", "PROCEDURE"} {
			_, _ = ParseProgram("CREATE "+kind+" "+sql, "")
		}
		st, err := Parse(sql)
		if err != nil {
			return
		}
		// An argument stays one literal, whatever it holds and wherever it stands.
		args := make([]events.Value, st.Params)
		for i := range args {
			args[i] = events.Value{Kind: events.KindString, Text: strings.ToValidUTF8(arg, "")}
		}
		before, err := new(lexer).split(sql)
		require.NoError(t, err)
		after, err := new(lexer).split(string(st.AppendSQL(nil, args)))
		if errors.Is(err, ErrTooLarge) {
			return
		}
		require.NoError(t, err)
		before = slices.DeleteFunc(before, func(t token) bool { return t.is(";") })
		require.Len(t, after, len(before))
		for i, was := range before {
			if was.is("?") {
				require.Equal(t, tokenString, after[i].kind)
			} else {
				require.Equal(t, was.text, after[i].text)
			}
		}
	})
}
