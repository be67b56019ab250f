package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/events"
)

// The events of the open groups may lie close together, as after a burst, or far apart in a
// long log. Reading them takes time in proportion to their number either way: a dense stretch
// is streamed, and other messages are asked for one by one, several at once.

const (
	// maxGap is about how many messages can be streamed for the cost of asking for one.
	maxGap = 8
	// minStretch is how many messages pay for a consumer, and for the window that it reads too far.
	minStretch = 2048
	maxAsking  = 16
)

// Record reads one event. One in a message that was skipped gives events.ErrHole.
func (l *Log) Record(ctx context.Context, at events.Position) (events.Record, error) {
	m, err := l.Get(ctx, at.Seq())
	if err != nil {
		return events.Record{}, err
	}
	return recordIn(m, at)
}

func recordIn(m *events.Message, at events.Position) (events.Record, error) {
	if m.Damage != nil {
		return events.Record{}, skippedAt(m.Seq)
	}
	if at.Index() >= len(m.Events) {
		return events.Record{}, fmt.Errorf("%w: it has no event %s", events.ErrReplaced, at)
	}
	return m.Record(at.Index()), nil
}

// wanted is a message, with the positions in it that are to be read and the room for their records.
type wanted struct {
	positions []events.Position
	records   []events.Record
}

func (w wanted) seq() uint64 { return w.positions[0].Seq() }

// records reads the events at ascending positions. The record of one that was skipped has no
// event. Like Read, it outlasts lost connections and servers.
func (l *Log) records(ctx context.Context, positions []events.Position) ([]events.Record, error) {
	records := make([]events.Record, len(positions))
	messages := byMessage(positions, records)
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(maxAsking)
	for len(messages) > 0 {
		stretch := messages[:denseRun(messages)]
		messages = messages[len(stretch):]
		if len(stretch) >= minStretch {
			work.Go(func() error { return l.streamRecords(ctx, stretch) })
			continue
		}
		for _, w := range stretch {
			work.Go(func() error { return l.fetchRecords(ctx, w) })
		}
	}
	return records, work.Wait()
}

func byMessage(positions []events.Position, records []events.Record) (messages []wanted) {
	for len(positions) > 0 {
		n := 1
		for n < len(positions) && positions[n].Seq() == positions[0].Seq() {
			n++
		}
		messages = append(messages, wanted{positions[:n], records[:n]})
		positions, records = positions[n:], records[n:]
	}
	return messages
}

// denseRun counts the messages that lie close to the first, on average, with no gap that a new consumer would cross sooner.
func denseRun(messages []wanted) int {
	for n := 1; n < len(messages); n++ {
		seq, before := messages[n].seq(), messages[n-1].seq()
		if seq <= before || seq-before > minStretch || seq-messages[0].seq() > uint64(n)*maxGap {
			return n
		}
	}
	return len(messages)
}

func (l *Log) streamRecords(ctx context.Context, stretch []wanted) error {
	r := reader{log: l, next: stretch[0].seq(), answered: time.Now()}
	defer r.detach()
	for len(stretch) > 0 {
		m, err := r.read(ctx)
		switch {
		// The messages in between are not needed, so their loss or damage does not matter.
		case errors.Is(err, events.ErrHole) && r.next < stretch[0].seq():
			r.detach()
			r.next = stretch[0].seq()
		case err != nil:
			return err
		case m.Seq == stretch[0].seq():
			if err := l.takeRecords(ctx, stretch[0], m); err != nil {
				return err
			}
			stretch = stretch[1:]
		}
	}
	return nil
}

func (l *Log) fetchRecords(ctx context.Context, w wanted) error {
	m, err := l.fetch(ctx, w.seq())
	if err != nil {
		return err
	}
	return l.takeRecords(ctx, w, m)
}

func (l *Log) takeRecords(ctx context.Context, w wanted, m *events.Message) error {
	noteProgress(ctx)
	m, err := l.admit(ctx, m)
	for i := 0; err == nil && i < len(w.positions); i++ {
		w.records[i], err = recordIn(m, w.positions[i])
	}
	if errors.Is(err, errSkipped) {
		return nil
	}
	return err
}
