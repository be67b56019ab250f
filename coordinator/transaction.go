package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/timing"
)

// Transaction is an interactive transaction. It serves one goroutine at a time.
// Every one must end with Commit or Rollback, unless a call reports Ended.
type Transaction struct {
	c *Coordinator
	// OnePhase asks for that way of committing, if the transaction is logged.
	OnePhase bool

	key    events.Key
	began  time.Time
	access events.Access
	// ctx ends with the transaction, or when it must.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// viewing is closed when the transaction's Snapshot is logged.
	viewing chan struct{}

	links     []*link // by shard
	savepoint int
	id        string
	// named says that the user knows the id.
	named bool
	// unloggable, if set, says why the transaction can commit only directly, and on which shard.
	unloggable, onlyOn string
	ended              bool
}

// Begin starts a transaction. It takes nothing on a shard until a call goes there.
func (c *Coordinator) Begin(access events.Access) *Transaction {
	t := &Transaction{c: c, began: time.Now(), access: access}
	rand.Read(t.key[:])
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	c.desk.with(func() { c.desk.open[t.key] = t })
	return t
}

// Once makes a call that is a transaction of its own. The warning is for SHOW WARNINGS.
func (c *Coordinator) Once(ctx context.Context, shard string, call *events.Call, client relay.Client) (_ events.Done, warning *events.Condition) {
	call.Final = true
	if owner := c.owners.Of(shard); owner != nil {
		if done, ran := owner.Read(ctx, call, client); ran {
			c.hearOf(done.Seen)
			return done, nil
		}
	}
	t := c.Begin(call.Access)
	done := t.Do(ctx, shard, call, client)
	t.Rollback("the call failed")
	if done.Ended && done.Error != nil && done.Error.Errno == events.ErrnoUnknown {
		warning = t.Unsettled("may or may not have committed")
	}
	return done, warning
}

// Reaches reports whether a shard has something of the transaction.
func (t *Transaction) Reaches(shard string) bool {
	return slices.ContainsFunc(t.links, func(l *link) bool { return l.shard == shard })
}

// Awaited reports whether anything waits for the transaction, or has ended it.
func (t *Transaction) Awaited(ctx context.Context) bool {
	return slices.ContainsFunc(t.links, func(l *link) bool {
		done := t.Do(ctx, l.shard, &events.Call{Kind: events.CallAwaited}, relay.Discard{})
		return done.Awaited || done.Ended
	})
}

// Shards lists the shards that the transaction has touched, sorted.
func (t *Transaction) Shards() []string {
	shards := make([]string, len(t.links))
	for i, l := range t.links {
		shards[i] = l.shard
	}
	return shards
}

// Name gives the transaction's id, after setting it unless id is empty. From
// then on its outcome is kept, and the id commits at most once.
func (t *Transaction) Name(id string) (string, *events.Condition) {
	switch {
	case id != "" && !events.ValidID(id):
		return "", events.Refuse(fmt.Sprintf("an id is 1 to %d of A-Z a-z 0-9 _ - and :", events.MaxIDLength))
	case id != "" && t.named && id != t.id:
		return "", events.Refuse("the transaction has the id " + t.id + " already")
	case t.unloggable != "":
		return "", t.refuseUnloggable("have an id")
	case id != "" && !t.named:
		t.id = id
	}
	t.named = true
	return t.ensureID(), nil
}

func (t *Transaction) ensureID() string {
	if t.id == "" {
		t.id = uuid.Must(uuid.NewV7()).String() // crypto/rand does not fail
	}
	return t.id
}

func (t *Transaction) refuseUnloggable(what string) *events.Condition {
	return events.Refuse(fmt.Sprintf("the transaction cannot %s after an earlier statement: %s", what, t.unloggable))
}

// Savepoint sets a savepoint, and gives its number.
func (t *Transaction) Savepoint() int {
	t.savepoint++
	return t.savepoint
}

// RollbackTo takes back the statements since a savepoint. An error has ended the transaction.
func (t *Transaction) RollbackTo(ctx context.Context, savepoint int) *events.Condition {
	t.unloggable = ""
	for _, l := range t.links {
		if !l.used {
			continue
		}
		call := &events.Call{Kind: events.CallRollbackTo, Savepoint: savepoint}
		if done := t.Do(ctx, l.shard, call, relay.Discard{}); done.Error != nil {
			return done.Error
		}
	}
	return nil
}

