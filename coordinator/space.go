package coordinator

import (
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
)

const (
	spaceInterval = 500 * time.Millisecond
	// messageOverhead is about what the stream stores beside a message's data.
	messageOverhead = 64
)

// space follows the log's size: measured now and then, and counted in between.
type space struct{ extent eventlog.Extent }

// full leaves a fifth of the log to the votes and decisions of what was admitted.
func (s *space) full() bool { return s.extent.Limit > 0 && s.extent.Bytes > s.extent.Limit/5*4 }

func (s *space) grow(m *events.Message) (full bool) {
	if m.Seq > s.extent.Last {
		s.extent.Bytes += uint64(m.Size + messageOverhead)
	}
	return s.full()
}

func (c *Coordinator) watchSpace() {
	warned := false
	c.every(spaceInterval, func() {
		extent, err := c.log.Extent(c.life)
		if err != nil {
			return // the log's reader and writers report an outage
		}
		measured := space{extent}
		c.step(func(time.Time) {
			c.space = measured
			c.machine.SetLogFull(measured.full())
		})
		if measured.full() && !warned {
			c.logger.Error("the log is nearly full, so no intent is admitted; raise nats.max_log_size or lower retention.log",
				"bytes", extent.Bytes, "limit", extent.Limit)
		}
		warned = measured.full()
	})
}

// trim drops what no shard and no reader needs, once it is past its retention.
func (c *Coordinator) trim() {
	retention := c.config.Retention.Log
	c.every(min(max(retention/10, time.Second), time.Minute), func() {
		needed := ask(c, func(m *protocol.Machine) uint64 { return m.State().Needed() })
		if err := c.log.Trim(c.life, needed, time.Now().Add(-retention)); err != nil {
			c.logger.Debug("cannot trim the log now", "error", err)
		}
	})
}
