package admit

import (
	"errors"
	"slices"
	"strings"
)

// longLiteral is the length above which a literal's value is of no interest.
const longLiteral = 24

// outline is a statement as TiDB's parser gets it: the same tokens, minus the
// clauses that it cannot read and that can hold neither a table nor a call.
type outline struct {
	text []byte
	// params has the offset in text of each ? mark.
	params  []int
	selects int
	// calls has each name that stands before a parenthesis. It is true if the
	// spelling makes the server look for a stored function.
	calls map[string]bool
	// renamesColumns is set if a row alias has a column list.
	renamesColumns bool
}

func newOutline(ts tokens) (*outline, error) {
	o := &outline{calls: map[string]bool{}}
	return o, o.add(o.withoutRowAlias(ts))
}

func (o *outline) add(ts tokens) error {
	for i := 0; i < len(ts); i++ {
		t := ts[i]
		if t.spaced {
			o.text = append(o.text, ' ')
		}
		if t.isName() && ts.at(i+1).is("(") {
			name := strings.ToLower(t.name())
			o.calls[name] = o.calls[name] || t.kind == tokenName || ts[i+1].spaced && tightFunctions[name]
		}
		if t.is("JSON_TABLE", "JSON_VALUE") && ts.at(i+1).is("(") {
			end := ts.find(i + 2)
			if err := o.addJSON(t, ts[i+2:end]); err != nil {
				return err
			}
			i = end
			continue
		}
		o.addToken(ts.at(i-1), t, ts.at(i+1))
	}
	return nil
}

func (o *outline) addToken(before, t, after token) {
	text := t.text
	switch {
	case t.kind == tokenHint, after.kind == tokenString && t.kind == tokenWord && text[0] == '_':
		text = " " // the parser knows few character sets, and other hints
	case before.is("COLLATE") && (t.isName() || t.kind == tokenString):
		text = " utf8mb4_bin "
	case t.kind == tokenName:
		text = string(AppendName(nil, t.name()))
		if before.kind == tokenName {
			text = " " + text
		}
	case t.kind == tokenString && (len(text) > longLiteral || strings.Contains(text, `\`)):
		text = " '_' "
	case t.kind == tokenNumber && len(text) > longLiteral && t.isBits():
		text = " X'00' " // a character set may stand before it
	case t.kind == tokenNumber && len(text) > longLiteral:
		text = " 0.5 "
	case t.is("-") && before.is("-"):
		text = " -"
	case t.is("?"):
		o.params = append(o.params, len(o.text))
	case t.is("SELECT"):
		o.selects++
	}
	o.text = append(o.text, text...)
}

// addJSON adds JSON_TABLE or JSON_VALUE without the clauses after the path,
// where the servers take only types and literals.
func (o *outline) addJSON(name token, args tokens) error {
	open, clauses, end := name.text+"(", len(args), ")"
	if comma := args.find(0, ","); args.at(comma+1).kind == tokenString &&
		args.at(comma+2).is("COLUMNS", "RETURNING", "NULL", "ERROR", "DEFAULT") {
		clauses = comma + 2
	}
	if slices.ContainsFunc(args[clauses:], func(t token) bool { return t.is("?", "SELECT", "TABLE", ";") }) {
		return errors.New(name.text + " takes only literals after its path")
	}
	if name.is("JSON_TABLE") && clauses < len(args) {
		open, end = " (SELECT ", " UNION ALL SELECT 0)"
		o.selects += 2
	}
	o.text = append(o.text, open...)
	err := o.add(args[:clauses])
	o.text = append(o.text, end...)
	return err
}

// withoutRowAlias drops "AS new (a, b)" from INSERT … VALUES.
func (o *outline) withoutRowAlias(ts tokens) tokens {
	if !ts.at(0).is("INSERT") {
		return ts
	}
	as := ts.find(0, "AS", "SELECT", "WITH", "TABLE", "UPDATE")
	if !ts.at(as).is("AS") || !ts.at(as+1).isName() {
		return ts
	}
	end := as + 2
	if ts.at(end).is("(") {
		for end++; ts.at(end).isName() && ts.at(end+1).is(","); {
			end += 2
		}
		if !ts.at(end).isName() || !ts.at(end+1).is(")") {
			return ts
		}
		end, o.renamesColumns = end+2, true
	}
	if end < len(ts) && !ts[end].is("ON") {
		return ts
	}
	return slices.Concat(ts[:as], tokens{{kind: tokenHint}}, ts[end:])
}
