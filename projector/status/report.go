package status

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/projector/readable"
)

// Seconds is a length of time.
type Seconds float64

func (s Seconds) String() string {
	d := time.Duration(float64(s) * float64(time.Second))
	if d >= 10*time.Second {
		return d.Round(time.Second).String()
	}
	return d.Round(100 * time.Microsecond).String()
}

// Report is the state of a cluster.
type Report struct {
	Name events.Name `json:"name"`
	// Problems is empty when all is well.
	Problems []string `json:"problems"`
	// Coordinator says that one answers.
	Coordinator bool              `json:"coordinator"`
	Shards      []Shard           `json:"shards"`
	Unresolved  Unresolved        `json:"unresolved"`
	Waits       []Wait            `json:"lock_waits"`
	Active      events.ActiveList `json:"active"`
	Fallbacks   []Fallback        `json:"fallbacks"`
	Log         Log               `json:"log"`
}

// Shard is the state of a shard.
type Shard struct {
	Name    string          `json:"name"`
	Primary string          `json:"primary"`
	Epoch   events.Position `json:"epoch"`
	Health  events.Health   `json:"health"`
	Why     string          `json:"why,omitempty"`
	// Collecting says that it has yet to collect its share of the ids from the other shards.
	Collecting bool `json:"collecting_ids,omitzero"`
	// Behind counts the committed groups that it has yet to apply, and Lag is the age of the oldest.
	Behind   int       `json:"behind"`
	Lag      Seconds   `json:"lag_seconds"`
	Barriers []Barrier `json:"barriers"`
	Failure  *Failure  `json:"failure,omitzero"`
}

// Barrier holds or denies transactions on a table.
type Barrier struct {
	Kind events.BarrierMode `json:"kind"`
	// Table is empty for the whole shard.
	Table    string          `json:"table"`
	Position events.Position `json:"position"`
	Age      Seconds         `json:"age_seconds"`
	InForce  bool            `json:"in_force"`
	By       string          `json:"by,omitempty"`
	Reason   string          `json:"reason,omitempty"`
}

func (b Barrier) scope() string { return cmp.Or(b.Table, "every table") }

// Failure is why a shard needs an operator.
type Failure struct {
	Code     events.Code     `json:"code"`
	GTID     events.Position `json:"gtid,omitzero"`
	Loss     events.Loss     `json:"loss,omitempty"`
	Evidence string          `json:"evidence"`
}

// Wait is a wait for a lock.
type Wait struct {
	Shard  string `json:"shard"`
	Waiter string `json:"waiter"`
	Holder string `json:"holder"`
	// Age is that of the waiter.
	Age Seconds `json:"age_seconds"`
}

// Fallback is a one-phase group that a shard made commit in two phases.
type Fallback struct {
	GTID  events.Position `json:"gtid"`
	Time  time.Time       `json:"time"`
	Shard string          `json:"shard"`
	Why   string          `json:"why"`
}

// Log is the size of the log.
type Log struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	Bytes uint64 `json:"bytes"`
	Limit uint64 `json:"limit_bytes,omitzero"`
	// Unread counts the messages that this report does not reflect.
	Unread uint64 `json:"unread"`
	// Strays counts the messages that were read and are not the log's, and LastStray is the latest.
	Strays    int    `json:"strays,omitzero"`
	LastStray uint64 `json:"last_stray,omitzero"`
	// Error says why the size is not known.
	Error string `json:"error,omitempty"`
}

// Report describes the cluster. It lists the transactions that are failed, or open for at least minAge.
func (w *Watch) Report(ctx context.Context, minAge time.Duration, values readable.Values) *Report {
	asking, cancel := context.WithTimeout(ctx, timing.Silence)
	defer cancel()
	extent, err := w.feed.Log.Extent(asking)
	// A request without an id is refused at once, and at no cost to the shards.
	answered := w.request(ctx, w.feed.Log.Name.Status(), nil) != nil
	s := w.see(values)
	defer w.mu.Unlock()
	r := &Report{
		Name: w.feed.Log.Name, Coordinator: answered, Unresolved: s.unresolved(minAge), Active: s.state.Active(),
		Shards: []Shard{}, Waits: []Wait{}, Fallbacks: append([]Fallback{}, w.fallbacks...),
		Log: Log{First: extent.First, Last: extent.Last, Bytes: extent.Bytes, Unread: extent.Last - min(extent.Last, s.state.Seq)},
	}
	if extent.Limit != math.MaxUint64 {
		r.Log.Limit = extent.Limit
	}
	if err != nil {
		r.Log.Error = err.Error()
	}
	for _, shard := range w.allShards() {
		r.Shards = append(r.Shards, s.shard(shard))
		for _, wait := range s.beat(shard.Name).Waits {
			r.Waits = append(r.Waits, Wait{shard.Name, s.party(wait.Waiter), s.holder(wait), s.since(time.UnixMicro(wait.Waiter.Began))})
		}
	}
	counts := w.feed.Log.Troubles.Counts()
	r.Log.Strays, r.Log.LastStray = counts.Strays, counts.LastStray
	unreadable := append(w.notices.Standing(s.now), w.feed.Log.Troubles.Standing()...)
	slices.Sort(unreadable)
	r.Problems = slices.Insert(r.problems(s.state.Needed()), 0, slices.Compact(unreadable)...)
	return r
}

