package repair

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
)

// Damage lists the messages of a log that are damaged.
type Damage struct {
	Stream   string     `json:"stream"`
	Messages []*Damaged `json:"messages"`
	// Newer, if set, says where a message in a newer format ended the search.
	Newer string `json:"newer,omitempty"`
}

// Damaged is one such message.
type Damaged struct {
	Message uint64    `json:"message"`
	Subject string    `json:"subject"`
	Time    time.Time `json:"time"`
	Bytes   int       `json:"bytes"`
	Why     string    `json:"why"`
	// Resume is that of its events.Skip.
	Resume  events.Position `json:"resume,omitzero"`
	Skipped bool            `json:"skipped"`
	By      string          `json:"by,omitempty"`
	Reason  string          `json:"reason,omitempty"`
}

// FindDamage reads the whole log. It needs no role, and changes nothing.
func FindDamage(ctx context.Context, log *eventlog.Log) (*Damage, error) {
	log = log.Survey()
	extent, err := log.Extent(ctx)
	if err != nil {
		return nil, err
	}
	d := &Damage{Stream: log.Name.LogStream(), Messages: []*Damaged{}}
	var unwitnessed []*Damaged
	var witnesses []witness
	for m, err := range log.Read(ctx, extent.First, extent.Last) {
		if errors.Is(err, events.ErrNewerFormat) {
			d.Newer = err.Error()
			break
		}
		if err != nil {
			return nil, err
		}
		if m.Damage != nil {
			found := describeDamage(m)
			d.Messages = append(d.Messages, found)
			if !found.Skipped {
				unwitnessed = append(unwitnessed, found)
			}
		}
		w, err := witnessOf(ctx, log, m, unwitnessed)
		if err != nil {
			return nil, err
		}
		if len(w.covers) > 0 {
			witnesses, unwitnessed = append(witnesses, w), unwitnessed[len(w.covers):]
		}
	}
	return d, examine(ctx, log, witnesses)
}

func describeDamage(m *events.Message) *Damaged {
	found := &Damaged{Message: m.Seq, Subject: m.Subject, Time: m.Time.UTC(), Bytes: m.Size, Why: m.Damage.Error()}
	if skip := m.Skip; skip != nil {
		found.Skipped, found.Resume, found.By, found.Reason = true, skip.Resume, skip.By, skip.Reason
	}
	return found
}

// witness is the first checkpoint that covers some damaged messages. Its writer
// went past them: either it ignored them, as the first release did, or they were
// whole then. A fold without them tells which, by reaching its state or another.
type witness struct {
	*events.Checkpoint
	at     events.Position
	covers []*Damaged
}

func witnessOf(ctx context.Context, log *eventlog.Log, m *events.Message, damaged []*Damaged) (w witness, _ error) {
	if len(damaged) == 0 || len(m.Events) == 0 || events.CheckpointOf(m.Events[0]) == nil {
		return w, nil
	}
	at := events.At(m.Seq, 0)
	whole, err := log.CheckpointAt(ctx, at)
	if errors.Is(err, events.ErrHole) {
		return w, nil // one of its own pieces is damaged or gone
	}
	if err != nil {
		return w, err
	}
	covered := 0
	for covered < len(damaged) && damaged[covered].Message <= whole.Through {
		covered++
	}
	return witness{&whole.Checkpoint, at, damaged[:covered]}, nil
}

// examine sets Resume for the messages whose events had counted.
func examine(ctx context.Context, log *eventlog.Log, witnesses []witness) error {
	if len(witnesses) == 0 {
		return nil
	}
	origin, err := log.Earliest(ctx)
	if err != nil {
		return err
	}
	fold := &Cursor{projector.Restore(origin), log}
	for _, w := range witnesses {
		if w.Through <= fold.Seq {
			continue // no fold passes these messages
		}
		err := fold.Await(ctx, func() (bool, error) { return fold.Seq == w.Through, nil })
		if err != nil {
			return err
		}
		if bytes.Equal(essence(fold.Snapshot()), essence(w.Checkpoint)) {
			continue
		}
		for _, damaged := range w.covers {
			damaged.Resume = w.at
		}
		origin, err := log.OriginAt(ctx, w.at)
		if err != nil {
			return err
		}
		fold.State = projector.Restore(origin)
	}
	return nil
}

// essence is what a checkpoint says of shards and groups.
func essence(k *events.Checkpoint) []byte {
	return events.Encode(&events.Checkpoint{Shards: k.Shards, Trail: k.Trail, Active: k.Active})
}

// Skip gives damaged messages up: all of those named, or none. It folds nothing,
// so it works while every other reader is stopped.
func (d *Damage) Skip(ctx context.Context, log *eventlog.Log, messages []uint64, note events.Note) error {
	switch {
	case strings.TrimSpace(note.Reason) == "":
		return refuse("skipping needs a reason, which is kept in the log")
	case len(note.By)+len(note.Reason) > maxNote:
		return refuse("the reason is longer than %d bytes", maxNote)
	case d.Newer != "":
		return refuse("%s", d.Newer)
	}
	var skips []events.Event
	for _, seq := range messages {
		i := slices.IndexFunc(d.Messages, func(m *Damaged) bool { return m.Message == seq })
		if i < 0 {
			return refuse("message %d is not a damaged message of stream %s", seq, d.Stream)
		}
		if m := d.Messages[i]; !m.Skipped {
			skips = append(skips, &events.Skip{Message: seq, Resume: m.Resume, Note: note})
		}
	}
	appender := log.NewAppender(slog.New(slog.DiscardHandler))
	appender.Append(skips...)
	appender.Close()
	appender.Run(ctx)
	for i, m := range d.Messages {
		if !slices.Contains(messages, m.Message) {
			continue
		}
		read, err := log.Survey().Get(ctx, m.Message)
		if err != nil {
			return fmt.Errorf("cannot tell whether the log has taken it: %w", err)
		}
		d.Messages[i] = describeDamage(read)
	}
	return nil
}

// WriteText writes the list for people.
func (d *Damage) WriteText(w io.Writer) error {
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	for _, m := range d.Messages {
		line("stream %s, message %d: %s", d.Stream, m.Message, m.Why)
		line("  %d bytes on %s, stored at %s", m.Bytes, m.Subject, m.Time.Format(time.RFC3339))
		if m.Resume != 0 {
			line("  Its events had counted before the damage. Once skipped, the log is read from %s on,", m.Resume)
			line("  and a shard that needs more fails with data_lost. Prefer to restore the log from a backup.")
		}
		if m.Skipped {
			line("  skipped by %s: %s", m.By, m.Reason)
			continue
		}
		line("  Readers stop here. To give it up for good: lockstep skip %d --accept --reason TEXT", m.Message)
	}
	if d.Newer != "" {
		line("%s", d.Newer)
	} else if len(d.Messages) == 0 {
		line("stream %s has no damaged message", d.Stream)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
