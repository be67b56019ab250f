package admit

import (
	"database/sql"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(m) }

func value(kind events.Kind, text string) events.Value { return events.Value{Kind: kind, Text: text} }

func numeral(text string) events.Value { return value(events.KindNumber, text) }

// evaluate gives what a real server answers to a SELECT of one value.
func evaluate(t *testing.T, text string, args ...events.Value) (result sql.NullString) {
	require.Nil(t, Check(&events.Intent{Statements: []events.Statement{{SQL: text, Args: args}}}))
	st, err := Parse(text)
	require.NoError(t, err)
	require.NoError(t, mysqld.Shared(t).Admin().QueryRow(string(st.AppendSQL(nil, args))).Scan(&result), text)
	return result
}

func TestTextAndBytesArriveUnchanged(t *testing.T) {
	var ascii, bytes []byte
	for b := range 256 {
		ascii, bytes = append(ascii, byte(b/2)), append(bytes, byte(b))
	}
	for _, text := range []string{"", string(ascii), `\`, `\'`, "'; COMMIT; -- ", "é😀뼧", "?", `\0\n\%\_`, "/*! 1 */", strings.Repeat(`'\`, 50_000)} {
		assert.Equal(t, sql.NullString{String: text, Valid: true}, evaluate(t, "SELECT ?", value(events.KindString, text)))
	}
	for _, text := range []string{"", string(bytes), "\xbf'"} {
		assert.Equal(t, sql.NullString{String: text, Valid: true}, evaluate(t, "SELECT ?", value(events.KindBytes, text)))
	}
	assert.False(t, evaluate(t, "SELECT ?", events.Value{}).Valid)
}

func TestNumbersAreExact(t *testing.T) {
	long := strings.Repeat("9", 35) + "." + strings.Repeat("1", 30)
	for text, want := range map[string]string{
		"9007199254740993": "9007199254740993", "18446744073709551615": "18446744073709551615",
		"-9223372036854775808": "-9223372036854775808", "0.10": "0.10", long: long, "0e9": "0",
		"9.007199254740993e15": "9007199254740993", "-1E-3": "-0.001", "1e+2": "100",
	} {
		assert.Equal(t, want, evaluate(t, "SELECT ?", numeral(text)).String, text)
	}
}

func TestArgumentsKeepToTheirPlace(t *testing.T) {
	for _, c := range []struct {
		sql  string
		arg  events.Value
		want string
	}{
		{"SELECT 1-?", numeral("-1"), "2"},
		{"SELECT 1--?", numeral("1"), "2"},
		{"SELECT 1-/**/- ?", numeral("1"), "2"},
		{"SELECT?e1", numeral("1"), "1"},
		{"SELECT?AND 1", value(events.KindBool, "true"), "1"},
		{"SELECT CONCAT('?', ?) AS `?` -- ?", value(events.KindString, "a"), "?a"},
		{"SELECT 1 LIMIT ?", numeral("1e1"), "1"},
		{"SELECT ? = POW(10, 100)", numeral("1e100"), "1"},
		{"SELECT ? + 0", value(events.KindBytes, "12"), "12"},
	} {
		assert.Equal(t, c.want, evaluate(t, c.sql, c.arg).String, c.sql)
	}
}

func TestCheckNamesStatementAndCause(t *testing.T) {
	for _, c := range []struct {
		sql, cause string
		arg        events.Value
		code       events.Code
	}{
		{"SELECT ?, ?", "2 ? marks, but there are 1", numeral("1"), events.CodeInvalid},
		{"SELECT ?", "not a number", numeral("1; COMMIT"), events.CodeInvalid},
		{"SELECT ?", "65 digits", numeral(strings.Repeat("9", 66)), events.CodeInvalid},
		{"SELECT ?", "not UTF-8", value(events.KindString, "\xbf"), events.CodeInvalid},
		{"SELECT ?", "not a boolean", value(events.KindBool, "1"), events.CodeInvalid},
		{"SELECT 1 LIMIT ?", "LIMIT", numeral("-1"), events.CodeInvalid},
		{"SELECT 1 LIMIT ?", "LIMIT", value(events.KindString, "1"), events.CodeInvalid},
		{fill("SELECT ", "(", ""), "nest", numeral("1"), events.CodeTooLarge},
	} {
		refusal := Check(&events.Intent{Statements: []events.Statement{{SQL: "SELECT 1"}, {Shard: "b", SQL: c.sql, Args: []events.Value{c.arg}}}})
		require.NotNil(t, refusal, c.cause)
		assert.Regexp(t, "^statement 1: .*"+regexp.QuoteMeta(c.cause), refusal.Message)
		assert.Equal(t, events.Error{Code: c.code, Shard: "b", Statement: new(1), Message: refusal.Message}, *refusal)
	}
}
