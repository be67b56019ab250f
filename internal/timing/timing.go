// Package timing has Lockstep's fixed times, each beside the promise that it follows from.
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
	// Listen is how long a listener that has just started, or has been paused, waits for a first heartbeat.
	// It is shorter than Silence, as every restart pays it. An owner trusts its own last heartbeat no longer.
	Listen = Silence / 5
	// Check is how often a server is asked for a sign of life, and whatever is awaited is looked at again.
	Check = Silence / 8
	// Probe is how long a host may leave a question unanswered while a shard's primary is looked for.
	Probe = Silence * 3 / 4
	// Lost is how long a server must deny working on a request before that, or its reply, counts as lost on the way.
	Lost = Silence * 3 / 2
	// Stall is how long a shard may hold a lane up before the other shards' intents go on without it.
	Stall = Silence / 4
)

// Handshake is how long a new MySQL connection may take to log in. It is the server's own connect_timeout.
const Handshake = 10 * time.Second
