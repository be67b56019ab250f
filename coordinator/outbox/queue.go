package outbox

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/coordinator/protocol"
)

const (
	ackTime    = 2 * time.Second
	retryPause = 250 * time.Millisecond
	// What is sent to one stream ahead of its acknowledgements.
	batchMessages = 256
	batchBytes    = 1 << 20
)

// group is a delivery, with how many of its messages each stream has yet to store.
type group struct {
	protocol.Delivery
	left map[string]int
}

type item struct {
	*protocol.Message
	group *group
}

// queue is one stream's unsent messages. It exists while it has any.
type queue struct {
	items                        []item
	heldGroups, heldTransactions int
}

// enqueue needs the lock.
func (o *Outbox) enqueue(stream string, it item) {
	q := o.queues[stream]
	if q == nil {
		q = new(queue)
		o.queues[stream] = q
		go o.drain(stream, q)
	}
	if it.group.left[stream]++; it.group.left[stream] == 1 {
		q.heldGroups++
		q.heldTransactions += it.group.Size
	}
	q.items = append(q.items, it)
}

// drain sends in order. While the stream fails, it tries one message at a time,
// each in turn: so it finds the stream back, and passes one that is refused for ever.
func (o *Outbox) drain(stream string, q *queue) {
	limit, turn, warned := batchMessages, 0, false
	for o.life.Err() == nil {
		batch := o.next(stream, q, turn, limit)
		if len(batch) == 0 {
			return
		}
		stored, err := o.publish(batch)
		o.settle(stream, q, stored)
		if err == nil {
			limit, turn = batchMessages, 0
			continue
		}
		if !warned {
			o.Logger.Warn("a stream does not take committed messages; still trying", "subject", batch[0].Subject, "error", err)
		}
		// The oldest gets every other try, which mostly keeps the order.
		if warned = true; limit == 1 {
			turn++
		}
		limit = 1
		time.Sleep(retryPause)
	}
}

func (o *Outbox) next(stream string, q *queue, turn, limit int) (batch []item) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(q.items) == 0 {
		delete(o.queues, stream)
		return nil
	}
	bytes := 0
	for _, it := range q.items[turn%2*(turn/2+1)%len(q.items):] {
		if batch, bytes = append(batch, it), bytes+len(it.Data); len(batch) == limit || bytes > batchBytes {
			break
		}
	}
	return batch
}

// publish gives the messages that were stored, and why any was not.
func (o *Outbox) publish(batch []item) (stored map[item]bool, failure error) {
	stored = make(map[item]bool, len(batch))
	acks := make([]jetstream.PubAckFuture, 0, len(batch))
	for _, it := range batch {
		ack, err := o.js.PublishAsync(it.Subject, []byte(it.Data), jetstream.WithMsgID(it.ID), jetstream.WithRetryAttempts(0))
		if failure = err; err != nil {
			break
		}
		acks = append(acks, ack)
	}
	for i, ack := range acks {
		select {
		case receipt := <-ack.Ok():
			if stored[batch[i]] = true; o.Echo && !receipt.Duplicate {
				echo := *ack.Msg()
				echo.Subject, echo.Reply = o.Name.Published(echo.Subject), ""
				_ = o.conn.PublishMsg(&echo) // as with any core message, a listener may miss it
			}
		case failure = <-ack.Err():
		case <-o.life.Done():
			return stored, o.life.Err()
		}
	}
	return stored, failure
}

func (o *Outbox) settle(stream string, q *queue, stored map[item]bool) {
	var delivered []*group
	o.mu.Lock()
	kept := q.items[:0]
	for _, it := range q.items {
		g := it.group
		if !stored[it] {
			kept = append(kept, it)
		} else if g.left[stream]--; g.left[stream] == 0 {
			q.heldGroups--
			q.heldTransactions -= g.Size
			if delete(g.left, stream); len(g.left) == 0 {
				delivered = append(delivered, g)
			}
		}
	}
	clear(q.items[len(kept):])
	q.items = kept
	o.mu.Unlock()
	for _, g := range delivered {
		o.Delivered(g.GTID)
	}
}
