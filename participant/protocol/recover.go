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
	// connections of other epochs. It gives what it found.
	Fence(ctx context.Context, epoch, limit events.Position) (Standing, error)
	// RaiseFloor stores a floor.
	RaiseFloor(ctx context.Context, floor Floor) error
	// DropTallies deletes the tallies of the epochs before one.
	DropTallies(ctx context.Context, before events.Position) error
	// StoreCopies does as the job of that name.
	StoreCopies(ctx context.Context, rows []*events.OutcomeRow) error
	// Markers gives each marker from a GTID on, and of some before it.
	Markers(ctx context.Context, from events.Position, earlier []events.Position) (map[events.Position]Marker, error)
	// Branches lists the shard's prepared XA branches.
	Branches(ctx context.Context) ([]events.Branch, error)
	// Settle commits a branch, or rolls it back.
	Settle(ctx context.Context, branch events.Branch, commit bool) error
	// Replay runs a round again, and commits if it does just what its vote says.
	// If not, it gives a *Failure.
	Replay(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error
	// Undo takes back a round that committed early, and sets its marker's Undone.
	// If a row has changed since, it gives a *Failure.
	Undo(ctx context.Context, round events.Round) error
}

// Standing is what a server says of a shard.
type Standing struct {
	Epoch, Floor events.Position
	Ring         events.Ring
	// These are to be compared with the log's Direct events.
	Mark, Server, Identity uint64
	Tallies                map[TallyRow]uint64
}

// TallyRow names a row of tallies.
type TallyRow struct {
	Epoch events.Position
	Slot  int
}

// Marker is a row that shows that a round committed on the shard.
type Marker struct {
	Round  int
	Undone bool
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
	// These are as in events.Failed.
	Floor        events.Position
	IDs          []string
	Transactions int
	Loss         events.Loss
}

func (f *Failure) Error() string { return string(f.Code) + ": " + f.Evidence }

func lost(gtid events.Position, format string, args ...any) *Failure {
	return &Failure{GTID: gtid, Code: events.CodeDataLost, Evidence: fmt.Sprintf(format, args...)}
}

// RecoverShard does a Recover job. It trusts only what the server shows now, so
// it also heals a replica that lagged or a backup that was restored.
func RecoverShard(ctx context.Context, name string, job Job, shard Shard, log History) Result {
	found, err := shard.Fence(ctx, job.Epoch, job.Replaces)
	if err != nil {
		return Result{Err: err}
	}
	if failure := found.check(job); failure != nil {
		return Result{Err: failure}
	}
	floor, err := bringInLine(ctx, name, job, found, shard, log)
	if err == nil && len(found.Tallies) > 0 {
		err = shard.DropTallies(ctx, job.firstTallied())
	}
	return Result{Floor: floor, Standing: found, Err: err}
}

// firstTallied is the earliest epoch whose tallies the log can still ask for.
func (job Job) firstTallied() events.Position {
	if len(job.Directs) == 0 {
		return job.Epoch
	}
	return job.Directs[0].Epoch
}

func bringInLine(ctx context.Context, name string, job Job, found Standing, shard Shard, log History) (Floor, error) {
	at, ring := found.Floor, found.Ring
	if job.Floor != nil {
		if err := shard.RaiseFloor(ctx, *job.Floor); err != nil {
			return Floor{}, err
		}
		at, ring = job.Floor.At, job.Floor.Ring
	}
	r := recovery{name: name, shard: shard, log: log, accepted: job.Accepted, ring: ring}
	floor, err := r.runFrom(ctx, at, job.Epoch)
	if err != nil || floor.At == at {
		return floor, err
	}
	return floor, shard.RaiseFloor(ctx, floor)
}

func (s Standing) check(job Job) *Failure {
	if s.Epoch > job.Replaces {
		return lost(0, "the shard has epoch %s, which the log does not: the log was put back to an older copy", s.Epoch)
	}
	return s.checkDirects(job.Directs)
}

type recovery struct {
	name     string
	shard    Shard
	log      History
	accepted []events.Accept
	markers  map[events.Position]Marker
	branches []events.Branch
	ring     events.Ring
	// skipped is the last message so far that an operator has given up.
	skipped uint64
	// origin and epoch bound the part of the log that is gone through.
	origin *events.Origin
	epoch  events.Position
}

func (r *recovery) run(ctx context.Context, floor, epoch events.Position) (Floor, error) {
	origin, err := r.log.OriginAt(ctx, floor)
	if err != nil {
		return Floor{}, err
	}
	if origin.Incomplete {
		return Floor{}, fmt.Errorf("%w: an event of a group that was open then has been skipped", events.ErrHole)
	}
	r.origin, r.epoch = origin, epoch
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
	if err := r.finish(ctx); err != nil {
		return Floor{}, err
	}
	// If the log has run far ahead meanwhile, another recovery follows, and goes on from this floor.
	return floorOf(state.CheckpointAt, state.Checkpoint, r.ring), r.copyOutcomes(ctx, origin, epoch)
}

