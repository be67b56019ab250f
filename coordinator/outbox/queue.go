package outbox

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/coordinator/protocol"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
)

const (
	// forgetAfter frees the client's record of a message that was lost. It is a stream's usual duplicate window.
	forgetAfter = 2 * timing.Overdue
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

// remove takes time by how far from the front the items are, not by how many wait behind them.
func (q *queue) remove(gone map[item]bool) {
	end := 0
	for found := 0; found < len(gone); end++ {
		if gone[q.items[end]] {
			found++
		}
	}
	kept := slices.DeleteFunc(q.items[:end], func(it item) bool { return gone[it] })
	copy(q.items[len(gone):end], kept)
	clear(q.items[:len(gone)])
	q.items = q.items[len(gone):]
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
		time.Sleep(timing.Check)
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
		r, err := o.await(batch[i], ack)
		if err == nil {
			stored[batch[i]] = true
		} else {
			failure = err
		}
		if err == nil && o.Echo && !r.Duplicate {
			echo := *ack.Msg()
			echo.Subject, echo.Reply = o.Name.Published(echo.Subject), ""
			_ = o.conn.PublishMsg(&echo) // as with any core message, a listener may miss it
		}
		if !r.first {
			break // the rest were probably lost too
		}
	}
	return stored, failure
}

// receipt is a stream's answer.
type receipt struct {
	*jetstream.PubAck
	// first says that it answers the copy that went with the batch.
	first bool
}

// await waits for one message's answer. Each has its own time, so a batch may take as long as it makes progress.
func (o *Outbox) await(it item, ack jetstream.PubAckFuture) (receipt, error) {
	return eventlog.Ask(o.life, o.conn, func(ctx context.Context, repeated bool) (receipt, error) {
		if repeated {
			m := &nats.Msg{Subject: it.Subject, Data: []byte(it.Data), Header: nats.Header{jetstream.MsgIDHeader: {it.ID}}}
			stored, err := eventlog.Publish(ctx, o.js, m)
			return receipt{stored, false}, err
		}
		select {
		case stored := <-ack.Ok():
			return receipt{stored, true}, nil
		case err := <-ack.Err():
			return receipt{nil, true}, err
		case <-ctx.Done():
			return receipt{}, ctx.Err()
		}
	})
}

func (o *Outbox) settle(stream string, q *queue, stored map[item]bool) {
	var delivered []*group
	o.mu.Lock()
	for it := range stored {
		g := it.group
		if g.left[stream]--; g.left[stream] == 0 {
			q.heldGroups--
			q.heldTransactions -= g.Size
			if delete(g.left, stream); len(g.left) == 0 {
				delivered = append(delivered, g)
			}
		}
	}
	q.remove(stored)
	o.mu.Unlock()
	for _, g := range delivered {
		o.Delivered(g.GTID)
	}
}
