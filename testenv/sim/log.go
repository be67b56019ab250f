package sim

import (
	"time"

	"github.com/lockstep/lockstep/events"
)

const (
	logID events.LogID = 1
	// appendTimeout is how long an appender waits before it sends the same bytes again.
	appendTimeout = 1050 * ms
)

// stream is the log. It keeps what is trimmed, for the oracle alone.
type stream struct {
	messages []*events.Message
	first    uint64
}

func (s *stream) last() uint64 { return uint64(len(s.messages)) }

func (s *stream) get(seq uint64) (*events.Message, error) {
	if seq < s.first {
		return nil, events.ErrHole
	}
	return s.messages[seq-1], nil
}

func (s *stream) originAt(at events.Position) (*events.Origin, error) {
	if at == 0 {
		return &events.Origin{}, nil
	}
	m, err := s.get(at.Seq())
	if err != nil {
		return nil, err
	}
	origin := &events.Origin{At: at, Checkpoint: *m.Events[at.Index()].(*events.Checkpoint)}
	for _, position := range origin.Trail {
		if m, err = s.get(position.Seq()); err != nil {
			return nil, err
		}
		origin.Records = append(origin.Records, m.Record(position.Index()))
	}
	return origin, nil
}

// latestOrigin is where a new process begins: the last checkpoint, whether or
// not it counted, or else the first place that can still be read.
func (c *cluster) latestOrigin(who string) *events.Origin {
	var checkpoints []*events.Message
	for _, m := range c.log.messages[c.log.first-1:] {
		if m.Events[0].Topic() == events.TopicCheckpoint {
			checkpoints = append(checkpoints, m)
		}
	}
	if n := len(checkpoints); n > 0 {
		checkpoints = append([]*events.Message{checkpoints[n-1]}, checkpoints...)
	}
	for _, m := range checkpoints {
		if origin, err := c.log.originAt(events.At(m.Seq, 0)); err == nil && origin.Needs() >= c.log.first {
			if len(origin.Trail) > 0 {
				c.took(restoredOpenGroups, who)
			}
			return origin
		}
	}
	if c.log.first > 1 {
		c.violate(Heals, "the log starts at %d, and no checkpoint covers what came before", c.log.first)
	}
	return &events.Origin{}
}

func (c *cluster) trim(below uint64, who string) {
	from, old := c.log.first, c.time().Add(-c.storm.retention)
	for c.log.first < min(below, c.log.last()) && c.log.messages[c.log.first-1].Time.Before(old) {
		c.log.first++
	}
	if c.log.first > from {
		c.took(trimmed, who)
	}
}

func (c *cluster) store(data []byte, from *process) {
	m, err := events.DecodeMessage(logID, data)
	if err != nil || len(m.Events) == 0 {
		c.violate(LogDecides, "a message of %s cannot be read: %v", from.name, err)
		return
	}
	m.Seq, m.Time = c.log.last()+1, c.time()
	c.log.messages = append(c.log.messages, m)
	c.traceMessage(m, from)
	c.oracle.read(m)
	for _, p := range c.processes {
		p.follow()
	}
	c.tempt(from)
}

// appender is a process's eventlog.Appender.
type appender struct {
	writer  events.WriterID
	counter uint64
	queue   []events.Event
	sending bool
}

func (p *process) append(batch []events.Event) {
	if p.queue = append(p.queue, batch...); p.sending || len(p.queue) == 0 {
		return
	}
	p.counter++
	data, packed := events.EncodeMessage(logID, p.writer, p.counter, p.queue)
	p.queue, p.sending = p.queue[packed:], true
	p.send(data)
}

func (p *process) send(data []byte) {
	store := func() { p.store(data, p) }
	switch {
	case p.strikes(appendDropped, p.name):
	case p.strikes(appendUnacknowledged, p.name):
		p.after(p.latency(), store)
	case p.strikes(appendLate, p.name):
		p.after(p.outage(), store)
	default:
		there := p.latency()
		p.after(there, store)
		p.later(there+p.latency(), func() { p.sending = false; p.append(nil) })
		return
	}
	p.later(appendTimeout, func() { p.send(data) })
}

// reader is a process's eventlog.Feed.
type reader struct {
	next    uint64
	reading bool
}

func (p *process) follow() {
	if p.reading || p.next > p.log.last() {
		return
	}
	p.reading = true
	var delay time.Duration
	if p.strikes(readerSlow, p.name) {
		delay = p.outage()
	}
	through := p.log.last()
	p.later(delay+p.latency(), func() { p.readThrough(through) })
}

func (p *process) readThrough(seq uint64) {
	for ; p.next <= seq; p.next++ {
		m, err := p.log.get(p.next)
		if err != nil {
			p.took(readerOvertaken, p.name)
			p.die(10 * ms)
			return
		}
		p.role.read(m)
	}
	p.reading = false
	p.follow()
}

// publish sends a heartbeat, which may be lost, late or overtaken.
func (p *process) publish(sent *events.Beat) {
	beat := new(events.Beat)
	if err := events.Decode(events.Encode(sent), beat); err != nil {
		p.violate(NoPanic, "a heartbeat cannot be read: %v", err)
	}
	for _, listener := range p.processes {
		if other, ok := listener.role.(*participant); ok && other.shard.name != beat.Shard {
			continue
		}
		if p.now < p.storm.mutedUntil[beat.Shard] || p.strikes(beatLost, listener.name) {
			continue
		}
		delay := p.latency()
		if p.storm.calm {
			delay = ms // so that none overtakes another
		} else if p.strikes(beatLate, listener.name) {
			delay += p.outage()
		}
		listener.later(delay, func() { listener.role.hear(beat) })
	}
}

// offer sends a one-phase vote to everyone. It too may be lost or late.
func (p *process) offer(sent *events.Vote) {
	vote := *sent
	p.tracef(p.name, "offers on %s", vote.Round)
	p.oracle.spoke(&vote)
	for _, listener := range p.processes {
		delay := p.latency()
		if p.strikes(offerLate, listener.name) {
			delay += p.outage()
		}
		if !p.strikes(offerLost, listener.name) {
			listener.later(delay, func() { listener.role.offered(&vote) })
		}
	}
}
