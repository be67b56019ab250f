package eventlog

import (
	"context"

	"github.com/lockstep/lockstep/events"
)

// Feed reads and decodes the log once for all the roles of a process.
type Feed struct {
	Log *Log
	// Origin is where the feed starts.
	Origin *events.Origin
	// Head is the log's last message when the feed was made. A role that has
	// read it has caught up.
	Head uint64

	readers []func(*events.Message)
}

// NewFeed starts from the latest checkpoint.
func (l *Log) NewFeed(ctx context.Context) (*Feed, error) {
	origin, err := l.Latest(ctx)
	if err != nil {
		return nil, err
	}
	extent, err := l.Extent(ctx)
	return &Feed{Log: l, Origin: origin, Head: extent.Last}, err
}

// Subscribe adds a reader, before Run. Readers are called in turn, so they must not wait.
func (f *Feed) Subscribe(read func(*events.Message)) { f.readers = append(f.readers, read) }

// Run follows the log until ctx ends, or until the log cannot be trusted.
func (f *Feed) Run(ctx context.Context) error { return f.run(ctx, f.Log) }

// RunPatiently is Run, but waits at a damaged message until it is skipped.
func (f *Feed) RunPatiently(ctx context.Context) error { return f.run(ctx, f.Log.Patient()) }

func (f *Feed) run(ctx context.Context, log *Log) error {
	for m, err := range log.Read(ctx, f.Origin.Through+1, Forever) {
		if err != nil {
			return err
		}
		for _, read := range f.readers {
			read(m)
		}
	}
	return nil
}
