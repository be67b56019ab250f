package eventlog

import (
	"context"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/timing"
)

// mover takes the connection off a server that has lost the rest of its cluster. Such a one
// still answers pings, so the connection would stay, and it may take itself for a leader for
// some seconds more. So when the log falls silent, the servers are tried in turn, for
// longer than that lasts.
//
// If that does not help, the log is only slow, and a move would just drop the answers that are
// on their way. From then on a server is left only if it cannot reach the cluster's leader,
// whose list of streams is in memory.
type mover struct {
	mu sync.Mutex
	// silentAt is when the log was last found silent, and triedAt when something was last done about that.
	silentAt, triedAt time.Time
	// began is when the trouble did, after the log had done well for timing.Heal.
	began time.Time
}

// due reports whether it is time for the next try, and how long the trouble has lasted.
func (m *mover) due(now time.Time) (lasted time.Duration, due bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.silentAt) > timing.Heal {
		m.began = now
	}
	m.silentAt = now
	if now.Sub(m.triedAt) <= timing.Probe {
		return 0, false
	}
	m.triedAt = now
	return now.Sub(m.began), true
}

// stranded says that nothing has worked since a time.
func (l *Log) stranded(since time.Time) {
	nc := l.js.Conn()
	if time.Since(since) <= timing.Probe || len(nc.Servers()) == 1 || !nc.IsConnected() {
		return
	}
	lasted, due := l.mover.due(time.Now())
	if !due {
		return
	}
	go func() {
		if lasted < maxSilence || !l.reachesCluster() {
			_ = nc.ForceReconnect() // it fails only if the connection is closed
		}
	}()
}

func (l *Log) reachesCluster() bool {
	ctx, cancel := context.WithTimeout(context.Background(), repeatAfter)
	defer cancel()
	_, err := l.js.StreamNameBySubject(ctx, l.Name.Log(">"))
	return err == nil
}
