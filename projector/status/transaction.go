package status

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector/readable"
)

// askTime outlasts a coordinator's own wait for a silent shard.
const askTime = timing.Silence * 3 / 2

// Transaction is what is known of one id.
type Transaction struct {
	ID    string        `json:"id"`
	State events.State  `json:"state"`
	Error *events.Error `json:"error,omitzero"`
	// Results is as in the outcome, and only there with values.
	Results []events.Result `json:"results,omitempty"`
	GTID    events.Position `json:"gtid,omitzero"`
	Age     Seconds         `json:"age_seconds,omitzero"`
	Parts   []Part          `json:"shards,omitempty"`
	Blocker string          `json:"blocker,omitempty"`
	// Decided says that the log has the decision to commit its group.
	Decided bool `json:"decided"`
	Story
}

// Transaction looks an id up, in the open groups and then on the shards.
func (w *Watch) Transaction(ctx context.Context, id string, values readable.Values) (*Transaction, error) {
	if !events.ValidID(id) {
		return nil, fmt.Errorf("%.140q is no id: an id has 1 to %d of the characters [A-Za-z0-9_:-]", id, events.MaxIDLength)
	}
	if err := w.stop(); err != nil {
		return nil, err
	}
	var asking sync.WaitGroup
	var outcome *events.Outcome
	asking.Go(func() { outcome = w.askCoordinator(ctx, id) })
	stored := w.askShards(ctx, id)
	asking.Wait()

	t, where := w.locate(id, stored, values)
	if outcome != nil {
		if t.State, t.Error = outcome.State, outcome.Error; values {
			t.Results = outcome.Results
		}
	}
	t.Error = values.Error(t.Error)
	if t.GTID == 0 {
		return t, nil
	}
	return t, t.read(ctx, w.feed.Log, where, values)
}

// locate gives what can be told without a coordinator.
func (w *Watch) locate(id string, stored *events.Stored, values readable.Values) (*Transaction, place) {
	s := w.see(values)
	defer w.mu.Unlock()
	t := &Transaction{ID: id, State: events.StatePending}
	if g, m := s.find(id); g != nil && (stored == nil || stored.Round.GTID == g.GTID()) {
		open := s.open(g, m)
		t.State, t.GTID, t.Age, t.Parts, t.Blocker = open.State, open.GTID, open.Age, open.Parts, open.Blocker
		t.Decided = open.Decided
		if f := s.failure(g, m); f != nil {
			t.Error = &events.Error{Code: f.Code, Shard: f.Shard, Message: f.Evidence}
		}
		return t, place{intent: m.Intent, trail: g.Trail()}
	}
	if stored == nil {
		t.Error = &events.Error{Code: events.CodeUnavailable, Message: "no coordinator answers, and no shard that answers knows the id"}
		return t, place{}
	}
	t.GTID, t.Age = stored.Round.GTID, s.since(time.UnixMicro(stored.Clock))
	if t.GTID.Seq() <= s.state.Seq {
		t.State, t.Error, t.Decided = stored.State(), stored.Error, true
	}
	for _, shard := range s.state.Shards() {
		if f := shard.Failure; f != nil && f.GTID == t.GTID {
			t.State, t.Error = events.StateFailed, &events.Error{Code: f.Code, Shard: f.Shard, Message: f.Evidence}
		}
	}
	return t, place{intent: stored.Intent}
}

// askCoordinator gives nil if none answers.
func (w *Watch) askCoordinator(ctx context.Context, id string) *events.Outcome {
	request, _ := json.Marshal(events.StatusRequest{ID: id}) // a valid id always encodes
	outcome, err := events.DecodeOutcome(w.request(ctx, w.feed.Log.Name.Status(), request))
	if err != nil {
		return nil
	}
	return &outcome
}

// askShards gives the id's earliest row on the shards that answer.
func (w *Watch) askShards(ctx context.Context, id string) *events.Stored {
	rows := make([]*events.Stored, len(w.shards))
	var asking sync.WaitGroup
	for i, shard := range w.shards {
		asking.Go(func() {
			var reply events.LookupReply
			if events.Decode(w.request(ctx, w.feed.Log.Name.Lookup(shard), []byte(id)), &reply) == nil {
				rows[i] = reply.Stored
			}
		})
	}
	asking.Wait()
	if rows = slices.DeleteFunc(rows, func(row *events.Stored) bool { return row == nil }); len(rows) == 0 {
		return nil
	}
	return slices.MinFunc(rows, func(a, b *events.Stored) int { return cmp.Compare(a.Round.GTID, b.Round.GTID) })
}

// request gives nil for no answer.
func (w *Watch) request(ctx context.Context, subject string, data []byte) []byte {
	ctx, cancel := context.WithTimeout(ctx, askTime)
	defer cancel()
	reply, err := w.conn.RequestWithContext(ctx, subject, data)
	if err != nil {
		return nil
	}
	return reply.Data
}
