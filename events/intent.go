package events

import (
	"iter"
	"slices"
	"strconv"
	"time"
)

// Limits on one intent.
const (
	MaxIDLength    = 128
	MaxIntentBytes = 768 << 10
	MaxStatements  = 10_000
	MaxResultBytes = 768 << 10
)

// Mode is a way of committing.
type Mode string

// The modes. The default is two phases.
const (
	ModeTwoPhase Mode = "twopc"
	ModeOnePhase Mode = "onephase"
)

// Intent is a whole transaction in one message.
type Intent struct {
	// ID makes resending safe: the same id never runs twice.
	ID         string      `json:"id,omitempty"`
	Statements []Statement `json:"statements"`
	Mode       Mode        `json:"mode,omitempty"`
	// Publish goes to JetStream if and only if the intent commits.
	Publish []Publication `json:"publish,omitempty"`
	// NotAfter, if set, is the time after which the intent is not begun.
	NotAfter time.Time `json:"not_after,omitzero"`
}

// Statement is one SQL statement on one shard.
type Statement struct {
	Shard string  `json:"shard"`
	SQL   string  `json:"sql"`
	Args  []Value `json:"args,omitempty"`
	// ExpectRows, if set, aborts the intent unless the statement matches
	// (UPDATE), returns (SELECT) or affects (others) exactly that many rows.
	ExpectRows *uint64 `json:"expect_rows,omitzero"`
}

// Expect returns the statement with ExpectRows set.
func (s Statement) Expect(rows uint64) Statement {
	s.ExpectRows = &rows
	return s
}

// InsertIDs yields each insert_id argument, with the index of the statement that it names.
func (s *Statement) InsertIDs() iter.Seq2[int, int] {
	return func(yield func(arg, statement int) bool) {
		for i := range s.Args {
			if s.Args[i].Kind != KindInsertID {
				continue
			}
			statement, _ := strconv.Atoi(s.Args[i].Text) // the decoder has checked it
			if !yield(i, statement) {
				return
			}
		}
	}
}

// Shards lists the shards that the intent names, sorted, each once.
func (in *Intent) Shards() []string {
	shards := make([]string, 0, 2)
	for i := range in.Statements {
		if shard := in.Statements[i].Shard; !slices.Contains(shards, shard) {
			shards = append(shards, shard)
		}
	}
	slices.Sort(shards)
	return shards
}

// ValidID reports whether id is 1 to MaxIDLength of A-Z a-z 0-9 _ - and :.
func ValidID(id string) bool {
	for i := range len(id) {
		switch c := id[i]; {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '_', c == '-', c == ':':
		default:
			return false
		}
	}
	return id != "" && len(id) <= MaxIDLength
}
