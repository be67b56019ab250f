package gateway

import (
	"net"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
)

// The values of transaction_mode.
const (
	modeTwoPhase = "twopc"
	modeOnePhase = "onephase"
	modeSingle   = "single"
	modeMulti    = "multi"
)

// variables is what SET changes.
type variables struct {
	autocommit bool
	traits     traits
	commitMode string
	mode       sqltext.Mode
	// latin1Results says how the gateway's own results are encoded.
	latin1Results bool
	// settings go with each statement. A change makes a new slice.
	settings []events.Setting
	// values has what else the client has set, by name. User variables keep their @.
	values map[string]events.Value
}

func newVariables() variables {
	return variables{autocommit: true, traits: traits{isolation: "SERIALIZABLE"}, commitMode: modeTwoPhase, values: map[string]events.Value{}}
}

// own gives a system variable whose value is the gateway's, not a server's.
func (v *variables) own(name string) (events.Value, bool) {
	switch name {
	case "autocommit":
		return flag(v.autocommit), true
	case "transaction_isolation", "tx_isolation":
		return text(v.traits.isolation), true
	case "transaction_read_only", "tx_read_only":
		return flag(v.traits.readOnly), true
	case "transaction_mode":
		return text(v.commitMode), true
	case "version":
		return text(version), true
	case "version_comment":
		return text("Lockstep gateway"), true
	case "max_allowed_packet":
		return number(maxPacket), true
	}
	value, set := v.values[name]
	return value, set
}

func flag(on bool) events.Value {
	if on {
		return number(1)
	}
	return number(0)
}

// Value implements sqltext.Session.
func (s *session) Value(reference string) (events.Value, error) {
	if name, system := strings.CutPrefix(reference, "@@"); system {
		return s.systemVariable(name)
	}
	switch reference {
	case "database()", "schema()":
		if s.database == "" {
			return events.Value{}, nil
		}
		return text(s.database), nil
	case "current_user()":
		return text(s.user + "@%"), nil
	case "user()", "session_user()", "system_user()":
		host, _, err := net.SplitHostPort(s.socket.RemoteAddr().String())
		return text(s.user + "@" + host), err
	case "version()":
		return text(version), nil
	case "connection_id()":
		return number(s.conn.ConnectionID()), nil
	case "row_count()":
		return number(s.rowCount), nil
	case "found_rows()":
		return number(s.foundRows), nil
	case "last_insert_id()":
		return number(s.lastInsertID), nil
	}
	return s.values[reference], nil
}

// splitScope takes "session." and the like off a variable's name.
func splitScope(name string) (scope, bare string) {
	if scope, bare, found := strings.Cut(name, "."); found && slices.Contains([]string{"session", "local", "global", "persist", "persist_only"}, scope) {
		return scope, bare
	}
	return "", name
}

func (s *session) systemVariable(scoped string) (events.Value, error) {
	scope, name := splitScope(scoped)
	from := &s.variables
	if scope == "global" {
		from = new(newVariables())
	}
	if value, own := from.own(name); own {
		return value, nil
	}
	switch name {
	case "lockstep_transaction_id":
		return s.nameTransaction("")
	case "in_transaction":
		return flag(s.txn != nil), nil
	case "last_insert_id", "identity":
		return number(s.lastInsertID), nil
	case "warning_count":
		return number(len(s.earlier)), nil
	case "error_count":
		return number(len(errorsAmong(s.earlier))), nil
	case "":
		return events.Value{}, sqltext.SyntaxError("@@" + scoped)
	}
	// The scanner lets only letters, digits and dots into the name.
	return s.ask(s.anyShard(s.database), "@@"+scoped, without(from.settings, "character_set_results"))
}

func errorsAmong(conditions []events.Condition) []events.Condition {
	return slices.DeleteFunc(slices.Clone(conditions), func(c events.Condition) bool { return c.Level != "Error" })
}

func without(settings []events.Setting, names ...string) []events.Setting {
	return slices.DeleteFunc(slices.Clone(settings), func(s events.Setting) bool { return slices.Contains(names, s.Name) })
}

func wrongValue(name string, value events.Value) error {
	if value.IsNull() {
		value.Text = "NULL"
	}
	return failure(mysql.ER_WRONG_VALUE_FOR_VAR, "Variable '%s' can't be set to the value of '%.200s'", name, value.Text)
}

// item is a column of a SELECT that the session can answer alone.
type item struct {
	name string
	// reference is empty for the constant 0 to 9 in digit.
	reference, digit string
}

// sessionItems reads a SELECT of nothing but variables and the like. Drivers send those
// to connect and to ping, which must work whichever shard is down. It gives nil for any other.
func sessionItems(sql string) (items []item) {
	words := sqltext.Scan(sql)
	for more := words.Accept("SELECT"); more; more = words.Accept(",") {
		rest, t := words.Rest(), words.Next()
		it := item{reference: sqltext.Reference(t, &words), digit: t.Text}
		if it.reference == "" && (t.Kind != sqltext.Number || len(t.Text) > 1) {
			return nil
		}
		it.name = sqltext.Heading(strings.TrimSpace(rest[:len(rest)-len(words.Rest())]))
		if words.Accept("AS") && !words.Done() {
			it.name = words.Next().Value()
		}
		items = append(items, it)
	}
	if words.Accept("LIMIT") && words.Next().Text != "1" || !words.Done() {
		return nil
	}
	return items
}

func (s *session) selectItems(r *request, items []item) (err error) {
	t := table{rows: [][]events.Value{make([]events.Value, len(items))}}
	for i, it := range items {
		t.names, t.rows[0][i] = append(t.names, it.name), events.Value{Kind: events.KindNumber, Text: it.digit}
		if it.reference != "" {
			if t.rows[0][i], err = s.Value(it.reference); err != nil {
				return err
			}
		}
	}
	return s.answer(r, &t)
}
