package protocol

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// notUndone gives the outcome of an id whose aborted one-phase commit a shard
// cannot take back. That shard serves nobody meanwhile, so the id cannot run again.
func notUndone(shards []events.ShardState, id string) (events.Outcome, bool) {
	for _, shard := range shards {
		if f := shard.Failure; f != nil && slices.Contains(f.IDs, id) {
			return events.Outcome{ID: id, State: events.StateFailed, Error: &events.Error{Code: f.Code, Shard: f.Shard, Message: f.Evidence}}, true
		}
	}
	return events.Outcome{}, false
}
