package eventlog

import (
	"context"
	"sync"
	"time"

	"github.com/lockstep/lockstep/internal/timing"
)

// mover takes the connection off a server that has lost the rest of its cluster. Such a one
// still answers pings, so the connection would stay, and it may take itself for a leader for
// some seconds more. So when the log falls silent, each server is tried in turn.
//
// If that does not help, the log is only slow, and a move would just drop the answers that are
// on their way. From then on a server is left only if it cannot reach the cluster's leader,
// whose list of streams is in memory.
type mover struct {
	mu sync.Mutex
	// silentAt is when the log was last found silent, and triedAt when something was last done about that.
	silentAt, triedAt time.Time
	// tries counts those times, since the log last did well for timing.Heal.
	tries int
}

// due reports whether it is time for the next try, and how many came before it.
func (m *mover) due(now time.Time) (earlier int, due bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now.Sub(m.silentAt) > timing.Heal {
		m.tries = 0
	}
	m.silentAt = now
	if now.Sub(m.triedAt) <= timing.Probe {
		return 0, false
	}
	m.triedAt = now
	m.tries++
	return m.tries - 1, true
}

// stranded says that nothing has worked since a time.
func (l *Log) stranded(since time.Time) {
	nc := l.js.Conn()
	servers := len(nc.Servers())
	if time.Since(since) <= timing.Probe || servers == 1 || !nc.IsConnected() {
		return
	}
	earlier, due := l.mover.due(time.Now())
	if !due {
		return
	}
	go func() {
		if earlier < servers || !l.reachesCluster() {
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
