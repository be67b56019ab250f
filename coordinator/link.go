package coordinator

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
)

const (
	// pollInterval is how often a frame that has no answer is asked about.
	pollInterval = 250 * time.Millisecond
	// ownerTime is how long a transaction waits for a shard to have an owner.
	ownerTime = 5 * time.Second
	endTime   = time.Second
)

// Sink takes a result as MySQL packets, each of which lasts only for the call.
type Sink interface {
	Columns(definitions [][]byte) error
	Row(packet []byte) error
}

// link carries one transaction's calls to one owner of a shard.
type link struct {
	*Coordinator
	key   events.Key
	shard string
	epoch events.Position

	token   uint64
	answers chan *events.Answer
	seq     int
	// ended says that the shard is known to hold nothing of the transaction.
	ended bool
	wrote bool
	// commits says that the call under way may commit.
	commits bool
}

// awaitOwner waits for a shard that is changing hands.
func (c *Coordinator) awaitOwner(ctx context.Context, shard string) (events.Position, error) {
	for deadline := time.Now().Add(ownerTime); ; time.Sleep(protocol.TickInterval / 4) {
		epoch, why := c.owner(shard)
		if why == nil {
			return epoch, nil
		}
		if ctx.Err() != nil || time.Now().After(deadline) || c.needsOperator(shard) != nil {
			return 0, errors.New(why.Message)
		}
	}
}

func (c *Coordinator) owner(shard string) (events.Position, *events.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.Owner(shard)
}

func (c *Coordinator) needsOperator(shard string) *events.Error {
	return ask(c, func(m *protocol.Machine) *events.Error { return m.NeedsOperator(shard) })
}

func (c *Coordinator) newLink(key events.Key, shard string, epoch events.Position) *link {
	l := &link{Coordinator: c, key: key, shard: shard, epoch: epoch, answers: make(chan *events.Answer, 4), seq: -1}
	l.token = c.desk.addLink(l.answers)
	return l
}

// call gives an error if the transaction's fate on the shard is not known.
func (l *link) call(ctx context.Context, call *events.Call, sink Sink) (*events.Done, error) {
	request := string(events.Encode(call))
	for ; len(request) > events.MaxFrameBytes; request = request[events.MaxFrameBytes:] {
		if _, err := l.exchange(ctx, events.OpPart, request[:events.MaxFrameBytes]); err != nil {
			return nil, err
		}
	}
	result := resultReader{sink: sink}
	answer, err := l.exchange(ctx, events.OpCall, request)
	for ; err == nil; answer, err = l.exchange(ctx, events.OpPull, "") {
		if err := result.read(answer); err != nil {
			return nil, err
		}
		if done := answer.Done; done != nil {
			l.ended, l.wrote = done.Ended, done.Wrote
			return done, nil
		}
	}
	return nil, err
}

// errForgotten means that the shard did not act on a frame.
var errForgotten = errors.New("no longer has the transaction")

func (l *link) exchange(ctx context.Context, op events.Op, data string) (*events.Answer, error) {
	l.seq++
	if err := l.send(op, data); err != nil {
		return nil, err
	}
	polls := time.NewTicker(pollInterval)
	defer polls.Stop()
	for polled := false; ; {
		select {
		case answer := <-l.answers:
			switch {
			case answer != nil && answer.Seq != l.seq:
			case answer != nil && (answer.More || answer.Done != nil):
				return answer, nil
			case polled:
				return nil, fmt.Errorf("shard %s did not answer", l.shard)
			default:
				return nil, fmt.Errorf("shard %s %w", l.shard, errForgotten)
			}
		case <-polls.C:
			if polled = true; l.deposed() {
				return nil, fmt.Errorf("shard %s is down, or has changed hands", l.shard)
			}
			_ = l.send(events.OpPoll, "") // another follows
		case <-ctx.Done():
			if l.commits && errors.Is(context.Cause(ctx), errVictim) {
				return l.recall()
			}
			return nil, context.Cause(ctx)
		}
	}
}

// recall ends a victim's call that may commit. Its wait may have ended
// meanwhile, so only the shard can tell that it has not.
func (l *link) recall() (*events.Answer, error) {
	asked := l.seq
	l.seq++
	_ = l.send(events.OpEnd, "") // without an answer, the commit is in doubt
	for late := time.After(endTime); ; {
		select {
		case answer := <-l.answers:
			switch {
			case answer != nil && answer.Seq < asked:
				continue
			case answer == nil || answer.Done == nil:
			case answer.Done.Error != nil && answer.Done.Error.Errno == events.ErrnoRetry:
				l.ended = true
				return nil, errVictim
			default:
				return answer, nil
			}
		case <-late:
		}
		return nil, fmt.Errorf("shard %s did not say how a deadlock's victim ended", l.shard)
	}
}

func (l *link) deposed() bool {
	epoch, why := l.owner(l.shard)
	return epoch != l.epoch || why != nil
}

func (l *link) send(op events.Op, data string) error {
	frame := events.Encode(&events.Frame{Key: l.key, Seq: l.seq, Op: op, Data: data})
	return l.conn.PublishRequest(l.log.Name.Session(l.shard, l.epoch), l.desk.inbox+strconv.FormatUint(l.token, 36), frame)
}

// end asks the shard to roll back, and gives a wait for that. If the request
// is lost, the transaction's lease runs out.
func (l *link) end() (wait func(context.Context)) {
	l.seq++
	asked := !l.ended && l.send(events.OpEnd, "") == nil
	return func(ctx context.Context) {
		defer l.desk.removeLink(l.token)
		for asked {
			select {
			case answer := <-l.answers:
				asked = answer != nil && answer.Seq != l.seq
			case <-ctx.Done():
				return
			}
		}
	}
}

// resultReader cuts the pieces of a result into packets.
type resultReader struct {
	sink    Sink
	rest    []byte
	columns [][]byte
}

func (r *resultReader) read(answer *events.Answer) error {
	r.rest = append(r.rest, answer.Data...)
	data := r.rest
	for {
		size, n := binary.Uvarint(data)
		if n <= 0 || uint64(len(data)-n) < size {
			break
		}
		if err := r.take(data[n:n+int(size)], answer.Columns); err != nil {
			return err
		}
		data = data[n+int(size):]
	}
	if len(data) < len(r.rest) {
		r.rest = r.rest[:copy(r.rest, data)]
	}
	return nil
}

func (r *resultReader) take(packet []byte, columns int) error {
	if len(r.columns) == columns {
		return r.sink.Row(packet)
	}
	if r.columns = append(r.columns, append([]byte(nil), packet...)); len(r.columns) < columns {
		return nil
	}
	return r.sink.Columns(r.columns)
}
