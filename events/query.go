package events

import (
	"slices"
	"strings"
)

// Query is a statement as a client sent it, with all of its session's state that it may depend on.
type Query struct {
	// SQL is in the client's character set.
	SQL      string
	Dialect  Dialect
	Protocol Protocol
	// Params counts the ? marks, and Bound gives them values as the Protocol does.
	Params int
	Bound  string
	// LongData has the body of each COM_STMT_SEND_LONG_DATA, from the parameter's number on.
	LongData []string
	// Settings are sorted by name.
	Settings []Setting
	// FoundRows says that the client counts the rows that an UPDATE finds, not those that it changes.
	FoundRows    bool
	LastInsertID uint64
}

// Protocol is how a statement and its parameters reach the server.
type Protocol uint8

// The protocols.
const (
	// ViaLiterals is that of log format 1: the Args of a Step are written into its SQL.
	ViaLiterals Protocol = iota
	// ViaText is COM_QUERY.
	ViaText
	// ViaPrepared is COM_STMT_EXECUTE. Bound is its body from the bitmap of NULLs on, always with the types.
	ViaPrepared
	// ViaExecute is EXECUTE … USING. Bound is the list of variables.
	ViaExecute
)

// Dialect is what changes where a server finds the tokens of a text.
type Dialect struct {
	// Version is the server's, as versioned comments spell it.
	Version                        int
	MariaDB                        bool
	ANSIQuotes, NoBackslashEscapes bool
	Encoding                       Encoding
}

// Encoding is the class of a client's character set.
type Encoding uint8

// The encodings. In none can a byte of a longer character be taken for a quote.
const (
	UTF8 Encoding = iota
	Latin1
	OtherEncoding
)

// Setting is a session variable. Value is SQL that means the same in every sql_mode.
// A user variable's Name starts with @.
type Setting struct{ Name, Value string }

// WithSetting gives a copy of a sorted list, in which a variable has a value.
func WithSetting(settings []Setting, name, value string) []Setting {
	i, found := findSetting(settings, name)
	rest := settings[i:]
	if found {
		rest = rest[1:]
	}
	return slices.Concat(settings[:i], []Setting{{name, value}}, rest)
}

// SettingOf gives a variable's value in a sorted list, or "".
func SettingOf(settings []Setting, name string) string {
	if i, found := findSetting(settings, name); found {
		return settings[i].Value
	}
	return ""
}

func findSetting(settings []Setting, name string) (int, bool) {
	return slices.BinarySearchFunc(settings, name, func(s Setting, name string) int { return strings.Compare(s.Name, name) })
}

// Sketch is what the tokens of a statement tell of it.
type Sketch struct {
	// Reads and Writes have its tables and views.
	Reads, Writes []string
	// Functions and Procedures have the stored routines that it may call.
	Functions, Procedures []string
	// Variables has the user variables that it names, and Settings the system variables that it may set.
	Variables, Settings []string
	Traits              Traits
}

// Traits is a set of things that a statement may do.
type Traits uint32

// The traits.
const (
	Inserts Traits = 1 << iota
	Updates
	Deletes
	// LocksRows is FOR UPDATE and its kind.
	LocksRows
	// Assigns says that its user variables may change.
	Assigns
	// UsesInsertID is LAST_INSERT_ID(), and SetsInsertID that with an argument.
	UsesInsertID
	SetsInsertID
	UsesRand
	// UsesClock is NOW() and its kind, and whatever could give a TIME, which takes today's date where a date is wanted.
	UsesClock
	// CountsRows is SQL_CALC_FOUND_ROWS.
	CountsRows
	// NamesLocks is GET_LOCK() and its kind.
	NamesLocks
	// Temporary creates or drops a temporary table.
	Temporary
	// Commits is stored code that ends transactions, or has DDL.
	Commits
	// Uploads is LOAD DATA.
	Uploads
	// Inspects reads information_schema.
	Inspects

	// Changes is any change of rows.
	Changes = Inserts | Updates | Deletes
)

// Has reports whether it has any of the others.
func (t Traits) Has(others Traits) bool { return t&others != 0 }

// Step is a statement that wrote, as the redo log has it.
type Step struct {
	Query
	// Args has the values of its parameters. Only ViaLiterals stores them as such.
	Args []Value `format:"-"`
	// Clock is what NOW() gave, in microseconds since 1970, and Seed determines RAND().
	Clock int64
	Seed  uint64
	Counts
	// Generated says that the server drew InsertID.
	Generated bool
	// Partial says that the step does not tell all that happened. It may have read a file, called
	// a procedure or used a temporary table. With no SQL, it stands for steps that did not fit.
	Partial bool
}

// Counts is what a statement did to rows.
type Counts struct {
	// Matched differs from Affected for an UPDATE that left rows as they were.
	Affected, Matched uint64
	InsertID          uint64
}
