package round

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

var argumentGroups = flag.Int("argument-groups", 300, "how many groups to compare with prepared statements")

// Values are spelled as for sql, with _ for a space.
const (
	integers = "1 2 70 -1 0 300 20260102 9007199254740992 9007199254740993 9223372036854775807 " +
		"18446744073709551615 true false "
	decimals = "0.5 -2.5 70.0 0.10 1.255 -0.0 1e1 25e-2 1e-40 1e70 99999999999999999999999 " +
		"0.000000000000000000000000000000000015 NULL "
	decimalStrings = "'0.1' '0.3' '-2.5' '70.0' '0.10' '1.25' '1.255' '1000.123456789012345678' " +
		"'1000.123456789012345677' '9007199254740992.5' "
	integerStrings = "'1' '2' '0' '70' '-1' '007' '500' '9007199254740992' '9007199254740993' '18446744073709551615' " +
		"'99999999999999999999999' "
	dates = "'2026-01-02' '2026-01-02_03:04:05' '2026-01-02_03:04:05.67' '2026-01-02_3:04:05' '2026-01-02_00:00:00' " +
		"'1969-01-01' '2026-02-31' '0000-00-00' '2026-01-02T03:04:05Z' '2026-01-02_03:04:05+09:00' '03:04:05' "
	texts     = `'x' 'X' 'x_' 'é' 'e' '😀' '' '1e1' '_1' '+.5' '-0' '1x' '{"a":1.0}' '"x"' 'it's\' '?' NULL `
	blobs     = "b'1' b'70' b'0.1' b'x' b'é' b'' b'\xff' b'\x00' NULL "
	allValues = integers + decimals + decimalStrings + integerStrings + dates + texts + blobs
)

var (
	forNumbers = []string{integers, decimals, decimalStrings, integerStrings, integers + decimalStrings + integerStrings}
	forStrings = []string{texts, texts + blobs, texts + integers + decimals}
	forDates   = []string{dates}
)

// columnTypes have the pools of values that suit them. Some groups draw on all values instead.
var columnTypes = []struct {
	name  string
	pools []string
}{
	{"TINYINT", forNumbers}, {"BIGINT", forNumbers}, {"BIGINT UNSIGNED", forNumbers}, {"DECIMAL(36,18)", forNumbers},
	{"DECIMAL(8,2)", forNumbers}, {"DECIMAL(20,0) UNSIGNED", forNumbers}, {"FLOAT", forNumbers}, {"DOUBLE", forNumbers},
	{"BIT(9)", forNumbers}, {"YEAR", forNumbers},
	{"DATE", forDates}, {"TIME(2)", forDates}, {"DATETIME(1)", forDates}, {"TIMESTAMP NULL", forDates},
	{"CHAR(30)", forStrings}, {"VARCHAR(30) COLLATE utf8mb4_bin", forStrings}, {"TEXT CHARACTER SET latin1", forStrings},
	{"VARCHAR(30) CHARACTER SET utf8mb3", forStrings}, {"VARCHAR(30) CHARACTER SET utf16", forStrings},
	{"BINARY(4)", forStrings}, {"BLOB", forStrings}, {"ENUM('2', 'é', '70')", forStrings},
	{"SET('1', '70')", forStrings}, {"JSON", forStrings},
}

