package round

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// oracle runs statements on a rig's schema as a driver does: prepared, and in the binary protocol.
// It counts the rows found, as an intent does unless an upsert changes nothing.
type oracle struct {
	*rig
	conn *client.Conn
}

func (g *rig) oracle() *oracle {
	dsn, err := driver.ParseDSN(mysqld.Shared(g.t).DSN(g.schema))
	require.NoError(g.t, err)
	conn, err := client.Connect(dsn.Addr, dsn.User, dsn.Passwd, g.schema, func(conn *client.Conn) error {
		return errors.Join(conn.SetCollation("utf8mb4_general_ci"), conn.SetCapability(mysql.CLIENT_FOUND_ROWS))
	})
	require.NoError(g.t, err)
	g.t.Cleanup(func() { conn.Close() })
	o := &oracle{g, conn}
	o.exec("SET NAMES utf8mb4", "SET sql_mode = '"+g.Server.SQLMode+"'")
	return o
}

func (o *oracle) exec(statements ...string) (last *mysql.Result) {
	for _, statement := range statements {
		var err error
		last, err = o.conn.Execute(statement)
		require.NoError(o.t, err, statement)
	}
	return last
}

// contents spells out all rows of a table.
func (o *oracle) contents(table string) (rows []string) {
	for _, row := range o.exec("SELECT * FROM " + table + " ORDER BY id").RowDatas {
		rows = append(rows, strconv.Quote(string(row)))
	}
	return rows
}

// answer is what came of a statement.
type answer struct {
	Errno   uint16
	Count   uint64
	Columns []string
	Rows    [][]string
}

// ask also gives the types of the columns.
func (o *oracle) ask(s events.Statement) (answer, []*mysql.Field) {
	result, err := o.execute(s)
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return answer{Errno: refusal.Code}, nil
	}
	require.NoError(o.t, err)
	if !result.HasResultset() {
		return answer{Count: result.AffectedRows}, nil
	}
	got := answer{Count: uint64(len(result.Values))}
	for _, field := range result.Fields {
		got.Columns = append(got.Columns, string(field.Name))
	}
	for _, row := range result.Values {
		cells := make([]string, len(row))
		for i := range row {
			if cells[i] = row[i].String(); row[i].Type == mysql.FieldValueTypeString {
				cells[i] = string(row[i].AsString())
			}
			cells[i] = spellCell(result.Fields[i], cells[i])
		}
		got.Rows = append(got.Rows, cells)
	}
	return got, result.Fields
}

func (o *oracle) execute(s events.Statement) (*mysql.Result, error) {
	prepared, err := o.conn.Prepare(s.SQL)
	if err != nil {
		return nil, err
	}
	defer prepared.Close()
	args := make([]any, len(s.Args))
	for i, arg := range s.Args {
		args[i] = parameter(arg)
	}
	return prepared.Execute(args...)
}

// parameter gives an argument the type that docs/sql.md promises.
func parameter(arg events.Value) any {
	switch arg.Kind {
	case events.KindNull:
		return nil
	case events.KindBool:
		return arg.Text == "true"
	case events.KindString:
		return arg.Text
	case events.KindBytes:
		return mysql.TypedBytes{Type: mysql.MYSQL_TYPE_BLOB, Bytes: []byte(arg.Text)}
	default:
		return numberParameter(arg.Text)
	}
}

func numberParameter(text string) any {
	if strings.Contains(text, "e") {
		exact, _ := new(big.Rat).SetString(text)
		scale, _ := exact.FloatPrec()
		if double, _ := exact.Float64(); scale > 30 || double >= 1e65 {
			return double
		}
		text = exact.FloatString(scale)
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n
	}
	return mysql.TypedBytes{Type: mysql.MYSQL_TYPE_NEWDECIMAL, Bytes: []byte(text)}
}

// spellCell removes what the two protocols spell differently.
func spellCell(field *mysql.Field, text string) string {
	switch field.Type {
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		digits := map[byte]int{mysql.MYSQL_TYPE_FLOAT: 4, mysql.MYSQL_TYPE_DOUBLE: 17}[field.Type]
		if double, err := strconv.ParseFloat(text, 64); err == nil {
			return fmt.Sprintf("%.*g", digits, double)
		}
	case mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		if strings.Contains(text, ".") {
			return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
	}
	return text
}

// answer gives what came of an intent of one statement, whose columns should have the given types.
func (done trial) answer(intent int, fields []*mysql.Field) answer {
	for _, x := range append(done.attempt.Plan, done.decision.Plan...) {
		if x.Intent == intent && x.Error != nil {
			return answer{Errno: x.Error.MySQLErrno}
		}
	}
	result := done.shares[intent].report.Results[0]
	got := answer{Count: result.RowsAffected, Columns: result.Columns}
	for _, row := range result.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = cell.Text; cell.IsNull() {
				cells[i] = "NULL"
			}
			if i < len(fields) {
				cells[i] = spellCell(fields[i], cells[i])
			}
		}
		got.Rows = append(got.Rows, cells)
	}
	return got
}
