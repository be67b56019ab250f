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
)

// Transaction is an interactive transaction. It serves one goroutine at a time.
// Every one must end with Commit or Rollback, unless a call reports Ended.
type Transaction struct {
	c *Coordinator
	// OnePhase asks for that way of committing, if the transaction is logged.
	OnePhase bool

	key       events.Key
	began     time.Time
	isolation events.Isolation
	// ctx ends with the transaction, or when it must.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// viewing gets each shard's epoch when the transaction's Snapshot is logged.
	viewing chan []events.ShardState

	links     []*link // by shard
	savepoint int
	id        string
	// named says that the user knows the id.
	named bool
	// unloggable, if set, says why the transaction can commit only directly.
	unloggable string
	ended      bool
}

// Begin starts a transaction. It takes nothing on a shard until a call goes there.
func (c *Coordinator) Begin(isolation events.Isolation) *Transaction {
	t := &Transaction{c: c, began: time.Now(), isolation: isolation}
	rand.Read(t.key[:])
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	c.desk.with(func() { c.desk.open[t.key] = t })
	return t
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
		if done := t.Do(ctx, l.shard, events.Call{Kind: events.CallRollbackTo, Savepoint: savepoint}, nil); done.Error != nil {
			return done.Error
		}
	}
	return nil
}

// Do makes a call on a shard, filling in what describes the transaction. A call
// that is Final, or that stands outside transactions, must be the only one. If
// ctx ends or sink fails, the transaction is rolled back.
func (t *Transaction) Do(ctx context.Context, shard string, call events.Call, sink Sink) events.Done {
	if t.unloggable != "" && t.links[0].shard != shard {
		return events.Done{Error: t.refuseUnloggable("go on to a second shard"), LastInsertID: call.LastInsertID}
	}
	defer context.AfterFunc(ctx, func() { t.cancel(context.Cause(ctx)) })()
	done, err := t.call(shard, &call, sink)
	var failed *events.Error
	if err != nil && !t.mayHaveLocksOn(shard) {
		failed = t.c.needsOperator(shard)
	}
	switch {
	case err == nil:
	case failed != nil:
		done = events.Done{Error: events.Refuse(failed.Message)}
	case t.commits(&call) && !errors.Is(err, errForgotten) && !errors.Is(err, errVictim) && len(t.links) > 0:
		done = events.Done{Ended: true, Error: events.InDoubt(err.Error())}
	default:
		done = events.Done{Ended: true, Error: events.Retry(err.Error())}
	}
	if done.Error != nil {
		done.LastInsertID = call.LastInsertID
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
		t.unloggable = done.Unloggable
	}
	if done.Ended {
		_ = t.end(done.Error) // the shard's error is the one to tell
	}
	return done
}

func (t *Transaction) mayHaveLocksOn(shard string) bool {
	return t.isolation != events.SnapshotRead && slices.ContainsFunc(t.links, func(l *link) bool { return l.shard == shard })
}

func (t *Transaction) commits(call *events.Call) bool {
	return call.Final && t.isolation != events.SnapshotRead || call.Kind == events.CallCommit || call.Kind == events.CallDDL
}

var errVictim = errors.New("Deadlock found when trying to get lock: " + protocol.Deadlock) //nolint:revive,staticcheck // MySQL's own words, which programs look for

func (t *Transaction) call(shard string, call *events.Call, sink Sink) (events.Done, error) {
	l, err := t.link(shard)
	if err != nil {
		return events.Done{}, err
	}
	call.Began, call.Isolation, call.Logged = t.began.UnixMicro(), t.isolation, t.logged()
	if call.Kind != events.CallRollbackTo {
		call.Savepoint = t.savepoint
	}
	call.After, l.commits = t.c.heardOf.Load(), t.commits(call)
	done, err := l.call(t.ctx, call, sink)
	if err != nil {
		return events.Done{}, err
	}
	t.c.hearOf(done.Seen)
	return *done, nil
}

func (t *Transaction) logged() bool {
	return t.named || len(t.links) > 1 && t.isolation != events.SnapshotRead
}

func (t *Transaction) link(shard string) (*link, error) {
	if err := t.TakeSnapshot(); err != nil {
		return nil, err
	}
	i, found := slices.BinarySearchFunc(t.links, shard, func(l *link, name string) int { return strings.Compare(l.shard, name) })
	if found {
		return t.links[i], context.Cause(t.ctx)
	}
	if t.isolation == events.SnapshotRead {
		return nil, fmt.Errorf("shard %s had no owner when the snapshot was taken", shard)
	}
	epoch, err := t.c.awaitOwner(t.ctx, shard)
	if err != nil {
		return nil, err
	}
	t.links = slices.Insert(t.links, i, t.c.newLink(t.key, shard, epoch))
	return t.links[i], nil
}

// TakeSnapshot fixes what a SnapshotRead transaction sees, unless that is done.
// Its first call does so too.
func (t *Transaction) TakeSnapshot() error {
	if t.isolation != events.SnapshotRead || t.viewing != nil {
		return nil
	}
	t.c.desk.with(func() { t.viewing = make(chan []events.ShardState, 1) })
	t.c.step(func(time.Time) { t.c.machine.Snapshot(t.key) })
	select {
	case shards := <-t.viewing:
		for _, shard := range shards {
			t.links = append(t.links, t.c.newLink(t.key, shard.Name, shard.Epoch))
		}
		return nil
	case <-time.After(ownerTime):
		return errors.New("the log did not take the snapshot in time")
	case <-t.ctx.Done():
		return context.Cause(t.ctx)
	}
}
