package gateway

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
)

var (
	// forwarded variables go to the shard with each statement, and into the redo log.
	forwarded = strings.Fields(`time_zone sql_mode character_set_results character_set_connection collation_connection
		group_concat_max_len div_precision_increment lc_time_names default_week_format block_encryption_mode
		foreign_key_checks sql_safe_updates sql_select_limit sql_notes sql_big_selects max_join_size max_sort_length
		cte_max_recursion_depth innodb_lock_wait_timeout lock_wait_timeout max_execution_time sql_quote_show_create
		information_schema_stats_expiry`)
	// remembered variables are accepted, since drivers and dumps set them, and change nothing.
	remembered = strings.Fields(`net_read_timeout net_write_timeout wait_timeout interactive_timeout unique_checks
		session_track_schema session_track_system_variables session_track_state_change session_track_transaction_info
		session_track_gtids query_cache_type`)
	isolations = []string{"READ-UNCOMMITTED", "READ-COMMITTED", "REPEATABLE-READ", "SERIALIZABLE"}
)

// maxVariableBytes bounds what a session's variables hold.
const maxVariableBytes = maxPacket

// assignment is one part of a SET.
type assignment struct {
	name  string
	value events.Value
	// reset is for DEFAULT, and once for a trait of the next transaction only.
	reset, once bool
}

// runSet works out every value before it assigns any, and changes no variable if it fails.
func (s *session) runSet(words sqltext.Scanner) error {
	var all []assignment
	for more := true; more; more = words.Accept(",") {
		some, err := s.readAssignment(&words)
		if err != nil {
			return err
		}
		all = append(all, some...)
	}
	if err := finished(words); err != nil {
		return err
	}
	before := s.variables
	s.values = maps.Clone(s.values)
	for _, a := range all {
		if err := s.assign(a); err != nil {
			s.variables = before
			return err
		}
	}
	return nil
}

var errGlobal = refuse("the gateway sets only session variables; set a global one on each shard's server")

func (s *session) readAssignment(words *sqltext.Scanner) ([]assignment, error) {
	if words.AcceptAny("GLOBAL", "PERSIST", "PERSIST_ONLY") {
		return nil, errGlobal
	}
	scoped := words.AcceptAny("SESSION", "LOCAL")
	switch {
	case words.Accept("TRANSACTION"):
		return readTraits(words, !scoped)
	case words.Accept("NAMES"), words.Accept("CHARACTER", "SET"), words.Accept("CHARSET"):
		return readNames(words), nil
	}
	rest, target := words.Rest(), words.Next()
	a := assignment{name: strings.ToLower(target.Value())}
	if target.Kind == sqltext.Variable {
		a.name = sqltext.Reference(target, words)
	}
	if name, system := strings.CutPrefix(a.name, "@@"); system {
		scope, bare := splitScope(name)
		if a.name, a.once = bare, scope == ""; scope != "" && scope != "session" && scope != "local" {
			return nil, errGlobal
		}
	}
	if !words.Accept("=") && !words.Accept(":", "=") || !target.IsName() && target.Kind != sqltext.Variable {
		return nil, sqltext.SyntaxError(rest)
	}
	err := s.readValue(&a, words.Item())
	return []assignment{a}, err
}

func (s *session) readValue(a *assignment, expression string) (err error) {
	words := sqltext.Scan(expression)
	switch t := words.Next(); {
	case !words.Done() || !t.IsName():
		a.value, err = s.evaluate(expression)
	case t.Is("TRUE", "FALSE"):
		a.value = flag(t.Is("TRUE"))
	case t.Is("NULL"):
	case strings.HasPrefix(a.name, "@"):
		a.value, err = s.evaluate(expression)
	default:
		a.value, a.reset = text(t.Value()), t.Is("DEFAULT")
	}
	return err
}

