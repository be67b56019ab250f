package gateway

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// isOwn reports whether the gateway keeps a system variable itself. Servers keep all others.
func isOwn(name string) bool {
	switch name {
	case "autocommit", "transaction_isolation", "tx_isolation", "transaction_read_only", "tx_read_only",
		"transaction_mode", "lockstep_transaction_id", "last_insert_id", "identity":
		return true
	}
	return slices.Contains(rememberedNames, name)
}

// assignment gives one of the gateway's own variables a value.
type assignment struct {
	name  string
	value cell
	// from, if set, is the user variable through which a server gives the value.
	from string
	// reset is for DEFAULT, and once for a trait of the next transaction only.
	reset, once bool
}

// runSet has a server do a SET, but for the gateway's own variables. It changes nothing if any part fails.
func (s *session) runSet(st *statement, r *request) error {
	words := st.words()
	words.Next()
	scoped := words.AcceptAny("SESSION", "LOCAL")
	if words.Accept("TRANSACTION") {
		own, err := readTraits(words, !scoped)
		if err != nil {
			return err
		}
		return s.assignAll(own, nil)
	}
	if st.Unfit != "" {
		return refuse("%s", st.Unfit)
	}
	own, known := readOwn(st)
	if len(own) == 0 || len(own) < len(st.Assignments) || !known {
		if err := s.setOnShard(st, r); err != nil {
			return err
		}
	}
	assigned := r.assigned
	r.assigned = nil
	return s.assignAll(own, assigned)
}

// readOwn gives the assignments to the gateway's variables, and says whether all their values are plain.
func readOwn(st *statement) (own []assignment, known bool) {
	known = true
	for i, a := range st.Assignments {
		if !isOwn(a.Name) {
			continue
		}
		value, reset, isPlain := plainValue(st, a)
		own = append(own, assignment{name: a.Name, value: value, reset: reset, once: !a.Scoped})
		if !isPlain {
			own[len(own)-1].from, known = "@"+scratchVariable(i), false
		}
	}
	return own, known
}

func scratchVariable(i int) string { return fmt.Sprint("_lockstep_", i) }

func plainValue(st *statement, a sqltext.Assignment) (value cell, reset, isPlain bool) {
	words := sqltext.Scan(st.text[a.ValueStart:a.ValueEnd], st.dialect)
	t := words.Next()
	value = cell{text: words.Value(t), null: t.Is("NULL")}
	isPlain = words.Done() && (t.IsName() || t.Kind == sqltext.String || t.Kind == sqltext.Number)
	return value, t.Is("DEFAULT"), isPlain
}

func (s *session) setOnShard(st *statement, r *request) error {
	for _, name := range st.Settings {
		if why := sqltext.Unsettable(name); why != "" {
			return refuse("the gateway cannot set %.64s, as %s", name, why)
		}
	}
	ro, err := s.route(st, r)
	if err != nil {
		return err
	}
	ro.sketch.Settings = slices.DeleteFunc(slices.Clone(st.Settings), isOwn)
	for i, a := range ro.Assignments {
		if !isOwn(a.Name) {
			continue
		}
		ro.edit(a.Start, a.End, "@"+scratchVariable(i))
		if _, _, isPlain := plainValue(ro.statement, a); isPlain {
			ro.edit(a.ValueStart, a.ValueEnd, " NULL")
			continue
		}
		ro.sketch.Variables = append(slices.Clip(ro.sketch.Variables), scratchVariable(i))
		ro.sketch.Traits |= events.Assigns
	}
	if err := s.runRouted(ro, r); err != nil {
		r.assigned = nil
		return err
	}
	unfreezeClock(st, r.assigned)
	return nil
}

// unfreezeClock mends what was read back after SET timestamp = DEFAULT, which is that moment.
func unfreezeClock(st *statement, assigned []events.Setting) {
	for _, a := range st.Assignments {
		if value, reset, _ := plainValue(st, a); a.Name != "timestamp" || !reset && value.text != "0" {
			continue
		}
		for i := range assigned {
			if assigned[i].Name == "timestamp" {
				assigned[i].Value = "DEFAULT"
			}
		}
	}
}

