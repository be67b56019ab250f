package admit

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// header matches SHOW CREATE's text up to the kind of object, since the lexer refuses the definer's @.
var header = regexp.MustCompile("^CREATE (?:[^`\"]|`[^`]*`|\"[^\"]*\")*?\\b(VIEW|TRIGGER|FUNCTION|PROCEDURE) ")

func splitDefinition(l *lexer, definition string) (kind string, ts tokens, err error) {
	match := header.FindStringSubmatch(definition)
	if match == nil {
		return "", nil, errors.New("its definition cannot be read")
	}
	ts, err = l.split(definition[len(match[0]):])
	return match[1], ts, err
}

// ParseView admits the query in the text that SHOW CREATE VIEW gives.
func ParseView(definition string) (*Statement, error) {
	_, ts, err := splitDefinition(new(lexer), definition)
	if err != nil {
		return nil, err
	}
	ts = ts.from(ts.find(0, "AS") + 1)
	if n := len(ts); ts.at(n-2).is("CHECK") && ts.at(n-4).is("WITH") {
		ts = ts[:n-4]
	}
	return analyze(ts)
}

// Program is an admitted trigger, stored function or procedure.
type Program struct {
	// Statements has its SQL statements, and each of its expressions as a SELECT.
	Statements []*Statement
	// Calls has the procedures that it calls.
	Calls  []Routine
	Params int
}

// ParseProgram admits the text that SHOW CREATE gives for a trigger, function
// or procedure, along with the sql_mode that it was created under.
func ParseProgram(definition, sqlMode string) (*Program, error) {
	modes := strings.Split(sqlMode, ",")
	if slices.Contains(modes, "ORACLE") || slices.Contains(modes, "MSSQL") {
		return nil, errors.New("code created under sql_mode ORACLE or MSSQL cannot be checked")
	}
	kind, ts, err := splitDefinition(&lexer{
		program:            true,
		ansiQuotes:         slices.Contains(modes, "ANSI_QUOTES"),
		noBackslashEscapes: slices.Contains(modes, "NO_BACKSLASH_ESCAPES"),
	}, definition)
	if err != nil {
		return nil, err
	}
	r := &programReader{scopes: [][]string{nil}}
	if kind == "TRIGGER" {
		r.rest = ts.from(ts.find(0, "EACH") + 2)
	} else {
		r.rest = r.routineHead(kind, ts)
	}
	for len(r.rest) > 0 {
		if err := r.step(); err != nil {
			return nil, err
		}
	}
	return &r.Program, nil
}

// routineHead declares a routine's parameters, and gives its body.
func (r *programReader) routineHead(kind string, ts tokens) tokens {
	open := ts.find(0, "(")
	end := ts.find(open + 1)
	for _, param := range ts[min(open+1, end):end].list() {
		if r.Params++; param.at(0).is("IN", "OUT", "INOUT") {
			param = param[1:]
		}
		r.declare(param.at(0))
	}
	ts = ts.from(end + 1)
	if kind == "FUNCTION" {
		return ts.from(ts.find(0, "BEGIN", "RETURN", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR"))
	}
	for ts.at(0).kind == tokenString || ts.at(0).is("LANGUAGE", "SQL", "NOT", "DETERMINISTIC", "CONTAINS", "NO",
		"READS", "MODIFIES", "DATA", "SECURITY", "INVOKER", "DEFINER", "COMMENT") {
		ts = ts[1:]
	}
	return ts
}
