package binlogcheck_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lockstep/lockstep/binlogcheck"
)

func TestEveryKindOfStatementIsCounted(t *testing.T) {
	r := newRig(t, bank+`CREATE TABLE person (id INT PRIMARY KEY, mail INT UNIQUE, n INT); INSERT INTO person VALUES (1, 1, 0), (2, 2, 0);`)
	statements := []string{
		"INSERT INTO account VALUES (5, 5), (6, 6)",
		"INSERT IGNORE INTO account VALUES (6, 0), (7, 7)",
		"INSERT INTO account SELECT id + 100, n FROM person",
		"INSERT INTO account VALUES (1, 0), (8, 8) ON DUPLICATE KEY UPDATE balance = balance + 1",
		"INSERT INTO account VALUES (1, 0) ON DUPLICATE KEY UPDATE balance = balance",
		"REPLACE INTO account VALUES (2, 0), (9, 9)",
		"REPLACE INTO account VALUES (2, 0)",
		"REPLACE INTO person VALUES (1, 2, 3)",
		"UPDATE account SET id = id + 1000 WHERE id = 3",
		"UPDATE account JOIN person USING (id) SET balance = balance + 1, n = n + 1",
		"DELETE account, person FROM account JOIN person USING (id)",
		"DELETE FROM account WHERE id > 4",
	}
	var together []string
	for i, statement := range statements {
		r.commit(intent(fmt.Sprint("t", i), "a", statement))
		together = append(together, "b", statement)
	}
	r.commit(intent("together", together...))
	r.expect(r.check(), binlogcheck.Pass)
}

func TestWhatTheSchemaHidesIsALimit(t *testing.T) {
	const remove = "DELETE FROM account WHERE id = 1"
	for name, c := range map[string]struct{ schema, statement, afterwards, phrase string }{
		"dropped trigger": {bank + `CREATE TABLE audit (id INT AUTO_INCREMENT PRIMARY KEY); SET sql_log_bin = 0;
			CREATE TRIGGER audit AFTER DELETE ON account FOR EACH ROW INSERT INTO audit VALUES (); SET sql_log_bin = 1;`,
			remove, "DROP TRIGGER audit", "that was dropped"},
		"view":             {bank + "CREATE VIEW v AS SELECT * FROM account;", "DELETE FROM v", "DO 0", "v is not, or is no longer, a plain table"},
		"no key":           {"CREATE TABLE heap (n INT);", "INSERT INTO heap VALUES (1), (1)", "DO 0", "no known primary key"},
		"computed default": {bank, remove, "ALTER TABLE account ADD n BIGINT NOT NULL AUTO_INCREMENT UNIQUE", "column n of table account"},
		"numbered key":     {bank, remove, "ALTER TABLE account DROP PRIMARY KEY, ADD n INT AUTO_INCREMENT PRIMARY KEY", "got a key"},
		"dropped partition": {`CREATE TABLE part (id INT PRIMARY KEY) PARTITION BY LIST (id) (PARTITION p VALUES IN (1), PARTITION q VALUES IN (2));`,
			"INSERT INTO part VALUES (1), (2)", "ALTER TABLE part DROP PARTITION p", "the ALTER TABLE at"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.schema)
			r.commit(intent("t", "a", c.statement))
			r.exec("a", c.afterwards)
			r.expect(r.check(), binlogcheck.Partial, c.phrase)
		})
	}
}

func TestATriggerDoesNotHideMissingRows(t *testing.T) {
	r := newRig(t, bank+"CREATE TRIGGER nothing BEFORE UPDATE ON account FOR EACH ROW SET NEW.id = NEW.id;")
	g := r.decided(transfer("t", 1, 5))
	g.sql["a"] = nil
	r.apply(g, "a", "b")
	r.expectOnly(r.check(), binlogcheck.WrongCount, "a", "its binlog has no change")
}

