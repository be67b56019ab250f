package protocol

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// survey is how the shards are at one moment.
type survey struct {
	machine *Machine
	// shards has those that the log knows.
	shards  []events.ShardState
	serving map[string]bool
}

func (m *Machine) survey() *survey {
	shards := m.state.Shards()
	for i := range shards {
		shards[i].Ring = m.state.Trusted(shards[i].Ring)
	}
	return &survey{machine: m, shards: shards, serving: map[string]bool{}}
}

func (s *survey) serves(shard string) bool {
	serving, known := s.serving[shard]
	if !known {
		serving = s.machine.latest(shard).Health == events.Serving
		s.serving[shard] = serving
	}
	return serving
}

// place chooses the keeper that is to vouch for an entry's id, and its home. It
// reports whether all the shards that the entry then needs are serving.
func (s *survey) place(e *entry) bool {
	txn, best := &e.Transaction, -1
	txn.Keeper = ""
	for i := range s.shards {
		shard := &s.shards[i]
		if !shard.Ring.Keeps(shard.Name, txn.ID) {
			continue
		}
		if merit := s.merit(e, shard.Name); merit > best {
			txn.Keeper, best = shard.Name, merit
		}
	}
	if txn.Keeper != "" && (len(e.Shards) == 0 || e.mayLiveOn(txn.Keeper)) {
		txn.Home = txn.Keeper
	}
	down := func(shard string) bool { return !s.serves(shard) }
	return !slices.ContainsFunc(e.Shards, down) && !down(txn.Home) && !slices.ContainsFunc(s.asked(txn), down)
}

// merit is higher for a keeper that adds less work.
func (s *survey) merit(e *entry, keeper string) int {
	switch {
	case !s.serves(keeper):
		return 0
	case keeper == e.Transaction.Home:
		return 4
	case e.mayLiveOn(keeper):
		return 3
	case slices.Contains(e.Shards, keeper):
		return 2
	}
	return 1
}

// asked lists the shards that must look for a transaction's id.
func (s *survey) asked(txn *events.Transaction) []string {
	if txn.Keeper == "" {
		return s.machine.state.Ring()
	}
	return []string{txn.Keeper}
}

// mayLiveOn reports whether the outcome row may go to a shard.
func (e *entry) mayLiveOn(shard string) bool {
	return slices.Contains(e.Shards, shard) && !slices.Contains(e.OnlyRead, shard)
}

// idInUse reports whether a group that is on its way or undecided has the id.
// Shards would only leave a second copy for later.
func (m *Machine) idInUse(id string) bool {
	return m.busy[id] > 0 || m.state.Contested(id, events.At(m.state.Seq+1, 0))
}
