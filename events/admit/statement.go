// Package admit decides which SQL an intent may hold, from the text alone, and
// turns a statement and its arguments into the text that a server runs.
//
// A small lexer splits the text as the servers do, and refuses every spelling on
// which they and TiDB's parser disagree. The parser then reads those tokens, and
// the server gets the same ones. Checks that need the live schema are in package
// catalog, for which a Statement carries a summary of its syntax tree.
package admit

import (
	"strings"

	"github.com/lockstep/lockstep/events"
)

// Limits on one statement.
const (
	MaxBytes = events.MaxIntentBytes
	// MaxParentheses is how deep parentheses may nest.
	MaxParentheses = 64
	// MaxDepth is how deep operators and joins may nest. A run of ANDs or ORs counts once.
	MaxDepth = 250
	// MaxTables is how many different tables and functions a statement may name.
	MaxTables = 256
)

// Verb is the kind of a statement.
type Verb uint8

// The statements that an intent may hold.
const (
	Select Verb = iota
	Insert
	Update
	Delete
	Replace
)

func (v Verb) String() string {
	return [...]string{"SELECT", "INSERT", "UPDATE", "DELETE", "REPLACE"}[v]
}

// Table names a table or view. Schema is empty unless the text gives one.
type Table struct{ Schema, Name string }

// Routine names a function or procedure. Name is in lower case.
type Routine struct {
	Schema, Name string
	// Stored is set when the spelling rules out a built-in function.
	Stored bool
}

// Statement is an admitted statement. It is shared: never change one.
type Statement struct {
	Verb Verb
	// Tables has every table or view named, once.
	Tables []Table
	// Params is the number of ? marks.
	Params int
	// Sites has where each mark stands, or nil if nothing is known of that.
	Sites            []*Site
	UsesRand         bool
	UsesLastInsertID bool

	// Functions has the calls that are not built into every server.
	Functions []Routine
	// Volatile names a call whose result a replay cannot repeat, if there is one.
	Volatile string
	Spelling Spelling
	// Defaults has the columns whose default an expression or assignment asks for.
	Defaults []string
	// Write is nil for a SELECT.
	Write *Write
	// Choices has the places where the order of rows could show.
	Choices []Choice
	// Point is set if the text allows fusing.
	Point *Point
	// Sketch is set, and nothing else, for a statement that is known only by its tokens.
	Sketch *events.Sketch
	// Size estimates the bytes that keeping the statement takes.
	Size int

	// parts is the text around the ? marks.
	parts []string
	// counts has the indexes of the arguments that stand in a LIMIT.
	counts []int
	labels []label
}

// MayWrite reports whether the statement may change rows, if only through a stored function.
func (s *Statement) MayWrite() bool { return s.Verb != Select || len(s.Functions) > 0 }

// Spelling records the notations whose meaning depends on sql_mode.
type Spelling struct {
	DoubleQuotes bool // "text"
	Backslash    bool // a backslash in a string
	Pipes        bool // ||
	EmptyString  bool // ''
	BareNot      bool // NOT a = b
}

// IsOwnTable reports whether name is reserved for Lockstep's own tables.
func IsOwnTable(name string) bool { return strings.HasPrefix(strings.ToLower(name), "_lockstep_") }
