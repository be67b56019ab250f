package repair

import (
	"context"
	"unicode/utf8"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
)

const (
	// maxBarriers keeps checkpoints small.
	maxBarriers = 256
	maxName     = 64
)

// SetBarrier holds, denies or allows tables, and gives the event's position. It
// does not wait until that is in force.
func SetBarrier(ctx context.Context, log *eventlog.Log, b *events.Barrier) (events.Position, error) {
	return act(ctx, log, b.Note, func(s *projector.State) (events.Event, error) { return b, checkBarrier(s, b) })
}

func checkBarrier(s *projector.State, b *events.Barrier) error {
	barriers, added := s.Shard(b.Shard).Barriers, 0
	for _, table := range b.Tables {
		if table == "" || utf8.RuneCountInString(table) > maxName {
			return refuse("%q is no table's name", table)
		}
		if b.Mode != events.Allow && projector.FindBarrier(barriers, table) < 0 {
			added++
		}
	}
	if len(barriers)+added > maxBarriers && added > 0 {
		return refuse("a shard takes barriers on at most %d tables; set one on the whole shard", maxBarriers)
	}
	return known(s, b.Shard)
}