// apply brings in the commits that a message decides. Two that conflict were
// decided in the order in which they ran, so that order is the one to repeat.
func (r *recovery) apply(ctx context.Context, state *projector.State, m *events.Message) (err error) {
	if m.Skip != nil {
		r.skipped = m.Seq
	}
	state.Apply(m, func(c projector.Change) {
		if err != nil || c.Group == nil || c.Group.Part(r.name) == nil {
			return
		}
		if vote := c.Group.Part(r.name).Vote; c.Kind == projector.Committed && vote.Wrote {
			err = r.unlessAccepted(r.ensure(ctx, c.Group.Attempt, vote), func(w Waiver) error { return w.WaiveCommit(ctx, c.Group.Attempt, vote) })
		} else if c.Kind == projector.Aborted && c.Group.Spec.OnePhase {
			err = r.unlessAccepted(r.undo(ctx, c.Group), func(w Waiver) error { return w.WaiveUndo(ctx, c.Group.Attempt) })
		}
		if failure, ok := errors.AsType[*Failure](err); ok {
			failure.Transactions = r.countOwn(c.Group)
		}
	})
	return err
}

// countOwn counts the transactions that a group ends on this shard.
func (r *recovery) countOwn(g *projector.Group) (count int) {
	for member := range g.Members() {
		if member.Ends() && g.Touches(member.Intent, r.name) {
			count++
		}
	}
	return count
}

// undo comes at the abort's place in the log, as later commits may build on the rows that it restores.
func (r *recovery) undo(ctx context.Context, g *projector.Group) error {
	gtid := g.GTID()
	marker, found := r.markers[gtid]
	if found && !marker.Undone && r.skipped > gtid.Seq() {
		return nil // that message may have committed it, so finish fails over the marker
	}
	if delete(r.markers, gtid); !found || marker.Undone {
		return nil
	}
	if err := r.settleAhead(ctx); err != nil {
		return err
	}
	err := r.shard.Undo(ctx, events.Round{GTID: gtid, N: marker.Round})
	if failure, ok := errors.AsType[*Failure](err); ok {
		for i := range g.Spec.Transactions {
			if g.Touches(i, r.name) {
				failure.IDs = append(failure.IDs, g.Spec.Transactions[i].ID)
			}
		}
	}
	return err
}

// ensure makes sure that the shard has a committed round. Only a marker shows that it does.
func (r *recovery) ensure(ctx context.Context, attempt projector.Attempt, vote *events.Vote) error {
	round := attempt.Round
	marked, found := r.markers[round.GTID]
	delete(r.markers, round.GTID)
	branch := slices.Index(r.branches, attempt.Spec.Branch(round))
	switch {
	case found && marked == Marker{Round: round.N}:
		return nil
	case found:
		return lost(round.GTID, "the log commits round %s, but the shard has round %d of that group, or has undone it", round, marked.Round).of(events.LossCommits)
	case branch >= 0:
		r.branches = slices.Delete(r.branches, branch, branch+1)
		return r.shard.Settle(ctx, attempt.Spec.Branch(round), true)
	case vote.XA:
		return lost(round.GTID, "the log commits round %s, but the shard has neither its marker nor its prepared XA branch", round).of(events.LossCommits)
	}
	if err := r.settleAhead(ctx); err != nil {
		return err
	}
	return r.shard.Replay(ctx, attempt, vote)
}

// settleAhead ends the branches that are still prepared, before a replay or an undo. That
// could else wait for ever, as a branch's gap locks grow when the rows beside them are lost.
// The order does not matter: both transactions held all their locks at once.
func (r *recovery) settleAhead(ctx context.Context) error {
	if len(r.branches) == 0 {
		return nil
	}
	committed, unexplained := map[events.Branch]events.Round{}, maps.Clone(r.markers)
	state := projector.Restore(r.origin)
	for m, err := range r.log.Read(ctx, r.origin.Through+1, r.epoch.Seq()) {
		if err != nil {
			return err
		}
		state.Apply(m, func(c projector.Change) {
			if c.Kind == projector.Committed || c.Kind == projector.Aborted && c.Group.Spec.OnePhase {
				delete(unexplained, c.Group.GTID())
			}
			if c.Kind != projector.Committed {
				return
			}
			if round := c.Group.Round; slices.Contains(r.branches, c.Group.Spec.Branch(round)) {
				committed[c.Group.Spec.Branch(round)] = round
			}
		})
	}
	if len(unexplained) > 0 {
		return nil // the log may have lost their decisions too, so finish is to judge
	}
	for ; len(r.branches) > 0; r.branches = r.branches[1:] {
		round, commit := committed[r.branches[0]]
		if err := r.shard.Settle(ctx, r.branches[0], commit); err != nil {
			return err
		}
		if commit {
			r.markers[round.GTID] = Marker{Round: round.N}
		}
	}
	return nil
}

// finish deals with what no commit explained. The takeover aborted every round
// that was undecided.
func (r *recovery) finish(ctx context.Context) error {
	for _, gtid := range slices.Sorted(maps.Keys(r.markers)) {
		failure := lost(0, "the shard has committed group %s, which the log does not commit: the log has lost messages", gtid).of(events.LossDecisions)
		if err := r.unlessAccepted(failure, func(w Waiver) error { return w.WaiveMarker(ctx, gtid) }); err != nil {
			return err
		}
	}
	for _, branch := range r.branches {
		if err := r.shard.Settle(ctx, branch, false); err != nil {
			return err
		}
	}
	return nil
}
