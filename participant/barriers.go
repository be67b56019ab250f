package participant

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// enforcer is what a tenure has made of the log's barriers. The participant's lock guards it.
type enforcer struct {
	// on is set once recovery is done, so that replays and undos meet no barrier.
	on       bool
	barriers []events.TableBarrier
	// stop ends the waits for those that are not in force.
	stop context.CancelFunc
}

// enforce is called after each message, before any round that it opens runs.
func (p *Participant) enforce() {
	t, barriers := p.tenure, p.machine.Barriers()
	if t == nil || !t.enforcer.on || t.ctx.Err() != nil || slices.Equal(barriers, t.enforcer.barriers) {
		return
	}
	if t.enforcer.stop != nil {
		t.enforcer.stop()
	}
	ctx, stop := context.WithCancel(t.ctx)
	t.enforcer.barriers, t.enforcer.stop = barriers, stop
	t.server.Catalog.Changed() // `lockstep ddl` runs behind a barrier
	t.server.SetBarriers(barriers)
	awaited := map[events.Position][]string{}
	for _, b := range barriers {
		if !b.InForce && b.Table == "" {
			awaited[b.At] = nil
		} else if !b.InForce {
			awaited[b.At] = append(awaited[b.At], b.Table)
		}
	}
	for at, tables := range awaited {
		t.work.Go(func() {
			if t.server.AwaitClear(ctx, tables) == nil && t.awaitDecisions(ctx) == nil {
				t.appender.Append(&events.Enforced{Shard: t.name, Epoch: t.epoch, Barrier: at})
			}
		})
	}
}
