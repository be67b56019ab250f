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

	readers []chan *events.Message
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

// Subscribe adds a reader, before Run. The slowest reader sets the pace.
func (f *Feed) Subscribe() <-chan *events.Message {
	reader := make(chan *events.Message, 16)
	f.readers = append(f.readers, reader)
	return reader
}

// Run follows the log until ctx ends, or until the log cannot be trusted.
func (f *Feed) Run(ctx context.Context) error {
	for m, err := range f.Log.Read(ctx, f.Origin.Through+1, Forever) {
		if err != nil {
			return err
		}
		for _, reader := range f.readers {
			select {
			case reader <- m:
			case <-ctx.Done():
			}
		}
	}
	return nil
}
