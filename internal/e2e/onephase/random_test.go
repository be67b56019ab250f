package onephase

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var seeds = flag.Int("seeds", 12, "how many random tables to undo changes of")

// columnType has values at a type's edges. If it can be a key, key is a format that makes distinct ones of 10 to 59.
type columnType struct {
	sql, key string
	values   []string
}

func columnTypes() []columnType {
	of := func(sql, key, values string) columnType { return columnType{sql, key, strings.Split(values, "|")} }
	types := []columnType{
		of("TINYINT", "-%d", "-128|127"), of("TINYINT UNSIGNED", "1%d", "0|255"), of("SMALLINT", "%d", "-32768|32767"),
		of("MEDIUMINT", "-%d", "-8388608|8388607"), of("INT(9) ZEROFILL", "%d", "7|4294967295"),
		of("BIGINT", "-90071992547409%d", "-9223372036854775808|9223372036854775807"),
		of("BIGINT UNSIGNED", "184467440737095515%d", "18446744073709551615|0"),
		of("DECIMAL(65,30)", "1.0000000000000000000000000000%d", "-0.000000000000000000000000000001|0|99999999999999999999999999999999999.5"),
		of("DECIMAL(5,0) ZEROFILL", "%d", "0|99999"), of("FLOAT", "", "0.1|-3.4028234e38|1e-40|16777217|-0e0"), of("FLOAT(7,3)", "", "1.001|-9999.999"),
		of("DOUBLE", "", "0.1|1.7976931348623157e308|5e-324|-0e0"), of("DOUBLE(20,4)", "", "0.0001|123456789012.3456"),
		of("BIT(1)", "", "0|1"), of("BIT(64)", "", "18446744073709551615|256"), of("YEAR", "20%d", "0|1901|2155"),
		of("DATE", "'20%d-02-28'", "'1000-01-01'|'9999-12-31'"), of("TIME", "'-%d:00:01'", "'-838:59:59'|'0:0:0'"),
		of("TIME(2)", "'-00:00:00.%d'", "'-00:00:01.01'|'838:59:58.99'"), of("TIME(6)", "'1:1:1.0000%d'", "'-00:00:00.000001'|'1:1:1'"),
		of("DATETIME", "'20%d-01-01'", "'1000-01-01'|'9999-12-31 23:59:59'"), of("DATETIME(3)", "'1969-01-01 1:1:1.0%d'", "'1969-12-31 23:59:59.001'|'2020-02-29'"),
		of("TIMESTAMP(6)", "'2020-01-01 1:1:1.0000%d'", "'1970-01-02 00:00:01.000001'|'2038-01-18'"),
		of("ENUM('2','1','','é')", "", "'é'|''|1"), of(set64(), "", "''|'m63'|'m0,m31,m63'"),
		of("BINARY(5)", "'%d'", "''|x'00ff00'|'a '"), of("VARBINARY(300)", "x'ff%d00'", "''|x'275c0020'|REPEAT(x'fe', 300)"),
		of("LONGBLOB", "", "''|REPEAT(x'c327e05c', 20000)"), of("GEOMETRY", "", "POINT(0.1, -2)|LINESTRING(POINT(0, 0), POINT(1, 1))"),
	}
	for charset, letter := range map[string]string{
		"utf8mb4": "😀", "utf8mb3": "é", "latin1": "é", "ascii": "~", "gbk": "乗", "sjis": "表", "ucs2": "é", "utf16": "😀", "utf32": "😀", "cp1251": "ж",
	} {
		for _, sql := range []string{"CHAR(70)", "VARCHAR(70)"} {
			types = append(types, of(sql+" CHARACTER SET "+charset, "'"+letter+"%d'", `''|'a  '|' A\\''\0'|'`+letter+"'"))
		}
		types = append(types, of("TEXT CHARACTER SET "+charset, "", "''|REPEAT('"+letter+" ', 300)"))
	}
	slices.SortFunc(types, func(a, b columnType) int { return strings.Compare(a.sql, b.sql) })
	return types
}

// randomTable has a column n, by which statements pick rows, then its key, then other columns.
type randomTable struct {
	*rand.Rand
	key, others []columnType
	made        int
}

func (t *randomTable) script() string {
	columns, key := []string{"n INT UNIQUE"}, []string{}
	for i, c := range t.key {
		columns, key = append(columns, fmt.Sprintf("k%d %s NOT NULL", i, c.sql)), append(key, fmt.Sprint("k", i))
	}
	for i, c := range t.others {
		columns = append(columns, fmt.Sprintf("c%d %s NULL", i, c.sql))
	}
	t.Shuffle(len(key), func(i, j int) { key[i], key[j] = key[j], key[i] })
	kind := []string{"PRIMARY KEY", "UNIQUE KEY"}[t.IntN(2)]
	return fmt.Sprintf("CREATE TABLE t (%s, %s (%s)); %s", strings.Join(columns, ", "), kind, strings.Join(key, ", "), t.insert(6))
}

func (t *randomTable) value(c columnType) string {
	if t.IntN(6) == 0 {
		return "NULL"
	}
	return c.values[t.IntN(len(c.values))]
}

func (t *randomTable) insert(count int) string {
	rows := make([]string, count)
	for i := range rows {
		t.made++
		cells := []string{fmt.Sprint(t.made)}
		for _, c := range t.key {
			cells = append(cells, fmt.Sprintf(c.key, 10+t.made))
		}
		for _, c := range t.others {
			cells = append(cells, t.value(c))
		}
		rows[i] = "(" + strings.Join(cells, ", ") + ")"
	}
	return "INSERT INTO t VALUES " + strings.Join(rows, ", ")
}

func (t *randomTable) statement() string {
	where := fmt.Sprint(" WHERE n = ", 1+t.IntN(t.made))
	switch t.IntN(5) {
	case 0:
		return t.insert(2)
	case 1:
		return "DELETE FROM t" + where
	case 2:
		t.made++
		return "UPDATE t SET k0 = " + fmt.Sprintf(t.key[0].key, 10+t.made) + where
	}
	sets := make([]string, len(t.others))
	for i, c := range t.others {
		sets[i] = fmt.Sprintf("c%d = %s", i, t.value(c))
	}
	return "UPDATE t SET " + strings.Join(sets[t.IntN(len(sets)):], ", ") + strings.Replace(where, "=", "<=", t.IntN(2))
}

func TestRandomChangesAreUndoneExactly(t *testing.T) {
	r := openShared(t)
	types := columnTypes()
	keys := slices.DeleteFunc(slices.Clone(types), func(c columnType) bool { return c.key == "" })
	for seed := range *seeds {
		r.run(fmt.Sprint(seed), func(r *rig) {
			table := &randomTable{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			// Types are taken in turn, so that a few seeds have them all.
			for i := range 1 + seed%4 {
				table.key = append(table.key, keys[(seed*3+i)%len(keys)])
			}
			for i := range 15 {
				table.others = append(table.others, types[(seed*15+i)%len(types)])
			}
			script, statements := table.script(), []string{"DELETE FROM t WHERE n = 1", table.insert(2)}
			for range 10 {
				statements = append(statements, table.statement())
			}
			r.requireExact(script, statements...)
		})
	}
}