// Each type comes with values that must read the same in the binlog and live,
// and the first two of which must be told apart.
var types = map[string][]string{
	"TINYINT":                     {"-128", "127"},
	"MEDIUMINT":                   {"-8388608", "8388607"},
	"MEDIUMINT UNSIGNED":          {"16777215", "0"},
	"INT(8) ZEROFILL":             {"4294967295", "5"},
	"BIGINT UNSIGNED":             {"18446744073709551615", "18446744073709551614"},
	"DECIMAL(30, 10)":             {"-0.5", "12345678901234567890.0000000001", "0", "1000000000"},
	"DECIMAL(5) ZEROFILL":         {"1", "0"},
	"FLOAT":                       {"1.0000001", "1.0000002", "-3e38"},
	"DOUBLE":                      {"0.1", "1e-300"},
	"BIT(64)":                     {"~0", "1"},
	"BIT(9)":                      {"257", "1"},
	"YEAR":                        {"0", "2155"},
	"DATE":                        {"'1000-01-01'", "'9999-12-31'"},
	"TIME":                        {"'-838:59:59'", "'00:00:00'"},
	"TIME(3)":                     {"'-00:00:00.010'", "'01:00:00'", "'00:00:00'"},
	"DATETIME":                    {"'1000-01-01 00:00:00'", "'2026-03-29 02:30:00'"},
	"DATETIME(6)":                 {"'2026-01-01 00:00:00.004500'", "'2026-01-01'", "'1969-12-31 23:59:59.5'"},
	"TIMESTAMP(2) NULL":           {"'2026-01-01 00:00:00.5'", "'2026-01-01'"},
	"CHAR(5)":                     {"'é  '", "''"},
	"CHAR(100) CHARSET utf16":     {"'é  '", "'e'"},
	"VARCHAR(300) CHARSET latin1": {"'é '", "'é'"},
	"BINARY(4)":                   {"X'0100'", "X'0120'", "''"},
	"LONGBLOB":                    {"CONCAT(REPEAT(X'ff', 100000), 1)", "CONCAT(REPEAT(X'ff', 100000), 2)", "''"},
	"TEXT":                        {"'😀'", "''"},
	"ENUM('x', 'y')":              {"'x'", "'y'"},
	"SET('x', 'y')":               {"'x,y'", "''"},
	"JSON":                        {`'{"b": [1e0, 1.50], "aa": "é\\n"}'`, "'null'", "JSON_ARRAY(1.50, DATE '2026-01-01', 18446744073709551615)"},
	"POINT":                       {"POINT(1, 2)", "POINT(2, 1)"},
}

func TestEveryTypeIsCompared(t *testing.T) {
	for _, metadata := range []string{"FULL", "MINIMAL"} {
		t.Run(metadata, func(t *testing.T) {
			var schema strings.Builder
			var inserts, changes []string
			for columnType, values := range types {
				table := fmt.Sprintf("`%s`", columnType)
				fmt.Fprintf(&schema, "CREATE TABLE %s (id INT UNSIGNED PRIMARY KEY, v %s, g INT AS (id %% 2));\n", table, columnType)
				for i, value := range append([]string{"NULL"}, values...) {
					inserts = append(inserts, "a", fmt.Sprintf("INSERT INTO %s (id, v) VALUES (%d, %s)", table, 4000000000+i, value))
				}
				changes = append(changes, fmt.Sprintf("UPDATE %s SET v = %s WHERE id = 4000000001", table, values[1]))
			}
			r := newRig(t, schema.String())
			r.exec("a", "SET GLOBAL binlog_row_metadata = '"+metadata+"'")
			defer r.exec("a", "SET GLOBAL binlog_row_metadata = 'FULL'")
			r.commit(intent("t", inserts...))
			report := r.check()
			r.expect(report, binlogcheck.Pass)
			r.Equal(len(inserts)/2, report.Shards[0].LiveRows)
			r.execUnlogged("a", strings.Join(changes, ";"))
			report = r.check()
			r.Equal(map[binlogcheck.Kind]int{binlogcheck.UnloggedChange: len(types)}, report.Counts)
			r.Len(report.Violations, binlogcheck.MaxListed)
		})
	}
}
