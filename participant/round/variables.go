package round

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

// A session's variables live in its gateway, as SQL that gives each its exact value, type
// and collation. A statement gets those that it or its stored code names, as real variables
// of the connection, and any that it may have changed are read back. So they need no
// connection of their own, follow the session from shard to shard, and never reach another's.

// prime queues the state that the statement may depend on.
func (s *clientStatement) prime() error {
	if err := s.pushVariables(); err != nil {
		return err
	}
	if s.Traits.Has(events.UsesInsertID) || s.asksID() {
		s.pending = append(s.pending, setLastInsertID(s.call.LastInsertID))
	}
	s.stamp()
	return nil
}

func setLastInsertID(id uint64) string { return fmt.Sprintf("DO LAST_INSERT_ID(%d)", id) }

// asksID reports whether only the server can tell what the statement makes of LAST_INSERT_ID().
func (s *clientStatement) asksID() bool {
	upserts := s.IDs == catalog.DrawsAll && s.Traits.Has(events.Updates)
	return s.IDs == catalog.MayDraw || upserts || s.Traits.Has(events.SetsInsertID)
}

func userVariable(name string) string { return "@" + sqltext.QuoteName(name) }

func (s *clientStatement) pushVariables() error {
	for _, name := range s.Variables {
		value, err := s.client.Variable(name)
		if err != nil {
			return err
		}
		s.variables = append(s.variables, events.Setting{Name: userVariable(name), Value: value})
	}
	if len(s.variables) > 0 {
		s.pending = append(s.pending, shard.SetSQL(s.variables))
	}
	return nil
}

// readBack finds out what a statement has made of the session's state.
func (s *clientStatement) readBack(done *events.Done, passed bool) error {
	if passed && (s.asksID() || s.Traits.Has(events.CountsRows)) {
		rows, err := s.session.Rows("SELECT FOUND_ROWS(), LAST_INSERT_ID() LIMIT 1")
		if err != nil {
			return err
		}
		if s.Traits.Has(events.CountsRows) {
			done.FoundRows, _ = rows[0][0].Uint64() // both are whole numbers
		}
		if s.asksID() {
			done.LastInsertID, _ = rows[0][1].Uint64()
		}
	}
	if s.Traits.Has(events.Assigns) {
		for _, name := range s.Variables {
			if err := s.readVariable("@"+name, userVariable(name), userValue); err != nil {
				return err
			}
		}
	}
	if passed {
		if err := s.readSettings(s.call.Sketch.Settings); err != nil {
			return err
		}
	}
	return s.readSettings(s.Settings)
}

func (s *clientStatement) readSettings(names []string) error {
	for _, name := range names {
		if name == "character_set_connection" {
			name = "collation_connection" // which implies it
		}
		switch err := s.readVariable(name, "@@SESSION."+sqltext.QuoteName(name), systemValue); {
		case err == nil:
			s.session.Unsettle(name)
		case wire.Errno(err) == 0:
			return err
		}
	}
	return nil
}

// value is a variable as a server gives it.
type value struct {
	field              *mysql.Field
	null               bool
	bytes              string
	charset, collation string
}

// readVariable passes a variable's value to the client. A name that stored code has only seemed to set gives an SQL error.
func (s *clientStatement) readVariable(name, variable string, spell func(value) string) error {
	const query = "SELECT NULLIF(%s, %[1]s), CAST(%[1]s AS BINARY), CAST(CHARSET(%[1]s) AS BINARY), CAST(COLLATION(%[1]s) AS BINARY) LIMIT 1"
	if _, err := s.session.Queue(mysql.COM_QUERY, fmt.Sprintf(query, variable)); err != nil {
		return err
	}
	reply, err := s.session.Next()
	if err != nil {
		return err
	}
	row, err := s.session.Row(reply.Columns)
	if err != nil {
		return err
	}
	if _, err := s.session.Packet(); err != nil {
		return err
	}
	literal := spell(value{&reply.Columns[0], row[1].IsNull(), row[1].Text, row[2].Text, row[3].Text})
	packet := append(mysql.PutLengthEncodedString([]byte(name)), mysql.PutLengthEncodedString([]byte(literal))...)
	return s.client.Write(relay.Assigned, packet)
}

// numberType gives a number's type as CAST names it, or "" for text.
func (v value) numberType() string {
	switch v.field.Type {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG:
		if v.field.Flag&mysql.UNSIGNED_FLAG != 0 {
			return "UNSIGNED"
		}
		return "SIGNED"
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return "DECIMAL(65)"
	case mysql.MYSQL_TYPE_DOUBLE, mysql.MYSQL_TYPE_FLOAT:
		return "DOUBLE"
	}
	return ""
}

func userValue(v value) string {
	switch kind := v.numberType(); {
	case v.null && kind == "":
		return relay.Unset
	case v.null:
		return "CAST(NULL AS " + kind + ")"
	case kind == "DOUBLE" && !strings.Contains(v.bytes, "e"):
		return v.bytes + "e0"
	case kind == "DOUBLE", kind == "SIGNED", kind != "" && strings.Contains(v.bytes, "."):
		return v.bytes
	case kind != "":
		return "CAST(" + v.bytes + " AS " + kind + ")"
	case strings.HasPrefix(v.charset, "utf8") && !utf8.ValidString(v.bytes):
		return fmt.Sprintf("_binary X'%x'", v.bytes) // a variable may hold what no literal of its character set can
	}
	return fmt.Sprintf("_%s X'%x' COLLATE `%s`", v.charset, v.bytes, v.collation)
}

func systemValue(v value) string {
	switch {
	case v.null:
		return "NULL"
	case v.numberType() != "":
		return v.bytes
	}
	return sqltext.Quote(v.bytes)
}
