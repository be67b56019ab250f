package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/timing"
)

// Codes that MySQL clients know.
const (
	errnoDuplicate = 1062
	// ErrnoUnsettled is the warning that comes with a commit that is in doubt, or not yet applied.
	ErrnoUnsettled = 302
)

// Commit ends the transaction. With a failure whose Errno is not ErrnoUnknown,
// it had no effect. The warning is for SHOW WARNINGS.
func (t *Transaction) Commit(ctx context.Context) (failure, warning *events.Condition) {
	if t.access.Snapshot && t.ctx.Err() == nil {
		failure = t.leaveViews(ctx)
	}
	switch {
	case failure != nil:
	case t.ctx.Err() != nil:
		failure = events.Retry(context.Cause(t.ctx).Error())
	case t.logged():
		failure, warning = t.commitLogged(ctx)
	case len(t.links) == 1:
		failure = t.commitOn(ctx, t.links[0])
	}
	failure = t.end(failure)
	if failure != nil && failure.Errno == events.ErrnoUnknown {
		warning = t.Unsettled("may or may not have committed")
	}
	return failure, warning
}

func (t *Transaction) commitOn(ctx context.Context, l *link) *events.Condition {
	return t.Do(ctx, l.shard, &events.Call{Kind: events.CallCommit}, relay.Discard{}).Error
}

// leaveViews lets go of the shards whose part in a transaction with a snapshot needs no commit.
func (t *Transaction) leaveViews(ctx context.Context) *events.Condition {
	wrote := !t.access.ReadOnly && slices.ContainsFunc(t.links, func(l *link) bool { return l.wrote })
	var failure *events.Condition
	t.links = slices.DeleteFunc(t.links, func(l *link) bool {
		if wrote && l.used {
			return false
		}
		if l.wrote { // only temporary tables
			done, _ := l.call(ctx, &events.Call{Kind: events.CallCommit, Access: t.access}, relay.Discard{})
			failure = cmp.Or(failure, done.Error)
		}
		l.leave()
		return true
	})
	return failure
}

// leave ends a link that has no lock that anyone could be waiting for.
func (l *link) leave() {
	l.end()
	if l.local == nil {
		l.desk.removeLink(l.token)
	}
}

// Unsettled is the warning that tells a client which id to ask about.
func (t *Transaction) Unsettled(state string) *events.Condition {
	return &events.Condition{Level: "Warning", Errno: ErrnoUnsettled, Message: t.ensureID() + " " + state}
}

func (t *Transaction) inDoubt(why string) *events.Condition {
	return events.InDoubt(fmt.Sprintf("the outcome of transaction %s is not known: %s", t.ensureID(), why))
}

func (t *Transaction) commitLogged(ctx context.Context) (failure, warning *events.Condition) {
	request, give := t.request(), (*protocol.Machine).Commit
	if len(t.links) == 0 {
		request.Shards, request.OnePhase, give = nil, false, (*protocol.Machine).Submit
	}
	answer, answered := t.c.request(ctx, request, give)
	switch outcome := answer.Outcome; {
	case !answered:
		return t.inDoubt(context.Cause(ctx).Error()), nil
	case outcome.State == events.StateAborted:
		return events.Retry(outcome.Error.Message), nil
	case outcome.State == events.StateRejected:
		t.named = false
		return t.taken(outcome.Error.FirstState), nil
	case outcome.State != events.StateCommitted:
		return t.inDoubt(outcome.Error.Message), nil
	case answer.Unapplied:
		warning = t.Unsettled("is committed, but a shard has yet to apply it")
	}
	for _, l := range t.links {
		l.ended = true
	}
	return nil, warning
}

func (t *Transaction) taken(state events.State) *events.Condition {
	return &events.Condition{Level: "Error", Errno: errnoDuplicate, State: "23000", Message: fmt.Sprintf(
		"the id %s belongs to a transaction that is %s, so this one was rolled back", t.id, state)}
}

func (t *Transaction) request() protocol.Request {
	request := protocol.Request{Shards: t.Shards(), Named: t.named, OnePhase: t.OnePhase}
	var homes []string
	for _, l := range t.links {
		if l.wrote {
			homes = append(homes, l.shard)
		} else {
			request.OnlyRead = append(request.OnlyRead, l.shard)
		}
	}
	if homes == nil {
		homes, request.OnlyRead = request.Shards, nil
	}
	if len(homes) == 0 {
		homes = t.c.config.ShardNames()
	}
	request.Transaction = events.Transaction{ID: t.ensureID(), Digest: t.key, Home: events.Home(t.id, homes)}
	return request
}

// Rollback ends the transaction, unless it has ended.
func (t *Transaction) Rollback(why string) {
	_ = t.end(&events.Condition{Message: why}) // a rollback stands, whatever became of its id
}

// end frees the transaction's locks, and keeps the abort of one whose id the user
// knows. It gives the failure, or the better one that the id has another outcome.
func (t *Transaction) end(failure *events.Condition) *events.Condition {
	if t.ended {
		return failure
	}
	t.ended = true
	t.cancel(nil)
	t.c.desk.with(func() { delete(t.c.desk.open, t.key) })
	var waits []func(context.Context)
	for _, l := range t.links {
		if l.ended || !l.used || t.access.ReadOnly {
			l.leave()
		} else {
			waits = append(waits, l.end())
		}
	}
	if len(waits) == 0 && !t.named {
		return failure
	}
	ctx, cancel := context.WithTimeout(context.Background(), timing.Silence)
	defer cancel()
	for _, wait := range waits {
		wait(ctx)
	}
	if !t.named || failure == nil || failure.Errno == events.ErrnoUnknown {
		return failure
	}
	request := t.request()
	request.Shards, request.OnePhase, request.Abort = nil, false, protocol.RolledBack(failure.Message)
	answer, _ := t.c.request(ctx, request, (*protocol.Machine).Submit)
	if answer.Outcome.State == events.StateRejected {
		return t.taken(answer.Outcome.Error.FirstState)
	}
	return failure
}
