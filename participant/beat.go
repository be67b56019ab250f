package participant

import "github.com/lockstep/lockstep/events"

func (p *Participant) beat(beat *events.Beat) {
	p.lastBeat.Store(beat)
	p.publishBeat(beat)
}

func (p *Participant) publishBeat(beat *events.Beat) {
	_ = p.conn.Publish(p.log.Name.Beat(p.name), events.Encode(beat)) // another follows soon
}

// keepBeating repeats the last heartbeat whenever the machine is too busy to give the next.
// It takes no lock, so that no amount of work can silence a participant.
func (p *Participant) keepBeating() {
	var before *events.Beat
	every(p.life, 2*events.BeatInterval, func() {
		last := p.lastBeat.Load()
		if last != nil && last == before {
			p.publishBeat(last)
		}
		before = last
	})
}
