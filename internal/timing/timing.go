// Package timing has every fixed time of Lockstep's, beside the promise that it follows from.
//
// None of them limits work. A statement, a commit or a recovery takes as long as it takes, and a
// role or a server is given up only when it has fallen silent. Silence is counted while the
// listener runs, so that a process that was paused or starved does not blame others for that.
package timing

import "time"

// A role or a server that has died is replaced within 5 s: Silence to notice, and the rest to take over.
const (
	// Heal is that promise. Callers wait as long for a shard that is changing hands.
	Heal = 5 * time.Second
	// Silence is how long without a sign of life makes a role or a server count as gone.
	Silence = 2 * time.Second
	// Beat is how often a role says that it is there, and how far behind the log's tallies may be.
	Beat = Silence / 20
	// Listen is how long a listener that has just started, or has been paused, waits for a first heartbeat.
	// It is shorter than Silence, as every restart pays it. An owner trusts its own last heartbeat no longer.
	Listen = 4 * Beat
	// Grace is how long something that is due may be missing before another steps in, or asks for it again.
	Grace = 3 * Beat
	// Check is how often a server is asked for a sign of life, and whatever is awaited is looked at again.
	Check = Silence / 8
	// Probe is how long a host may leave a question unanswered while a shard's primary is looked for.
	Probe = Silence * 3 / 4
	// Lost is how long the other side must know nothing of a request, a transaction or an intent before that counts as lost.
	Lost = Silence * 3 / 2
	// Stall is how long one party may hold others up before they go on without it.
	Stall = Silence / 4
	// FirstRetry is the pause after a first failure. It doubles up to LastRetry, so that healing waits little for the next try.
	FirstRetry = Beat / 5
	LastRetry  = Silence / 4
)

// A request is answered within 10 s, with pending if need be.
const (
	// Answer is that promise.
	Answer = 10 * time.Second
	// Patience is how long a caller waits for its outcome, and Errand how long its results are then looked for.
	Patience = Answer * 8 / 10
	Errand   = Answer * 15 / 100
	// Request is how long whoever asks waits for an answer, in case a role dies meanwhile.
	Request = Answer + Heal
	// Handshake is how long a new connection may take to log in. It is also MySQL's own connect_timeout.
	Handshake = Answer
)

// SIGTERM ends a process within 10 s. Its roles finish their work in turn, and each then has Flush for its last messages.
const (
	// Stop is that promise.
	Stop = 10 * time.Second

	GatewayDrain     = Stop * 15 / 100
	CoordinatorDrain = Stop * 30 / 100
	ParticipantDrain = Stop * 20 / 100
	Flush            = Stop / 10
)

// A deadlock across shards is broken within a second. These leave most of that to a slow machine.
const (
	// Deadlock is that promise.
	Deadlock = time.Second
	// BriefWait is how long a statement runs before anyone asks whether it waits for a row,
	// and LongWait before anyone asks whether it waits for DDL or a named lock.
	BriefWait = Deadlock / 100
	LongWait  = Deadlock / 10
	// LoneWait stands for both if it has nothing on another shard. No deadlock across shards is made of those alone.
	LoneWait = Deadlock * 3 / 10
	// PresumedWait is how long a wait must last before holders that are only presumed count.
	PresumedWait = Deadlock * 3 / 10
	// Look is the usual time between two looks at a server's waits.
	Look = BriefWait * 3 / 2
)

// Fresh is how long what a server has said is used without asking again. So a change that others
// make, to a table, a setting or a stream, is noticed within a second where no commit depends on it.
const Fresh = time.Second

// What is left unfinished for a minute is reported, and what nobody has asked about for as long is forgotten.
const (
	// Overdue is that promise.
	Overdue = time.Minute
	// OverdueHold is the same for a hold, which an operator has set.
	OverdueHold = 5 * Overdue
	// Absence is how long a server may be silent for a reader that nobody could take over from, such as an undo or binlogcheck.
	Absence = Overdue / 2
)
