package protocol

import (
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// A restart reads the log from the last checkpoint, so these bound its time.
const (
	// CheckpointEvery is the usual Config.CheckpointEvery.
	CheckpointEvery = 4096
	checkpointBytes = 8 << 20
	// A checkpoint costs in proportion to the backlog. For each so many events in that,
	// the bounds grow by as much again, so that checkpoints keep to a fixed share of the log.
	backlogStep = 32 << 10
)

// unsaved is how much the log has grown since the last checkpoint.
type unsaved struct {
	since    time.Time
	messages uint64
	bytes    int
	// work is false while the log holds only what checkpoints themselves cause.
	work bool
	// awaited says that a shard cannot go on without a new checkpoint.
	awaited bool
}

func (u *unsaved) count(m *events.Message) {
	u.messages++
	u.bytes += m.Size
}

func (m *Machine) checkpointIfDue() {
	u := m.unsaved
	// A checkpoint that refers to open groups holds the log back, so another follows it.
	last := m.state.Checkpoint
	stale := u.work || last.Needs() <= last.Through && u.messages > 0 && len(m.flights) == 0
	scale, age := 1+m.state.Backlog()/backlogStep, m.now.Sub(u.since)
	grown := u.messages/uint64(scale) >= m.config.CheckpointEvery || u.bytes/scale >= checkpointBytes
	if grown || stale && age >= time.Duration(scale)*timing.Heal || u.awaited && age >= timing.Heal {
		m.out.Append = append(m.out.Append, m.state.Save()...)
		m.unsaved = unsaved{since: m.now}
	}
}
