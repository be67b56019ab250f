package stress

import (
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/testenv/child"
)

const (
	backlogSubject = "backlog"
	// Few senders make small groups, and so many of them.
	backlogSenders = 8
	// They send at least minBacklog intents, and then more until backlogTime is up.
	minBacklog, backlogTime = 100, 4 * time.Second
)

// backlog is a stream that is full, and the messages that wait for it.
type backlog struct {
	*scene
	stream jetstream.Stream
	sent   int
}

// publishingBacklog restarts every role while messages wait for a full stream. Once that has room, it must get them all.
func publishingBacklog(s *scene) error {
	b := &backlog{scene: s}
	fill := func() error { _, err := s.js.Publish(s.ctx, backlogSubject, nil); return err }
	remove := func() error { return s.js.DeleteStream(s.ctx, backlogSubject) }
	refused := func() error { return b.holds(1) }
	delivered := func() error { return b.holds(1 + b.sent) }
	return inOrder(b.limit(1), fill, b.send, refused, b.restartAll, b.limit(-1), delivered, remove)
}

func (b *backlog) limit(messages int64) func() error {
	return func() (err error) {
		b.stream, err = b.js.CreateOrUpdateStream(b.ctx, jetstream.StreamConfig{
			Name: backlogSubject, Replicas: b.env.Config.NATS.Replicas, Discard: jetstream.DiscardNew, MaxMsgs: messages,
		})
		return err
	}
}

func (b *backlog) send() error {
	var sending errgroup.Group
	sending.SetLimit(backlogSenders)
	for began := time.Now(); b.sent < minBacklog || b.sent < counterRows && time.Since(began) < backlogTime; b.sent++ {
		in := lockstep.NewIntent("")
		for _, shard := range shardNames {
			in.Statements = append(in.Statements, lockstep.SQL(shard, "UPDATE counter SET n = n + 1 WHERE id = ?", lockstep.Int(b.sent)).Expect(1))
		}
		in.Publish = []lockstep.Message{{Subject: backlogSubject, Data: strconv.Itoa(b.sent)}}
		sending.Go(func() error { return b.mustCommit(in) })
	}
	return sending.Wait()
}

func (b *backlog) holds(messages int) error {
	return child.Until(b.ctx, fmt.Sprintf("the stream has %d messages", messages), func() (bool, error) {
		info, err := b.stream.Info(b.ctx)
		return err == nil && info.State.Msgs == uint64(messages), nil // NATS may be on its way back
	})
}

// restartAll is the one part of a load that explains takeovers.
func (b *backlog) restartAll() error {
	defer b.excuses.open(shardNames)()
	healthy := func(p *process) error { return p.WaitHealthy(b.ctx) }
	return inOrder(
		together(b.regular, (*process).Terminate), together(b.regular, (*process).Start), together(b.regular, healthy),
		b.allCommit, b.takenOver)
}
