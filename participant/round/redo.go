package round

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

// beginRedo gives a connection that counts rows as the client's did.
func (e *Executor) beginRedo(ctx context.Context, vote *events.Vote) (*Interactive, error) {
	var first events.Query
	for step, err := range vote.Steps() {
		if err == nil {
			first.FoundRows = step.FoundRows
		}
		break
	}
	return e.interact(ctx, shard.Borrower{}, &first, shard.Mode{Style: shard.Transacting})
}

// repeat is Executor.repeat for an interactive transaction.
func (t *Interactive) repeat(ctx context.Context, r *run, setup *setup) (evidence string, err error) {
	id := r.attempt.Spec.Transactions[0].ID
	if err := t.session.Adopt(new(events.Query), t.mode); err != nil {
		return "", err
	}
	t.pending = append(t.pending, "START TRANSACTION")
	evidence, err = t.repeatSteps(ctx, setup)
	if why, ok := errors.AsType[unfit](err); ok {
		return "", unfit(fmt.Sprintf("in transaction %s, %s", id, why))
	}
	if evidence != "" {
		return fmt.Sprintf("transaction %s, %s", id, evidence), nil
	}
	if err == nil {
		err = t.flush()
	}
	if err != nil {
		return "", err
	}
	r.wrote = true
	return "", r.finish(ctx)
}

// repeatSteps runs a redo log, and says how that departs from it, or gives "".
func (t *Interactive) repeatSteps(ctx context.Context, setup *setup) (evidence string, err error) {
	i := 0
	for step, err := range setup.vote.Steps() {
		if err != nil {
			return "", err
		}
		got, err := t.repeatStep(ctx, step, setup)
		if refused, ok := errors.AsType[*events.Condition](err); ok && !circumstantial(refused.Errno) {
			return fmt.Sprintf("write %d: %s", i, refused.Message), nil
		}
		if err != nil {
			return "", err
		}
		if got != step.Counts {
			return fmt.Sprintf("write %d: it gave %+v, and the vote says %+v", i, got, step.Counts), nil
		}
		i++
	}
	return "", nil
}

func (t *Interactive) repeatStep(ctx context.Context, step *events.Step, setup *setup) (events.Counts, error) {
	if err := t.checkZone(ctx, step, setup); err != nil {
		return events.Counts{}, err
	}
	q, err := t.queryOf(step, setup)
	if err != nil {
		return events.Counts{}, refusal(err)
	}
	if err := t.session.Adopt(q, t.mode); err != nil {
		return events.Counts{}, unsettable(q.Settings, err)
	}
	t.session.ClockSet = true
	t.pending = append(t.pending, setClock(step.Clock), seedRand(step.Seed, 0), setLastInsertID(step.LastInsertID))
	if step.Generated {
		t.pending = append(t.pending, fmt.Sprint("SET insert_id = ", step.InsertID))
	}
	var result wire.Result
	if err = t.send(q, false); err == nil {
		result, err = t.session.Relay(relay.Discard{}, false)
		err = own(err)
	}
	if own, failed := errors.AsType[ownError](err); failed {
		if err = own.error; lasting(err) {
			err = refusal(err)
		}
	}
	return countsOf(&result.Reply), err
}

func (t *Interactive) checkZone(ctx context.Context, step *events.Step, setup *setup) error {
	zone := cmp.Or(zoneOf(&step.Query), setup.vote.TimeZone)
	if !setup.doubts(zone) {
		return nil
	}
	sql := step.SQL
	if step.Protocol != events.ViaLiterals {
		sql = sqltext.Plain(t.inOwnSchema(&step.Query), step.Dialect)
	}
	st, err := admit.ParseInteractive(sql)
	if err != nil {
		return refusal(err)
	}
	return setup.check(t.held(ctx), write{st, step.Args, zone, step.Clock})
}

// queryOf gives a step as this server is to get it. Its session's settings lie over those of its vote.
func (t *Interactive) queryOf(step *events.Step, setup *setup) (*events.Query, error) {
	q := step.Query
	q.Settings = nil
	for _, setting := range slices.Concat(setup.settings(), step.Settings) {
		q.Settings = events.WithSetting(q.Settings, setting.Name, setting.Value)
	}
	if zone := zoneOf(&step.Query); zone != "" {
		q.Settings = events.WithSetting(q.Settings, "time_zone", quote(setup.standIn(zone).name))
	}
	if step.Protocol != events.ViaLiterals {
		q.SQL = t.inOwnSchema(&q)
		return &q, nil
	}
	if events.SettingOf(q.Settings, "character_set_connection") != "" {
		q.Settings = slices.DeleteFunc(q.Settings, func(s events.Setting) bool { return s.Name == "collation_connection" })
	}
	st, err := admit.ParseInteractive(step.SQL)
	if err == nil {
		q.SQL, q.Protocol = string(st.AppendSQL(nil, step.Args)), events.ViaText
	}
	return &q, err
}

// inOwnSchema allows for a backup that was restored under another name.
func (t *Interactive) inOwnSchema(q *events.Query) string {
	reading, _ := sqltext.Read(q.SQL, q.Dialect) // it was read before it ran
	var edits []sqltext.Edit
	for _, ref := range reading.Refs {
		if ref.Kind <= sqltext.Qualifier && ref.Database != "" && ref.Database != t.server.Schema {
			edits = append(edits, sqltext.Edit{Start: ref.Start, End: ref.NameStart, With: sqltext.QuoteName(t.server.Schema) + "."})
		}
	}
	return sqltext.Apply(q.SQL, edits)
}

// zoneOf gives the time_zone that a statement's session had set, or "".
// It needs to undo no escapes: a server has spelled the name, and takes none with a quote in it.
func zoneOf(q *events.Query) string {
	i := slices.IndexFunc(q.Settings, func(s events.Setting) bool { return s.Name == "time_zone" })
	if i < 0 {
		return ""
	}
	return strings.Trim(q.Settings[i].Value, "'")
}
