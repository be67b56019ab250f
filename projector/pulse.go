package projector

import (
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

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

// Paused reports whether the last Tick is so long ago that this process was paused, and any silence its own.
func (p *Pulse) Paused(now time.Time) bool { return now.Sub(p.ticked) > timing.Listen }

// Tick must be called many times a second.
func (p *Pulse) Tick(now time.Time) {
	if p.Paused(now) {
		p.since = now
	}
	p.ticked = now
}

// Latest is the current word on a shard.
func (p *Pulse) Latest(now time.Time, shard events.ShardState) events.Beat {
	last, ok := p.beats[shard.Name]
	current := ok && last.beat.Epoch >= shard.Epoch
	switch {
	case current && now.Sub(last.at) < timing.Silence:
		return *last.beat
	case now.Sub(p.foreign[shard.Name]) < timing.Silence:
		return events.Beat{Shard: shard.Name, Health: events.OtherVersion, Detail: "it runs another release"}
	case now.Sub(p.since) < timing.Listen || p.Paused(now):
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
