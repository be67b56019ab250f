package events_test

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

const transferJSON = `{"id":"order-1042","statements":[` +
	`{"shard":"a","sql":"UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?","args":[30,1,30],"expect_rows":1},` +
	`{"shard":"b","sql":"UPDATE account SET balance = balance + ? WHERE id = ?","args":[30,2],"expect_rows":1}]}`

const everyValueJSON = `{"id":"x","statements":[{"shard":"a","sql":"SELECT \"é\"\n",` +
	`"args":[null,true,false,-1.50e+3,18446744073709551617,"a\u0000b",{"base64":"/wA="}],"expect_rows":0}],` +
	`"mode":"twopc","not_after":"2030-01-31T12:00:00.5Z"}`

// faultyIntents all have the id x, after the fault where that is possible.
var faultyIntents = []struct {
	json, message string
	inStatement   bool
}{
	{`{"id":"x"}`, "no statements", false},
	{`{"statements":[],"id":"x"}`, "no statements", false},
	{`{"statements":{},"id":"x"}`, "statements must be an array", false},
	{`{"Statements":[],"id":"x"}`, `unknown field "Statements"`, false},
	{`{"id":"x","id":"y"}`, "duplicate", false},
	{`{"id":"x","statements":[{"shard":"a","sql":"s"}]} {}`, "more follows", false},
	{`{"id":"x","statements":[{"shard":"a","sql":"s"}]`, "bad JSON", false},
	{`{"id":"x",1:2}`, "bad JSON", false},
	{`{"mode":"fast","id":"x"}`, "unknown mode", false},
	{`{"publish":[{"subject":"s.*"}],"id":"x"}`, `publish[0]: subject "s.*" has a wildcard`, false},
	{`{"publish":[{"subject":"s"},{"subject":"s\r\nPUB t"}],"id":"x"}`, `publish[1]: subject "s\r\nPUB t" has white space`, false},
	{`{"publish":[{"subject":"$JS.API.INFO"}],"id":"x"}`, "belongs to NATS itself", false},
	{`{"publish":[{"subject":"s","body":1}],"id":"x"}`, `unknown field "body"`, false},
	{`{"not_after":"2030-01-31","id":"x"}`, "RFC 3339", false},
	{`{"not_after":"0001-01-01T00:00:00Z","id":"x"}`, "RFC 3339", false},
	{secondStatement(`"sql":" "`), "sql is missing", true},
	{secondStatement(`"sql":"s","sql":"t"`), "duplicate", true},
	{secondStatement("\"sql\":\"\xff\""), "invalid UTF-8", true},
	{secondStatement(`"sql":"\ud800"`), "surrogate", true},
	{secondStatement(`"expect":1`), `unknown field "expect"`, true},
	{secondStatement(`"expect_rows":-1`), "whole number", true},
	{secondStatement(`"expect_rows":1.5`), "whole number", true},
	{secondStatement(`"expect_rows":"1"`), "whole number", true},
	{secondStatement(`"args":1`), "args must be an array", true},
	{secondStatement(`"args":[1,[2]]`), "args[1]: a value must be", true},
	{secondStatement(`"args":[{}]`), "a value must be", true},
	{secondStatement(`"args":[{"base64":null}]`), "a value must be", true},
	{secondStatement(`"args":[{"base64":"","x":1}]`), "a value must be", true},
	{secondStatement(`"args":[{"base64":"!"}]`), "illegal base64", true},
	{secondStatement(`"args":[{"insert_id":-1}]`), "insert_id must be a whole number", true},
}

func secondStatement(fields string) string {
	return `{"statements":[{"shard":"a","sql":"s"}, {` + fields + `,"shard":"b"}],"id":"x"}`
}

func TestIntentKeepsEveryValueExactly(t *testing.T) {
	data := []byte(everyValueJSON)
	in, refused := events.DecodeIntent(data)
	require.Nil(t, refused)
	clear(data)
	require.Equal(t, []events.Value{
		{}, {Kind: events.KindBool, Text: "true"}, {Kind: events.KindBool, Text: "false"},
		{Kind: events.KindNumber, Text: "-1.50e+3"}, {Kind: events.KindNumber, Text: "18446744073709551617"},
		{Kind: events.KindString, Text: "a\x00b"}, {Kind: events.KindBytes, Text: "\xff\x00"},
	}, in.Statements[0].Args)

	encoded, err := events.EncodeIntent(&in)
	require.NoError(t, err)
	require.Equal(t, everyValueJSON, string(encoded))

	standard, err := json.Marshal(in)
	require.NoError(t, err)
	require.Equal(t, everyValueJSON, string(standard))
	var again events.Intent
	require.NoError(t, json.Unmarshal(standard, &again))
	require.Equal(t, in, again)
}

