package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/internal/timing"
)

// JetStream never answers a request that went to a lost leader, and answers late while a disk
// syncs or the CPU is short. Nothing tells the two apart. So a request is sent again soon, but
// is not given up for that: all its copies stay open, and the first answer to any counts.
// The server's sign of life is the connection's pings, which no disk delays.

const (
	// repeatAfter is short enough for a new leader to be found well within timing.Heal.
	repeatAfter = timing.Silence / 2
	// maxSilence is how long a server that lives may answer none of a request's copies.
	// It outlasts an election. Roles then ask again, and commands report it.
	maxSilence = 3 * timing.Heal
)

var errSilent = fmt.Errorf("JetStream has not answered for %s: %w", maxSilence, context.DeadlineExceeded)

// Ask gives the first answer to a request, which must be safe and cheap to repeat, also concurrently.
// It fails once the connection is lost.
func Ask[T any](ctx context.Context, nc *nats.Conn, request func(ctx context.Context, repeated bool) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	ctx, stop := context.WithTimeoutCause(ctx, maxSilence, errSilent)
	defer stop()
	first := make(chan answer, 1)
	settle := func(a answer) {
		if errors.Is(a.err, context.DeadlineExceeded) && ctx.Err() != nil {
			a.err = context.Cause(ctx)
		}
		select {
		case first <- a:
			stop()
		default:
		}
	}
	send := func(repeated bool) {
		value, err := request(ctx, repeated)
		settle(answer{value, err})
	}
	// The usual request takes no goroutine.
	repeating := time.AfterFunc(repeatAfter, func() {
		for nc.IsConnected() {
			// A pong shows that the last copy has left, so copies do not pile up on a slow link.
			_ = nc.FlushWithContext(ctx) // if the connection is lost, the next round says so
			if ctx.Err() != nil {
				return
			}
			go send(true)
			if !sleep(ctx, repeatAfter) {
				return
			}
		}
		settle(answer{err: nats.ErrDisconnected})
	})
	defer repeating.Stop()
	send(false)
	a := <-first
	return a.value, a.err
}

// ask is Ask for the log's own requests, which also leave a server that has lost its cluster.
func ask[T any](ctx context.Context, l *Log, request func(context.Context) (T, error)) (T, error) {
	began := time.Now()
	return Ask(ctx, l.js.Conn(), func(ctx context.Context, repeated bool) (T, error) {
		if repeated {
			l.stranded(began)
		}
		return request(ctx)
	})
}

// pause waits before a retry, and reports whether to go on.
func pause(ctx context.Context) bool { return sleep(ctx, timing.FirstRetry) }

func sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(span):
		return true
	}
}

type progressKey struct{}

// WithPatience limits a command's time, but not that for reading the open groups, of which
// there may be any number: each message of theirs starts the time anew.
func WithPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(maxSilence, func() {
		cancel(fmt.Errorf("the log has given no answer for %s: %w", maxSilence, context.DeadlineExceeded))
	})
	ctx = context.WithValue(ctx, progressKey{}, timer)
	return ctx, func() { timer.Stop(); cancel(nil) }
}

func noteProgress(ctx context.Context) {
	if timer, ok := ctx.Value(progressKey{}).(*time.Timer); ok {
		timer.Reset(maxSilence)
	}
}
