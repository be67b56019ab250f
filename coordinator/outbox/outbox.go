// Package outbox sends committed intents' messages to JetStream. Each stream has
// a queue of its own, so one that is down delays no other.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
)

// What one stream's unsent messages may keep in memory and in every checkpoint.
// Past either, intents that publish to it are told to wait.
const (
	maxHeldTransactions = 50_000
	maxHeldGroups       = 5_000
)

// ErrUnknown means that Check has to ask JetStream.
var ErrUnknown = errors.New("the subject's stream is not known yet")

// Options describe an outbox.
type Options struct {
	Name events.Name
	// Echo repeats each message on Name.Published, for users of other accounts.
	Echo bool
	// Delivered is told of each group whose messages are all stored.
	Delivered func(events.Position)
	Logger    *slog.Logger
}

// Outbox is safe for concurrent use.
type Outbox struct {
	Options
	life      context.Context
	conn      *nats.Conn
	js        jetstream.JetStream
	directory directory

	mu sync.Mutex
	// unsorted waits to be split by stream.
	unsorted []protocol.Delivery
	queues   map[string]*queue
}

// New makes an outbox that works for as long as life lasts.
func New(life context.Context, conn *nats.Conn, opts Options) *Outbox {
	// Each queue bounds what it has in flight. A bound on all would let streams that are down stall the others.
	js, _ := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(forgetAfter), jetstream.WithPublishAsyncMaxPending(math.MaxInt32)) // only a bad option fails it
	return &Outbox{
		Options: opts, life: life, conn: conn, js: js, queues: map[string]*queue{},
		directory: directory{js: js, silent: map[string]time.Time{}, limits: map[string]limits{}},
	}
}

// Check gives an *Unfit for messages that cannot be sent, and any other error
// if they should not be taken now. Unless it may ask, it does not wait.
func (o *Outbox) Check(publications []events.Publication, mayAsk bool) error {
	for i := range publications {
		if err := o.check(&publications[i], mayAsk); err != nil {
			return fmt.Errorf("publish[%d]: %w", i, err)
		}
	}
	return nil
}

func (o *Outbox) check(p *events.Publication, mayAsk bool) (err error) {
	if first, _, _ := strings.Cut(p.Subject, "."); first == string(o.Name) {
		return &Unfit{fmt.Sprintf("subject %q is Lockstep's own", p.Subject)}
	}
	s := o.directory.known(p.Subject)
	if s == nil && !mayAsk {
		return ErrUnknown
	}
	if s == nil {
		if s, err = o.directory.lookUp(p.Subject); err != nil {
			return err
		}
	}
	if err := s.check(p); err != nil {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if q := o.queues[s.name]; q != nil && (q.heldGroups > maxHeldGroups || q.heldTransactions > maxHeldTransactions) {
		return fmt.Errorf("stream %s has yet to take too many earlier messages", s.name)
	}
	return nil
}

// Send queues a group's messages, without waiting.
func (o *Outbox) Send(d protocol.Delivery) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.unsorted = append(o.unsorted, d); len(o.unsorted) == 1 {
		go o.sort()
	}
}

// sort keeps the order of groups, as finding a stream may take a request.
func (o *Outbox) sort() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for ; len(o.unsorted) > 0; o.unsorted = o.unsorted[1:] {
		g := &group{Delivery: o.unsorted[0], left: map[string]int{}}
		o.mu.Unlock()
		streams := make([]string, len(g.Messages))
		for i := range g.Messages {
			// One whose stream is gone waits in a queue with no name.
			if s, err := o.directory.find(g.Messages[i].Subject); err == nil {
				streams[i] = s.name
			}
		}
		o.mu.Lock()
		for i, name := range streams {
			o.enqueue(name, item{&g.Messages[i], g})
		}
	}
}
