package binlogcheck

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// Verdict sums up a check.
type Verdict string

// The verdicts.
const (
	// Pass means that everything was checked, and agrees.
	Pass Verdict = "pass"
	// Partial means that all that could be checked agrees. Report.Limits names the rest.
	Partial Verdict = "partial"
	// Fail means that there are violations.
	Fail Verdict = "fail"
	// Inconclusive means that there was nothing to check, on a shard or at all.
	Inconclusive Verdict = "inconclusive"
)

// ExitCode is the exit status of a command that reports the verdict.
func (v Verdict) ExitCode() int {
	switch v {
	case Pass, Partial:
		return 0
	case Fail:
		return 1
	}
	return 2
}

// Kind names the rule that a violation breaks.
type Kind string

// The kinds of violation.
const (
	LostCommit     Kind = "lost_commit"     // a shard lacks a group that it reported applied
	DoubledCommit  Kind = "doubled_commit"  // a shard committed a group twice
	AbortedApplied Kind = "aborted_applied" // a shard committed a round that was rolled back
	UndecidedWork  Kind = "undecided_work"  // a shard committed a round that has no decision
	UnknownWork    Kind = "unknown_work"    // a shard committed a group that the log does not give it
	BadDecision    Kind = "bad_decision"    // the log commits a round whose votes forbid that
	MissingUndo    Kind = "missing_undo"    // a shard kept a one-phase commit that was aborted
	WrongUndo      Kind = "wrong_undo"      // an undo is uncalled for, repeated, or not the exact reverse
	WrongCount     Kind = "wrong_count"     // the rows changed are not as many as the vote says
	WrongOutcome   Kind = "wrong_outcome"   // the outcome rows are not those that the log calls for
	RepeatedID     Kind = "repeated_id"     // an id ended twice, on whatever shards
	WrongOrder     Kind = "wrong_order"     // groups changed a row against the order of their decisions
	UnloggedChange Kind = "unlogged_change" // a row changed, and the binlog does not show it
	WrongAnswer    Kind = "wrong_answer"    // a client's answer disagrees with the log
	WrongRow       Kind = "wrong_row"       // a change that a client expected is not in the binlog
)

var kinds = []Kind{
	LostCommit, DoubledCommit, AbortedApplied, UndecidedWork, UnknownWork, BadDecision, MissingUndo, WrongUndo,
	WrongCount, WrongOutcome, RepeatedID, WrongOrder, UnloggedChange, WrongAnswer, WrongRow,
}

// Violation is one disagreement.
type Violation struct {
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Shard   string `json:"shard,omitempty"`
	// GTID is the group at fault, if one is.
	GTID events.Position `json:"gtid,omitzero"`
	// Transactions has the id at fault, or else those of the group on this shard.
	Transactions []string `json:"transactions,omitempty"`
	// Binlog is the file and offset of the MySQL transaction.
	Binlog string `json:"binlog,omitempty"`
	// Rows shows rows in words.
	Rows []string `json:"rows,omitempty"`
}

// Report is the result of a check.
type Report struct {
	Verdict Verdict `json:"verdict"`
	// Violations has up to MaxListed for each shard and kind; Counts has the totals.
	Violations []Violation  `json:"violations"`
	Counts     map[Kind]int `json:"violation_counts"`
	// Limits says what could not be checked, and why.
	Limits  []string         `json:"limits"`
	Log     LogCoverage      `json:"log"`
	Shards  []ShardCoverage  `json:"shards"`
	History *HistoryCoverage `json:"history,omitzero"`
	Seconds float64          `json:"seconds"`
}

// MaxListed bounds the violations of one kind that a report lists for a shard.
const MaxListed = 20

// LogCoverage says what was read of the log.
type LogCoverage struct {
	FirstMessage    uint64 `json:"first_message"`
	LastMessage     uint64 `json:"last_message"`
	CommittedGroups int    `json:"committed_groups"`
	AbortedGroups   int    `json:"aborted_groups"`
	UndecidedGroups int    `json:"undecided_groups"`
	// Committed and Aborted count transactions.
	Committed int `json:"committed_transactions"`
	Aborted   int `json:"aborted_transactions"`
}

// ShardCoverage says what was checked on a shard.
type ShardCoverage struct {
	Name       string `json:"name"`
	Server     string `json:"server"`
	SoleWriter bool   `json:"sole_writer"`
	From       string `json:"binlog_from"`
	To         string `json:"binlog_to"`
	// Groups counts the committed groups that were found, XAGroups those of them
	// that were prepared with XA, and RowChanges their changes to users' rows.
	Groups     int `json:"groups"`
	XAGroups   int `json:"xa_groups"`
	RowChanges int `json:"row_changes"`
	// Undone counts the aborted one-phase groups whose undo was found.
	Undone int `json:"undone"`
	// InFlight counts the committed groups that the shard has yet to apply, and
	// its one-phase commits that are yet to be decided or undone.
	InFlight int `json:"in_flight"`
	// LiveRows counts the rows that were compared with their last image.
	LiveRows int `json:"live_rows"`
	// OutsideWrites counts the MySQL transactions that changed rows without
	// going through the log, since Lockstep first used the shard.
	OutsideWrites     int    `json:"outside_writes"`
	FirstOutsideWrite string `json:"first_outside_write,omitempty"`
	// DirectCommits says that the shard has taken some. They count as outside writes.
	DirectCommits bool `json:"direct_commits"`
}

// HistoryCoverage says what was checked of a history file.
type HistoryCoverage struct {
	Answers int `json:"answers"`
	// Changes counts the expected changes that were looked for in the binlogs.
	Changes int `json:"changes"`
}

// Total is the number of violations, listed or not.
func (r *Report) Total() (n int) {
	for _, count := range r.Counts {
		n += count
	}
	return n
}

func (r *Report) of(kind Kind) []Violation {
	return slices.DeleteFunc(slices.Clone(r.Violations), func(v Violation) bool { return v.Kind != kind })
}
