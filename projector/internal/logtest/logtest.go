// Package logtest writes logs for tests, on a real NATS server and with no shards.
package logtest

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/projector"
)

// Shards are those of every Log.
var Shards = []string{"a", "b"}

// Log is a log, and the fold of all that was written to it.
type Log struct {
	*eventlog.Log
	Conn  *nats.Conn
	State *projector.State

	t      testing.TB
	js     jetstream.JetStream
	serial int
}

// New makes a log in which both shards have an owner.
func New(t testing.TB) *Log {
	s, err := server.NewServer(&server.Options{DontListen: true, JetStream: true, StoreDir: t.TempDir(), NoSigs: true})
	require.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	require.True(t, s.ReadyForConnections(time.Minute))
	l := &Log{t: t, State: projector.Restore(&events.Origin{})}
	l.Conn, err = nats.Connect("", nats.InProcessServer(s))
	require.NoError(t, err)
	t.Cleanup(l.Conn.Close)
	l.js, err = jetstream.New(l.Conn)
	require.NoError(t, err)
	l.Log, err = eventlog.Create(t.Context(), l.Conn, events.DefaultName, eventlog.Options{})
	require.NoError(t, err)
	for _, shard := range Shards {
		l.Add(&events.Takeover{Shard: shard})
	}
	return l
}

// Add appends one event.
func (l *Log) Add(event events.Event) events.Position {
	counter := l.State.Seq + 1
	data, _ := events.EncodeMessage(l.ID, 1, counter, []events.Event{event})
	ack, err := l.js.Publish(l.t.Context(), l.Name.Log(event.Topic()), data)
	require.NoError(l.t, err)
	m := &events.Message{Seq: ack.Sequence, Time: time.Now(), Writer: 1, Counter: counter, Events: []events.Event{event}}
	l.State.Apply(m, func(projector.Change) {})
	return events.At(ack.Sequence, 0)
}

// Open logs a group of transactions on both shards, with the ids t1, t2 and so on.
func (l *Log) Open(size int, sql string, args ...events.Value) *projector.Group {
	spec := &events.Group{Lane: events.MainLane, Clock: time.Now().UnixMicro(), Transactions: make([]events.Transaction, size)}
	statements := []events.Statement{{Shard: "a", SQL: sql, Args: args}, {Shard: "b", SQL: sql, Args: args}}
	for i := range spec.Transactions {
		l.serial++
		spec.Transactions[i] = events.Transaction{ID: fmt.Sprint("t", l.serial), Home: "a", Statements: statements}
	}
	return l.State.Group(l.Add(spec))
}

// Vote gives a shard's clean vote, without logging it.
func (l *Log) Vote(g *projector.Group, shard string) *events.Vote {
	vote := &events.Vote{Shard: shard, Epoch: l.State.Shard(shard).Epoch, Round: g.Round, Wrote: true}
	for i := range g.Spec.Transactions {
		vote.Reports = append(vote.Reports, events.Report{Intent: i, Results: []events.Result{{RowsAffected: 1}}})
	}
	return vote
}

// Commit logs the votes that are missing, and the decision.
func (l *Log) Commit(g *projector.Group) {
	for _, part := range g.Parts {
		if part.Vote == nil {
			l.Add(l.Vote(g, part.Shard))
		}
	}
	l.Add(&events.Decision{Round: g.Round, Verdict: events.Commit})
}

// Interactive commits a transaction that ran one statement on each shard. Its redo logs come in two pieces.
func (l *Log) Interactive(id, sql string) {
	g := l.State.Group(l.Add(&events.Group{Lane: events.SessionLane, Shards: Shards, Transactions: []events.Transaction{{ID: id, Home: "a"}}}))
	redo := string(events.AppendStep(nil, &events.Step{Query: events.Query{SQL: sql}, Counts: events.Counts{Matched: 1}}))
	for _, shard := range Shards {
		vote := l.Vote(g, shard)
		vote.Redo = redo[5:]
		l.Add(&events.Redo{Shard: shard, Epoch: vote.Epoch, Round: g.Round, Data: redo[:5]})
		l.Add(vote)
	}
	l.Commit(g)
}

// Apply logs that shards have applied a group, and releases it once all have.
func (l *Log) Apply(g *projector.Group, shards ...string) {
	for _, shard := range shards {
		l.Add(&events.Applied{Shard: shard, Epoch: l.State.Shard(shard).Epoch, GTID: g.GTID()})
	}
	if g.Applied() {
		l.Add(&events.Release{GTID: g.GTID()})
	}
}

// Beat sends a heartbeat for the shard's epoch until the test ends.
func (l *Log) Beat(beat events.Beat) {
	beat.Epoch = l.State.Shard(beat.Shard).Epoch
	go func() {
		for ticks := time.Tick(timing.Beat); l.Conn.Publish(l.Name.Beat(beat.Shard), events.Encode(&beat)) == nil; {
			<-ticks
		}
	}()
}
