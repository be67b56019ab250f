package outbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
)

const (
	// A stream's settings are read again after refreshAfter, and are not used after trustFor.
	refreshAfter = timing.Fresh
	trustFor     = timing.Heal
	maxStreams   = 4096
)

// Unfit says why a message can never be sent, as things stand.
type Unfit struct{ Reason string }

func (u *Unfit) Error() string { return u.Reason }

// stream is what was last read of one.
type stream struct {
	name     string
	subjects []string
	limits
	read       time.Time
	refreshing bool
}

// limits say which messages a stream can take and confirm.
type limits struct {
	maxMessage int
	noAck      bool
}

// directory knows which stream captures a subject.
type directory struct {
	js      jetstream.JetStream
	lookups singleflight.Group

	mu      sync.Mutex
	streams []*stream
	// silent has when each stream that is down last failed to give its settings.
	silent map[string]time.Time
	// limits has the last that each stream gave. They stand while it is silent.
	limits map[string]limits
}

// known gives the stream if that takes no request, or nil.
func (d *directory) known(subject string) *stream {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.streams {
		age := time.Since(s.read)
		if age > trustFor || !slices.ContainsFunc(s.subjects, func(filter string) bool { return server.SubjectMatchesFilter(subject, filter) }) {
			continue
		}
		if age > refreshAfter && !s.refreshing {
			s.refreshing = true
			go func() { _, _ = d.lookUp(subject) }() // if it fails, the entry runs out
		}
		return s
	}
	return nil
}

func (d *directory) find(subject string) (*stream, error) {
	if s := d.known(subject); s != nil {
		return s, nil
	}
	return d.lookUp(subject)
}

func (d *directory) lookUp(subject string) (*stream, error) {
	found, err, _ := d.lookups.Do(subject, func() (any, error) {
		s, err := d.read(subject)
		if err == nil {
			d.keep(s)
		}
		return s, err
	})
	return found.(*stream), err
}

func (d *directory) read(subject string) (*stream, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timing.Heal)
	defer cancel()
	name, err := eventlog.Ask(ctx, d.js.Conn(), func(ctx context.Context, _ bool) (string, error) {
		return d.js.StreamNameBySubject(ctx, subject)
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, &Unfit{fmt.Sprintf("no JetStream stream captures subject %q; create one first", subject)}
	}
	if err != nil {
		return nil, fmt.Errorf("find the stream of subject %q: %w", subject, err)
	}
	// A stream that is down still takes its messages, later.
	s := &stream{name: name, subjects: []string{subject}, limits: d.lastLimits(name), read: time.Now()}
	if d.isSilent(name) {
		return s, nil
	}
	ctx, cancel = context.WithTimeout(ctx, refreshAfter)
	defer cancel()
	handle, err := d.js.Stream(ctx, name)
	if err != nil {
		d.noteSilent(name)
		return s, nil
	}
	config := handle.CachedInfo().Config
	s.subjects, s.maxMessage, s.noAck = config.Subjects, int(config.MaxMsgSize), config.NoAck
	return s, nil
}

func (d *directory) lastLimits(name string) limits {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.limits[name]
}

// isSilent spares each further subject of a stream that is down the same wait, in which
// the messages of other streams would not be sorted.
func (d *directory) isSilent(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.silent, func(_ string, at time.Time) bool { return time.Since(at) > trustFor })
	_, silent := d.silent[name]
	return silent
}

func (d *directory) noteSilent(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.silent[name] = time.Now()
}

func (d *directory) keep(s *stream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.streams = slices.DeleteFunc(d.streams, func(old *stream) bool {
		return time.Since(old.read) > trustFor || old.name == s.name && (old.refreshing || slices.Equal(old.subjects, s.subjects))
	})
	if len(d.streams) < maxStreams {
		d.streams = append(d.streams, s)
	}
	if len(d.limits) >= maxStreams {
		clear(d.limits)
	}
	d.limits[s.name] = s.limits
}

func (s *stream) check(p *events.Publication) error {
	const headerRoom = 256
	first, _, _ := strings.Cut(p.Subject, ".")
	switch cluster := events.Name(first); {
	case s.name == cluster.LogStream() || s.name == cluster.IntentStream():
		return &Unfit{fmt.Sprintf("subject %q belongs to a Lockstep cluster", p.Subject)}
	case s.noAck:
		return &Unfit{fmt.Sprintf("stream %s has no_ack, so it cannot confirm a message", s.name)}
	case s.maxMessage > 0 && len(p.Data)+headerRoom > s.maxMessage:
		return &Unfit{fmt.Sprintf("stream %s takes messages of up to %d bytes, headers included", s.name, s.maxMessage)}
	}
	return nil
}
