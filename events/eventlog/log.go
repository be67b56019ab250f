// Package eventlog keeps Lockstep's log in a JetStream stream: it creates the
// stream, appends to it, reads it without gaps, and trims it.
package eventlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep/events"
)

const idKey = "lockstep_log_id"

// ErrNoLog means that the stream does not exist.
var ErrNoLog = errors.New("the log stream does not exist")

func holeAt(seq uint64) error {
	return fmt.Errorf("%w: message %d was purged or lost", events.ErrHole, seq)
}

// Log is an open log. It is safe for concurrent use.
type Log struct {
	Name events.Name
	ID   events.LogID
	// Room, if set, says how many more bytes the store can take.
	Room func() uint64
	// Troubles is told what cannot be read.
	Troubles *Troubles

	js      jetstream.JetStream
	stream  jetstream.Stream
	mover   *mover
	written *written
	sharer  *sharer
	manner  manner
	// lean says that origins may leave out the groups that every shard has applied.
	lean bool
}

// Options shape the stream.
type Options struct {
	Replicas int
	// MaxBytes, if set, is the hard limit on the stream's size.
	MaxBytes int64
}

// Create opens the log, making its stream if there is none.
func Create(ctx context.Context, nc *nats.Conn, name events.Name, opts Options) (*Log, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	_, err = EnsureStream(ctx, js, jetstream.StreamConfig{
		Name:        name.LogStream(),
		Description: "Lockstep's write-ahead log. Do not purge it.",
		Subjects:    []string{name.Log(">")},
		Replicas:    opts.Replicas,
		MaxBytes:    opts.MaxBytes,
		DenyDelete:  true,
		Metadata:    map[string]string{idKey: events.LogID(rand.Uint64()).String()},
	})
	if err != nil {
		return nil, err
	}
	return Open(ctx, nc, name)
}

// Open opens a log that exists.
func Open(ctx context.Context, nc *nats.Conn, name events.Name) (*Log, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	log := &Log{Name: name, js: js, mover: new(mover), written: new(written), sharer: newSharer()}
	log.Troubles = NewTroubles(slog.New(slog.DiscardHandler))
	if log.stream, err = log.lookUp(ctx); err != nil {
		return nil, err
	}
	config := &log.stream.CachedInfo().Config
	id, err := strconv.ParseUint(config.Metadata[idKey], 16, 64)
	if err != nil {
		return nil, &UnsafeError{config.Name, Foreign}
	}
	log.ID = events.LogID(id)
	return log, nil
}

// lookUp gives a handle of its own each time, as a handle's Info is not safe
// for concurrent use.
func (l *Log) lookUp(ctx context.Context) (jetstream.Stream, error) {
	stream, err := ask(ctx, l, func(ctx context.Context) (jetstream.Stream, error) { return l.js.Stream(ctx, l.Name.LogStream()) })
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = ErrNoLog
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", l.Name.LogStream(), err)
	}
	return stream, nil
}

// Extent is how much the log holds.
type Extent struct {
	// First is above Last when the log is empty.
	First, Last uint64
	Bytes       uint64
	// Limit is the most bytes that it may hold.
	Limit uint64
}

// Extent asks the stream's leader how much the log holds.
func (l *Log) Extent(ctx context.Context) (Extent, error) {
	stream, err := l.lookUp(ctx)
	if err != nil {
		return Extent{}, err
	}
	info := stream.CachedInfo()
	if info.Config.Metadata[idKey] != l.ID.String() {
		return Extent{}, events.ErrReplaced
	}
	// Without a leader any replica answers, from whatever it has.
	if c := info.Cluster; c != nil && c.Leader == "" && info.Config.Replicas > 1 {
		return Extent{}, fmt.Errorf("stream %s has no leader", info.Config.Name)
	}
	extent := Extent{First: max(info.State.FirstSeq, 1), Last: info.State.LastSeq, Bytes: info.State.Bytes, Limit: math.MaxUint64}
	if info.Config.MaxBytes > 0 {
		extent.Limit = uint64(info.Config.MaxBytes)
	}
	if l.Room != nil {
		extent.Limit = min(extent.Limit, extent.Bytes+l.Room())
	}
	return extent, nil
}

// Get reads one message.
func (l *Log) Get(ctx context.Context, seq uint64) (*events.Message, error) { return l.get(ctx, seq) }

// Next reads the first message on a topic from seq on. It gives events.ErrHole if there is none.
func (l *Log) Next(ctx context.Context, seq uint64, topic string) (*events.Message, error) {
	return l.get(ctx, seq, l.on(topic))
}

func (l *Log) on(topic string) jetstream.GetMsgOpt {
	return jetstream.WithGetMsgSubject(l.Name.Log(topic))
}

func (l *Log) get(ctx context.Context, seq uint64, opts ...jetstream.GetMsgOpt) (*events.Message, error) {
	m, err := l.load(ctx, seq, opts...)
	if err != nil {
		return nil, err
	}
	return l.admit(ctx, m)
}

// load gives a message as it is, damaged or not.
func (l *Log) load(ctx context.Context, seq uint64, opts ...jetstream.GetMsgOpt) (*events.Message, error) {
	raw, err := ask(ctx, l, func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return l.stream.GetMsg(ctx, seq, opts...) })
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, holeAt(seq)
	}
	if err != nil {
		return nil, fmt.Errorf("read log message %d: %w", seq, err)
	}
	return l.decode(raw.Sequence, raw.Subject, raw.Time, raw.Data), nil
}

func (l *Log) decode(seq uint64, subject string, at time.Time, data []byte) *events.Message {
	m, err := events.DecodeMessage(l.ID, data)
	if err != nil {
		m = &events.Message{Size: len(data), Damage: err}
	}
	m.Seq, m.Subject, m.Time = seq, subject, at
	return m
}

// fetch is load, but outlasts lost connections and servers.
func (l *Log) fetch(ctx context.Context, seq uint64) (*events.Message, error) {
	for {
		m, err := l.load(ctx, seq)
		if err == nil || errors.Is(err, events.ErrHole) || !pause(ctx) {
			return m, err
		}
	}
}