// Do makes a call on a shard, filling in what describes the transaction. If ctx
// ends or the client fails, the transaction is rolled back.
func (t *Transaction) Do(ctx context.Context, shard string, call *events.Call, client relay.Client) events.Done {
	if t.unloggable != "" && t.onlyOn != shard && call.Kind == events.CallStatement {
		return events.Done{Error: t.refuseUnloggable("go on to a second shard")}
	}
	defer context.AfterFunc(ctx, func() { t.cancel(context.Cause(ctx)) })()
	done, err := t.call(shard, call, client)
	var failed *events.Error
	if err != nil && !t.mayHaveLocksOn(shard) {
		failed = t.c.needsOperator(shard)
	}
	switch {
	case err == nil:
	case failed != nil:
		done = events.Done{Error: events.Refuse(failed.Message)}
	case t.commits(call) && !errors.Is(err, errForgotten) && !errors.Is(err, errVictim) && len(t.links) > 0:
		done = events.Done{Ended: true, Error: events.InDoubt(err.Error())}
	default:
		done = events.Done{Ended: true, Error: events.Retry(err.Error())}
	}
	// A trigger may signal the same number, which leaves the transaction open.
	if done.Ended && done.Error != nil && done.Error.Errno == events.ErrnoUnknown {
		advice := "it was a direct commit, which leaves no status, so look at its rows"
		if call.Kind == events.CallDDL {
			advice = "DDL leaves no status, so look at the schema"
		}
		done.Error = t.inDoubt(done.Error.Message + "; " + advice)
	}
	if done.Unloggable != "" {
		t.unloggable, t.onlyOn = done.Unloggable, shard
	}
	if done.Ended {
		_ = t.end(done.Error) // the shard's error is the one to tell
	}
	return done
}

func (t *Transaction) mayHaveLocksOn(shard string) bool {
	return slices.ContainsFunc(t.links, func(l *link) bool { return l.shard == shard && l.used && !t.access.ReadOnly })
}

// commits reports whether a call may change the shard for good.
func (t *Transaction) commits(call *events.Call) bool {
	sketch := &call.Sketch
	writes := sketch.Traits.Has(events.Changes) || len(sketch.Functions)+len(sketch.Procedures) > 0
	alone := call.Final && call.Kind == events.CallStatement
	return alone && writes && !t.access.ReadOnly || call.Kind == events.CallCommit || call.Kind == events.CallDDL
}

var errVictim = errors.New("Deadlock found when trying to get lock: " + protocol.Deadlock) //nolint:revive,staticcheck // MySQL's own words, which programs look for

func (t *Transaction) call(shard string, call *events.Call, client relay.Client) (events.Done, error) {
	if err := t.takeSnapshot(call); err != nil {
		return events.Done{}, err
	}
	l, err := t.link(shard)
	if err != nil {
		return events.Done{}, err
	}
	l.used = l.used || call.Kind != events.CallAwaited
	call.Holds += len(t.links) - 1
	call.Began, call.Access, call.Logged = t.began.UnixMicro(), t.access, t.logged()
	if call.Kind != events.CallRollbackTo {
		call.Savepoint = t.savepoint
	}
	call.After, l.commits = t.c.heardOf.Load(), t.commits(call)
	done, err := l.call(t.ctx, call, client)
	t.c.hearOf(done.Seen)
	return done, err
}

func (t *Transaction) logged() bool {
	used := 0
	for _, l := range t.links {
		if l.used {
			used++
		}
	}
	return t.named || used > 1
}

func (t *Transaction) link(shard string) (*link, error) {
	i, found := slices.BinarySearchFunc(t.links, shard, func(l *link, name string) int { return strings.Compare(l.shard, name) })
	if found {
		return t.links[i], context.Cause(t.ctx)
	}
	if t.access.Snapshot {
		return nil, fmt.Errorf("shard %s had no owner when the snapshot was taken", shard)
	}
	epoch, err := t.c.awaitOwner(t.ctx, shard)
	if err != nil {
		return nil, err
	}
	t.links = slices.Insert(t.links, i, t.c.newLink(t.key, shard, epoch))
	return t.links[i], nil
}

// TakeSnapshot fixes what a transaction with a snapshot sees, unless that is done. Its
// first call does so too. Of the call, only what describes the client counts.
func (t *Transaction) TakeSnapshot(ctx context.Context, call *events.Call) error {
	defer context.AfterFunc(ctx, func() { t.cancel(context.Cause(ctx)) })()
	return t.takeSnapshot(call)
}

func (t *Transaction) takeSnapshot(call *events.Call) error {
	if !t.access.Snapshot || t.viewing != nil {
		return nil
	}
	t.c.desk.with(func() { t.viewing = make(chan struct{}) })
	t.reserve(&events.Call{
		Kind: events.CallReserve, Access: t.access, Client: call.Client, Began: t.began.UnixMicro(), Holds: call.Holds,
		Dialect: call.Dialect, Settings: call.Settings, FoundRows: call.FoundRows,
	})
	t.c.step(func(time.Time) { t.c.machine.Snapshot(t.key) })
	select {
	case <-t.viewing:
		return nil
	case <-time.After(timing.Heal):
		return errors.New("the log did not take the snapshot in time")
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	}
}

// reserve takes a connection for the view on each shard that serves. One that gives none fails the statements
// that go there. All readers take the shards in the same order, so that they cannot wait for each other.
func (t *Transaction) reserve(call *events.Call) {
	for _, shard := range t.c.config.ShardNames() {
		epoch, why := t.c.owner(shard)
		if why != nil {
			continue
		}
		l := t.c.newLink(t.key, shard, epoch)
		// A shard that has not answered may reserve only after the snapshot has passed.
		if _, err := l.call(t.ctx, call, relay.Discard{}); err != nil {
			l.leave()
			continue
		}
		t.links = append(t.links, l)
		call.Holds++
	}
}
