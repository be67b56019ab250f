package admit

import (
	"fmt"
	"slices"
	"strings"
)

// programReader takes a stored program apart. The server has checked its
// syntax, and only what may run matters here, not in which order.
type programReader struct {
	Program
	rest tokens
	// scopes has the variables of each open BEGIN.
	scopes [][]string
}

// step reads one statement, or one keyword of a compound statement with its condition.
func (r *programReader) step() error {
	switch t, next := r.rest[0], r.rest.at(1); {
	case next.is(":"), t.is("NOT") && next.is("ATOMIC"):
		r.rest = r.rest[2:]
	case t.is(";", "LOOP", "REPEAT", "ELSE", "THEN"):
		r.rest = r.rest[1:]
	case t.is("BEGIN"):
		r.rest, r.scopes = r.rest[1:], append(r.scopes, nil)
	case t.is("END"):
		if !next.is("IF", "CASE", "LOOP", "WHILE", "REPEAT") {
			r.scopes = r.scopes[:max(len(r.scopes)-1, 1)]
		}
		r.takeStatement()
	case t.is("OPEN", "FETCH", "CLOSE", "LEAVE", "ITERATE", "SIGNAL", "RESIGNAL"):
		r.takeStatement()
	case t.is("IF", "ELSEIF", "WHEN"):
		return r.expressions(r.take("THEN"))
	case t.is("CASE"):
		return r.expressions(r.take("WHEN"))
	case t.is("UNTIL"):
		return r.expressions(r.take("END"))
	case t.is("RETURN", "DO"):
		return r.expressions(r.takeStatement()[1:])
	case t.is("WHILE"):
		condition := r.take("DO")
		r.rest = r.rest.from(1)
		return r.expressions(condition)
	case t.is("DECLARE"):
		return r.declaration()
	case t.is("SET"):
		return r.set(r.takeStatement()[1:])
	case t.is("CALL"):
		return r.call(r.takeStatement()[1:])
	default:
		return r.statement(r.takeStatement())
	}
	return nil
}

// takeStatement gives all up to the next semicolon.
func (r *programReader) takeStatement() tokens {
	end := slices.IndexFunc(r.rest, func(t token) bool { return t.is(";") })
	if end < 0 {
		end = len(r.rest)
	}
	taken := r.rest[:end]
	r.rest = r.rest[end:]
	return taken
}

// take drops the first token, and gives those between it and end, which stays.
func (r *programReader) take(end string) tokens {
	i := r.rest.find(1, end)
	taken := r.rest[1:i]
	r.rest = r.rest[i:]
	return taken
}

func (r *programReader) declare(name token) {
	top := len(r.scopes) - 1
	r.scopes[top] = append(r.scopes[top], strings.ToLower(name.name()))
}

func (r *programReader) declaration() error {
	if r.rest.at(2).is("HANDLER") {
		r.rest = r.rest.from(3)
		r.skipConditions()
		return nil
	}
	ts := r.takeStatement()[1:]
	if ts.at(1).is("CONDITION") {
		return nil
	}
	if ts.at(1).is("CURSOR") {
		err := r.statement(ts.from(ts.find(0, "FOR") + 1))
		if err == nil {
			r.Statements[len(r.Statements)-1].Volatile = "a cursor"
		}
		return err
	}
	value := ts.find(0, "DEFAULT")
	for _, variable := range ts[:value].list() {
		r.declare(variable.at(0))
	}
	return r.expressions(ts.from(value + 1))
}

// skipConditions drops a handler's "FOR condition, …".
func (r *programReader) skipConditions() {
	for r.rest.at(0).is("FOR", ",") {
		r.rest = r.rest[1:]
		for r.rest.at(0).is("NOT", "SQLSTATE") || r.rest.at(0).is("VALUE") && r.rest.at(1).kind == tokenString {
			r.rest = r.rest[1:]
		}
		r.rest = r.rest.from(1)
	}
}

func (r *programReader) set(ts tokens) error {
	for _, assignment := range ts.list() {
		name, equals := strings.ToLower(assignment.at(0).name()), assignment.find(0, "=")
		local := assignment.at(1).is("=", ":") && slices.Contains(slices.Concat(r.scopes...), name)
		if !local && (name != "new" || !assignment.at(1).is(".")) {
			return fmt.Errorf("SET %.30s changes the connection, which intents share", assignment.at(0).text)
		}
		if err := r.expressions(assignment.from(equals + 1)); err != nil {
			return err
		}
	}
	return nil
}

func (r *programReader) call(ts tokens) error {
	var procedure Routine
	if ts.at(1).is(".") {
		procedure.Schema, ts = ts[0].name(), ts[2:]
	}
	procedure.Name = strings.ToLower(ts.at(0).name())
	r.Calls = append(r.Calls, procedure)
	if len(ts) < 4 {
		return nil
	}
	return r.expressions(ts[2 : len(ts)-1])
}

func (r *programReader) expressions(ts tokens) error {
	if len(ts) == 0 {
		return nil
	}
	return r.statement(slices.Concat(tokens{{text: "SELECT"}, {kind: tokenHint}}, ts))
}

// statement admits ts, less the "INTO variable, …" of a SELECT.
func (r *programReader) statement(ts tokens) error {
	if into := ts.find(0, "INTO"); into < len(ts) && ts[0].is("SELECT", "WITH", "(") && !ts.at(into+1).is("OUTFILE", "DUMPFILE") {
		end := into + 2
		for ts.at(end).is(",") {
			end += 2
		}
		ts = slices.Concat(ts[:into], tokens{{kind: tokenHint}}, ts.from(end))
	}
	st, err := analyze(ts)
	r.Statements = append(r.Statements, st)
	return err
}
