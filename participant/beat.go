package participant

import (
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

func (p *Participant) beat(beat *events.Beat) {
	p.lastBeat.Store(beat)
	p.publishBeat(beat)
}

func (p *Participant) publishBeat(beat *events.Beat) {
	_ = p.conn.Publish(p.log.Name.Beat(p.name), events.Encode(beat)) // another follows soon
}

// keepBeating repeats the last heartbeat whenever the machine is too busy to give the next. It takes
// no lock, so that work cannot silence a participant. A machine that stays away for timing.Heal
// is not busy but stuck, and is left to fall silent.
func (p *Participant) keepBeating() {
	var before *events.Beat
	var unchanged time.Duration
	every(p.life, timing.Beat, func() {
		last := p.lastBeat.Load()
		if last != before {
			before, unchanged = last, 0
			return
		}
		unchanged += timing.Beat
		if last != nil && unchanged < timing.Heal {
			p.publishBeat(last)
		}
	})
}
