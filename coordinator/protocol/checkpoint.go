package protocol

import (
	"time"

	"github.com/lockstep/lockstep/events"
)

// A restart reads the log from the last checkpoint, so these bound its time.
const (
	// CheckpointEvery is the usual Config.CheckpointEvery.
	CheckpointEvery = 4096
	checkpointBytes = 8 << 20
	checkpointAge   = 5 * time.Second
)

// unsaved is how much the log has grown since the last checkpoint.
type unsaved struct {
	since    time.Time
	messages uint64
	bytes    int
	// work is false while the log holds only what checkpoints themselves cause.
	work bool
}

func (u *unsaved) count(m *events.Message) {
	u.messages++
	u.bytes += m.Size
}

func (m *Machine) checkpointIfDue() {
	u := m.unsaved
	// A checkpoint that refers to open groups holds the log back, so another follows it.
	stale := u.work || len(m.state.Checkpoint.Trail) > 0 && u.messages > 0 && len(m.flights) == 0
	if u.messages >= m.config.CheckpointEvery || u.bytes >= checkpointBytes || stale && m.now.Sub(u.since) >= checkpointAge {
		m.append(m.state.Snapshot())
		m.unsaved = unsaved{since: m.now}
	}
}
