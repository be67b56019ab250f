package protocol

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// Shard is what recovery needs of a server.
type Shard interface {
	// Fence raises the stored epoch, unless it is above limit, and then ends all
	// connections of other epochs. It gives the stored epoch and floor.
	Fence(ctx context.Context, epoch, limit events.Position) (stored, floor events.Position, err error)
	// RaiseFloor stores a floor.
	RaiseFloor(ctx context.Context, floor Floor) error
	// Markers gives the round of each marker from a GTID on, and of some before it.
	Markers(ctx context.Context, from events.Position, earlier []events.Position) (map[events.Position]int, error)
	// Branches lists the shard's prepared XA branches.
	Branches(ctx context.Context) ([]events.Round, error)
	// Settle commits a branch, or rolls it back.
	Settle(ctx context.Context, round events.Round, commit bool) error
	// Replay runs a round again, and commits if it does just what its vote says.
	// If not, it gives a *Failure.
	Replay(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error
}

// History is what recovery needs of the log.
type History interface {
	OriginAt(ctx context.Context, at events.Position) (*events.Origin, error)
	Read(ctx context.Context, from, through uint64) iter.Seq2[*events.Message, error]
}

// Failure means that the shard and the log disagree, and that going on would be a guess.
type Failure struct {
	GTID     events.Position
	Code     events.Code
	Evidence string
}

func (f *Failure) Error() string { return string(f.Code) + ": " + f.Evidence }

func lost(gtid events.Position, format string, args ...any) *Failure {
	return &Failure{GTID: gtid, Code: events.CodeDataLost, Evidence: fmt.Sprintf(format, args...)}
}

// RecoverShard does a Recover job. It trusts only what the server shows now, so
// it also heals a replica that lagged or a backup that was restored.
func RecoverShard(ctx context.Context, name string, job Job, shard Shard, log History) (Floor, error) {
	stored, at, err := shard.Fence(ctx, job.Epoch, job.Replaces)
	if err != nil {
		return Floor{}, err
	}
	if stored > job.Replaces {
		return Floor{}, lost(0, "the shard has epoch %s, which the log does not: the log was put back to an older copy", stored)
	}
	if job.Floor != nil {
		if err := shard.RaiseFloor(ctx, *job.Floor); err != nil {
			return Floor{}, err
		}
		at = job.Floor.At
	}
	r := recovery{name: name, shard: shard, log: log}
	floor, err := r.run(ctx, at, job.Epoch)
	if errors.Is(err, events.ErrHole) || errors.Is(err, events.ErrReplaced) {
		err = lost(0, "the shard needs the log from its floor at %s, but %v", at, err)
	}
	return floor, err
}

type recovery struct {
	name     string
	shard    Shard
	log      History
	markers  map[events.Position]int
	branches []events.Round
}

func (r *recovery) run(ctx context.Context, floor, epoch events.Position) (Floor, error) {
	origin, err := r.log.OriginAt(ctx, floor)
	if err != nil {
		return Floor{}, err
	}
	state := projector.Restore(origin)
	var undecided []events.Position
	for _, g := range state.Groups() {
		if !g.Committed() {
			undecided = append(undecided, g.GTID())
		}
	}
	if r.markers, err = r.shard.Markers(ctx, events.At(origin.Through+1, 0), undecided); err != nil {
		return Floor{}, err
	}
	if r.branches, err = r.shard.Branches(ctx); err != nil {
		return Floor{}, err
	}
	for m, err := range r.log.Read(ctx, origin.Through+1, epoch.Seq()) {
		if err == nil {
			err = r.apply(ctx, state, m)
		}
		if err != nil {
			return Floor{}, err
		}
	}
	return floorOf(floor, &origin.Checkpoint), r.finish(ctx)
}

// apply brings in the commits that a message decides. Two that conflict were
// decided in the order in which they ran, so that order is the one to repeat.
func (r *recovery) apply(ctx context.Context, state *projector.State, m *events.Message) (err error) {
	state.Apply(m, func(c projector.Change) {
		if err != nil || c.Kind != projector.Committed {
			return
		}
		if part := c.Group.Part(r.name); part != nil && part.Vote.Wrote {
			err = r.ensure(ctx, c.Group.Attempt, part.Vote)
		}
	})
	return err
}

// ensure makes sure that the shard has a committed round. Only a marker shows that it does.
func (r *recovery) ensure(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	round := attempt.Round
	marked, found := r.markers[round.GTID]
	delete(r.markers, round.GTID)
	branch := slices.Index(r.branches, round)
	switch {
	case found && marked == round.N:
		return nil
	case found:
		return lost(round.GTID, "the log commits round %s, but the shard has round %d of that group", round, marked)
	case branch >= 0:
		r.branches = slices.Delete(r.branches, branch, branch+1)
		return r.shard.Settle(ctx, round, true)
	case vote.XA:
		return lost(round.GTID, "the log commits round %s, but the shard has neither its marker nor its prepared XA branch", round)
	}
	return r.shard.Replay(ctx, attempt, vote)
}

// finish deals with what no commit explained. The takeover aborted every round
// that was undecided.
func (r *recovery) finish(ctx context.Context) error {
	if len(r.markers) > 0 {
		gtid := slices.Min(slices.Collect(maps.Keys(r.markers)))
		return lost(0, "the shard has committed group %s, which the log does not commit: the log has lost messages", gtid)
	}
	for _, round := range r.branches {
		if err := r.shard.Settle(ctx, round, false); err != nil {
			return err
		}
	}
	return nil
}
