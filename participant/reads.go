package participant

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/round"
)

// A SELECT with autocommit on takes no locks, and in the usual case touches neither the
// log nor the participant's lock. Two rules keep it true.
//
// It must not miss a commit that anyone has seen on another shard. Such a round had this
// shard's vote before the read arrived, so the read waits for the voted rounds that write
// its tables. They end within moments, unless another shard waits for a lock. Then the read
// proves by the log that the round was still undecided, and so unseen, and goes ahead.
//
// It must not show a one-phase commit that may be undone. While there is one, rows are held
// back until its decision.

// votedRound is a round that has run here, and has yet to end.
type votedRound struct {
	round   events.Round
	written []string
	since   time.Time
	ended   chan struct{}
	// exposed, under the participant's lock, says that it may be committed before it is decided.
	exposed bool
}

// noteVoted, like expose and roundsEnded, needs the participant's lock.
func (t *tenure) noteVoted(id events.Round, written []string) {
	v := &votedRound{round: id, written: written, since: time.Now(), ended: make(chan struct{})}
	t.voted.Store(new(append(slices.Clip(*t.voted.Load()), v)))
}

func (t *tenure) expose(id events.Round) {
	for _, v := range *t.voted.Load() {
		if v.round == id {
			v.exposed = true
			t.exposed.Add(1)
		}
	}
}

func (t *tenure) roundsEnded(ids []events.Round) {
	t.voted.Store(new(slices.DeleteFunc(slices.Clone(*t.voted.Load()), func(v *votedRound) bool {
		if !slices.Contains(ids, v.round) {
			return false
		}
		if close(v.ended); v.exposed {
			t.exposed.Add(-1)
		}
		return true
	})))
}

func (v *votedRound) writes(tables []string) bool {
	return slices.ContainsFunc(v.written, func(written string) bool {
		return slices.ContainsFunc(tables, func(table string) bool { return strings.EqualFold(table, written) })
	})
}

// awaitVoted waits until the server has every commit that was decided before the call: on some tables, or with all, on any.
func (t *tenure) awaitVoted(ctx context.Context, tables []string, all bool) error {
	var echo <-chan struct{}
	for _, v := range *t.voted.Load() {
		if !all && !v.writes(tables) {
			continue
		}
		if echo == nil {
			select {
			case <-v.ended:
				continue
			case <-time.After(timing.Echo - time.Since(v.since)):
				t.step(func(time.Time) { echo = t.askEcho() })
			}
		}
		if err := t.awaitEither(ctx, v.ended, echo); err != nil {
			return err
		}
		applying := false
		t.step(func(time.Time) { applying = t.machine.Applying(v.round) })
		if applying {
			if err := t.awaitEither(ctx, v.ended, nil); err != nil {
				return err
			}
		}
	}
	if t.ctx.Err() != nil {
		return errTenureEnded
	}
	return nil
}

func (t *tenure) awaitEither(ctx context.Context, one, other <-chan struct{}) error {
	select {
	case <-one:
	case <-other:
	case <-ctx.Done():
		return ctx.Err()
	case <-t.ctx.Done():
		return errTenureEnded
	}
	return nil
}

// echoes proves that a participant has read all that the log had at some moment, which only
// reading back an append of its own can. An echo is an Applied for no group, and one serves many readers.
type echoes struct {
	// sent is closed when the one on its way comes back. next is for those who came too late for that.
	sent, next chan struct{}
	// heard is the counter of the last one's message, which the log may have twice.
	heard uint64
}

// askEcho, like hearEcho, needs the participant's lock.
func (p *Participant) askEcho() <-chan struct{} {
	e := &p.echoes
	if e.next == nil {
		e.next = make(chan struct{})
	}
	echo := e.next
	if e.sent == nil {
		p.sendEcho()
	}
	return echo
}

func (p *Participant) sendEcho() {
	p.echoes.sent, p.echoes.next = p.echoes.next, nil
	if p.echoes.sent != nil {
		p.appender.Append(&events.Applied{Shard: p.name})
	}
}

