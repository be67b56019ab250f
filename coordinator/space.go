package coordinator

import (
	"time"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
)

const (
	spaceInterval = 2 * timing.Check
	// messageOverhead is about what the stream stores beside a message's data.
	messageOverhead = 64
	maxReserve      = 256 << 20
)

// space follows the log's size: measured now and then, and counted in between.
type space struct{ extent eventlog.Extent }

// full leaves a part of the log to the votes and decisions of what was admitted.
func (s *space) full() bool {
	return s.extent.Bytes > s.extent.Limit-min(s.extent.Limit/5, maxReserve)
}

func (s *space) grow(m *events.Message) (full bool) {
	if m.Seq > s.extent.Last {
		s.extent.Bytes += uint64(m.Size + messageOverhead)
	}
	return s.full()
}

func (c *Coordinator) watchSpace() {
	var wasFull, wasPurged bool
	c.every(spaceInterval, func() {
		extent, err := c.log.Extent(c.life)
		if err != nil {
			return // the log's reader and writers report an outage
		}
		measured, purged := space{extent}, false
		c.step(func(time.Time) {
			c.space, purged = measured, c.machine.CaughtUp() && extent.First > max(c.machine.State().Needed(), 1)
			c.machine.SetLogFull(measured.full())
		})
		if measured.full() && !wasFull {
			c.logger.Error("the log is nearly full, so no intent is admitted; free disk space, raise nats.max_log_size or lower retention.log",
				"bytes", extent.Bytes, "limit", extent.Limit)
		}
		if purged && !wasPurged {
			c.logger.Error("the log was purged of messages that a shard would need after a crash", "first", extent.First)
		}
		wasFull, wasPurged = measured.full(), purged
		c.metrics.LogFull.Set(wasFull)
		c.metrics.LogPurged.Set(wasPurged)
	})
}

// trim drops what no shard and no reader needs, once it is past its retention.
func (c *Coordinator) trim() {
	retention := c.config.Retention.Log
	c.every(min(max(retention/10, timing.Fresh), timing.Overdue), func() {
		needed := ask(c, func(m *protocol.Machine) uint64 { return m.State().Trimmable() })
		if err := c.log.Trim(c.life, needed, time.Now().Add(-retention)); err != nil {
			c.logger.Debug("cannot trim the log now", "error", err)
		}
	})
}
