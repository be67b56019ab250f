package eventlog

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Trim drops the messages that are both below a sequence and older than a time.
func (l *Log) Trim(ctx context.Context, below uint64, before time.Time) error {
	extent, err := l.Extent(ctx)
	if err != nil {
		return err
	}
	keep, young := extent.First, min(below, extent.Last)
	// Most calls find nothing old, so the search looks at the oldest message first.
	for probe := keep; keep < young; probe = keep + (young-keep)/2 {
		m, err := l.load(ctx, probe)
		if err != nil {
			return err
		}
		if m.Time.Before(before) {
			keep = probe + 1
		} else {
			young = probe
		}
	}
	// To the server, a purge up to sequence 0 or 1 is something else.
	if keep <= extent.First {
		return nil
	}
	return l.stream.Purge(ctx, jetstream.WithPurgeSequence(keep))
}
