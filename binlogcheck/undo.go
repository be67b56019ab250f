package binlogcheck

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/lockstep/lockstep/events"
)

// early is a one-phase round that is in the binlog, and that the log does not
// commit, or not yet. It keeps its transaction open.
type early struct {
	*commit
	round events.Round
}

// holdEarly sets a commit aside, if its round may yet be decided or undone.
func (s *shard) holdEarly(c *commit, round events.Round) bool {
	e, known := s.entry(round.GTID)
	if !known || !e.OnePhase || c.xa || e.Decided != 0 || round.N > int(e.Round) || e.Seen > s.copiedAt {
		return false
	}
	s.early[round.GTID], c.held = early{c, round}, true
	s.note(round.GTID, func(e *entry) { e.Seen = c.at })
	return true
}

func (s *shard) dropEarly(gtid events.Position) {
	s.early[gtid].Close()
	delete(s.early, gtid)
}

// admitEarly checks the early commits that the log has since decided to keep.
func (s *shard) admitEarly(ctx context.Context) {
	for _, gtid := range slices.Sorted(maps.Keys(s.early)) {
		if e, _ := s.entry(gtid); e.Decided != 0 {
			s.note(gtid, func(e *entry) { e.Seen = 0 })
			s.group(ctx, s.early[gtid].commit, s.early[gtid].round)
			s.dropEarly(gtid)
		}
	}
}

// settleEarly wants the undo of each group that was aborted before the last recovery.
func (s *shard) settleEarly() {
	for _, gtid := range slices.Sorted(maps.Keys(s.early)) {
		c := s.early[gtid]
		if e, _ := s.entry(gtid); e.Aborted == 0 || e.Aborted > s.recovered {
			s.coverage.InFlight++
			continue
		}
		s.accuse(c.commit, s.violation(MissingUndo, gtid, c.at,
			"shard %s committed round %s in one phase, and the log aborted it; the shard has recovered since, in epoch %s, without undoing it",
			s.name, c.round, s.recovered))
		s.dropEarly(gtid)
	}
}

// undo checks a commit that marks a round undone.
func (s *shard) undo(c *commit, round events.Round) {
	e, known := s.entry(round.GTID)
	done, held := s.early[round.GTID]
	refuse := func(format string, args ...any) {
		s.accuse(c, s.violation(WrongUndo, round.GTID, c.at, "shard %s undid round %s, %s", s.name, round, fmt.Sprintf(format, args...)))
	}
	switch {
	case !known && s.trimmed(round.GTID):
	case e.Aborted == 0 || !e.OnePhase:
		refuse("which is not a one-phase round that the log aborts")
	case e.Undone > s.copiedAt:
		refuse("which it had undone at %s already", s.place(e.Undone))
	case held:
		if tables := unbalanced(done.commit, c); len(tables) > 0 && !s.waived(c, round.GTID) {
			v := c.illustrate(s.violation(WrongUndo, round.GTID, c.at,
				"shard %s undid round %s, but in %s that is not the reverse of its commit at %s", s.name, round, strings.Join(tables, ", "), s.place(done.at)))
			for _, row := range done.illustrate(Violation{}).Rows {
				v.Rows = append(v.Rows, "the commit had "+row)
			}
			s.findings.add(v)
		}
		s.coverage.Undone++
		s.dropEarly(round.GTID)
	case e.Seen > s.copiedAt: // its undo was reported missing
	case s.whole && s.copiedAt == 0:
		refuse("which it never committed")
	default:
		s.limit("the undo of a commit from before its binlog, or from a dump, was not checked")
	}
	s.note(round.GTID, func(e *entry) { e.Undone = c.at })
}

// unbalanced names the tables that two commits together do not leave as they
// were. The hash of each image that appears is added, and that of each that goes
// is taken off, so this needs no key, no order and no memory.
func unbalanced(done, undone *commit) []string {
	sums := map[string]uint64{}
	for _, c := range [...]*commit{done, undone} {
		for change := range c.Changes() {
			if name := change.Table.Name; name != events.TableMarkers {
				sums[name] += xxhash.Sum64(change.After) - xxhash.Sum64(change.Before)
			}
		}
	}
	maps.DeleteFunc(sums, func(_ string, sum uint64) bool { return sum == 0 })
	return slices.Sorted(maps.Keys(sums))
}
