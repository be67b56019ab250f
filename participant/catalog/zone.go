package catalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// ZoneUse says how a statement's effect may depend on time zones. Each field names
// something in it that shows so, or is empty if it surely does not.
type ZoneUse struct {
	// Rules is set if it needs more of the session's zone than the offset at the clock.
	Rules string
	// Nearby is set if it turns the clock's local time into a TIMESTAMP, or compares it with
	// one. The offset at the clock does for that, unless it is about to change, or just has.
	Nearby string
	// System and Tables are set if it may name the server's own zone, or one in its time zone tables.
	System, Tables string
}

var (
	// textWord is word for text that people wrote. Hints and version comments are left open.
	textWord = regexp.MustCompile(`(?s:"(?:[^"\\]|\\.)*"|/\*(?:[^+!].*?)??\*/)|(?:--\s|#)[^\n]*|` + word.String())
	// onlyOffset matches a string like '+05:30', and endsInOffset also a time that has one.
	onlyOffset   = regexp.MustCompile(`^['"][+-]\d\d?:\d\d['"]$`)
	endsInOffset = regexp.MustCompile(`[+-]\d\d?:\d\d\s*['"]$`)

	zoneFunctions = []string{"from_unixtime", "unix_timestamp"}
	timeTypes     = []string{"date", "time", "datetime"}
	// timeWord matches the functions and operators that take a time.
	timeWord = regexp.MustCompile(`^(\w*(date|time|day|week|month|year)\w*|` +
		`hour|minute|(micro)?second|to_seconds|quarter|extract|interval|convert_tz)$`)
	clockFunctions = []string{"now", "current_timestamp", "localtime", "localtimestamp"}
)

// ZoneUse reads a statement, and all that it can reach. It goes by words alone, and
// so errs only towards finding a use. That is slow: it is for a replay in another zone.
func (p *Pins) ZoneUse(st *admit.Statement, args []events.Value) (ZoneUse, error) {
	view, err := p.pin("", []*admit.Statement{st})
	if err != nil {
		return ZoneUse{}, err
	}
	r := zoneReader{nameCase: p.opts.NameCase}
	var texts []words
	for _, o := range view.verdicts[st].uses {
		switch {
		case o.table != nil:
			r.readTable(o.table)
		case o.view != nil || o.program != nil:
			shown, err := p.q.Query(o.shows[0])
			if err != nil {
				return ZoneUse{}, err
			}
			texts = append(texts, splitText(definition(o, shown[0]), nil))
		}
	}
	for _, text := range append(texts, r.readInsert(st, splitText(st.Text(), args))) {
		r.readText(text)
	}
	// MySQL takes an offset in any text that it reads as a time, and converts that to the session's zone.
	if r.text != "" && r.usesTime && !p.opts.MariaDB {
		r.needsRules(fmt.Sprintf("column %.64q, whose text may be read as a time with an offset,", r.text))
	}
	return r.ZoneUse, nil
}

func definition(o *object, shown resultSet) string {
	if o.view != nil {
		return shown[0][1].Text
	}
	return shown[0][2].Text
}

// splitText gives a text's words in lower case, without comments, and with arguments for its ? marks.
func splitText(text string, args []events.Value) (all words) {
	for _, w := range textWord.FindAllString(strings.ToLower(text), -1) {
		switch {
		case w == "?" && len(args) > 0:
			all, args = append(all, "'"+strings.ToLower(args[0].Text)+"'"), args[1:]
		case !strings.HasPrefix(w, "/*") && !strings.HasPrefix(w, "--") && w[0] != '#':
			all = append(all, w)
		}
	}
	return all
}

type zoneReader struct {
	ZoneUse
	nameCase sqltext.NameCase
	tables   []*table
	// stamps names the TIMESTAMP columns, whose values are converted whenever they are read or given.
	stamps []string
	// text names a column of text that is read, and usesTime says that something could take it for a time.
	text     string
	usesTime bool
}

func (r *zoneReader) needsRules(what string) { r.Rules = cmp.Or(r.Rules, what) }

