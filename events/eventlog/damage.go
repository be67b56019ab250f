package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// A damaged message stops every reader, as none can know what it said. The way on
// is an operator's events.Skip. That can only be appended, behind the damage, so a
// reader looks ahead for it on its own subject. The log alone thus decides what
// becomes of the message, for the readers that wait at it and for all later ones.
// Trimming drops the oldest messages first, so a Skip outlasts its message.

// manner is what a Log does at a damaged message that has no Skip.
type manner uint8

const (
	failing manner = iota
	waiting
	surveying
)

// Patient gives the same log, whose reads wait at a damaged message until it is skipped.
func (l *Log) Patient() *Log { return l.with(waiting) }

// Survey gives the same log, whose reads give each damaged message without events,
// and go on. It is for showing the damage: no state that is acted on may come from it.
func (l *Log) Survey() *Log { return l.with(surveying) }

func (l *Log) with(manner manner) *Log {
	other := *l
	other.manner = manner
	return &other
}

// Unreadable says where and why a message with Damage stops a reader.
func (l *Log) Unreadable(m *events.Message) error {
	err := fmt.Errorf("stream %s, message %d, cannot be read: %w", l.Name.LogStream(), m.Seq, m.Damage)
	if errors.Is(err, events.ErrDamaged) {
		return fmt.Errorf("%w; `lockstep skip` shows the way on", err)
	}
	return err
}

// admit gives a message to a reader, or the reason why the reader must stop.
func (l *Log) admit(ctx context.Context, m *events.Message) (*events.Message, error) {
	if m.Stray {
		l.Troubles.passStray(l.Name.LogStream(), m)
	}
	if m.Damage == nil {
		return m, nil
	}
	if !errors.Is(m.Damage, events.ErrDamaged) {
		return nil, l.stopAt(m)
	}
	if err := l.awaitSkip(ctx, m); err != nil {
		return nil, err
	}
	if m.Skip != nil && m.Skip.Resume != 0 && l.manner != surveying {
		return nil, skippedAt(m.Seq)
	}
	return m, nil
}

func (l *Log) stopAt(m *events.Message) error {
	err := l.Unreadable(m)
	l.Troubles.stop(m.Seq, err)
	return err
}

var errSkipped = errors.New("is damaged, and an operator has given it up")

func skippedAt(seq uint64) error {
	return fmt.Errorf("%w: message %d %w", events.ErrHole, seq, errSkipped)
}

// awaitSkip sets a damaged message's Skip. Like any read, it outlasts a server that is away.
func (l *Log) awaitSkip(ctx context.Context, m *events.Message) error {
	for {
		skip, err := l.skipOf(ctx, m.Seq)
		switch {
		case err != nil:
		case skip != nil || l.manner == surveying:
			m.Skip = skip
			return nil
		case l.manner == failing:
			return l.stopAt(m)
		default:
			l.Troubles.stop(m.Seq, l.Unreadable(m))
		}
		select {
		case <-ctx.Done():
			return errors.Join(l.Unreadable(m), ctx.Err())
		case <-time.After(timing.Check):
		}
	}
}

// skipOf gives nil if the message has no Skip.
func (l *Log) skipOf(ctx context.Context, seq uint64) (*events.Skip, error) {
	skips, err := l.skips(ctx, seq+1)
	return skips[seq], err
}

// skips gives the Skips that count from a sequence on, by the message that each names.
func (l *Log) skips(ctx context.Context, from uint64) (map[uint64]*events.Skip, error) {
	skips := map[uint64]*events.Skip{}
	for {
		m, err := l.load(ctx, from, l.on(events.TopicSkip))
		if errors.Is(err, events.ErrHole) {
			return skips, nil
		}
		if err != nil {
			return nil, err
		}
		for _, event := range m.Events {
			if skip, ok := event.(*events.Skip); ok && skip.Message < m.Seq && skips[skip.Message] == nil {
				skips[skip.Message] = skip
			}
		}
		from = m.Seq + 1
	}
}

// resume gives the checkpoint before which a fold would meet a Skip's hole, or zero.
func (l *Log) resume(ctx context.Context, extent Extent) (at events.Position, _ error) {
	skips, err := l.skips(ctx, extent.First)
	for _, skip := range skips {
		if skip.Message >= extent.First {
			at = max(at, skip.Resume)
		}
	}
	return at, err
}
