package events

import (
	"cmp"
	"slices"
)

// Health is what a shard's owner says of it.
type Health string

// The kinds of health.
const (
	Serving    Health = "serving"
	Stalled    Health = "stalled" // serving, but the server is slow to commit, or cannot for now
	Recovering Health = "recovering"
	Down       Health = "down" // the owner has no usable server, or is leaving
	Broken     Health = "failed"
	// A listener concludes these; no owner sends them.
	Unheard Health = "unheard" // too early to tell
	Silent  Health = "silent"
	// OtherVersion is an owner that lives, but whose messages cannot be read.
	OtherVersion Health = "other_version"
)

// Beat is a participant's heartbeat. It travels outside the log, so it may be
// lost, and no decision's validity rests on it.
type Beat struct {
	Shard  string
	Epoch  Position
	Health Health
	Detail string
	// Primary is the address of the server that the owner last reached.
	Primary string
	// Working says that the server is running or ending a transaction, so that a vote that is missing may yet come.
	Working bool
	// Applied runs ahead of the Applied events, so that callers need not wait
	// for one more synced append.
	Applied []Position
	// Waits has at most MaxWaits, to be shown. Deadlocks are found from a WaitGraph.
	Waits []Wait
}

// MaxWaits bounds the waits in a Beat.
const MaxWaits = 64

// Wait says who waits for a lock on the shard.
type Wait struct {
	Waiter Party
	// Holder holds the lock; if it is zero, Outsider describes who does.
	Holder   Party
	Outsider string
}

// Party is a group, or an interactive transaction that is not one yet.
type Party struct {
	// Began is in microseconds since 1970.
	Began int64
	// One of these is set.
	GTID Position
	Key  Key
}

// Compare puts older parties first.
func (p Party) Compare(other Party) int {
	return cmp.Or(cmp.Compare(p.Began, other.Began), cmp.Compare(p.GTID, other.GTID), slices.Compare(p.Key[:], other.Key[:]))
}

func (p Party) String() string {
	if p.GTID != 0 {
		return "group " + p.GTID.String()
	}
	return "interactive transaction " + p.Key.String()
}

// Loans takes ids that a round generated to a shard whose statements need them.
type Loans struct {
	Round Round
	IDs   []Loan
}

// Loan is the id that a statement generated, or 0 if it gave none.
type Loan struct {
	Intent, Statement int
	ID                uint64
}

// Presence says that a coordinator takes requests, or has stopped.
type Presence struct {
	Coordinator WriterID
	Leaving     bool
}

// LookupReply is a shard's answer about an id.
type LookupReply struct {
	// Epoch gives away an owner that has yet to learn that it was deposed.
	Epoch Position
	// Stored is nil if the shard has no row for it.
	Stored *Stored
}