func (r *zoneReader) readTable(t *table) {
	r.tables, r.stamps = append(r.tables, t), append(r.stamps, t.stamps()...)
	what, calls := fmt.Sprintf("an expression in the definition of table %.64q", t.name), slices.Clone(t.calls)
	for _, c := range t.columns {
		calls = append(calls, c.defaultCalls...)
	}
	if slices.Contains(calls, "convert_tz") {
		r.System, r.Tables = what, what
	}
	// A default that is an expression shows as a call.
	computesDefault := slices.Contains(calls, "default") && len(t.stamps()) > 0
	if t.generatedByZone() != nil || computesDefault || callsZoneFunction(calls) {
		r.needsRules(what)
	}
}

func callsZoneFunction(names []string) bool {
	return slices.ContainsFunc(zoneFunctions, func(f string) bool { return slices.Contains(names, f) })
}

func (t *table) stamps() (names []string) {
	for _, c := range t.columns {
		if c.dataType == "timestamp" {
			names = append(names, c.name)
		}
	}
	return names
}

// generatedByZone gives a generated column whose value may depend on the session's time zone, or nil.
func (t *table) generatedByZone() *column {
	stamps := t.stamps()
	return t.find(func(c *column) bool {
		return c.generated && (c.dataType == "timestamp" || callsZoneFunction(c.reads) ||
			slices.ContainsFunc(stamps, func(name string) bool { return slices.Contains(c.reads, name) }))
	})
}

// readInsert checks what an INSERT gives to TIMESTAMP columns by position. It gives the words that are left to read.
func (r *zoneReader) readInsert(st *admit.Statement, text words) words {
	if st.Verb != admit.Insert && st.Verb != admit.Replace {
		return text
	}
	target := r.nameCase.Fold(st.Write.Scan.Sources[0].Table.Name)
	i := slices.IndexFunc(r.tables, func(t *table) bool { return t.name == target })
	if i < 0 {
		return text
	}
	columns, stamps := st.Write.Columns, r.tables[i].stamps()
	if len(columns) == 0 {
		columns = r.tables[i].visible()
	}
	rows, rest := text.insertedRows()
	for i, name := range columns {
		hasOther := func(row []words) bool { return i < len(row) && !row[i].isClock() }
		onlyClock := rows != nil && !slices.ContainsFunc(rows, hasOther)
		switch {
		case rows == nil && len(st.Write.Columns) > 0: // the text names it
		case !slices.Contains(stamps, name):
			r.usesTime = r.usesTime || !onlyClock && r.hasColumn(name, (*column).isTime)
		case onlyClock:
			r.Nearby = stampColumn(name)
		default:
			r.needsRules(stampColumn(name))
		}
	}
	return rest
}

func stampColumn(name string) string { return fmt.Sprintf("TIMESTAMP column %.64q", name) }

// insertedRows gives the rows after an INSERT's VALUES, if it has that, and the words from there on.
func (w words) insertedRows() (rows [][]words, rest words) {
	start := len(w)
	w.walk(func(i, depth int) bool {
		if depth == 0 && (w.is(i, "set", "select") || w.is(i, "values", "value") && !w.is(i-1, "into", ".")) {
			start = i
		}
		return start == len(w)
	})
	if !w.is(start, "values", "value") || !w.is(start+1, "(") {
		return nil, w
	}
	for more := w[start:]; more.is(0, "values", "value", ",") && more.is(1, "("); {
		var row words
		row, more = more.group()
		rows = append(rows, row.list())
	}
	return rows, w[start:]
}

