package events

import "time"

const (
	// BeatInterval is how often a shard's owner sends a Beat.
	BeatInterval = 100 * time.Millisecond
	// Silence is how long without a Beat makes an owner count as gone.
	Silence = time.Second
)

// Health is what a shard's owner says of it.
type Health string

// The kinds of health.
const (
	Serving    Health = "serving"
	Stalled    Health = "stalled" // serving, but the server is slow to commit
	Recovering Health = "recovering"
	Down       Health = "down" // the owner has no usable server, or is leaving
	Broken     Health = "failed"
	// A listener concludes these two; no owner sends them.
	Unheard Health = "unheard" // too early to tell
	Silent  Health = "silent"
)

// Beat is a participant's heartbeat. It travels outside the log, so it may be
// lost, and no decision's validity rests on it.
type Beat struct {
	Shard  string
	Epoch  Position
	Health Health
	Detail string
	// Applied runs ahead of the Applied events, so that callers need not wait
	// for one more synced append.
	Applied []Position
	Waits   []Wait
}

// Wait says that a group waits for a lock on the shard.
type Wait struct {
	Waiter Position
	// Holder is the group that holds the lock; if zero, Outsider describes who does.
	Holder   Position
	Outsider string
}

// LookupReply is a shard's answer about an id.
type LookupReply struct {
	// Epoch gives away an owner that has yet to learn that it was deposed.
	Epoch Position
	// Stored is nil if the shard has no row for it.
	Stored *Stored
}

// Encode gives the beat's wire form.
func (b *Beat) Encode() []byte { return encode(b.code) }

// Decode reads what Encode wrote.
func (b *Beat) Decode(data []byte) error { return decode(data, b.code) }

// Encode gives the reply's wire form.
func (r *LookupReply) Encode() []byte { return encode(r.code) }

// Decode reads what Encode wrote.
func (r *LookupReply) Decode(data []byte) error { return decode(data, r.code) }
