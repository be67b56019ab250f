package catalog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// word matches a token of SHOW CREATE TABLE, whose text the server writes in a
// fixed form. Version comments are left open, so their contents count.
var word = regexp.MustCompile("(?s)`(?:[^`]|``)*`|'(?:[^'\\\\]|\\\\.|'')*'|[\\w$\\x{80}-\\x{10FFFF}]+|\\S")

type words []string

// parseTable reads the text of SHOW CREATE TABLE.
func parseTable(name, ddl string) *table {
	all := words(word.FindAllString(ddl, -1))
	body, options := all.group()
	t := &table{name: name, engine: options.after("engine", "="), versioned: options.has("system", "versioning")}
	t.clocked = clockInTable.MatchString(ddl)
	if options.has("sequence", "=", "1") {
		t.engine = "SEQUENCE"
	}
	collation := options.collation("charset", "=")
	for _, item := range body.list() {
		switch strings.ToLower(item[0]) {
		case "primary", "unique", "key", "fulltext", "spatial":
			t.keys = append(t.keys, parseIndex(item))
		case "constraint", "check":
			t.addConstraint(item)
		default:
			if !item.has("period", "for") && !item.has("vector", "key") {
				t.addColumn(item, collation)
			}
		}
	}
	return t
}

func (t *table) addColumn(item words, tableCollation string) {
	attributes := item[1:].outer()
	c := &column{
		name: strings.ToLower(unquote(item[0])), dataType: strings.ToLower(item[1]),
		notNull: attributes.has("not", "null"), autoIncrement: attributes.has("auto_increment"),
		invisible: attributes.has("invisible"), generated: attributes.has("generated"), followsRow: attributes.has("on", "update"),
		oddFormat: attributes.has("compressed") || attributes.has("mariadb"), unsigned: attributes.has("unsigned"),
	}
	if strings.HasSuffix(c.dataType, "char") || strings.HasSuffix(c.dataType, "text") {
		if c.collation = attributes.collation("character", "set"); c.collation == "" {
			c.collation = tableCollation
		}
	}
	if c.generated {
		c.reads, t.calls = item[2:].names(), append(t.calls, item[2:].calls()...)
	} else {
		c.defaultCalls = item[2:].calls()
	}
	t.columns = append(t.columns, c)
}

func (t *table) addConstraint(item words) {
	i := item.index("references")
	switch {
	case i < 0:
		t.calls = append(t.calls, item[1:].calls()...)
	case item[i+2] == ".":
		t.parents, t.refers = append(t.parents, unquote(item[i+1])), append(t.refers, unquote(item[i+3]))
	default:
		t.refers = append(t.refers, unquote(item[i+1]))
	}
}

func parseIndex(item words) index {
	k := index{unique: item[:1].has("primary") || item[:1].has("unique")}
	parts, options := item.group()
	k.hashed = k.unique && options.has("using", "hash")
	k.wholePrimary = item[:1].has("primary") && !parts.has("(")
	for _, part := range parts.list() {
		if part[0] == "(" || part.has("without", "overlaps") {
			k.computed, k.columns = true, append(k.columns, part.names()...)
		} else {
			k.columns = append(k.columns, part[:1].names()...)
		}
	}
	return k
}

// walk calls visit with each word's index and the number of parentheses around it, until that gives false.
func (w words) walk(visit func(i, depth int) bool) {
	depth := 0
	for i, s := range w {
		if s == ")" {
			depth--
		}
		if !visit(i, depth) {
			return
		}
		if s == "(" {
			depth++
		}
	}
}

// group gives the words inside the first parentheses, and those after them.
func (w words) group() (inside, after words) {
	w.walk(func(i, depth int) bool {
		if depth == 0 && w[i] == ")" {
			inside, after = w[slices.Index(w, "(")+1:i], w[i+1:]
		}
		return inside == nil
	})
	return inside, after
}

// list cuts the words at each comma outside parentheses.
func (w words) list() (items []words) {
	start := 0
	w.walk(func(i, depth int) bool {
		if depth == 0 && w[i] == "," {
			items, start = append(items, w[start:i]), i+1
		}
		return true
	})
	return append(items, w[start:])
}

// outer gives the words outside parentheses.
func (w words) outer() (outer words) {
	w.walk(func(i, depth int) bool {
		if depth == 0 {
			outer = append(outer, w[i])
		}
		return true
	})
	return outer
}

func (w words) index(phrase ...string) int {
	for i := range len(w) - len(phrase) + 1 {
		if slices.EqualFunc(w[i:i+len(phrase)], phrase, strings.EqualFold) {
			return i
		}
	}
	return -1
}

func (w words) has(phrase ...string) bool { return w.index(phrase...) >= 0 }

// after gives the word that follows a phrase, or "".
func (w words) after(phrase ...string) string {
	if i := w.index(phrase...); i >= 0 && i+len(phrase) < len(w) {
		return w[i+len(phrase)]
	}
	return ""
}

// collation gives the collation named, or else the word after the given phrase.
func (w words) collation(charset ...string) string {
	return cmp.Or(w.after("collate", "="), w.after("collate"), w.after(charset...))
}

// names gives every word as a column's name.
func (w words) names() []string {
	names := make([]string, len(w))
	for i, s := range w {
		names[i] = strings.ToLower(unquote(s))
	}
	return names
}

// calls gives each word that stands before a parenthesis, and "@" for a variable.
func (w words) calls() (calls []string) {
	for i, s := range w {
		if s == "@" || i+1 < len(w) && w[i+1] == "(" {
			calls = append(calls, strings.ToLower(s))
		}
	}
	return calls
}

func unquote(name string) string {
	if name[0] != '`' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], "``", "`")
}

var clockInTable = regexp.MustCompile(`(?i)\b(time|timestamp|current_timestamp|versioning|check)\b|\b(DEFAULT|AS) \w*\(`)
