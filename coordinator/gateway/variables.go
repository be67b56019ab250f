package gateway

import (
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// The values of transaction_mode.
const (
	modeTwoPhase = "twopc"
	modeOnePhase = "onephase"
	modeSingle   = "single"
	modeMulti    = "multi"
)

// maxVariableBytes bounds what a session's user variables hold, as SQL.
const maxVariableBytes = 2 * maxPacket

// variables is what SET changes.
type variables struct {
	autocommit bool
	traits     traits
	commitMode string
	dialect    events.Dialect
	// resultCollation, if set, is what columns of text are said to have. A shard is told only its character set.
	resultCollation uint16
	// settings go with each statement. A change makes a new slice, as it does of remembered.
	settings []events.Setting
	// remembered has those that concern the client's own connection, and change nothing.
	remembered []events.Setting
	// userVariables has SQL for each one's value.
	userVariables map[string]string
	variableBytes int
}

var rememberedNames = strings.Fields(`net_read_timeout net_write_timeout wait_timeout interactive_timeout query_cache_type
	session_track_schema session_track_system_variables session_track_state_change session_track_transaction_info session_track_gtids`)

// standard gives the variables of a new session, apart from those that go to shards.
func (s *session) standard() variables {
	level, _ := parseIsolation(s.config.Users[s.user].Isolation)
	return variables{autocommit: true, traits: traits{isolation: level}, commitMode: modeTwoPhase}
}

func parseIsolation(name string) (events.Isolation, bool) {
	for level := range events.ReadUncommitted + 1 {
		if strings.EqualFold(name, level.String()) || name == strconv.Itoa(int(events.ReadUncommitted-level)) {
			return level, true
		}
	}
	return events.Serializable, false
}

// own gives SQL for a system variable whose value is the gateway's, not a server's.
func (v *variables) own(name string) (string, bool) {
	switch name {
	case "autocommit":
		return flag(v.autocommit), true
	case "transaction_isolation", "tx_isolation":
		return sqltext.Quote(v.traits.isolation.String()), true
	case "transaction_read_only", "tx_read_only":
		return flag(v.traits.readOnly), true
	case "transaction_mode":
		return sqltext.Quote(v.commitMode), true
	case "version_comment":
		return "'Lockstep gateway'", true
	case "gtid_mode":
		return "'OFF'", true // one server's GTIDs say nothing of the others, and a dump must not claim them
	}
	value := events.SettingOf(v.remembered, name)
	return value, value != ""
}

func flag(on bool) string {
	if on {
		return "1"
	}
	return "0"
}

// valueOf gives SQL for a function or variable whose value no server knows.
func (s *session) valueOf(ref *sqltext.Ref, ro *routed, r *request) (value string, own bool, err error) {
	if ref.Kind == sqltext.Variable {
		return s.systemVariable(ref, ro, r)
	}
	switch ref.Name {
	case "database", "schema":
		if value = sqltext.Quote(ro.database); ro.database == "" {
			value = "NULLIF('','')"
		}
	case "current_user":
		value = sqltext.Quote(s.user + "@%")
	case "user", "session_user", "system_user":
		host, _, _ := net.SplitHostPort(s.socket.RemoteAddr().String())
		value = sqltext.Quote(s.user + "@" + host)
	case "connection_id":
		// Beside a named lock, it is to be compared with IS_USED_LOCK().
		return strconv.FormatUint(uint64(s.id), 10), !ro.Traits.Has(events.NamesLocks), nil
	case "row_count":
		value = strconv.FormatInt(s.rowCount, 10)
	case "found_rows":
		value = fmt.Sprintf("IF(1,%d,FOUND_ROWS())", s.foundRows) // the server warns that it is deprecated
	case "release_all_locks":
		value = "RELEASE_ALL_LOCKS() - GET_LOCK(@_lockstep_label, 0)" // the lock that labels the connection stays
	}
	return value, true, nil
}

func (s *session) systemVariable(ref *sqltext.Ref, ro *routed, r *request) (value string, own bool, err error) {
	from := &s.variables
	if ref.Database == "global" {
		from = new(s.standard())
	}
	if value, own := from.own(ref.Name); own {
		return value, true, nil
	}
	switch ref.Name {
	case "lockstep_transaction_id":
		if r.describes {
			return "''", true, nil
		}
		id, err := s.nameTransaction("")
		if id == "" {
			return "NULLIF('','')", true, err
		}
		return sqltext.Quote(id), true, err
	case "in_transaction":
		return flag(s.txn != nil), true, nil
	case "warning_count":
		return strconv.Itoa(len(s.earlier)), true, nil
	case "error_count":
		return strconv.Itoa(len(errorsAmong(s.earlier))), true, nil
	case "max_allowed_packet":
		return strconv.Itoa(maxPacket), ro.shard.facts.Load().maxPacket > maxPacket, nil
	}
	return "", false, nil
}

func errorsAmong(conditions []events.Condition) []events.Condition {
	return slices.DeleteFunc(slices.Clone(conditions), func(c events.Condition) bool { return c.Level != "Error" })
}

// plain gives the text of a value that a shard has spelled as SQL.
func plain(sql string) cell {
	if sql == "" || sql == "NULL" || strings.HasPrefix(sql, "CAST(NULL") {
		return cell{null: true}
	}
	if _, rest, isText := strings.Cut(sql, " X'"); isText {
		digits, _, _ := strings.Cut(rest, "'")
		text, _ := hex.DecodeString(digits) // Lockstep wrote them
		return cell{text: string(text)}
	}
	text, _, _ := strings.Cut(strings.TrimPrefix(sql, "CAST("), " AS ")
	return cell{text: strings.Trim(text, "'")}
}

func wrongValue(name string, value cell) error {
	if value.null {
		value.text = "NULL"
	}
	return failure(mysql.ER_WRONG_VALUE_FOR_VAR, "Variable '%s' can't be set to the value of '%.200s'", name, value.text)
}

// takeAssigned takes over all the variables that a shard has changed, or none.
func (s *session) takeAssigned(assigned []events.Setting) error {
	if len(assigned) == 0 {
		return nil
	}
	after := s.variables
	for _, v := range assigned {
		if name, user := strings.CutPrefix(v.Name, "@"); user {
			after.variableBytes += len(v.Value) - len(s.userVariables[name])
			if s.userVariables[name] == "" {
				after.variableBytes += len(name)
			}
		} else if !isOwn(v.Name) {
			if err := after.set(v); err != nil {
				return err
			}
		}
	}
	if after.variableBytes > maxVariableBytes {
		return refuse("a connection's variables may hold %d MiB", maxVariableBytes>>21)
	}
	after.noteNames(assigned)
	s.variables = after
	for _, v := range assigned {
		if name, user := strings.CutPrefix(v.Name, "@"); user {
			s.userVariables[name] = v.Value
		}
	}
	return nil
}

// set takes a value that a server has accepted, unless Lockstep could not work with it.
func (v *variables) set(setting events.Setting) (err error) {
	switch value := plain(setting.Value); setting.Name {
	case "sql_mode":
		for mode := range strings.SplitSeq(value.text, ",") {
			if slices.Contains(sqltext.ForeignModes, mode) {
				return refuse("the gateway reads only MySQL's dialect, so sql_mode cannot have %s", mode)
			}
		}
		v.dialect = sqltext.InMode(v.dialect, value.text)
	case "character_set_client":
		v.dialect.Encoding, err = encodingOf(value.text)
	case "character_set_results":
		v.resultCollation = 0
		if slices.Contains(wideCharsets, value.text) {
			err = errCharset(value.text)
		}
	case "sql_auto_is_null":
		if value.text != "0" {
			err = refuse("sql_auto_is_null reads a server connection's state; use LAST_INSERT_ID()")
		}
	case "completion_type":
		if value.text != "NO_CHAIN" {
			err = refuse("the gateway keeps completion_type at NO_CHAIN; say COMMIT AND CHAIN, or COMMIT RELEASE")
		}
	}
	v.settings = events.WithSetting(v.settings, setting.Name, setting.Value)
	return err
}