func TestDecodeIntentNamesTheFault(t *testing.T) {
	for _, c := range faultyIntents {
		in, refused := events.DecodeIntent([]byte(c.json))
		require.NotNil(t, refused, c.json)
		require.Equal(t, events.Intent{ID: "x"}, in, c.json)
		require.Equal(t, events.CodeInvalid, refused.Code, c.json)
		require.Contains(t, refused.Message, c.message, c.json)
		if c.inStatement {
			require.Equal(t, new(1), refused.Statement, c.json)
			require.Equal(t, "b", refused.Shard, c.json)
		}
	}
}

func TestDecodeIntentNeedsAValidID(t *testing.T) {
	const rest = `"statements":[{"shard":"a","sql":"s","args":null,"expect_rows":null}]}`
	long := `{"id":"` + strings.Repeat("x", events.MaxIDLength+1) + `",`
	for _, data := range []string{"", "null", "[]", "{" + rest, `{"id":"",` + rest, `{"id":"a.b",` + rest, `{"id":7,` + rest, long + rest} {
		in, refused := events.DecodeIntent([]byte(data))
		require.NotNil(t, refused, data)
		require.Empty(t, in.ID, data)
	}
	_, refused := events.DecodeDraft([]byte("{" + rest))
	require.Nil(t, refused)
}

func TestIntentLimits(t *testing.T) {
	withStatements := func(n int) string {
		return `{"statements":[` + strings.Repeat(`{"shard":"a","sql":"s"},`, n-1) + `{"shard":"a","sql":"s"}],"id":"x"}`
	}
	ofSize := func(n int) string { return strings.Repeat(" ", n-len(withStatements(1))) + withStatements(1) }
	for _, data := range []string{withStatements(events.MaxStatements), ofSize(events.MaxIntentBytes)} {
		_, refused := events.DecodeIntent([]byte(data))
		require.Nil(t, refused)
	}
	for _, data := range []string{withStatements(events.MaxStatements + 1), ofSize(events.MaxIntentBytes + 1)} {
		in, refused := events.DecodeIntent([]byte(data))
		require.Equal(t, events.CodeTooLarge, refused.Code)
		require.Equal(t, "x", in.ID)
	}
	_, refused := events.DecodeIntent([]byte(`{"id":"x","statements":[{"args":` + strings.Repeat("[", 500_000)))
	require.Equal(t, events.CodeInvalid, refused.Code)
}

func TestEncodeIntentRefusesWhatJSONWouldAlter(t *testing.T) {
	withArg := func(kind events.Kind, text string) events.Intent {
		return events.Intent{Statements: []events.Statement{{Args: []events.Value{{Kind: kind, Text: text}}}}}
	}
	for message, in := range map[string]events.Intent{
		"not a number":  withArg(events.KindNumber, "1,2"),
		"not a value":   withArg(events.KindBool, "yes"),
		"not UTF-8":     withArg(events.KindString, "\xff"),
		"too_large":     withArg(events.KindBytes, strings.Repeat("x", events.MaxIntentBytes)),
		"must be UTF-8": {Statements: []events.Statement{{SQL: "\xff"}}},
		"id must be":    {ID: "a b"},
		"not_after":     {NotAfter: time.Date(10_000, 1, 1, 0, 0, 0, 0, time.UTC)},
	} {
		_, err := events.EncodeIntent(&in)
		require.ErrorContains(t, err, message)
	}
}

func TestDecodeStatusRequest(t *testing.T) {
	request, refused := events.DecodeStatusRequest([]byte(`{"id": "a:1"}`))
	require.Nil(t, refused)
	require.Equal(t, "a:1", request.ID)
	for data, id := range map[string]string{`{}`: "", `x`: "", `{"id":"*"}`: "", `{"x":1,"id":"a"}`: "a", `{"id":"a"}}`: "a"} {
		request, refused = events.DecodeStatusRequest([]byte(data))
		require.NotNil(t, refused, data)
		require.Equal(t, id, request.ID, data)
	}
}

