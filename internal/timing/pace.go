package timing

import "time"

// These trade one caller's latency for everyone's throughput, and were found by measuring. When one runs out, work takes another way; nothing fails.
const (
	// CoordinatorTick and ParticipantTick are how often time is given to each machine.
	CoordinatorTick = 20 * time.Millisecond
	ParticipantTick = 50 * time.Millisecond
	// Poll is the first pause of a wait for something that is about to happen.
	Poll = time.Millisecond
	// Gather is the longest that commits wait to share an append or a sync: in a wave, or on one-phase offers.
	Gather = 100 * time.Millisecond
	// Copy lets copies of outcomes gather, so that they cost the server few syncs.
	Copy = 2 * Gather
	// Seal is how long newcomers wait for an interactive transaction's last statements. Those may be
	// waiting for one of the newcomers, whose duplicate id has left gap locks among the outcome rows.
	Seal = 40 * time.Millisecond
	// Ping is the share of time that one ping of an open transaction counts as.
	Ping = 500 * time.Microsecond
	// Echo is how long a round may go on after its vote before readers ask the log about it.
	Echo = 5 * time.Millisecond
	// Place is how long a position in the binlog serves later one-phase commits too. An undo reads on from it.
	Place = 25 * time.Millisecond
	// QuickCommand is how long a gateway command runs before its client is watched for leaving.
	QuickCommand = 20 * time.Millisecond
	// Edge spaces searches for deadlocks, for each edge of the last. They then take a small share of the time, whatever their size.
	Edge = 10 * time.Microsecond
)

// One intent's slowness delays only those that need its rows, so a round may hold up a lane that it shares only this long.
// An intent that takes longer gets a lane of its own.
const (
	SharedStatement = 50 * time.Millisecond
	// SharedRound is for one of Lockstep's own statements, and with SharedPerTask for each task, for the whole round.
	SharedRound   = 250 * time.Millisecond
	SharedPerTask = 200 * time.Microsecond
	// Sluggish is how long a statement that waits for nothing takes if it is slow by nature.
	Sluggish = 10 * time.Millisecond
	// SlowMemory is how long its SQL then counts as slow, before the main lane tries it again.
	SlowMemory = 10 * time.Second
)

// InnoDB refreshes its tables in information_schema only when nobody has read them for 100 ms. Shards that share
// a server would keep them stale for good, so all read in the first CacheWindow of each CachePeriod of the clock.
const (
	CachePeriod = 150 * time.Millisecond
	CacheWindow = 40 * time.Millisecond
)