func readTraits(words *sqltext.Scanner, once bool) (all []assignment, _ error) {
	for more := true; more; more = words.Accept(",") {
		a := assignment{name: "transaction_read_only", once: once}
		switch {
		case words.Accept("READ", "ONLY"):
			a.value = flag(true)
		case words.Accept("READ", "WRITE"):
			a.value = flag(false)
		case words.Accept("ISOLATION", "LEVEL"):
			i := slices.IndexFunc(isolations, func(level string) bool { return words.Accept(strings.Split(level, "-")...) })
			if i < 0 {
				return nil, sqltext.SyntaxError(words.Rest())
			}
			a.name, a.value = "transaction_isolation", text(isolations[i])
		default:
			return nil, sqltext.SyntaxError(words.Rest())
		}
		all = append(all, a)
	}
	return all, nil
}

func (s *session) assign(a assignment) (err error) {
	if standard, own := new(newVariables()).own(a.name); own && a.reset {
		a.value = standard
	}
	switch a.name {
	case "autocommit":
		return s.setAutocommit(a)
	case "transaction_isolation", "tx_isolation", "transaction_read_only", "tx_read_only":
		return s.setTrait(a)
	case "transaction_mode":
		if s.commitMode = strings.ToLower(a.value.Text); !slices.Contains([]string{modeTwoPhase, modeOnePhase, modeSingle, modeMulti}, s.commitMode) {
			return wrongValue(a.name, a.value)
		}
	case "lockstep_transaction_id":
		if a.value.Text == "" || a.reset {
			return wrongValue(a.name, a.value)
		}
		_, err = s.nameTransaction(a.value.Text)
	case "sql_auto_is_null":
		if on, _ := a.flag(); on {
			return refuse("sql_auto_is_null reads a server connection's state; use LAST_INSERT_ID()")
		}
	case "character_set_client":
		return s.setClientCharset(a)
	default:
		return s.assignOther(a)
	}
	return err
}

func (s *session) assignOther(a assignment) error {
	switch {
	case slices.Contains(forwarded, a.name):
		return s.forward(a)
	case !strings.HasPrefix(a.name, "@") && !slices.Contains(remembered, a.name):
		if _, err := s.ask(s.anyShard(s.database), "@@"+sqltext.QuoteName(a.name), nil); err != nil {
			return err
		}
		return refuse("the gateway cannot set %.64s, as connections to a shard are shared; set it on the shard's server", a.name)
	case a.reset:
		delete(s.values, a.name)
		return nil
	}
	s.values[a.name] = a.value
	size := 0
	for name, value := range s.values {
		size += len(name) + len(value.Text)
	}
	if size > maxVariableBytes {
		return refuse("a connection's variables may hold %d MiB", maxVariableBytes>>20)
	}
	return nil
}

func (a assignment) flag() (bool, error) {
	switch strings.ToUpper(a.value.Text) {
	case "1", "ON", "TRUE":
		return true, nil
	case "0", "OFF", "FALSE":
		return false, nil
	}
	return false, wrongValue(a.name, a.value)
}

func (s *session) setAutocommit(a assignment) error {
	on, err := a.flag()
	if err == nil && on && !s.autocommit {
		err = s.commitImplicitly()
	}
	s.autocommit = on
	return err
}

func (s *session) setTrait(a assignment) (err error) {
	if a.once && s.txn != nil {
		return failure(mysql.ER_CANT_CHANGE_TX_CHARACTERISTICS, "Transaction characteristics can't be changed while a transaction is in progress")
	}
	change := func(t *traits) { t.isolation = strings.ToUpper(a.value.Text) }
	if strings.HasSuffix(a.name, "read_only") {
		var on bool
		on, err = a.flag()
		change = func(t *traits) { t.readOnly = on }
	} else if !slices.Contains(isolations, strings.ToUpper(a.value.Text)) {
		err = wrongValue(a.name, a.value)
	}
	if err != nil {
		return err
	}
	if !a.once {
		change(&s.traits)
	}
	if a.once || s.next != nil {
		s.next = new(s.takeTraits())
		change(s.next)
	}
	return nil
}