// In a position, $ is the table, c its column under test, and # a mark for the id of a row.
var positions = []string{
	"UPDATE $ SET c = ? WHERE id = #", "UPDATE $ SET c = ?, s = ?, n = ? WHERE id = #",
	"INSERT INTO $ VALUES (# + 100, ?, 0, 'a')", "INSERT INTO $ (c, id) VALUES (?, # + 100), (?, # + 200)",
	"REPLACE INTO $ SET id = #, c = ?, n = 0",
	"INSERT INTO $ (id, c) VALUES (#, ?) ON DUPLICATE KEY UPDATE c = c + ?, n = n + 1",
	"UPDATE $ SET c = c - ? WHERE id = # AND c >= ?", "UPDATE $ SET c = ? * c WHERE id = #",
	"UPDATE $ SET c = 2 + ? WHERE id = #", "UPDATE $ SET n = n + (c - ?) * ? - 0.5 WHERE id = #",
	"UPDATE $ SET s = c * ? WHERE id = #", "UPDATE $ SET n = 1 WHERE id = # AND c - ? >= 0.2",
	"UPDATE $ SET n = 1 WHERE id = # AND ? < c + -1", "UPDATE $ SET n = n - ? WHERE c = ? AND id = #",
	"UPDATE $ SET n = IF(c <=> ?, 1, 2) WHERE id = #", "DELETE FROM $ WHERE id = # AND c <> ?",
	"SELECT id FROM $ WHERE c = ? ORDER BY id", "SELECT id FROM $ WHERE ? > c ORDER BY id",
	"SELECT id FROM $ WHERE c IN (?, ?, ?) ORDER BY id", "SELECT id FROM $ WHERE c NOT BETWEEN ? AND ? ORDER BY id",
	"SELECT id FROM $ WHERE id < 3 AND c + 0 IN (?, 1, ?) ORDER BY id", "SELECT c FROM $ WHERE id = ?",
	"SELECT a.id FROM $ a JOIN $ b ON b.id = a.id AND b.c <= ? ORDER BY a.id LIMIT #",
	"SELECT id FROM $ WHERE id IN (SELECT id FROM $ WHERE c = ?) ORDER BY id LIMIT #, 9",

	"UPDATE $ SET n = c / ? WHERE id = #", "UPDATE $ SET c = -? + ? WHERE id = #",
	"UPDATE $ SET c = LEAST(c, ?) WHERE id = #",
	"UPDATE $ SET c = COALESCE(?, c), s = CONCAT(s, ?) WHERE id = #", "UPDATE $ SET c = GREATEST(?, ?) WHERE id = #",
	"UPDATE $ SET c = CASE c WHEN ? THEN ? ELSE c END WHERE id = #", "UPDATE $ SET s = JSON_OBJECT('a', ?) WHERE id = #",
	"UPDATE $ a, (SELECT ? v) d SET a.c = d.v WHERE a.id = #", "INSERT INTO $ (id, c) SELECT # + 100, ?",
	"SELECT ?, c - ?, IF(id, ?, c) FROM $ WHERE id = #", "SELECT ROUND(?, 1), HEX(?), NULLIF(c, ?) FROM $ WHERE id = #",
	"SELECT id FROM $ WHERE c = COALESCE(?, c) ORDER BY id",
	"SELECT id FROM $ WHERE (c, 1) IN ((?, 1), (?, 1)) ORDER BY id",
	"SELECT id FROM $ WHERE c LIKE ? OR s = ? COLLATE utf8mb4_bin ORDER BY id",
	"SELECT n FROM $ WHERE id = # UNION ALL SELECT ?",
	"SELECT c + INTERVAL ? DAY, DATEDIFF(?, c) FROM $ WHERE id = #",
	"SELECT id FROM $ WHERE ? IN (SELECT c FROM $) AND id = #",
	"SELECT id FROM (SELECT id, s c FROM $) d WHERE c = ? ORDER BY id", "SELECT id, s c FROM $ HAVING c = ? ORDER BY id",
	"SELECT DISTINCT c > ? FROM $ ORDER BY c > ?",
	"SELECT COUNT(*), c > ? FROM $ GROUP BY c > ? ORDER BY 1, 2", "SELECT c, COUNT(*) > 0 FROM $ WHERE id = # AND c = ?",
}

const seedRows = 48

// TestArgumentsMeanWhatParametersDo runs each group as prepared statements, and
// then fused, apart, with its failures as witnesses, and as a replay.
func TestArgumentsMeanWhatParametersDo(t *testing.T) {
	random := rand.New(rand.NewPCG(12, 2))
	script := argumentTables(random)
	oracles := []*oracle{newRig(t, true, "", script).oracle(), newRig(t, true, "sql_mode=%27%27", script).oracle()}
	var pairs []int
	seen := map[string]int{}
	for range *argumentGroups {
		if len(pairs) == 0 {
			pairs = random.Perm(len(columnTypes) * len(positions))
		}
		column, position := pairs[0]%len(columnTypes), positions[pairs[0]/len(columnTypes)]
		pairs = pairs[1:]
		o, table := oracles[random.IntN(4)/3], fmt.Sprint("t", column)
		pools := append([]string{allValues}, columnTypes[column].pools...)
		if o.Server.MariaDB {
			pools = []string{integers, decimals} // its parameters do not treat strings as MySQL's do
			// It lets DISTINCT sort by what is not selected, and the order is then undefined.
			position = strings.Replace(position, "DISTINCT c > ? FROM $ ORDER BY c > ?", "DISTINCT c > ? FROM $ ORDER BY 1", 1)
		}
		intents := drawIntents(random, strings.ReplaceAll(position, "$", table), pools[random.IntN(len(pools))])
		done := o.compare(table, intents, fmt.Sprintf("%s, sql_mode %.9q", columnTypes[column].name, o.Server.SQLMode))
		for _, s := range done.shares {
			for _, task := range s.tasks {
				seen[fmt.Sprintf("prepared %t, fused %t, witness %t", task.prepared, task.fused, !s.Runs())]++
			}
		}
	}
	t.Log(seen)
	assert.Positive(t, seen["prepared false, fused true, witness false"])
	assert.Positive(t, seen["prepared false, fused false, witness true"])
	assert.Equal(t, oracles[0].Server.MariaDB, seen["prepared true, fused false, witness true"] == 0)
}

