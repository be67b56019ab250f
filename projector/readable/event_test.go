package readable

import (
	"encoding/json/jsontext"
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestValuesAreHiddenUnlessAskedForAndNeverActOnATerminal(t *testing.T) {
	const secret = "secret\x1b[2J\u009b\u202e\x7f\U000e0001"
	value, sql := events.Value{Kind: events.KindString, Text: secret}, "SELECT '"+secret+"' /* secret */"
	failure := &events.Error{Code: events.CodeSQL, Message: "Duplicate entry '" + secret + "'"}
	statement := func(s events.Statement) events.Event {
		return &events.Group{Transactions: []events.Transaction{{Statements: []events.Statement{s}}}}
	}
	report := func(r events.Report) events.Event {
		return &events.Decision{Votes: []events.Vote{{Reports: []events.Report{r}}}}
	}
	redo := func(q events.Query) events.Event {
		return &events.Vote{Redo: string(events.AppendStep(nil, &events.Step{Query: q}))}
	}
	for _, event := range []events.Event{
		statement(events.Statement{SQL: sql}),
		statement(events.Statement{SQL: "SELECT 'not closed " + secret}),
		statement(events.Statement{Args: []events.Value{value}}),
		&events.Group{Transactions: []events.Transaction{{Publish: []events.Publication{{Data: secret}}}}},
		&events.Group{Plan: events.Plan{{Fate: events.FateAborted, Error: failure}}},
		report(events.Report{Failure: failure}),
		report(events.Report{Stored: &events.Stored{Error: failure}}),
		report(events.Report{Results: []events.Result{{Rows: [][]events.Value{{value}}}}}),
		report(events.Report{Results: []events.Result{{Columns: []string{secret}}}}),
		redo(events.Query{SQL: sql}),
		redo(events.Query{SQL: `DO 'a\', 'secret', 'b\'`, Protocol: events.ViaText, Dialect: events.Dialect{NoBackslashEscapes: true}}),
		redo(events.Query{Protocol: events.ViaPrepared, Params: 1, Bound: "\x00\x01\xfe\x00\x06secret"}),
		redo(events.Query{Protocol: events.ViaPrepared, Params: 1, Bound: "\x00\x01\xfe\x00", LongData: []string{"\x00\x00secret"}}),
		redo(events.Query{Protocol: events.ViaText, Settings: []events.Setting{{Name: "x", Value: secret}}}),
		&events.Redo{Data: secret},
		&events.Failed{Evidence: secret},
	} {
		for _, values := range []Values{false, true} {
			entry := values.Entry(events.Record{Event: event})
			text, err := entry.Text()
			require.NoError(t, err)
			line, err := entry.JSON()
			require.NoError(t, err)
			require.True(t, jsontext.Value(line).IsValid(), line)
			for _, shown := range []string{text, line} {
				require.Equal(t, bool(values), strings.Contains(shown, "secret"), shown)
				require.False(t, strings.ContainsFunc(shown, func(r rune) bool { return !unicode.IsPrint(r) }), shown)
			}
		}
	}
}

func TestAnEntryNamesItsFields(t *testing.T) {
	text, err := Values(false).Entry(events.Record{Position: events.At(9, 1), Event: &events.Decision{
		Round: events.Round{GTID: events.At(7, 0), N: 1}, Verdict: events.NextRound, Plan: events.Plan{{Fate: events.FateDeferred}},
	}}).Text()
	require.NoError(t, err)
	require.Contains(t, text, `verdict="next_round" plan=[{"intent":0,"fate":"deferred"}]`)
	require.Equal(t, "UPDATE t1 SET a = -?, b = ? WHERE c <= ? AND d = ?", Values(false).SQL("UPDATE t1 SET a = -1.5e3, b = x'ab' WHERE c <= ? AND d = \"x\" -- y"))
	require.Equal(t, []string{"gtid", "sql_mode", "last_insert_id", "xa"}, []string{snake("GTID"), snake("SQLMode"), snake("LastInsertID"), snake("XA")})
}
