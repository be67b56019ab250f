// Package readable shows the log's events to people, with or without users' values.
package readable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// Hidden stands for what is not shown.
const Hidden = "(hidden)"

// Values says whether users' values are shown.
type Values bool

// SQL gives a statement, or its shape.
func (v Values) SQL(sql string) string {
	if v {
		return sql
	}
	masked, err := admit.Mask(sql)
	if err != nil {
		return Hidden
	}
	return masked
}

// StepSQL gives a step's text for SQL to show. If its client quoted otherwise than
// intents do, a value could else be taken for words, and be shown.
func (v Values) StepSQL(step *events.Step) string {
	if !bool(v) && (step.Dialect.NoBackslashEscapes || step.Dialect.ANSIQuotes) {
		return sqltext.Shape(step.SQL, step.Dialect)
	}
	return step.SQL
}

// Text is for free text, which may quote values anywhere.
func (v Values) Text(text string) string {
	if v || text == "" {
		return text
	}
	return Hidden
}

// Value gives an argument or a cell.
func (v Values) Value(value events.Value) events.Value {
	if v {
		return value
	}
	return events.Value{Kind: events.KindString, Text: Hidden}
}

// Error hides a message unless it is one of those that never quote a value.
func (v Values) Error(e *events.Error) *events.Error {
	if e == nil {
		return nil
	}
	shown := *e
	switch e.Code {
	case events.CodeExpectRows, events.CodeExpired, events.CodeTooLarge, events.CodeIDReused, events.CodeOverloaded:
	default:
		shown.Message = v.Text(e.Message)
	}
	return &shown
}

// Printable escapes what a terminal would act on or hide, line breaks included.
// It leaves a line of JSON meaning the same.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
