package eventlog

import (
	"sync/atomic"
	"time"
)

// strandedAfter is how long the log may be out of reach before another server is tried.
const strandedAfter = 1500 * time.Millisecond

// mover takes the connection off a server that has lost the rest of its
// cluster. Such a one still answers pings, so the connection would stay.
type mover struct{ movedAt atomic.Int64 }

// stranded says that nothing has worked since a time.
func (l *Log) stranded(since time.Time) {
	now, moved := time.Now(), l.mover.movedAt.Load()
	nc := l.js.Conn()
	if now.Sub(since) > strandedAfter && now.Sub(time.Unix(0, moved)) > strandedAfter && len(nc.Servers()) > 1 && nc.IsConnected() &&
		l.mover.movedAt.CompareAndSwap(moved, now.UnixNano()) {
		_ = nc.ForceReconnect() // it fails only if the connection is closed
	}
}
