package lockstep

import (
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

// inbox routes the replies of one subscription to the requests that wait for them.
type inbox struct {
	nc     *nats.Conn
	closed atomic.Bool

	mu      sync.Mutex
	sub     *nats.Subscription
	prefix  string
	opened  uint64
	waiting map[string]chan<- *nats.Msg
}

// open returns a new reply subject, whose messages go to replies until forget.
func (b *inbox) open(replies chan<- *nats.Msg) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed.Load() {
		return "", ErrClosed
	}
	if b.sub == nil {
		b.prefix, b.waiting = b.nc.NewInbox()+".", map[string]chan<- *nats.Msg{}
		sub, err := b.nc.Subscribe(b.prefix+"*", b.deliver)
		if err != nil {
			return "", err
		}
		b.sub = sub
	}
	b.opened++
	subject := b.prefix + strconv.FormatUint(b.opened, 36)
	b.waiting[subject] = replies
	return subject, nil
}

func (b *inbox) deliver(reply *nats.Msg) {
	b.mu.Lock()
	replies := b.waiting[reply.Subject]
	b.mu.Unlock()
	select {
	case replies <- reply:
	default:
	}
}

func (b *inbox) forget(subject string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.waiting, subject)
}

func (b *inbox) publish(subject, replyTo string, data []byte) error {
	if b.closed.Load() {
		return ErrClosed
	}
	// The library would hold every copy, and send them long after the caller gave up.
	if b.nc.IsReconnecting() {
		return nats.ErrConnectionReconnecting
	}
	return b.nc.PublishRequest(subject, replyTo, data)
}

func (b *inbox) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed.Swap(true) && b.sub != nil {
		_ = b.sub.Unsubscribe() // fails only if the connection is closed, which ends it too
	}
}
