package eventlog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/events"
)

// OriginAt loads the checkpoint at a position. Zero is the start of the log.
func (l *Log) OriginAt(ctx context.Context, at events.Position) (*events.Origin, error) {
	if at == 0 {
		return &events.Origin{}, nil
	}
	checkpoint, err := l.CheckpointAt(ctx, at)
	if err != nil {
		return nil, err
	}
	trail := checkpoint.Trail
	if l.lean {
		trail = checkpoint.Unapplied
	}
	load := func() (*events.Origin, error) { return l.loadOrigin(ctx, at, &checkpoint.Checkpoint, trail) }
	if len(trail) > sharedTrail {
		return l.sharedOrigin(ctx, at, load)
	}
	return load()
}

// sharedTrail is the length from which reading a trail once for all of a process's shards is worth taking turns.
const sharedTrail = 256

func (l *Log) loadOrigin(ctx context.Context, at events.Position, k *events.Checkpoint, trail []events.Position) (*events.Origin, error) {
	records, err := l.records(ctx, trail)
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r events.Record) bool { return r.Event == nil })
	return &events.Origin{At: at, Checkpoint: *k, Records: records, Incomplete: len(records) < len(trail)}, nil
}

// CheckpointAt reads a checkpoint, without the events that it refers to.
func (l *Log) CheckpointAt(ctx context.Context, at events.Position) (*events.WholeCheckpoint, error) {
	record, err := l.Record(ctx, at)
	if err != nil {
		return nil, err
	}
	if checkpoint, ok := record.Event.(*events.Checkpoint); ok {
		return &events.WholeCheckpoint{Checkpoint: *checkpoint, Unapplied: checkpoint.Trail}, nil
	}
	last, ok := record.Event.(*events.CheckpointPiece)
	if !ok || !last.Last {
		return nil, fmt.Errorf("%w: event %s is not a checkpoint", events.ErrReplaced, at)
	}
	pieces, err := l.piecesBefore(ctx, record, last)
	if err != nil {
		return nil, err
	}
	return events.JoinCheckpoint(append(pieces, last.Data))
}

var errPartial = errors.New("lacks a piece")

// piecesBefore finds the other pieces of a checkpoint, among those of other writers and their own copies.
func (l *Log) piecesBefore(ctx context.Context, end events.Record, last *events.CheckpointPiece) (pieces []string, _ error) {
	for seq, size := last.Through+1, 0; size < last.Offset; {
		m, err := l.Next(ctx, seq, events.TopicPieces)
		if errors.Is(err, events.ErrHole) || err == nil && m.Seq > end.Position.Seq() {
			return nil, fmt.Errorf("%w: checkpoint %s %w", events.ErrHole, end.Position, errPartial)
		}
		if err != nil {
			return nil, err
		}
		for _, event := range m.Events {
			piece, ok := event.(*events.CheckpointPiece)
			if ok && m.Writer == end.Writer && piece.Through == last.Through && piece.Offset == size {
				pieces, size = append(pieces, piece.Data), size+len(piece.Data)
			}
		}
		seq = m.Seq + 1
	}
	return pieces, nil
}

// Latest loads the place from which a reader catches up soonest.
func (l *Log) Latest(ctx context.Context) (*events.Origin, error) {
	extent, err := l.Extent(ctx)
	if err != nil {
		return nil, err
	}
	raw, err := ask(ctx, l, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return l.stream.GetLastMsgForSubject(ctx, l.Name.Log(events.TopicCheckpoint))
	})
	if err == nil {
		m, err := l.admit(ctx, l.decode(raw.Sequence, raw.Subject, raw.Time, raw.Data))
		if err != nil && !errors.Is(err, errSkipped) {
			return nil, err
		}
		if err == nil {
			if origin, err := l.originIn(ctx, m, extent); origin != nil || err != nil {
				return origin, err
			}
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
		if origin, err := l.originIn(ctx, m, extent); origin != nil || err != nil {
			return origin, err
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
		origin, err := l.originIn(ctx, m, extent)
		if err != nil || origin != nil && !origin.Incomplete && origin.Through >= floor.Seq() {
			return origin, err
		}
	}
}

// originIn gives nil if a message has no checkpoint from which the log can still be read.
func (l *Log) originIn(ctx context.Context, m *events.Message, extent Extent) (*events.Origin, error) {
	if len(m.Events) == 0 {
		return nil, nil
	}
	checkpoint := events.CheckpointOf(m.Events[0])
	if checkpoint == nil || checkpoint.Needs() < extent.First {
		return nil, nil
	}
	origin, err := l.OriginAt(ctx, events.At(m.Seq, 0))
	if errors.Is(err, errPartial) {
		return nil, nil
	}
	return origin, err
}