func (p *Participant) hearEcho(m *events.Message) {
	isEcho := func(e events.Event) bool {
		applied, ok := e.(*events.Applied)
		return ok && applied.GTID == 0
	}
	if e := &p.echoes; e.sent != nil && m.Writer == p.appender.ID && m.Counter > e.heard && slices.ContainsFunc(m.Events, isEcho) {
		e.heard = m.Counter
		close(e.sent)
		p.sendEcho()
	}
}

// curtain holds a result back while it may show a one-phase commit that can be undone.
type curtain struct {
	relay.Client
	tenure *tenure
	ctx    context.Context
	// open says that the client has asked to see such commits.
	open bool
	held []byte
}

func (c *curtain) drawn() bool { return !c.open && c.tenure.exposed.Load() > 0 }

func (c *curtain) Write(kind relay.Kind, packet []byte) error {
	if len(c.held) == 0 && !c.drawn() {
		return c.Client.Write(kind, packet)
	}
	c.held = relay.AppendPacket(c.held, kind, packet)
	if len(c.held) < events.MaxFrameBytes && kind != relay.File {
		return nil
	}
	return c.raise()
}

// raise waits until all that has been read may be shown, and shows it.
func (c *curtain) raise() error {
	if c.drawn() {
		if err := c.tenure.awaitDecisions(c.ctx); err != nil {
			return err
		}
	}
	_, err := relay.Deliver(c.held, c.Client)
	c.held = c.held[:0]
	return err
}

// show runs a statement behind a curtain. Even an error shows only once all that it rests on is decided.
func (t *tenure) show(ctx context.Context, txn *round.Interactive, call *events.Call, client relay.Client) (events.Done, error) {
	dirty := call.Isolation == events.ReadUncommitted && !txn.Wrote() && !call.Sketch.Traits.Has(events.Changes)
	// A read that locks goes by the latest rows, even in a snapshot.
	viewed := call.Snapshot && call.ReadOnly && !call.Sketch.Traits.Has(events.LocksRows) &&
		len(call.Sketch.Functions)+len(call.Sketch.Procedures) == 0
	c := &curtain{Client: client, tenure: t, ctx: ctx, open: dirty || viewed}
	done, err := txn.Run(ctx, call, c)
	if _, survived := errors.AsType[*events.Condition](err); err != nil && !survived {
		return done, err
	}
	if hidden := c.raise(); hidden != nil {
		return done, hidden
	}
	return done, err
}

type heardBeat struct {
	epoch events.Position
	at    time.Time
}

// Read implements relay.Owner. One that is cut off from NATS may have been replaced, and leaves the call to the coordinator.
func (t *tenure) Read(ctx context.Context, call *events.Call, client relay.Client) (events.Done, bool) {
	if heard := t.heard.Load(); heard == nil || heard.epoch != t.epoch || time.Since(heard.at) > timing.Listen {
		return events.Done{}, false
	}
	return t.read(ctx, call, client)
}

func (t *tenure) read(ctx context.Context, call *events.Call, client relay.Client) (done events.Done, ran bool) {
	if !round.LooksPlain(call) || call.Pinned && !t.server.Keeps(call.Client) {
		return done, false
	}
	txn, err := t.executor.BeginRead(ctx, call)
	if err != nil {
		return t.withPin(call, t.lost(nil, err)), true
	}
	txn.Before = func(tables []string) error { return t.awaitVoted(ctx, tables, false) }
	if call.Sketch.Traits.Has(events.NamesLocks) {
		defer t.watchNamedLock(call.Client, txn.Connection())()
	}
	stop := context.AfterFunc(ctx, txn.Interrupt)
	if call.Kind == events.CallDescribe {
		err = txn.Describe(ctx, call, client)
	} else {
		done, err = t.show(ctx, txn, call, client)
	}
	if !stop() {
		err = ctx.Err()
	}
	failure, survived := errors.AsType[*events.Condition](err)
	if plain := !errors.Is(err, round.ErrNeedsTransaction); err != nil && !survived && plain {
		return t.withPin(call, t.lost(txn, err)), true
	}
	t.rollBack(txn)
	done.Error, done.Ended, done.Seen = failure, true, t.seen.Load()
	return t.withPin(call, done), err == nil || survived
}
