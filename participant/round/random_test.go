package round

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

var seeds = flag.Int("seeds", 2*len(keyKinds), "how many random schemas to try")

func TestFusingIsInvisible(t *testing.T) {
	seen := map[string]int{}
	for seed := range *seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			w := newWorld(seed)
			g := newRig(t, seed%3 == 0, w.pick("", "", "auto_increment_increment=3", "sql_mode=%27%27"), w.script())
			g.commit(w.fill())
			for range 8 {
				g.resends = w.IntN(4) == 0
				g.commit(w.group())
			}
			for what, count := range g.seen {
				seen[what] += count
			}
		})
	}
	t.Log(seen)
	assert.ElementsMatch(t, []string{
		"SELECT, drew an id: false", "UPDATE, drew an id: false", "DELETE, drew an id: false", "INSERT, drew an id: false",
		"INSERT, drew an id: true", "miscount", "needless", "stored", "witness, taken back: true", "witness, taken back: false",
	}, slices.Collect(maps.Keys(seen)))
}

// keyKind is a primary key. Each odd value may name the same row as a plain one.
type keyKind struct{ columns, primary, plain, odd string }

const (
	numbers = "0 1 2 3 4 5 6 7 8 9 10 11"
	letters = "'a' 'A' 'b' 'aa' 'Aa' 'e' 'ss' 'i' 'j' 'x-y' 'xy' '1' '01' ''"
	accents = "'é' 'å' 'ß' 'a\u00ad' 1 b'a' NULL"
)

var keyKinds = []keyKind{
	{"k INT", "k", numbers + " '3'", "'03' 3.0 2.6 '4x' -1 1e0 true NULL 99999999999"},
	{"seq BIGINT AUTO_INCREMENT", "seq", "1 2 3 4 5 6 7 8 '9' NULL", "2.0 '02'"},
	{"k VARCHAR(8)", "k", letters, accents},
	{"k INT, l VARCHAR(8) COLLATE utf8mb4_unicode_ci", "k, l", "1|'a' 1|'A' 1|'b' 2|'a' 2|'b' 3|'e' 3|'ss' 4|'a'", "3|'é' 3|'ß' 1.0|'a' 1|0"},
	{"k BIGINT UNSIGNED", "k", numbers + " 18446744073709551615 9223372036854775808 '9007199254740993' 9007199254740992", "-1 '18446744073709551615'"},
	{"k CHAR(8) COLLATE utf8mb4_bin", "k", letters, accents},
	{"k VARCHAR(8) COLLATE utf8mb4_danish_ci", "k", letters, accents},
	{"k BINARY(2)", "k", "b'a' b'a\x00' 'a' 'ab' b'ab' b'\xff\xfe' 'cd' 'ef' 'AB'", "1 NULL"},
	{"k VARCHAR(8) CHARACTER SET latin1", "k(1)", letters, accents},
	{"k VARCHAR(8) CHARACTER SET latin1", "k", letters, accents},
	{"k DECIMAL(4,1)", "k", numbers + " 1.0 1.04", "'1'"},
	{"k VARBINARY(8)", "k", letters, accents},
	{"k TINYINT", "", numbers, "300 127 200"},
}

var features = []string{
	", UNIQUE (s)", ", KEY (n)", ", CHECK (n < 160)", ", g BIGINT AS (n + u) STORED", ", v BIGINT AS (n % 50) VIRTUAL, UNIQUE (v, u, s)",
	", at TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP", ", e BIGINT DEFAULT (n * 2)",
	", FOREIGN KEY (p) REFERENCES parent (id)", ", FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE SET NULL",
}

