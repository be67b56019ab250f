package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/events"
)

// OriginAt loads the checkpoint at a position. Zero is the start of the log.
func (l *Log) OriginAt(ctx context.Context, at events.Position) (*events.Origin, error) {
	if at == 0 {
		return &events.Origin{}, nil
	}
	record, err := l.Record(ctx, at)
	if err != nil {
		return nil, err
	}
	checkpoint, ok := record.Event.(*events.Checkpoint)
	if !ok {
		return nil, fmt.Errorf("%w: event %s is not a checkpoint", events.ErrReplaced, at)
	}
	origin := &events.Origin{At: at, Checkpoint: *checkpoint}
	for _, position := range checkpoint.Trail {
		record, err := l.Record(ctx, position)
		if errors.Is(err, errSkipped) {
			origin.Incomplete = true
			continue
		}
		if err != nil {
			return nil, err
		}
		origin.Records = append(origin.Records, record)
	}
	return origin, nil
}

// Record reads one event. One in a message that was skipped gives events.ErrHole.
func (l *Log) Record(ctx context.Context, at events.Position) (events.Record, error) {
	m, err := l.Get(ctx, at.Seq())
	if err != nil {
		return events.Record{}, err
	}
	if m.Damage != nil {
		return events.Record{}, skippedAt(m.Seq)
	}
	if at.Index() >= len(m.Events) {
		return events.Record{}, fmt.Errorf("%w: it has no event %s", events.ErrReplaced, at)
	}
	return m.Record(at.Index()), nil
}

// Latest loads the place from which a reader catches up soonest.
func (l *Log) Latest(ctx context.Context) (*events.Origin, error) {
	extent, err := l.Extent(ctx)
	if err != nil {
		return nil, err
	}
	raw, err := l.stream.GetLastMsgForSubject(ctx, l.Name.Log(events.TopicCheckpoint))
	if err == nil {
		m, err := l.admit(ctx, l.decode(raw.Sequence, raw.Subject, raw.Time, raw.Data))
		if err != nil && !errors.Is(err, errSkipped) {
			return nil, err
		}
		if err == nil && usable(m, extent) {
			return l.OriginAt(ctx, events.At(m.Seq, 0))
		}
	} else if !errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, fmt.Errorf("read the latest checkpoint: %w", err)
	}
	// A coordinator that was paused may have written the last one from an old state.
	return l.Earliest(ctx)
}

// Earliest loads the first place from which the log can still be read.
func (l *Log) Earliest(ctx context.Context) (*events.Origin, error) {
	extent, err := l.Extent(ctx)
	if err != nil {
		return nil, err
	}
	resume, err := l.resume(ctx, extent)
	if err != nil {
		return nil, err
	}
	if extent.First == 1 && resume == 0 {
		return l.OriginAt(ctx, 0)
	}
	for seq := max(extent.First, resume.Seq()); ; {
		m, err := l.Next(ctx, seq, events.TopicCheckpoint)
		if errors.Is(err, events.ErrHole) {
			return nil, fmt.Errorf("%w: stream %s starts at message %d, and no checkpoint covers what came before; restore the stream from a backup",
				events.ErrHole, l.Name.LogStream(), extent.First)
		}
		if err != nil {
			return nil, err
		}
		if usable(m, extent) {
			return l.OriginAt(ctx, events.At(m.Seq, 0))
		}
		seq = m.Seq + 1
	}
}

// After loads the first checkpoint that a shard can go on from, if it cannot from
// its floor. An earlier one would not do: the shard has dropped those markers.
func (l *Log) After(ctx context.Context, floor events.Position) (*events.Origin, error) {
	extent, err := l.Extent(ctx)
	if err != nil {
		return nil, err
	}
	resume, err := l.resume(ctx, extent)
	if err != nil {
		return nil, err
	}
	for seq := max(extent.First, resume.Seq(), floor.Seq()+1); ; {
		m, err := l.Next(ctx, seq, events.TopicCheckpoint)
		if errors.Is(err, events.ErrHole) {
			return nil, fmt.Errorf("%w, and no later checkpoint yet; a running coordinator writes one within seconds", events.ErrHole)
		}
		if err != nil {
			return nil, err
		}
		seq = m.Seq + 1
		if !usable(m, extent) {
			continue
		}
		origin, err := l.OriginAt(ctx, events.At(m.Seq, 0))
		if err != nil || !origin.Incomplete && origin.Through >= floor.Seq() {
			return origin, err
		}
	}
}

func usable(m *events.Message, extent Extent) bool {
	if len(m.Events) == 0 {
		return false
	}
	checkpoint, ok := m.Events[0].(*events.Checkpoint)
	return ok && checkpoint.Needs() >= extent.First
}
