package coordinator

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/timing"
)

// mostChecks is the most that pass between two polls of a frame that has no answer.
const mostChecks = 16

// link carries one transaction's calls to one owner of a shard.
type link struct {
	*Coordinator
	key   events.Key
	shard string
	epoch events.Position

	// local is set if the owner is in this process. Else frames carry the calls.
	local   relay.Owner
	token   uint64
	answers chan *events.Answer
	seq     int
	// ended says that the shard is known to hold nothing of the transaction.
	ended bool
	// used says that a statement has gone there, and wrote that one needs a commit.
	used, wrote bool
	// commits says that the call under way may commit.
	commits bool
}

// awaitOwner waits for a shard that is changing hands.
func (c *Coordinator) awaitOwner(ctx context.Context, shard string) (events.Position, error) {
	for deadline := time.Now().Add(timing.Heal); ; time.Sleep(timing.CoordinatorTick / 4) {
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
	l := &link{Coordinator: c, key: key, shard: shard, epoch: epoch, seq: -1}
	if owner := c.owners.Of(shard); owner != nil && owner.Epoch() == epoch {
		l.local = owner
		return l
	}
	l.answers = make(chan *events.Answer, 4)
	l.token = c.desk.addLink(l.answers)
	return l
}

// call gives an error if the transaction's fate on the shard is not known.
func (l *link) call(ctx context.Context, call *events.Call, client relay.Client) (done events.Done, err error) {
	if l.local == nil {
		done, err = l.callByFrames(ctx, call, client)
	} else {
		done = l.local.Call(ctx, l.key, call, client)
		if done.Ended && done.Error != nil && done.Error.Errno == events.ErrnoRetry && ctx.Err() != nil {
			done.Error = events.Retry(context.Cause(ctx).Error()) // the shard knows only that it was stopped
		}
	}
	if err == nil {
		l.ended, l.wrote = done.Ended, done.Wrote
	}
	return done, err
}

func (l *link) callByFrames(ctx context.Context, call *events.Call, client relay.Client) (events.Done, error) {
	var result []byte
	op, request := events.OpCall, string(events.Encode(call))
	for {
		answer, err := l.sendWhole(ctx, op, request)
		if err != nil {
			return events.Done{}, err
		}
		result = append(result, answer.Data...)
		rest, err := relay.Deliver(result, client)
		if err != nil {
			return events.Done{}, err
		}
		if len(rest) < len(result) {
			result = result[:copy(result, rest)]
		}
		if answer.Done != nil {
			return *answer.Done, nil
		}
		if request, err = wanted(answer, client); err != nil {
			return events.Done{}, err
		}
		op = events.OpPull
	}
}

// wanted gives what an answer asks of the client.
func wanted(answer *events.Answer, client relay.Client) (string, error) {
	switch {
	case answer.Variable != "":
		return client.Variable(answer.Variable[1:])
	case answer.Upload:
		piece, err := client.Upload()
		return string(piece), err
	}
	return "", nil
}

func (l *link) sendWhole(ctx context.Context, op events.Op, data string) (*events.Answer, error) {
	for ; len(data) > events.MaxFrameBytes; data = data[events.MaxFrameBytes:] {
		if _, err := l.exchange(ctx, events.OpPart, data[:events.MaxFrameBytes]); err != nil {
			return nil, err
		}
	}
	return l.exchange(ctx, op, data)
}

// errForgotten means that the shard did not act on a frame.
var errForgotten = errors.New("no longer has the transaction")

func (l *link) exchange(ctx context.Context, op events.Op, data string) (*events.Answer, error) {
	l.seq++
	if err := l.send(op, data); err != nil {
		return nil, err
	}
	polls := time.NewTicker(timing.Check)
	defer polls.Stop()
	for checks := 0; ; {
		select {
		case answer := <-l.answers:
			switch {
			case answer != nil && answer.Seq != l.seq:
			case answer != nil && (answer.More || answer.Done != nil):
				return answer, nil
			case checks > 0:
				return nil, fmt.Errorf("shard %s did not answer", l.shard)
			default:
				return nil, fmt.Errorf("shard %s %w", l.shard, errForgotten)
			}
		case <-polls.C:
			if checks++; l.deposed() {
				return nil, fmt.Errorf("shard %s is down, or has changed hands", l.shard)
			}
			// Ever more seldom, as thousands may be queueing for a connection.
			if bits.OnesCount(uint(checks)) == 1 || checks%mostChecks == 0 {
				_ = l.send(events.OpPoll, "") // another follows
			}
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
	for late := time.After(timing.Silence); ; {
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
	return ask(l.Coordinator, func(m *protocol.Machine) bool { return m.Deposed(l.shard, l.epoch) })
}

func (l *link) send(op events.Op, data string) error {
	frame := events.Encode(&events.Frame{Key: l.key, Seq: l.seq, Op: op, Data: data})
	return l.conn.PublishRequest(l.log.Name.Session(l.shard, l.epoch), l.desk.inbox+strconv.FormatUint(l.token, 36), frame)
}

// end asks the shard to roll back, and gives a wait for that. If the request
// is lost, the transaction's lease runs out.
func (l *link) end() (wait func(context.Context)) {
	if l.local != nil {
		return l.endLocal()
	}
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

func (l *link) endLocal() (wait func(context.Context)) {
	if l.ended {
		return func(context.Context) {}
	}
	ended := l.local.End(l.key)
	return func(ctx context.Context) {
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}
