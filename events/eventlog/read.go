package eventlog

import (
	"context"
	"errors"
	"iter"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// Forever is the end of a Read that follows the log as it grows.
const Forever = math.MaxUint64

const (
	// window bounds the bytes on their way to one reader.
	window = 8 << 20
	// doubts is how often in a row the stream must seem gone or shorter to be
	// believed: a server that is starting may say so for a moment.
	doubts = 10
)

// Read yields the messages from one sequence through another, each once, in
// order, and none missing. It outlasts lost connections and servers. It ends
// with an error on events.ErrHole, events.ErrReplaced, events.ErrDamaged,
// events.ErrNewerFormat or ctx's end.
func (l *Log) Read(ctx context.Context, from, through uint64) iter.Seq2[*events.Message, error] {
	return func(yield func(*events.Message, error) bool) {
		r := reader{log: l, next: from, answered: time.Now()}
		defer r.detach()
		for r.next <= through {
			m, err := r.read(ctx)
			if err == nil {
				m, err = l.admit(ctx, m)
			}
			if !yield(m, err) || err != nil {
				return
			}
		}
	}
}

// reader does not use an ordered consumer, which skips missing messages in
// silence and may sit on a replica that lags.
type reader struct {
	log    *Log
	next   uint64
	doubts int
	// doubter is the server that raised the first of the doubts.
	doubter string
	// barren counts the consumers in a row that were given up before they sent anything.
	barren int
	// answered is when the stream last said how long it is, or sent a message.
	answered time.Time
	consumer string
	messages jetstream.MessagesContext
	// unwatch stops the context's end from closing messages.
	unwatch func() bool
}

func (r *reader) read(ctx context.Context) (*events.Message, error) {
	for ctx.Err() == nil {
		if r.messages == nil {
			if err := r.attach(ctx); err != nil {
				return nil, err
			}
			continue
		}
		msg, meta := r.receive(timing.Grace)
		// late says that the log has the next message, and that the consumer has not sent it.
		late := false
		if msg == nil && r.messages != nil {
			behind, err := r.check(ctx)
			if err != nil {
				return nil, err
			}
			if !behind {
				continue
			}
			// It may have been stored just now. And if new consumers do not help, the server is only slow.
			msg, meta = r.receive(min(timing.Grace<<r.barren, timing.Silence))
			late = msg == nil
		}
		if msg != nil && meta.Sequence.Stream == r.next {
			r.next, r.answered, r.barren = r.next+1, time.Now(), 0
			return r.log.decode(meta.Sequence.Stream, msg.Subject(), meta.Timestamp, msg.Data()), nil
		}
		r.detach()
		// The leader answers however slow it is, so the reader gets on even if no consumer is in time.
		if skipped := msg != nil && meta.Sequence.Stream > r.next; skipped || late && timing.Grace<<r.barren >= timing.Silence {
			return r.fetch(ctx)
		}
		if late {
			r.barren++
		}
		// A consumer on a replica that lags may start too early. The next message need not exist yet.
		pause(ctx)
	}
	return nil, ctx.Err()
}

// receive gives nil if nothing came in time, or if the consumer broke.
func (r *reader) receive(wait time.Duration) (jetstream.Msg, *jetstream.MsgMetadata) {
	msg, err := r.messages.Next(jetstream.NextMaxWait(wait))
	if errors.Is(err, jetstream.ErrMsgIteratorClosed) || errors.Is(err, jetstream.ErrConsumerDeleted) {
		r.detach()
	}
	if err != nil {
		return nil, nil
	}
	meta, err := msg.Metadata()
	if err != nil {
		return nil, nil
	}
	return msg, meta
}

// fetch asks the leader for a message that a consumer skipped. Only the leader
// can tell a lost delivery from a hole.
func (r *reader) fetch(ctx context.Context) (*events.Message, error) {
	m, err := r.log.fetch(ctx, r.next)
	if err == nil {
		r.next++
	}
	return m, err
}

// check reports whether the log has messages that the reader lacks. It fails
// only for good: a server that does not answer is no error.
func (r *reader) check(ctx context.Context) (behind bool, err error) {
	// Messages may be arriving meanwhile.
	ctx, cancel := context.WithTimeout(ctx, timing.Silence)
	defer cancel()
	extent, err := r.log.Extent(ctx)
	switch {
	case errors.Is(err, events.ErrReplaced):
		return false, err
	case errors.Is(err, ErrNoLog), err == nil && extent.Last+1 < r.next:
		if r.doubt() {
			return false, events.ErrReplaced
		}
		return false, nil
	case err != nil:
		r.log.stranded(r.answered)
		return false, nil
	case extent.First > r.next:
		return false, holeAt(r.next)
	}
	r.doubts, r.answered = 0, time.Now()
	return extent.Last >= r.next, nil
}

// doubt notes that the stream seems gone or shorter, and reports whether to believe that.
// A leader that is cut off from its cluster goes on showing its old length for some seconds.
// So it takes a second server to say the same, or longer than such a leader lasts.
func (r *reader) doubt() bool {
	nc := r.log.js.Conn()
	server := nc.ConnectedServerId()
	if r.doubts == 0 {
		r.doubter = server
	}
	r.doubts++
	seconded := len(nc.Servers()) == 1 || server != "" && r.doubter != "" && server != r.doubter
	if !seconded {
		r.log.stranded(r.answered)
	}
	return r.doubts >= doubts && seconded || r.doubts >= int(maxSilence/timing.Grace)
}

// attach tries once to get a consumer, and fails only for good.
func (r *reader) attach(ctx context.Context) error {
	if _, err := r.check(ctx); err != nil {
		return err
	}
	config := jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       r.next,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: 2 * maxSilence,
	}
	consumer, err := ask(ctx, r.log, func(ctx context.Context) (jetstream.Consumer, error) { return r.log.stream.CreateConsumer(ctx, config) })
	if err == nil {
		r.consumer = consumer.CachedInfo().Name
		r.messages, err = consumer.Messages(jetstream.PullMaxBytes(window))
	}
	if err != nil {
		r.messages = nil
		sleep(ctx, timing.Grace)
		return nil
	}
	r.unwatch = context.AfterFunc(ctx, r.messages.Stop)
	return nil
}

func (r *reader) detach() {
	if r.messages == nil {
		return
	}
	r.unwatch()
	r.messages.Stop()
	r.messages = nil
	// If this fails, the server drops the consumer once it has been idle.
	go func(name string) {
		ctx, cancel := context.WithTimeout(context.Background(), repeatAfter)
		defer cancel()
		_ = r.log.stream.DeleteConsumer(ctx, name)
	}(r.consumer)
}
