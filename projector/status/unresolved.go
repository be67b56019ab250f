package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// maxListed bounds the transactions that a report lists.
const maxListed = 200

// Open is a transaction whose group has not ended.
type Open struct {
	ID    string          `json:"id"`
	State events.State    `json:"state"`
	GTID  events.Position `json:"gtid"`
	Age   Seconds         `json:"age_seconds"`
	Parts []Part          `json:"shards"`
	// Decided says that the log has the decision to commit its group.
	Decided bool `json:"decided"`
	// Blocker says what it waits for.
	Blocker string `json:"blocker,omitempty"`
}

// Part is a transaction's state on one shard: running, voted, prepared, stalled, committing, applied, aborted or failed.
type Part struct {
	Shard string `json:"shard"`
	State string `json:"state"`
}

// Unresolved has the open transactions.
type Unresolved struct {
	Count  int     `json:"count"`
	Failed int     `json:"failed"`
	Oldest Seconds `json:"oldest_seconds"`
	// Matching counts those that are failed or old enough, and List has the oldest of them.
	Matching int    `json:"matching"`
	List     []Open `json:"list"`
}

func (s sight) unresolved(minAge time.Duration) Unresolved {
	u := Unresolved{List: []Open{}}
	for _, g := range s.state.Groups() {
		age := s.since(g.Logged)
		u.Oldest = max(u.Oldest, age)
		for m := range g.Members() {
			if !m.Ends() {
				continue
			}
			failed := s.failure(g, m) != nil
			if u.Count++; failed {
				u.Failed++
			}
			if failed || age >= Seconds(minAge.Seconds()) {
				if u.Matching++; len(u.List) < maxListed {
					u.List = append(u.List, s.open(g, m))
				}
			}
		}
	}
	u.Failed += s.failedAndEnded()
	return u
}

// failedAndEnded counts the transactions that need an operator though their groups are no longer open.
func (s sight) failedAndEnded() (count int) {
	byGroup := map[events.Position]int{}
	for _, shard := range s.state.Shards() {
		if f := shard.Failure; f != nil && s.state.Group(f.GTID) == nil {
			byGroup[f.GTID] = max(byGroup[f.GTID], f.Transactions, len(f.IDs))
		}
	}
	for _, n := range byGroup {
		count += n
	}
	return count
}

// find gives the group in which an id is open, or nil. One that is committed comes first.
func (s sight) find(id string) (group *projector.Group, member projector.Member) {
	for _, g := range s.state.Groups() {
		for m := range g.Members() {
			if m.Transaction.ID == id && m.Ends() && (group == nil || !group.Committed()) {
				group, member = g, m
			}
		}
	}
	return group, member
}

func (s sight) failure(g *projector.Group, m projector.Member) *events.Failed {
	for i := range g.Parts {
		if part := &g.Parts[i]; s.fails(g, part) && g.Touches(m.Intent, part.Shard) {
			return s.state.Shard(part.Shard).Failure
		}
	}
	return nil
}

func (s sight) fails(g *projector.Group, part *projector.Part) bool {
	f := s.state.Shard(part.Shard).Failure
	return f != nil && g.Committed() && (f.GTID == g.GTID() || !part.Applied)
}

func (s sight) open(g *projector.Group, m projector.Member) Open {
	open := Open{ID: m.Transaction.ID, State: events.StatePending, GTID: g.GTID(), Age: s.since(g.Logged), Decided: g.Committed(), Blocker: s.blocker(g)}
	if s.failure(g, m) != nil {
		open.State = events.StateFailed
	}
	for i := range g.Parts {
		if part := &g.Parts[i]; g.Touches(m.Intent, part.Shard) {
			open.Parts = append(open.Parts, Part{part.Shard, s.progress(g, part)})
		}
	}
	return open
}

func (s sight) progress(g *projector.Group, part *projector.Part) string {
	switch {
	case s.fails(g, part):
		return "failed"
	case part.Applied:
		return "applied"
	case g.Committed():
		return "committing"
	case part.Vote == nil:
		return "running"
	case part.Vote.Stall != events.NoStall:
		return "stalled"
	case part.Ready():
		return "prepared"
	}
	return "voted"
}

func (s sight) blocker(g *projector.Group) string {
	var causes []string
	for i := range g.Parts {
		if part := &g.Parts[i]; g.Committed() && !part.Applied || !g.Committed() && !part.Ready() {
			causes = append(causes, s.delay(g, part.Shard))
		}
	}
	if g.Applied() {
		return "a coordinator has yet to publish its outcome and messages"
	}
	return cmp.Or(strings.Join(causes, "; "), "a coordinator has yet to decide")
}

// delay says why a shard has not done its part.
func (s sight) delay(g *projector.Group, shard string) string {
	beat := s.beat(shard)
	if i := slices.IndexFunc(beat.Waits, func(w events.Wait) bool { return w.Waiter.GTID == g.GTID() }); i >= 0 {
		return fmt.Sprintf("on shard %s it waits for a lock held by %s", shard, s.holder(beat.Waits[i]))
	}
	switch {
	case beat.Health != events.Serving:
		return ailment(shard, beat.Health, beat.Detail)
	case g.Committed():
		return "shard " + shard + " has yet to apply it"
	}
	return "shard " + shard + " has yet to vote"
}

func ailment(shard string, health events.Health, why string) string {
	return strings.TrimSuffix(fmt.Sprintf("shard %s is %s: %s", shard, health, why), ": ")
}

func (s sight) holder(w events.Wait) string {
	if w.Holder == (events.Party{}) {
		return w.Outsider
	}
	return s.party(w.Holder)
}

func (s sight) party(p events.Party) string {
	if g := s.state.Group(p.GTID); g != nil && len(g.Spec.Transactions) == 1 {
		return "transaction " + g.Spec.Transactions[0].ID
	}
	return p.String()
}
