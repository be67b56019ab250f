package monitor

import (
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/metrics"
	"github.com/lockstep/lockstep/projector"
)

// The modes of a commit.
const (
	single = iota
	twoPhase
	onePhase
)

var (
	modeNames = [...]string{"single", "twopc", "onephase"}
	counts    = []float64{1, 2, 3, 4, 6, 8, 16, 32, 64, 128, 256, 512, 1024, 4096}
)

// histogram takes many equal observations at once, which Prometheus's own cannot.
type histogram struct {
	bounds []float64
	// hits has an entry for each bound, and one for all above.
	hits []uint64
	sum  float64
}

func newHistogram(bounds []float64) *histogram {
	return &histogram{bounds: bounds, hits: make([]uint64, len(bounds)+1)}
}

func (h *histogram) add(value float64, times int) {
	i, _ := slices.BinarySearch(h.bounds, value)
	h.hits[i] += uint64(times)
	h.sum += value * float64(times)
}

// tally counts what the log shows.
type tally struct {
	commitTime                      [len(modeNames)]*histogram
	participants, groupSize, rounds *histogram
	shards                          map[string]*shardTally
	committed, aborted              int
	groupsAborted                   int
	series                          series
}

type shardTally struct {
	prepareTime, statements        *histogram
	takeovers, failures, fallbacks int
}

func newTally() *tally {
	t := &tally{participants: newHistogram(counts), groupSize: newHistogram(counts), rounds: newHistogram(counts), shards: map[string]*shardTally{}}
	for mode := range t.commitTime {
		t.commitTime[mode] = newHistogram(metrics.Seconds)
	}
	return t
}

func (t *tally) shard(name string) *shardTally {
	if t.shards[name] == nil {
		t.shards[name] = &shardTally{prepareTime: newHistogram(metrics.Seconds), statements: newHistogram(counts)}
	}
	return t.shards[name]
}

func (t *tally) count(c projector.Change) {
	switch c.Kind {
	case projector.Opened:
		t.groupSize.add(float64(len(c.Group.Spec.Transactions)), 1)
	case projector.Voted:
		t.voted(c.Group, c.Record)
	case projector.Committed:
		t.decided(c.Group, c.Record)
	case projector.Aborted:
		t.groupsAborted++
		t.rounds.add(float64(c.Group.Round.N+1), 1)
	case projector.TakenOver:
		t.shard(c.Shard).takeovers++
	case projector.ShardChanged:
		if _, failed := c.Record.Event.(*events.Failed); failed {
			t.shard(c.Shard).failures++
		}
	}
}

func (t *tally) voted(g *projector.Group, r events.Record) {
	var shard string
	switch e := r.Event.(type) {
	case *events.Vote:
		if shard = e.Shard; e.TwoPhase != "" {
			t.shard(shard).fallbacks++
		}
	case *events.Prepared:
		shard = e.Shard
	default:
		return
	}
	if g.Part(shard).Ready() {
		t.shard(shard).prepareTime.add(r.Time.Sub(g.Began).Seconds(), 1)
	}
}

func (t *tally) decided(g *projector.Group, r events.Record) {
	across := twoPhase
	if len(r.Event.(*events.Decision).Votes) > 0 {
		across = onePhase
	}
	var modes [len(modeNames)]int
	aborted := 0
	for m := range g.Members() {
		if m.Fate.Aborts() {
			aborted++
		}
		if !m.Runs() {
			continue
		}
		shards := participants(g, m.Transaction)
		if t.participants.add(float64(shards), 1); shards == 1 {
			modes[single]++
		} else {
			modes[across]++
		}
	}
	took, committed := max(r.Time.Sub(g.Logged), 0), modes[single]+modes[across]
	for mode, n := range modes {
		t.commitTime[mode].add(took.Seconds(), n)
	}
	for _, part := range g.Parts {
		if !part.OnlyAsked {
			t.shard(part.Shard).statements.add(float64(statements(part.Vote)), 1)
		}
	}
	t.rounds.add(float64(g.Round.N+1), 1)
	t.committed, t.aborted = t.committed+committed, t.aborted+aborted
	t.series.add(r.Time, committed, aborted, took)
}

func participants(g *projector.Group, txn *events.Transaction) (n int) {
	if len(txn.Statements) == 0 {
		return max(len(g.Spec.Shards), 1)
	}
	for i := range g.Parts {
		for j := range txn.Statements {
			if txn.Statements[j].Shard == g.Parts[i].Shard {
				n++
				break
			}
		}
	}
	return n
}

func statements(vote *events.Vote) (n int) {
	for i := range vote.Reports {
		n += len(vote.Reports[i].Results)
	}
	for _, err := range vote.Steps() {
		if err == nil {
			n++
		}
	}
	return n
}
