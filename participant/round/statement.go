package round

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/shard"
)

// maxParsedForIDs is the longest INSERT that is parsed only to spare asking for LAST_INSERT_ID().
const maxParsedForIDs = 4 << 10

// These say that a Final call has done nothing, and must begin in another way.
var (
	ErrNeedsTransaction = errors.New("the statement is no plain read")
	ErrCommitsItself    = errors.New("the statement commits by itself")
)

// LooksPlain reports whether a call is worth trying after BeginRead.
func LooksPlain(call *events.Call) bool {
	if call.Kind == events.CallDescribe {
		return !call.Sketch.Traits.Has(catalog.NeedsTransaction) && len(call.Sketch.Functions)+len(call.Sketch.Procedures) == 0
	}
	return call.Kind == events.CallStatement && !call.Sketch.Traits.Has(catalog.NeedsTransaction)
}

// Run runs a client's statement.
func (t *Interactive) Run(ctx context.Context, call *events.Call, client relay.Client) (events.Done, error) {
	if err := t.session.Adopt(&call.Query, t.mode); err != nil {
		return events.Done{}, refusedSettings(err)
	}
	subject, guess := t.identify(call)
	if guess.Reach != nil && guess.Refusal == nil {
		done, err := t.runOnGuess(ctx, call, &guess, client)
		if !errors.Is(err, catalog.ErrTripped) {
			return done, err
		}
	}
	admission, err := t.admit(ctx, call, &subject)
	if err != nil {
		return events.Done{}, err
	}
	return t.run(call, &admission, nil, client)
}

// identify parses a statement only if it writes, and either may be replayed or may draw an id.
func (t *Interactive) identify(call *events.Call) (catalog.Subject, catalog.Guess) {
	subject := catalog.Subject{Sketch: admit.Sketched(&call.Sketch), SQLMode: t.session.SQLMode()}
	guess := t.server.Catalog.Guess(&subject)
	forIDs := guess.Reach != nil && guess.DrawsIDs && len(call.SQL) <= maxParsedForIDs
	if !call.Sketch.Traits.Has(events.Changes) || len(call.Sketch.Variables) > 0 || !t.replayable() && !forIDs {
		return subject, guess
	}
	parsed, err := admit.ParseInteractive(sqltext.Shape(call.SQL, call.Dialect))
	if err != nil || parsed.Params != call.Params {
		return subject, guess
	}
	subject.Parsed, subject.Args = parsed, call.ParamValues()
	return subject, t.server.Catalog.Guess(&subject)
}

// replayable reports whether the redo log may yet be what prepares the transaction.
func (t *Interactive) replayable() bool {
	return t.server.Config.SoleWriter && !t.single && t.unrepeatable == ""
}

// runOnGuess gives catalog.ErrTripped, having run nothing, if the definitions must be read again.
func (t *Interactive) runOnGuess(ctx context.Context, call *events.Call, guess *catalog.Guess, client relay.Client) (events.Done, error) {
	var guard *catalog.Guard
	// A change that nobody announced can harm only where other shards depend on this one.
	if trusted := guess.Recent && (t.single || !guess.Stored && !guess.Traits.Has(events.Changes)); !trusted {
		if guard = t.held(ctx).Guard(guess); guard == nil {
			return events.Done{}, catalog.ErrTripped
		}
	}
	if err := t.checkStyle(guess.Reach); err != nil {
		return events.Done{}, err
	}
	if err := t.enter(ctx, guess.Tables, guess.Written, call); err != nil {
		return events.Done{}, err
	}
	if guard == nil && t.server.Catalog.ChangedSince(guess) {
		return events.Done{}, catalog.ErrTripped // it has waited at that DDL's hold
	}
	return t.run(call, &guess.Admission, guard, client)
}

func (t *Interactive) admit(ctx context.Context, call *events.Call, subject *catalog.Subject) (catalog.Admission, error) {
	// The tables that the text names come first, as pinning one would wait for its DDL, or hold that up.
	named := slices.Concat(call.Sketch.Reads, call.Sketch.Writes)
	if err := t.enter(ctx, named, call.Sketch.Writes, call); err != nil {
		return catalog.Admission{}, err
	}
	admission, err := t.held(ctx).Admit(subject)
	if err == nil {
		err = t.checkStyle(admission.Reach)
	}
	if err == nil {
		err = t.enterPinned(ctx, admission.Reach, call)
	}
	if err == nil {
		err = t.session.Adopt(&call.Query, t.mode)
	}
	return admission, err
}

// checkStyle fails unless a statement may run in the way that the transaction began.
func (t *Interactive) checkStyle(reach *catalog.Reach) error {
	switch commits := reach.Traits.Has(events.Commits); {
	case t.mode.Style == shard.Reading && (reach.Refusal != nil || !reach.Plain()):
		return ErrNeedsTransaction
	case reach.Refusal != nil:
		return refusal(reach.Refusal)
	case commits && t.single && !t.readOnly:
		return ErrCommitsItself
	case commits:
		return events.Refuse("the procedure ends transactions or has DDL, which would commit one shard alone; " +
			"call it with autocommit on, outside a transaction")
	}
	return nil
}

