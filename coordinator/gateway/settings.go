package gateway

import (
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser/charset"
	"golang.org/x/text/encoding/charmap"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
)

const (
	shardCharset    = "utf8mb4"
	latin1Collation = 8
)

var (
	// In these, no byte of a character can be taken for a quote.
	clientCharsets = []string{shardCharset, "utf8mb3", "utf8", "ascii", "latin1", "binary"}
	// The gateway itself applies the modes that change where a token ends.
	textModes = []string{"ANSI", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES"}
	// Lockstep could not check statements in these dialects.
	foreignModes = []string{"ORACLE", "MSSQL", "DB2", "MAXDB", "POSTGRESQL", "MYSQL323", "MYSQL40", "EMPTY_STRING_IS_NULL", "SIMULTANEOUS_ASSIGNMENT"}
)

// forward sets a variable that shards apply. One of them checks the value now.
func (s *session) forward(a assignment) error {
	others := []string{a.name}
	if strings.HasSuffix(a.name, "_connection") { // each of these two sets the other
		others = []string{"character_set_connection", "collation_connection"}
	}
	for _, name := range others {
		delete(s.values, name)
	}
	s.settings = without(s.settings, others...)
	value := events.Value{}
	if !a.reset && (!strings.HasPrefix(a.name, "character_set") || !strings.EqualFold(a.value.Text, shardCharset)) {
		var err error
		if value, err = s.check(a); err != nil {
			return err
		}
		s.values[a.name] = value
		s.settings = append(s.settings, events.Setting{Name: a.name, Value: sqltext.Literal(forShards(a.name, value))})
	}
	switch modes := strings.Split(value.Text, ","); a.name {
	case "sql_mode":
		s.mode.ANSIQuotes, s.mode.NoBackslashEscapes = slices.Contains(modes, "ANSI_QUOTES"), slices.Contains(modes, "NO_BACKSLASH_ESCAPES")
	case "character_set_results":
		s.latin1Results = value.Text == "latin1"
	}
	return nil
}

// check gives a value as a server spells it.
func (s *session) check(a assignment) (events.Value, error) {
	if a.name == "character_set_results" {
		if a.value.IsNull() {
			return a.value, nil
		}
		return checkCharset(a.value.Text)
	}
	value, err := s.ask(s.anyShard(s.database), "@@"+a.name, []events.Setting{{Name: a.name, Value: sqltext.Literal(a.value)}})
	for mode := range strings.SplitSeq(value.Text, ",") {
		if a.name == "sql_mode" && slices.Contains(foreignModes, mode) {
			return value, refuse("the gateway reads only MySQL's dialect, so sql_mode cannot have %s", mode)
		}
	}
	return value, err
}

func forShards(name string, value events.Value) events.Value {
	if name != "sql_mode" {
		return value
	}
	modes := slices.DeleteFunc(strings.Split(value.Text, ","), func(mode string) bool { return slices.Contains(textModes, mode) })
	return text(strings.Join(modes, ","))
}

func checkCharset(name string) (events.Value, error) {
	if name = strings.ToLower(name); !slices.Contains(clientCharsets, name) {
		return events.Value{}, refuse("the gateway does not speak the character set %.32q; use utf8mb4, whatever the tables have", name)
	}
	return text(name), nil
}

func (s *session) setClientCharset(a assignment) error {
	if a.reset {
		a.value = text(shardCharset)
	}
	value, err := checkCharset(a.value.Text)
	s.values[a.name], s.mode.Latin1 = value, value.Text == "latin1"
	return err
}

// readNames reads the rest of SET NAMES.
func readNames(words *sqltext.Scanner) []assignment {
	t := words.Next()
	all := namesAssignments(t.Value(), t.Is("DEFAULT"))
	if words.Accept("COLLATE") {
		t = words.Next()
		all = append(all, assignment{name: "collation_connection", value: text(t.Value()), reset: t.Is("DEFAULT")})
	}
	return all
}

func namesAssignments(name string, reset bool) (all []assignment) {
	for _, variable := range []string{"character_set_client", "character_set_results", "character_set_connection"} {
		all = append(all, assignment{name: variable, value: text(name), reset: reset})
	}
	return all
}

// adoptCollation applies what a client asked for on connecting, without the help of a shard.
// Of the collation it takes only the character set, as drivers name one that the user never chose.
func (s *session) adoptCollation(id uint16) error {
	collation, err := charset.GetCollationByID(int(id))
	if err != nil || collation.CharsetName == shardCharset {
		return nil //nolint:nilerr // MySQL too takes its default for a collation that it does not know
	}
	name, err := checkCharset(collation.CharsetName)
	if err != nil {
		return err
	}
	for _, a := range namesAssignments(name.Text, false) {
		if s.values[a.name] = name; a.name != "character_set_client" {
			s.settings = append(s.settings, events.Setting{Name: a.name, Value: sqltext.Literal(name)})
		}
	}
	s.mode.Latin1, s.latin1Results = name.Text == "latin1", name.Text == "latin1"
	return nil
}

// encode spells the gateway's own text as the client wants results.
func (s *session) encode(text string) string {
	if !s.latin1Results {
		return text
	}
	var out []byte
	for _, r := range text {
		b, ok := charmap.Windows1252.EncodeRune(r)
		if !ok {
			b = '?'
		}
		out = append(out, b)
	}
	return string(out)
}