func readTraits(words sqltext.Scanner, once bool) (all []assignment, _ error) {
	for more := true; more; more = words.Accept(",") {
		a := assignment{name: "transaction_read_only", once: once}
		switch {
		case words.Accept("READ", "ONLY"):
			a.value.text = "1"
		case words.Accept("READ", "WRITE"):
			a.value.text = "0"
		case words.Accept("ISOLATION", "LEVEL"):
			a.name, a.value.text = "transaction_isolation", words.Next().Text
			if !strings.EqualFold(a.value.text, "SERIALIZABLE") {
				a.value.text += "-" + words.Next().Text
			}
			if _, known := parseIsolation(a.value.text); !known {
				return nil, sqltext.SyntaxError(a.value.text)
			}
		default:
			return nil, sqltext.SyntaxError(words.Rest())
		}
		all = append(all, a)
	}
	return all, finished(words)
}

// assignAll checks every value before anything happens that could not be taken back.
func (s *session) assignAll(own []assignment, assigned []events.Setting) error {
	before, next := s.variables, s.next
	undo := func(err error) error {
		s.variables, s.next = before, next
		return err
	}
	var id string
	lastInsertID := s.lastInsertID
	for _, a := range own {
		if i := slices.IndexFunc(assigned, func(v events.Setting) bool { return v.Name == a.from }); i >= 0 {
			a.value = plain(assigned[i].Value)
			assigned = slices.Delete(assigned, i, i+1)
		}
		if err := s.assign(a, &id, &lastInsertID); err != nil {
			return undo(err)
		}
	}
	if err := s.takeAssigned(assigned); err != nil {
		return undo(err)
	}
	s.lastInsertID = lastInsertID
	if s.autocommit && !before.autocommit {
		if err := s.commitImplicitly(); err != nil {
			s.autocommit = false
			return err
		}
	}
	if id == "" {
		return nil
	}
	_, err := s.nameTransaction(id)
	return err
}

func (s *session) assign(a assignment, id *string, lastInsertID *uint64) (err error) {
	if standard, has := new(s.standard()).own(a.name); has && a.reset {
		a.value = plain(standard)
	}
	switch a.name {
	case "autocommit":
		s.autocommit, err = a.flag()
	case "transaction_isolation", "tx_isolation", "transaction_read_only", "tx_read_only":
		return s.setTrait(a)
	case "transaction_mode":
		s.commitMode = strings.ToLower(a.value.text)
		if !slices.Contains([]string{modeTwoPhase, modeOnePhase, modeSingle, modeMulti}, s.commitMode) {
			return wrongValue(a.name, a.value)
		}
	case "lockstep_transaction_id":
		if *id = a.value.text; *id == "" || a.value.null || a.reset {
			return wrongValue(a.name, a.value)
		}
	case "last_insert_id", "identity":
		if *lastInsertID, err = strconv.ParseUint(a.value.text, 10, 64); err != nil {
			return wrongValue(a.name, a.value)
		}
	default:
		s.remember(a)
	}
	return err
}

func (s *session) remember(a assignment) {
	value := a.value.text
	if _, err := strconv.ParseUint(value, 10, 64); err != nil {
		value = sqltext.Quote(value[:min(len(value), 1024)])
	}
	if a.reset {
		value = ""
	}
	s.remembered = events.WithSetting(s.remembered, a.name, value)
}

func (a assignment) flag() (bool, error) {
	switch strings.ToUpper(a.value.text) {
	case "1", "ON", "TRUE":
		return true, nil
	case "0", "OFF", "FALSE":
		return false, nil
	}
	return false, wrongValue(a.name, a.value)
}

func (s *session) setTrait(a assignment) error {
	if a.once && s.txn != nil {
		return failure(mysql.ER_CANT_CHANGE_TX_CHARACTERISTICS, "Transaction characteristics can't be changed while a transaction is in progress")
	}
	level, known := parseIsolation(a.value.text)
	change := func(t *traits) { t.isolation = level }
	if strings.HasSuffix(a.name, "read_only") {
		on, err := a.flag()
		known, change = err == nil, func(t *traits) { t.readOnly = on }
	}
	if !known {
		return wrongValue(a.name, a.value)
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
