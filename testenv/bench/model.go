package bench

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

// model is a schema, and the transactions on it.
type model interface {
	// script makes one shard's tables and rows.
	script() string
	// tallyQuery selects a shard's tally.
	tallyQuery() string
	// fill makes the next transaction. It is called from many goroutines.
	fill(*transaction)
}

// tally sums up a shard, or a change to it.
type tally struct{ money, rows int64 }

type tallies [maxShards]tally

func (t *tallies) add(other *tallies) {
	for i := range t {
		t[i].money += other[i].money
		t[i].rows += other[i].rows
	}
}

// transaction lists its statements by shard and then by key, so that no two can deadlock.
type transaction struct {
	statements []lockstep.Statement
	// doomed is set if a guard must fail.
	doomed   bool
	readOnly bool
	publish  []lockstep.Message
	effect   tallies

	// args backs the statements' arguments, and is reused.
	args []lockstep.Value
}

const shardNames = "abcdefgh"

func shardName(shard int) string { return shardNames[shard : shard+1] }

func shardIndex(name string) int { return strings.Index(shardNames, name) }

func (t *transaction) reset() { *t = transaction{statements: t.statements[:0], args: t.args[:0]} }

var oneRow = new(uint64(1))

// add appends a statement that must find one row.
func (t *transaction) add(shard int, sql string, args ...lockstep.Value) {
	first := len(t.args)
	t.args = append(t.args, args...)
	t.statements = append(t.statements, lockstep.Statement{Shard: shardName(shard), SQL: sql, Args: t.args[first:], ExpectRows: oneRow})
}

// inline moves the arguments into the SQL. The models' texts need no escaping.
func (t *transaction) inline() {
	for i := range t.statements {
		s := &t.statements[i]
		var sql strings.Builder
		for _, arg := range s.Args {
			before, after, _ := strings.Cut(s.SQL, "?")
			if arg.Kind == events.KindString {
				arg.Text = "'" + arg.Text + "'"
			}
			sql.WriteString(before)
			sql.WriteString(arg.Text)
			s.SQL = after
		}
		s.SQL, s.Args = sql.String()+s.SQL, nil
	}
}

// fillTable inserts rows with the ids 0 to count-1, in order, on any kind of server.
func fillTable(table string, count int, otherValues string) string {
	const digits = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4" +
		" UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	number, from := "0", []string{}
	for place := range len(strconv.Itoa(count - 1)) {
		number = fmt.Sprintf("(%s * 10 + p%d.d)", number, place)
		from = append(from, fmt.Sprintf("%s p%d", digits, place))
	}
	return fmt.Sprintf("INSERT INTO %s SELECT %s, %s FROM %s WHERE %[2]s < %[5]d ORDER BY 1;\n",
		table, number, otherValues, strings.Join(from, ", "), count)
}
