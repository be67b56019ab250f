// Package repair is what operators do to a cluster. Each action is an event in
// the log, and returns once it has read that the event counts. None can reverse a decision.
package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
)

// ErrRefused is wrapped by the error of an action that does not apply, and so has changed nothing.
var ErrRefused = errors.New("refused")

func refuse(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrRefused, fmt.Sprintf(format, args...))
}

// maxNote keeps checkpoints small, as they repeat the notes of what stands.
const maxNote = 1024

// Abort ends an undecided group with no effect. Its intents run again in other
// groups; an interactive transaction is rolled back.
func Abort(ctx context.Context, log *eventlog.Log, gtid events.Position, note events.Note) error {
	_, err := act(ctx, log, note, func(s *projector.State) (events.Event, error) {
		g := s.Group(gtid)
		if g == nil || g.Committed() {
			return nil, refuse("group %s is decided, and a decision is final", gtid)
		}
		return g.Abort(strings.TrimSuffix("aborted by "+note.By+": "+note.Reason, ": ")), nil
	})
	return err
}

// Retry makes a shard that is failed or down try its recovery again now.
func Retry(ctx context.Context, log *eventlog.Log, shard string, note events.Note) error {
	_, err := act(ctx, log, note, func(s *projector.State) (events.Event, error) {
		return &events.Wake{Shard: shard, Note: note}, known(s, shard)
	})
	return err
}

// Accept lets a shard pass the failure that the operator has seen: its rows stay
// as they are, and ids keep the outcomes that the log decided. With all, it also
// passes the other groups that fail with that code in the same recovery.
func Accept(ctx context.Context, log *eventlog.Log, seen *events.Failed, all bool, note events.Note) error {
	switch {
	case strings.TrimSpace(note.Reason) == "":
		return refuse("accepting needs a reason, which is kept in the log")
	case seen.Code == events.CodeDataLost && seen.Loss == "":
		return refuse("this failure cannot be accepted; restore a later copy of the log, or start a new log with `lockstep rebind`")
	}
	accept := &events.Accept{Shard: seen.Shard, GTID: seen.GTID, Code: seen.Code, Loss: seen.Loss, All: all, Note: note}
	if seen.Loss == events.LossHistory {
		origin, err := log.After(ctx, seen.Floor)
		if err != nil {
			return err
		}
		accept.Floor = origin.At
	}
	_, err := act(ctx, log, note, func(*projector.State) (events.Event, error) { return accept, nil })
	return err
}

// Leaver is a shard that has left the cluster.
type Leaver struct {
	Shard string
	// Staying has the shards of the config.
	Staying []string
	// Forget allows the loss of ids that no other shard has.
	Forget bool
}

// checkIDs refuses unless each of the shard's ids has a keeper that stays.
func (l Leaver) checkIDs(s *projector.State) error {
	const otherwise = "--accept-loss goes on regardless, and lets such ids run again"
	for _, other := range s.Ring() {
		if other != l.Shard && !slices.Contains(l.Staying, other) {
			return refuse("shard %s has left the config too, and some ids are known only to the two; "+
				"put it back until shard %s is retired (%s)", other, l.Shard, otherwise)
		}
	}
	if !s.IDsOutlive(l.Shard) {
		return refuse("the other shards have yet to collect their share of the ids, which needs every shard to serve; "+
			"run them all until `lockstep status` shows none collecting (%s)", otherwise)
	}
	return nil
}

// Retire stops keeping the log for a shard that has left the cluster.
func Retire(ctx context.Context, log *eventlog.Log, leaver Leaver, note events.Note) error {
	shard := leaver.Shard
	_, err := act(ctx, log, note, func(s *projector.State) (events.Event, error) {
		if err := known(s, shard); err != nil {
			return nil, err
		}
		if err := leaver.checkIDs(s); err != nil && !leaver.Forget {
			return nil, err
		}
		for _, g := range s.Groups() {
			if g.Part(shard) != nil {
				return nil, refuse("group %s is still open on shard %s; run its participant until `lockstep status` shows nothing unresolved", g.GTID(), shard)
			}
		}
		return &events.Retire{Shard: shard, Note: note, KeepIDs: !leaver.Forget}, nil
	})
	return err
}

// ExpectFormerIDs tells a new log that those of the shards that have yet to serve
// it may bring outcomes. No id counts as free until they have all been heard.
func (c *Cursor) ExpectFormerIDs(ctx context.Context, shards []string) error {
	for _, name := range shards {
		shard := c.Shard(name)
		if shard.Needs != 0 || shard.Rebound {
			continue
		}
		if _, err := c.Append(ctx, &events.Takeover{Shard: name, Replaces: shard.Epoch, Rebound: true}); err != nil {
			return err
		}
	}
	return nil
}

func known(s *projector.State, shard string) error {
	if s.Shard(shard).Epoch == 0 {
		return refuse("no participant has ever served a shard %q", shard)
	}
	return nil
}