func TestOutcomeJSON(t *testing.T) {
	for text, outcome := range map[string]events.Outcome{
		`{"id":"x","state":"committed","results":[{"rows_affected":1,"last_insert_id":9007199254740992},` +
			`{"rows_affected":1,"last_insert_id":"18446744073709551615"},{"rows_affected":0,"columns":["c"],"rows":[]},` +
			`{"rows_affected":2,"columns":["c"],"rows":[[null],[7]]}]}`: {
			ID: "x", State: events.StateCommitted, Results: []events.Result{
				{RowsAffected: 1, LastInsertID: 1 << 53},
				{RowsAffected: 1, LastInsertID: math.MaxUint64},
				{Columns: []string{"c"}, Rows: [][]events.Value{}},
				{RowsAffected: 2, Columns: []string{"c"}, Rows: [][]events.Value{{{}}, {{Kind: events.KindNumber, Text: "7"}}}},
			},
		},
		`{"id":"x","state":"aborted","error":{"code":"sql","shard":"a","statement":0,"mysql_errno":1062,"message":"m"}}`: {
			ID: "x", State: events.StateAborted,
			Error: &events.Error{Code: events.CodeSQL, Shard: "a", Statement: new(0), MySQLErrno: 1062, Message: "m"},
		},
	} {
		require.Equal(t, text, string(events.EncodeOutcome(&outcome)))
		standard, err := jsonv1.Marshal(outcome) // as a user's program may
		require.NoError(t, err)
		require.Equal(t, text, string(standard))

		extended := []byte(strings.ReplaceAll(text, `{"`, `{"new":[{}],"`))
		decoded, err := events.DecodeOutcome(extended)
		require.NoError(t, err)
		require.Equal(t, outcome, decoded)
		var viaStandard events.Outcome
		require.NoError(t, jsonv1.Unmarshal(extended, &viaStandard))
		require.Equal(t, outcome, viaStandard)
	}
	_, err := events.DecodeOutcome([]byte(`{"stream":"s","seq":1}`))
	require.ErrorContains(t, err, "no state")
}

func TestWithoutRowsLeavesTheOriginal(t *testing.T) {
	full := events.Outcome{Results: []events.Result{{RowsAffected: 1, Columns: []string{"c"}, Rows: [][]events.Value{{{}}}}}}
	require.Equal(t, []events.Result{{RowsAffected: 1}}, full.WithoutRows().Results)
	require.Len(t, full.Results[0].Rows, 1)
}

func FuzzValueJSON(f *testing.F) {
	for kind := range uint8(6) {
		for _, text := range []string{"", "true", "0", "-0.10E-7", "007", "1.", "1e", "1e+", "-", "é\u2028<\x7f\xff\xc3", "\"\\\b\f\n\r\t\x01"} {
			f.Add(kind, text)
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, text string) {
		if events.Kind(kind) == events.KindInsertID {
			return // no row has one
		}
		value := events.Value{Kind: events.Kind(kind), Text: text}
		withRow := func(row ...events.Value) []byte {
			return events.EncodeOutcome(&events.Outcome{
				State: events.StateCommitted, Results: []events.Result{{Rows: [][]events.Value{row}}}, Error: &events.Error{Message: text},
			})
		}
		require.Equal(t, len(withRow(value))-len(withRow()), value.JSONSize())
		_, err := events.DecodeOutcome(withRow(value))
		require.NoError(t, err)
	})
}

func TestJSONSizeDoesNotAllocate(t *testing.T) {
	for kind := range events.KindBytes + 1 {
		value := events.Value{Kind: kind, Text: strings.Repeat("1", 100)}
		require.Zero(t, testing.AllocsPerRun(10, func() { value.JSONSize() }))
	}
}

func FuzzDecodeIntent(f *testing.F) {
	f.Add([]byte(transferJSON))
	f.Add([]byte(everyValueJSON))
	for _, c := range faultyIntents {
		f.Add([]byte(c.json))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		before := bytes.Clone(data)
		in, refused := events.DecodeIntent(data)
		require.Equal(t, before, data)
		if refused != nil {
			require.True(t, in.ID == "" || events.ValidID(in.ID))
			require.Less(t, len(refused.Message), 4096)
			return
		}
		require.True(t, jsontext.Value(data).IsValid())
		in.NotAfter = time.Time{} // its zone is not kept
		encoded, err := events.EncodeIntent(&in)
		require.NoError(t, err)
		again, refused := events.DecodeIntent(encoded)
		require.Nil(t, refused)
		require.Equal(t, in, again)
	})
}

func BenchmarkJSON(b *testing.B) {
	intentJSON := []byte(transferJSON)
	in, _ := events.DecodeIntent(intentJSON)
	outcome := events.Outcome{ID: in.ID, State: events.StateCommitted, Results: []events.Result{{RowsAffected: 1}, {RowsAffected: 1}}}
	outcomeJSON := events.EncodeOutcome(&outcome)
	for name, run := range map[string]func(){
		"DecodeIntent":           func() { _, _ = events.DecodeIntent(intentJSON) },
		"EncodeIntent":           func() { _, _ = events.EncodeIntent(&in) },
		"DecodeIntentByLibrary":  func() { _ = json.Unmarshal(intentJSON, new(events.Intent), json.RejectUnknownMembers(true)) },
		"EncodeIntentByLibrary":  func() { _, _ = json.Marshal(&in) },
		"DecodeOutcome":          func() { _, _ = events.DecodeOutcome(outcomeJSON) },
		"EncodeOutcome":          func() { events.EncodeOutcome(&outcome) },
		"DecodeOutcomeByLibrary": func() { _ = json.Unmarshal(outcomeJSON, new(events.Outcome)) },
		"EncodeOutcomeByLibrary": func() { _, _ = json.Marshal(&outcome) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
		})
	}
}
