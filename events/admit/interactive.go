package admit

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxInteractiveBytes bounds a statement that has a connection to itself.
const MaxInteractiveBytes = 64 << 20

// recentInteractive is apart from recent, as it has statements that no intent may hold.
var recentInteractive cache

// ParseInteractive is Parse for a statement that has a connection to itself. That
// may be far longer, and may say SKIP LOCKED or NOWAIT.
func ParseInteractive(sql string) (*Statement, error) {
	if st := recentInteractive.get(sql); st != nil {
		return st, nil
	}
	if len(sql) <= shortText {
		if st, err := Parse(sql); err == nil {
			return st, nil
		}
	}
	if len(sql) > longText {
		parsingLong.Lock()
		defer parsingLong.Unlock()
	}
	st, err := parseInteractive(sql)
	if err == nil && len(sql) <= MaxBytes {
		recentInteractive.put(sql, st)
	}
	return st, err
}

// shortText is the length up to which folding lists would save little.
const shortText = 2 << 10

func parseInteractive(sql string) (*Statement, error) {
	if len(sql) > 3*MaxInteractiveBytes { // bytes that came inline are spelled in hexadecimal
		return nil, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrTooLarge, len(sql), MaxInteractiveBytes)
	}
	if !utf8.ValidString(sql) {
		return nil, errors.New("the text is not UTF-8; pass binary values as arguments")
	}
	ts, err := splitFolded(sql)
	if err != nil {
		return nil, err
	}
	for ts.at(len(ts) - 1).is(";") {
		ts = ts[:len(ts)-1]
	}
	waitless := hideLockOptions(ts)
	st, err := analyze(ts)
	if err != nil {
		return nil, err
	}
	if waitless {
		st.Volatile = "SKIP LOCKED or NOWAIT"
	}
	st.parts, st.Size = splitAtParams(ts), 1024+3*len(sql)+16*len(ts)
	return st, nil
}

// hideLockOptions makes hints of SKIP LOCKED and NOWAIT: the server gets those, and the parser does not.
func hideLockOptions(ts tokens) (found bool) {
	for i := range ts {
		if !ts[i].is("FOR") || !ts.at(i+1).is("UPDATE", "SHARE") {
			continue
		}
		option := i + 2
		for ts.at(option).is("OF", ",") && ts.at(option+1).isName() {
			option += 2
		}
		if ts.at(option).is("SKIP") && ts.at(option+1).is("LOCKED") {
			ts[option].kind, ts[option+1].kind, found = tokenHint, tokenHint, true
		} else if ts.at(option).is("NOWAIT") {
			ts[option].kind, found = tokenHint, true
		}
	}
	return found
}

// Text is the statement with its ? marks.
func (s *Statement) Text() string { return strings.Join(s.parts, "?") }

// TableNames lists the tables and views that the text names.
func (s *Statement) TableNames() []string {
	names := make([]string, len(s.Tables))
	for i, table := range s.Tables {
		names[i] = table.Name
	}
	return names
}
