package projector

import (
	"time"

	"github.com/lockstep/lockstep/events"
)

// firstListen is how long a new listener waits for a first beat. It is shorter
// than events.Silence, as every restart pays it.
const firstListen = 4 * events.BeatInterval

// Pulse remembers each shard's latest heartbeat.
type Pulse struct {
	beats map[string]heard
	// foreign has when each shard last had a beat of another version, whose epoch cannot be read.
	foreign map[string]time.Time
	since   time.Time
	ticked  time.Time
}

type heard struct {
	beat *events.Beat
	at   time.Time
}

// NewPulse starts listening.
func NewPulse(now time.Time) *Pulse {
	return &Pulse{beats: map[string]heard{}, foreign: map[string]time.Time{}, since: now, ticked: now}
}

// Hear notes a beat, unless a later epoch has been heard.
func (p *Pulse) Hear(now time.Time, beat *events.Beat) {
	if beat.Health == events.OtherVersion {
		p.foreign[beat.Shard] = now
		return
	}
	if last, ok := p.beats[beat.Shard]; !ok || last.beat.Epoch <= beat.Epoch {
		p.beats[beat.Shard] = heard{beat, now}
	}
}

// Tick must be called several times a second. A long gap means that this
// process was paused, so the silence was its own.
func (p *Pulse) Tick(now time.Time) {
	if now.Sub(p.ticked) > firstListen {
		p.since = now
	}
	p.ticked = now
}

// Latest is the current word on a shard.
func (p *Pulse) Latest(now time.Time, shard events.ShardState) events.Beat {
	last, ok := p.beats[shard.Name]
	current := ok && last.beat.Epoch >= shard.Epoch
	switch {
	case current && now.Sub(last.at) < events.Silence:
		return *last.beat
	case now.Sub(p.foreign[shard.Name]) < events.Silence:
		return events.Beat{Shard: shard.Name, Health: events.OtherVersion, Detail: "it runs another release"}
	case now.Sub(p.since) < firstListen || now.Sub(p.ticked) > firstListen:
		return events.Beat{Shard: shard.Name, Health: events.Unheard}
	}
	return events.Beat{Shard: shard.Name, Health: events.Silent, Detail: "no participant is heard"}
}

// Expect gives a shard's new owner time to be heard.
func (p *Pulse) Expect(now time.Time, shard events.ShardState) {
	if last, ok := p.beats[shard.Name]; !ok || last.beat.Epoch < shard.Epoch {
		p.Hear(now, &events.Beat{Shard: shard.Name, Epoch: shard.Epoch, Health: events.Recovering})
	}
}
