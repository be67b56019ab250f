package gateway_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

const everyType = `CREATE TABLE t (id INT PRIMARY KEY, n BIGINT UNSIGNED, small TINYINT NOT NULL DEFAULT 0, d DECIMAL(12,3), f DOUBLE,
	s VARCHAR(8), bin VARBINARY(8), at DATETIME(6), ts TIMESTAMP NULL, day DATE, span TIME(3), y YEAR, e ENUM('x','y'), bits BIT(9), j JSON,
	UNIQUE (s), CHECK (small <> 13));
CREATE TABLE serial (id INT AUTO_INCREMENT PRIMARY KEY, v INT);`

// In these, $ is a shard's qualifier, and #k, #n, #f and #s are a key, an integer, a float and a string.
var templates = []string{
	"BEGIN", "START TRANSACTION", "COMMIT", "COMMIT", "ROLLBACK", "SET autocommit = 0", "SET autocommit = 1",
	"SAVEPOINT p", "SAVEPOINT q", "ROLLBACK TO p", "ROLLBACK TO SAVEPOINT q", "RELEASE SAVEPOINT p",
	"SET time_zone = '+02:00'", "SET time_zone = '-07:30'", "SET sql_mode = ''", "SET sql_mode = 'TRADITIONAL'", "SET @v = #k",
	"INSERT INTO $t (id, n, small, d, f, s) VALUES (#k, #n, #n, #f, #f, #s)",
	"INSERT IGNORE INTO $t (id, s, bin) VALUES (#k, #s, #s), (#k, NULL, X'00ff')",
	"INSERT INTO $t (id, small) VALUES (#k, #k) ON DUPLICATE KEY UPDATE small = #k",
	`REPLACE INTO $t (id, at, ts, day, span, y, e, bits, j) VALUES (#k, '2030-01-02 03:04:05.0045', '2030-06-01 12:00:00', '2030-02-28', '-800:00:01.5', 2030, 'y', 257, '{"a": 1.50}')`,
	"INSERT INTO $serial (v) VALUES (#n), (LAST_INSERT_ID())",
	"UPDATE $t SET small = small + #k, d = d * 2 WHERE id <= #k", "UPDATE $t SET n = n - #n, s = #s WHERE id = #k", "UPDATE $t SET small = small",
	"UPDATE $t a JOIN $t b ON a.id = b.id + 1 SET a.e = 'x'", "DELETE FROM $t WHERE id = #k", "DELETE a FROM $serial a WHERE a.v = #n",
	"SELECT * FROM $t ORDER BY id", "SELECT * FROM $t WHERE id >= #k ORDER BY id LIMIT #k", "SELECT * FROM $serial ORDER BY id FOR UPDATE",
	"SELECT COUNT(*),  SUM(d)  +  1, MAX(a.s) top, EXTRACT(YEAR FROM MAX(a.at)) FROM $t AS a",
	"WITH c AS (SELECT id FROM $t) SELECT c.id FROM c, $serial b WHERE b.id = c.id UNION SELECT 0 ORDER BY 1",
	"SELECT id FROM $t WHERE id = @v", "SELECT CAST(s AS SIGNED) FROM $t ORDER BY id", "SELECT nothing FROM $t", "SELECT * FROM $nothing",
	"SELECT 1 + 1, 'x', 1 / 0, NULL",
}

type generator struct{ *rand.Rand }

// statement gives a template's text, with $a and $b for the shards, and its arguments if it is to be prepared.
func (g generator) statement() (text string, args []any) {
	text = strings.ReplaceAll(templates[g.IntN(len(templates))], "$", []string{"", "$a.", "$b."}[g.IntN(3)])
	for prepared := g.IntN(2) == 0; ; {
		i := strings.IndexByte(text, '#')
		if i < 0 {
			return text, args
		}
		value, literal := g.value(text[i+1])
		if prepared {
			args, literal = append(args, value), "?"
		}
		text = text[:i] + literal + text[i+2:]
	}
}

func (g generator) value(kind byte) (value any, literal string) {
	switch kind {
	case 'k':
		value = 1 + g.IntN(6)
	case 'n':
		value = []int{0, 1, 13, 127, 128, -1}[g.IntN(6)]
	case 'f':
		value = []float64{0, 0.25, -12.5, 1e3}[g.IntN(4)]
	default:
		s := []string{"", "é😀", "it's", `\`, "far too long", "7", "?"}[g.IntN(7)]
		return s, "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(s) + "'"
	}
	return value, fmt.Sprint(value)
}

// observe gives all that a client can learn of a statement.
func (c client) observe(text string, args []any) (seen []string) {
	// MariaDB keeps old warnings through a statement that uses no table.
	c.ask("SELECT 1 FROM t WHERE 0")
	if strings.HasPrefix(text, "SELECT") || strings.HasPrefix(text, "WITH") {
		columns, rows, err := c.read(c.t.Context(), text, args...)
		seen = append(seen, rows, errno(err))
		for _, column := range columns {
			seen = append(seen, fmt.Sprintf("%+v", *column))
		}
	} else if result, err := c.ExecContext(c.t.Context(), text, args...); err != nil {
		seen = append(seen, errno(err))
	} else {
		seen = append(seen, fmt.Sprint(result.RowsAffected()), fmt.Sprint(result.LastInsertId()))
	}
	if !strings.Contains(strings.Join(seen, " "), "error") {
		seen = append(seen, c.ask("SHOW WARNINGS"))
	}
	return append(seen, c.ask("SELECT LAST_INSERT_ID(), @@autocommit"))
}

// TestSameAsOneMySQL runs random scripts on the gateway, and on a server that has the shards as schemas.
func TestSameAsOneMySQL(t *testing.T) {
	for seed, options := range []string{"clientFoundRows=false", "clientFoundRows=true"} {
		t.Run(options, func(t *testing.T) {
			server := mysqld.Shared(t)
			a, b := server.Schema(t, everyType), server.Schema(t, everyType)
			plainDSN, _, _ := strings.Cut(server.DSN(a), "?")
			plain, gateway := connect(t, plainDSN+"?"+options), connect(t, start(t, everyType, nil).GatewayDSN("a")+"?"+options)
			asSchemas, asShards := strings.NewReplacer("$a", a, "$b", b), strings.NewReplacer("$a", "a", "$b", "b")
			g := generator{rand.New(rand.NewPCG(uint64(seed), 0))}
			for i := range 700 {
				text, args := g.statement()
				want := strings.NewReplacer(a, "a", b, "b").Replace(strings.Join(plain.observe(asSchemas.Replace(text), args), "\n"))
				require.Equal(t, want, strings.Join(gateway.observe(asShards.Replace(text), args), "\n"), "statement %d: %s %v", i, text, args)
			}
		})
	}
}