// These are rare in a random draw, and are where the literal of a number differs from a parameter.
func TestExtremeArguments(t *testing.T) {
	o := newRig(t, true, "sql_mode=%27%27", `
CREATE TABLE t (id INT PRIMARY KEY, u BIGINT UNSIGNED, d DECIMAL(20,0) UNSIGNED, n DECIMAL(36,18));
INSERT INTO t VALUES (1, 0, 0, 0);
CREATE TABLE seed_t AS SELECT * FROM t;`).oracle()
	for _, c := range []struct{ text, args string }{
		{"SELECT id FROM t WHERE u IN (?, ?, ?)", "1.25 -2.5 -1"},
		{"UPDATE t SET n = d - ? WHERE id = 1", "18446744073709551615"},
		{"UPDATE t SET n = (id - 1 - ?) * ? WHERE id = 1", "0." + strings.Repeat("0", 34) + "15 1e35"},
	} {
		o.compare("t", each(c.text, c.args), "extremes")
	}
	if !o.Server.MariaDB {
		o.compare("t", slices.Concat(
			each("SELECT id FROM t WHERE u IN (?, ?, ?)", "'1.25' '-2.5' '-1'"),
			each("UPDATE t SET u = (u + 1) * ? WHERE id = 1", "'-1'"),
			each("UPDATE t SET n = (id - 1) - ? WHERE id = 1", "'18446744073709551615'")), "extreme strings")
	}
}

func valuesOf(pool string) []string {
	values := strings.Fields(pool)
	for i, value := range values {
		values[i] = strings.ReplaceAll(value, "_", " ")
	}
	return values
}

func argumentTables(random *rand.Rand) (script string) {
	script = "SET sql_mode = '';\n"
	values := valuesOf(allValues)
	for i, columnType := range columnTypes {
		script += fmt.Sprintf("CREATE TABLE t%d (id INT PRIMARY KEY, c %s, n DECIMAL(36,18), s VARCHAR(99));\n",
			i, columnType.name)
		var rows []string
		for id, place := range random.Perm(len(values))[:seedRows] {
			value := sql("", values[place]).Args[0]
			if columnType.name == "JSON" {
				value = events.Value{Kind: events.KindString, Text: []string{"1", "70", "0.5", `"x"`, "true", "[1]"}[id%6]}
			}
			rows = append(rows, fmt.Sprintf("(%d, %s, 1000.123456789012345678, '1')", id, admit.AppendValue(nil, value)))
		}
		script += fmt.Sprintf("INSERT IGNORE INTO t%d VALUES %s;\n", i, strings.Join(rows, ", "))
		script += fmt.Sprintf("CREATE TABLE seed_t%d AS SELECT * FROM t%[1]d;\n", i)
	}
	return script
}

func drawIntents(random *rand.Rand, position, pool string) (intents [][]events.Statement) {
	values := valuesOf(pool)
	for range 16 {
		var args []string
		for _, mark := range position {
			switch mark {
			case '#':
				args = append(args, strconv.Itoa(random.IntN(seedRows)))
			case '?':
				args = append(args, values[random.IntN(len(values))])
			}
		}
		intents = append(intents, []events.Statement{sql(strings.ReplaceAll(position, "#", "?"), args...)})
	}
	return intents
}

// compare commits intents of one statement each, and then puts the table back as it was.
func (o *oracle) compare(table string, intents [][]events.Statement, about string) trial {
	answers, fields := make([]answer, len(intents)), make([][]*mysql.Field, len(intents))
	o.exec(setClock(clockOf(o.groups+1)), "BEGIN")
	for i, intent := range intents {
		answers[i], fields[i] = o.ask(intent[0])
	}
	contents := o.contents(table)
	o.exec("ROLLBACK")

	o.dump = "SELECT * FROM " + table + " ORDER BY id"
	before, done := o.contents(table), o.commit(intents)
	for i, intent := range intents {
		assert.Equal(o.t, answers[i], done.answer(i, fields[i]), "%s: %s %q", about, intent[0].SQL, intent[0].Args)
	}
	after := o.contents(table)
	assert.Equal(o.t, contents, after, "%s: %s", about, intents[0][0].SQL)
	if !slices.Equal(before, after) {
		o.exec("BEGIN", "DELETE FROM "+table, "INSERT IGNORE INTO "+table+" SELECT * FROM seed_"+table, "COMMIT")
	}
	return done
}