// In a template, $T is a table, $K its key's condition, $C and $V its key's columns and marks.
// A letter after a ? says what to pass.
var templates = []string{
	"UPDATE $T SET n = n - ?n WHERE $K AND n >= ?n", "UPDATE $T SET n = n + ?n WHERE $K", "UPDATE $T SET n = n - ?n WHERE $K AND n >= ?n",
	"UPDATE $T SET n = n + ?n, u = n, d = u * ?d WHERE $K", "UPDATE $T x SET x.u = x.u - ?n WHERE u - ?n >= 0 AND $K",
	"UPDATE $T SET s = ?s, d = d + ?d WHERE $K AND d BETWEEN -900 AND ?n AND s <> ?s", "UPDATE $T SET s = CONCAT(LEFT(s, 2), ?s) WHERE $K",
	"UPDATE $T SET p = ?p WHERE $K", "UPDATE $T SET d = ?d WHERE $K AND d <= ?d", "UPDATE $T SET n = GREATEST(n, ?p), s = DEFAULT WHERE $K",
	"INSERT INTO $T ($C, n, s, p) VALUES ($V, ?n, ?s, ?p)", "INSERT INTO $T (n, u, $C) VALUES (?n + 90, ?n, $V)",
	"DELETE FROM $T WHERE $K", "DELETE FROM $T WHERE $K AND n > ?n",
	"SELECT n, s AS name FROM $T WHERE $K", "SELECT $C, d FROM $T WHERE $K LIMIT 1 FOR UPDATE", "SELECT u FROM $T WHERE $K AND n > ?n",
	"INSERT INTO journal (n, p) VALUES (?n, ?p)", "INSERT INTO journal VALUES (NULL, ?n, NULL)",
	"INSERT INTO parent VALUES (?p, ?n)", "UPDATE parent SET n = n + ?n WHERE id = ?p", "SELECT * FROM parent WHERE id = ?p",
}

// barriers never fuse. Semicolons separate the statements of one intent.
var barriers = []string{
	"SELECT SUM(n), COUNT(*) FROM $T", "UPDATE $T SET n = n + 1 WHERE u > ?n", "DELETE FROM parent WHERE id = ?p", "SELECT n FROM total",
	"UPDATE parent SET id = id + 1 WHERE id = ?p", "UPDATE $T SET n = FLOOR(RAND() * 99) WHERE $K", "SELECT COUNT(*) FROM journal",
	"INSERT INTO journal (n) VALUES (?n);SELECT n FROM journal WHERE seq = LAST_INSERT_ID()", "SELECT LAST_INSERT_ID() > 0",
	"UPDATE $T SET n = (SELECT SUM(n) % 99 FROM parent) WHERE $K", "UPDATE $T SET n = n + 1 WHERE $K OR u = ?n",
	"SELECT nothing FROM $T WHERE $K", "SELECT n FROM nowhere",
}

type world struct {
	*rand.Rand
	keys []keyKind
	// oddity is the share of values that are chosen to cause trouble.
	oddity float64
}

func newWorld(seed int) *world {
	w := &world{Rand: rand.New(rand.NewPCG(uint64(seed), 8))}
	w.keys = []keyKind{keyKinds[seed%len(keyKinds)], keyKinds[w.IntN(4)]}
	return w
}

func (w *world) pick(options ...string) string { return options[w.IntN(len(options))] }

func (w *world) script() string {
	script := `CREATE TABLE parent (id INT PRIMARY KEY, n BIGINT NOT NULL);
INSERT INTO parent VALUES (1, 0), (2, 0), (3, 0), (4, 0), (5, 0);
CREATE TABLE journal (seq BIGINT AUTO_INCREMENT PRIMARY KEY, n INT NOT NULL, p INT` + w.pick("", features[len(features)-1]) + `) AUTO_INCREMENT = 9000000;
`
	for i, key := range w.keys {
		script += fmt.Sprintf("CREATE TABLE t%d (%s, n BIGINT NOT NULL, u INT UNSIGNED DEFAULT 40, d DECIMAL(8,2) DEFAULT 1, s VARCHAR(6), p INT", i, key.columns)
		if key.primary != "" {
			script += ", PRIMARY KEY (" + key.primary + ")"
		}
		for _, feature := range w.Perm(len(features))[:w.IntN(4)] {
			script += features[feature]
		}
		script += fmt.Sprintf(") AUTO_INCREMENT = %d000000;\n", i+1)
		if w.IntN(4) == 0 {
			script += fmt.Sprintf("CREATE TRIGGER watch%d AFTER %s ON t%[1]d FOR EACH ROW UPDATE parent SET n = (n * 3 + 1) %% 1000 WHERE id = 1;\n",
				i, w.pick("INSERT", "UPDATE", "DELETE"))
		}
	}
	return script + "CREATE VIEW total AS SELECT SUM(n) n FROM t0;"
}

