package sim

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/projector"
)

// ctx never ends: a dropped tenure finds its connections closed instead.
var ctx = context.Background()

// recovery is the protocol.Shard and protocol.History of a tenure.
type recovery struct {
	t *tenure
	k *task
}

func (r recovery) Fence(_ context.Context, epoch, limit events.Position) (found protocol.Standing, err error) {
	t, s := r.t, r.t.server
	if t.epoch = epoch; t.strikes(ownerPaused, t.name) {
		pause(t.process)
		if err := r.k.sleep(0); err != nil {
			return found, err
		}
	}
	if err = r.k.exec(t.anchor, func() error { found.Epoch = s.epoch; return nil }); err != nil || found.Epoch > limit {
		if found.Epoch > epoch {
			t.took(fenceOvertaken, t.name)
		}
		return found, err
	}
	raise := func() error {
		if t.anchor.labelled = true; s.epoch <= limit {
			s.write(func(d *disk) { d.epoch = epoch })
		}
		return t.check()
	}
	read := func() error {
		found.Floor, found.Ring, found.Mark, found.Server = s.floor, s.ring, s.mark, s.id
		found.Identity = s.id + 1
		found.Tallies = maps.Clone(s.tallies)
		return t.check()
	}
	for _, step := range []func() error{r.killOthers, raise, r.killOthers, read} {
		if err := r.k.exec(t.anchor, step); err != nil {
			return found, err
		}
	}
	t.watchServer()
	return found, nil
}

func (r recovery) killOthers() error {
	for _, c := range slices.Clone(r.t.server.connections) {
		if c.labelled && c != r.t.anchor {
			if c.txn != nil {
				r.t.took(fencedOff, r.t.name)
			}
			c.kill()
		}
	}
	return nil
}

func (r recovery) Markers(_ context.Context, from events.Position, earlier []events.Position) (map[events.Position]protocol.Marker, error) {
	r.t.oracle.trusted(r.t.server)
	markers := map[events.Position]protocol.Marker{}
	return markers, r.t.chore(r.k, func() error {
		for gtid, m := range r.t.server.markers {
			if gtid >= from || slices.Contains(earlier, gtid) {
				markers[gtid] = protocol.Marker{Round: m.round.N, Undone: m.undone}
			}
		}
		return nil
	})
}

func (r recovery) DropTallies(_ context.Context, before events.Position) error {
	return r.t.chore(r.k, func() error {
		r.t.server.write(func(d *disk) {
			maps.DeleteFunc(d.tallies, func(row protocol.TallyRow, _ uint64) bool { return row.Epoch < before })
		})
		return nil
	})
}

func (r recovery) StoreCopies(_ context.Context, rows []*events.OutcomeRow) error {
	return r.t.store(r.k, rows)
}

func (r recovery) Branches(context.Context) (branches []events.Branch, err error) {
	err = r.t.chore(r.k, func() error {
		for _, branch := range r.t.server.branches {
			branches = append(branches, branch.branch)
		}
		return nil
	})
	return branches, err
}

func (r recovery) Undo(_ context.Context, round events.Round) error {
	s := r.t.server
	return r.t.chore(r.k, func() error {
		m := s.markers[round.GTID]
		for key, after := range m.rows {
			if s.rows[key] != after {
				return &protocol.Failure{GTID: round.GTID, Code: "undo_conflict", Evidence: "a row has changed since"}
			}
		}
		s.oracle.undoing(s, m)
		if s.write(m.undo); s.strikes(commitReplyLost, r.t.name) {
			return errGone
		}
		return nil
	})
}

func (r recovery) Settle(_ context.Context, branch events.Branch, commit bool) error {
	s := r.t.server
	return r.t.chore(r.k, func() error {
		switch i := slices.IndexFunc(s.open, func(t *transaction) bool { return t.prepared && t.branch == branch }); {
		case i < 0:
			return errRefused
		case commit:
			s.took(branchCommitted, r.t.name)
			s.commit(s.open[i])
		default:
			s.took(branchRolledBack, r.t.name)
			s.rollBack(s.open[i])
		}
		return nil
	})
}

func (r recovery) Replay(_ context.Context, attempt projector.Attempt, vote *events.Vote) error {
	r.t.took(replayed, r.t.name)
	return r.t.newRound(attempt, vote).replay(r.k)
}

func (r recovery) OriginAt(_ context.Context, at events.Position) (*events.Origin, error) {
	if err := r.k.sleep(r.t.latency()); err != nil {
		return nil, err
	}
	if at != 0 {
		r.t.took(recoveredFromFloor, r.t.name)
	}
	return r.t.log.originAt(at)
}

func (r recovery) Read(_ context.Context, from, through uint64) iter.Seq2[*events.Message, error] {
	return func(yield func(*events.Message, error) bool) {
		for seq := from; seq <= through; seq++ {
			if m, err := r.t.log.get(seq); !yield(m, err) || err != nil {
				return
			}
		}
	}
}

func (r recovery) RaiseFloor(_ context.Context, floor protocol.Floor) error {
	t, k, s := r.t, r.k, r.t.server
	err := t.chore(k, func() error {
		if s.epoch != t.epoch {
			return errFenced
		}
		s.write(func(d *disk) { d.floor, d.ring = floor.At, floor.Ring })
		return nil
	})
	if err != nil {
		return err
	}
	return t.chore(k, func() error {
		s.write(func(d *disk) {
			maps.DeleteFunc(d.markers, func(gtid events.Position, _ marker) bool { return gtid.Seq() < floor.Needs })
		})
		return nil
	})
}