func (r *Report) problems(needed uint64) []string {
	problems := []string{}
	add := func(holds bool, format string, args ...any) {
		if holds {
			problems = append(problems, fmt.Sprintf(format, args...))
		}
	}
	for _, shard := range r.Shards {
		add(shard.Health != events.Serving, "%s", ailment(shard.Name, shard.Health, shard.Why))
		for _, b := range shard.Barriers {
			add(b.Kind == events.Hold && b.Age > Seconds(timing.OverdueHold.Seconds()),
				"shard %s has held %s for %s; `lockstep tables allow` releases it", shard.Name, b.scope(), b.Age)
		}
	}
	add(!r.Coordinator, "no coordinator answers")
	add(r.Unresolved.Failed > 0, "failed transactions: %d; see `lockstep resolve`", r.Unresolved.Failed)
	add(r.Unresolved.Oldest > Seconds(timing.Overdue.Seconds()), "a transaction has been open for %s", r.Unresolved.Oldest)
	add(r.Log.Error != "", "the log does not answer: %s", r.Log.Error)
	add(r.Log.First > max(needed, 1), "the log was purged of messages that a shard would need after a crash")
	add(r.Log.Limit > 0 && r.Log.Bytes > r.Log.Limit-r.Log.Limit/5, "the log has used %s of its %s", size(r.Log.Bytes), size(r.Log.Limit))
	return problems
}

// allShards adds the config's shards that have never been served to those of the log.
func (w *Watch) allShards() []events.ShardState {
	shards := w.state.Shards()
	for _, name := range w.shards {
		if w.state.Shard(name).Epoch == 0 {
			shards = append(shards, events.ShardState{Name: name})
		}
	}
	slices.SortStableFunc(shards, func(a, b events.ShardState) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(shards, func(a, b events.ShardState) bool { return a.Name == b.Name })
}

// sight is a watch at one moment.
type sight struct {
	state  *projector.State
	pulse  *projector.Pulse
	now    time.Time
	values readable.Values
}

// see locks the watch, which the caller must unlock.
func (w *Watch) see(values readable.Values) sight {
	w.mu.Lock()
	return sight{w.state, w.pulse, time.Now(), values}
}

func (s sight) since(t time.Time) Seconds {
	return Seconds(max(s.now.Sub(t), 0).Round(time.Millisecond).Seconds())
}

// beat is the word on a shard. The log's word on a failure outlasts the participant that gave it.
func (s sight) beat(name string) events.Beat {
	shard := s.state.Shard(name)
	shard.Name = name
	beat := s.pulse.Latest(s.now, shard)
	switch {
	case shard.Failure != nil:
		beat.Health, beat.Detail = events.Broken, string(shard.Failure.Code)
	case beat.Health == events.Broken, beat.Health == events.Down:
		beat.Detail = s.values.Text(beat.Detail) // it may be a server's error
	}
	return beat
}

func (s sight) shard(state events.ShardState) Shard {
	beat := s.beat(state.Name)
	shard := Shard{Name: state.Name, Primary: beat.Primary, Epoch: state.Epoch, Health: beat.Health, Why: beat.Detail, Barriers: []Barrier{}}
	shard.Collecting = state.Needs != 0 && s.state.HasIDs() && s.state.Collecting(state.Name)
	for _, b := range state.Barriers {
		shard.Barriers = append(shard.Barriers, Barrier{b.Mode, b.Table, b.At, s.since(time.UnixMicro(b.Since)), b.InForce, b.By, b.Reason})
	}
	if f := state.Failure; f != nil {
		shard.Failure = &Failure{f.Code, f.GTID, f.Loss, s.values.Text(f.Evidence)}
	}
	for _, g := range s.state.Unapplied() {
		if part := g.Part(state.Name); part != nil && g.Committed() && !part.Applied {
			shard.Behind, shard.Lag = shard.Behind+1, max(shard.Lag, s.since(g.Began))
		}
	}
	return shard
}