func (w *world) fill() (intents [][]events.Statement) {
	for i := range 24 {
		intents = append(intents, []events.Statement{w.statement("INSERT INTO $T ($C, n) VALUES ($V, 90)", i%2, false)})
	}
	return intents
}

// group draws on a few templates, so that shapes repeat.
func (w *world) group() (intents [][]events.Statement) {
	menu := make([]string, 2+w.IntN(4))
	for i := range menu {
		menu[i] = w.pick(templates...)
	}
	w.oddity = w.Float64() * w.Float64() / 4
	guarded, inline := w.Float64()*w.Float64(), w.IntN(3) == 0
	for range 5 + w.IntN(30) {
		var intent []events.Statement
		for range 1 + w.IntN(2)*w.IntN(4) {
			choice := w.IntN(len(menu))
			text := menu[choice]
			if w.Float64() < w.oddity {
				text = w.pick(barriers...)
			}
			for part := range strings.SplitSeq(text, ";") {
				s := w.statement(part, (choice/2+w.IntN(9)/8)%2, inline)
				if w.Float64() < guarded {
					s.ExpectRows = new(uint64(min(w.IntN(12), 1)))
				}
				intent = append(intent, s)
			}
		}
		intents = append(intents, intent)
	}
	return intents
}

func (w *world) statement(template string, table int, inline bool) events.Statement {
	key := w.keys[table]
	var columns []string
	for column := range strings.SplitSeq(key.columns, ", ") {
		columns = append(columns, strings.Fields(column)[0])
	}
	pieces := strings.Split(strings.NewReplacer(
		"$T", fmt.Sprint("t", table), "$K", strings.Join(columns, " = ?k AND ")+" = ?k",
		"$C", strings.Join(columns, ", "), "$V", strings.Repeat(", ?k", len(columns))[2:]).Replace(template), "?")
	keyValues, args := strings.Split(w.value(key.plain, key.odd), "|"), []string(nil)
	for i, piece := range pieces[1:] {
		switch pieces[i+1] = piece[1:]; piece[0] {
		case 'k':
			args, keyValues = append(args, keyValues[0]), keyValues[1:]
		case 'n':
			args = append(args, w.value("1 2 5 20 45 70 -3", "NULL 2.5 '7' 'x' 1e1 true 9223372036854775807 0"))
		case 'd':
			args = append(args, w.value("1.25 0.10 7.77 '2.50' '1.01' 3", "0.005 -1.5 1e-40 NULL 999999.99"))
		case 's':
			args = append(args, w.value("'p' 'q' 'r' 'P' 'tuv' 'w' 'yz' 'é' NULL", "'toolong' 5 1.50 b'\xff' b'ok'"))
		case 'p':
			args = append(args, w.value("1 2 3 4 5 6 7", "NULL '2' 2.2"))
		}
	}
	s := sql(strings.Join(pieces, "?"), args...)
	if parsed, _ := admit.Parse(s.SQL); inline {
		s.SQL, s.Args = string(parsed.AppendSQL(nil, s.Args)), nil
	}
	return s
}

func (w *world) value(plain, odd string) string {
	if w.Float64() >= w.oddity {
		odd = ""
	}
	return w.pick(strings.Fields(cmp.Or(odd, plain))...)
}