func (r *zoneReader) readText(text words) {
	zoneArgs := map[*string]bool{}
	for i, w := range text {
		name := strings.Trim(w, "`\"") // under ANSI_QUOTES, stored code has names in double quotes
		r.readConversion(text, i, name)
		switch {
		case name == "convert_tz" && text.is(i+1, "("):
			args, _ := text[i:].group()
			for _, zone := range args.list()[1:] {
				r.readZone(zone)
				if len(zone) == 1 {
					zoneArgs[&zone[0]] = true
				}
			}
		case name == "time_zone" && text.is(i-2, "set_var"):
			r.System, r.Tables = "a SET_VAR hint", "a SET_VAR hint"
		case slices.Contains(zoneFunctions, name) && text.is(i+1, "(") && !text.is(i+2, ")"):
			r.needsRules(strings.ToUpper(name) + "()")
		case endsInOffset.MatchString(w) && !zoneArgs[&text[i]]:
			r.needsRules("a time with an offset")
		case slices.Contains(r.stamps, name) && text.meetsClock(i):
			r.Nearby = stampColumn(name)
		case slices.Contains(r.stamps, name):
			r.needsRules(stampColumn(name))
		case len(r.stamps) > 0 && (w == "*" && text.is(i+1, "from", ",") || text.is(i, "natural", "table")):
			r.needsRules(stampColumn(r.stamps[0]))
		}
	}
}

// readConversion notes whether the word at i may be one side of a conversion from text to a time.
func (r *zoneReader) readConversion(text words, i int, name string) {
	call := text.is(i+1, "(") && !text.is(i+2, ")") && !slices.Contains(clockFunctions, name)
	cast := text.is(i-1, "as", ",", "returning") && text.is(i+1, ")")
	if timeWord.MatchString(name) && (call || cast || name == "interval") ||
		r.hasColumn(name, (*column).isTime) && !text.meetsClock(i) {
		r.usesTime = true
	}
	// A column that is assigned to, or compared with a string, stays text.
	assigned := text.is(i+1, "=") && text.is(i-1, "set")
	compared := text.is(i+1, "=", "like") && i+2 < len(text) && text[i+2][0] == '\''
	if r.hasColumn(name, (*column).isText) && !assigned && !compared || name == "*" && text.is(i+1, "from", ",") {
		r.text = name
	}
}

func (r *zoneReader) hasColumn(name string, holds func(*column) bool) bool {
	return slices.ContainsFunc(r.tables, func(t *table) bool { return t.column(name) != nil && holds(t.column(name)) })
}

func (c *column) isTime() bool { return slices.Contains(timeTypes, c.dataType) }

func (c *column) isText() bool { return c.isString() || c.dataType == "json" }

// readZone reads an argument of CONVERT_TZ.
func (r *zoneReader) readZone(zone words) {
	const what = "CONVERT_TZ()"
	switch literal := len(zone) == 1 && zone[0][0] == '\''; {
	case literal && onlyOffset.MatchString(zone[0]):
	case literal && zone[0] == "'system'":
		r.System = what
	case literal:
		r.Tables = what
	default:
		r.System, r.Tables = what, what
	}
}

// meetsClock reports whether the column at i is just given the clock, or compared with it.
func (w words) meetsClock(i int) bool {
	before, start := i-1, i+1
	for w.is(before, ".") {
		before -= 2
	}
	for w.is(start, "=", "<", ">") {
		start++
	}
	if start == i+1 || !w.is(before, "set", "update", "where", "on", "and", "or", ",", "(") {
		return false
	}
	const longest = len("now(6)")
	for end := start + 1; end <= min(start+longest, len(w)); end++ {
		ends := end == len(w) || w.is(end, ",", ")", "where", "and", "or", "order", "limit", "on")
		if ends && w[start:end].isClock() {
			return true
		}
	}
	return false
}

// isClock reports whether the words are NOW() or the like, or leave the value to the server.
func (w words) isClock() bool {
	if len(w) == 1 {
		return w.is(0, "null", "default") || w.is(0, clockFunctions[1:]...)
	}
	return w.is(0, clockFunctions...) && w.is(1, "(") && len(w) <= 4 && w.is(len(w)-1, ")")
}

// is reports whether there is a word at i, and it is one of some.
func (w words) is(i int, some ...string) bool {
	return 0 <= i && i < len(w) && slices.Contains(some, w[i])
}