func (t *Interactive) run(call *events.Call, a *catalog.Admission, guard *catalog.Guard, client relay.Client) (events.Done, error) {
	if t.Before != nil {
		if err := t.Before(a.Tables); err != nil {
			return events.Done{}, err
		}
	}
	writes := len(a.Written) > 0 && a.Traits.Has(events.Changes)
	// A procedure's handler can hide that a deadlock has rolled all back. Only an XA branch remembers that.
	unguarded := t.xid == "" && !t.readOnly && len(call.Sketch.Procedures) > 0
	s := clientStatement{Interactive: t, call: call, Admission: a, client: client, logs: (writes || unguarded) && !t.single}
	var unrepeatable string
	if s.logs {
		unrepeatable = s.whyUnrepeatable()
		if why := t.unloggable(unrepeatable); why != "" && call.Logged {
			return events.Done{}, events.Refuse("the transaction spans shards or has an id, and " + why)
		}
	}
	if err := t.pinFor(a); err != nil {
		return events.Done{}, err
	}
	t.mark(call.Savepoint)
	if guard != nil && len(guard.SQL) > 0 {
		t.guard, t.guardAt, t.pending = guard, len(t.pending), append(t.pending, guard.SQL...)
	}
	done, err := s.perform()
	// A procedure that fails keeps what it has done so far.
	if _, failed := errors.AsType[*events.Condition](err); err == nil || failed && len(call.Sketch.Procedures) > 0 {
		t.wrote, t.scribbled = t.wrote || writes, t.scribbled || a.Traits.Has(events.Changes|events.Temporary)
		if s.logs {
			t.irreversible, t.unrepeatable = cmp.Or(t.irreversible, a.Irreversible), cmp.Or(t.unrepeatable, unrepeatable)
			s.log()
		}
	}
	return done, err
}

// clientStatement is one call's way through the server.
type clientStatement struct {
	*Interactive
	*catalog.Admission
	call   *events.Call
	client relay.Client
	// logs says that step is to go into the redo log.
	logs, resetsClock bool
	step              events.Step
	// variables has the user variables that it began with.
	variables []events.Setting
}

func (s *clientStatement) partial() bool {
	return s.Absent && s.session.Pinned() || s.Traits.Has(events.Uploads|events.Temporary) || len(s.call.Sketch.Procedures) > 0 ||
		events.SettingOf(s.session.Applied(), "lc_messages") != "" // the counts are read from a message
}

func (s *clientStatement) fits() bool {
	size := s.redoBytes + len(s.call.SQL) + len(s.call.Bound)
	for _, piece := range s.call.LongData {
		size += len(piece)
	}
	return size <= events.MaxRedoBytes
}

func (s *clientStatement) whyUnrepeatable() string {
	const prefix = "a replay after a crash could not repeat "
	switch level := s.mode.Isolation; {
	case !s.server.Config.SoleWriter:
		return "other programs may write on the shard"
	case s.unrepeatable != "":
		return s.unrepeatable
	case !s.fits():
		return fmt.Sprintf(prefix+"more than %d MiB of SQL", events.MaxRedoBytes>>20)
	case s.partial():
		return prefix + "LOAD DATA, CALL, or a write that uses a temporary table"
	case level >= events.ReadCommitted, level == events.RepeatableRead && s.Stored:
		return prefix + "a write at " + level.String() + ", which does not lock all that it reads"
	case s.Obstacle != nil:
		return s.Obstacle.Error()
	case !s.Repeatable:
		return prefix + "a write that uses variables, or syntax that Lockstep cannot read"
	case s.IDs == catalog.MayDraw:
		return prefix + "the ids of an INSERT that calls a stored function"
	}
	return ""
}

// stamp fixes the clock and the seed of a write that may be replayed.
func (s *clientStatement) stamp() {
	own := events.SettingOf(s.session.Applied(), "timestamp")
	s.step.Clock, s.step.Seed = time.Now().UnixMicro(), rand.Uint64()
	if s.logs && own != "" && own != "DEFAULT" {
		seconds, _ := strconv.ParseFloat(own, 64) // a server has spelled it
		s.step.Clock = int64(math.Round(seconds * 1e6))
	}
	replayed := s.logs && s.replayable() && s.Repeatable
	if replayed && s.Traits.Has(events.UsesRand) {
		s.pending = append(s.pending, seedRand(s.step.Seed, 0))
	}
	switch {
	case replayed && (s.Traits.Has(events.UsesClock) || s.call.BindsTime()):
		s.pending, s.session.ClockSet = append(s.pending, setClock(s.step.Clock)), true
	case !replayed && s.session.ClockSet:
		s.pending, s.resetsClock = append(s.pending, "SET timestamp = "+cmp.Or(own, "DEFAULT")), true
	}
}

func (s *clientStatement) log() {
	step := &s.step
	switch {
	case s.overflowed:
		return
	case s.fits():
		step.Query, step.Partial = s.call.Query, s.partial()
		step.Settings = s.session.Applied()
		if len(s.variables) > 0 {
			step.Settings = slices.Concat(s.variables, step.Settings)
		}
	default:
		*step = events.Step{Protocol: events.ViaText, Clock: step.Clock, Partial: true}
		s.overflowed = true
	}
	const besidesText = 128
	encoded := events.AppendStep(make([]byte, 0, len(step.SQL)+len(step.Bound)+besidesText), step)
	s.redo, s.redoBytes = append(s.redo, encoded), s.redoBytes+len(encoded)
	if zone := zoneOf(&step.Query); zone != "" && !slices.Contains(s.zones, zone) {
		s.zones = append(s.zones, zone)
	}
}

// refusedSettings makes the server's refusal of a client's settings the statement's error. Another shard has taken them.
func refusedSettings(err error) error {
	if !lasting(err) {
		return err
	}
	return refusal(err)
}

// refusal passes the server's own error on, and makes any other one Lockstep's.
func refusal(err error) *events.Condition {
	if own, ok := errors.AsType[*mysql.MyError](err); ok {
		return &events.Condition{Level: "Error", Errno: own.Code, State: own.State, Message: own.Message}
	}
	return events.Refuse(err.Error())
}
