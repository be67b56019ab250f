package binlogcheck

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
)

// effect is the changes that statements on one table made to another, through a trigger or a cascade.
// No vote counts them, but the binlog shows which statement they belong to.
type effect struct {
	cause *table
	// from and to are the two tables' names at the time.
	from, to string
}

// checkCounts wants the rows that a group's statements changed themselves to be as many as its vote says.
func (s *shard) checkCounts(ctx context.Context, c *commit, round events.Round, voted *counts) {
	if voted.compare(c.changes, s.host.Canonical) == exact {
		return
	}
	best := deficit
	var idle []*table
	for _, effects := range c.effects {
		own, causes := s.withoutEffects(c.changes, effects, voted)
		fit := voted.compare(own, s.host.Canonical)
		if best = min(best, fit); fit != exact {
			continue
		}
		idle = slices.DeleteFunc(causes, func(t *table) bool { return s.passesOn(ctx, t) })
		if len(idle) == 0 || voted.traits&callsFunction != 0 {
			return
		}
	}
	if best == exact {
		s.surpluses.add(idle[0], c.at, func() Violation { return s.wrongCount(c, round, voted) })
	} else if !s.excuse(ctx, voted, best) {
		s.findings.add(s.wrongCount(c, round, voted))
	}
}

// passesOn reports whether the table is known to have a trigger, or a child that it cascades to.
func (s *shard) passesOn(ctx context.Context, t *table) bool {
	if t.passesOn {
		return true
	}
	d, err := s.definition(ctx, t.name)
	return err == nil && (d.Triggers || d.Cascades)
}

// withoutEffects takes off what the voted statements changed in other tables, and gives the tables that did so.
func (s *shard) withoutEffects(changes map[string]*logged, effects map[effect]*logged, v *counts) (own map[string]*logged, causes []*table) {
	isVoted := func(name string) bool {
		return slices.ContainsFunc(v.tables, func(t voted) bool { return s.host.Canonical(t.table) == name })
	}
	own = maps.Clone(changes)
	for e, made := range effects {
		// A statement that joins tables writes each of them itself.
		if !isVoted(e.from) || v.traits&joined != 0 && isVoted(e.to) {
			continue
		}
		all := own[e.to]
		own[e.to] = &logged{all.inserts - made.inserts, all.updates - made.updates, all.deletes - made.deletes}
		if !slices.Contains(causes, e.cause) {
			causes = append(causes, e.cause)
		}
	}
	maps.DeleteFunc(own, func(_ string, l *logged) bool { return *l == logged{} })
	return own, causes
}

func (s *shard) wrongCount(c *commit, round events.Round, voted *counts) Violation {
	var changes []string
	for _, table := range slices.Sorted(maps.Keys(c.changes)) {
		l := c.changes[table]
		changes = append(changes, fmt.Sprintf("%d inserted, %d updated and %d deleted in %s", l.inserts, l.updates, l.deletes, table))
	}
	if changes == nil {
		changes = []string{"no change"}
	}
	return c.illustrate(s.violation(WrongCount, round.GTID, c.at, "for round %s, shard %s voted %s; its binlog has %s",
		round, s.name, voted, strings.Join(changes, "; ")))
}

// excuse notes a limit if the schema or the statements can explain a misfit.
func (s *shard) excuse(ctx context.Context, voted *counts, f fit) bool {
	if voted.traits&unparsed != 0 {
		s.limit("the log has statements whose counts were not checked: CALL, LOAD DATA, writes beside temporary tables, or SQL that this release cannot parse")
		return true
	}
	for _, v := range voted.tables {
		name := s.host.Canonical(v.table)
		t := s.tables.byName[name]
		// Only a real table has rows in the binlog.
		hadRows := t != nil && t.life != nil
		d, err := s.definition(ctx, name)
		switch {
		case err != nil:
			s.limit("the counts for table %s were not checked: %v", v.table, err)
		case !d.Plain && (d.Exists || !hadRows):
			s.limit("%s is not, or is no longer, a plain table: the counts of the groups that wrote it were not checked", v.table)
		case f == surplus && voted.traits&joined != 0 && (d.Triggers || d.Cascades || t != nil && t.passesOn):
			s.limit("table %s has triggers or cascades, and a statement that writes several tables: only a lack of rows would be found", v.table)
		case f == surplus && s.host.MayLogCascades() && d.Cascades && d.Cascaded:
			s.limit("cascades may lead from table %s back to it, to rows that no vote counts: only a lack of rows would be found", v.table)
		default:
			continue
		}
		return true
	}
	if f == surplus && voted.traits&callsFunction != 0 {
		s.limit("stored functions may change rows that no vote counts: only a lack of rows would be found")
		return true
	}
	return false
}

// surpluses holds back the groups with effects that no trigger or foreign key explains until
// the pass ends, since the binlog may yet show that one was dropped, or its table renamed.
type surpluses map[*table]*unexplained

type unexplained struct {
	since    binlog.Ordinal
	listed   []Violation
	unlisted int
}

func (p surpluses) add(t *table, at binlog.Ordinal, violation func() Violation) {
	if p[t] == nil {
		p[t] = &unexplained{since: at}
	}
	if u := p[t]; len(u.listed) < MaxListed {
		u.listed = append(u.listed, violation())
	} else {
		u.unlisted++
	}
}

func (s *shard) reportSurpluses(ctx context.Context) error {
	for t, u := range s.surpluses {
		d, err := s.definition(ctx, t.name)
		switch {
		case err != nil:
			return err
		case !t.dropped && (d.Triggers || d.Cascades):
		case t.dropped || s.rulesDroppedAt > u.since:
			s.limit("statements on table %s changed other tables, perhaps through a trigger or cascade that was dropped later", t.name)
		default:
			for _, v := range u.listed {
				s.findings.add(v)
			}
			s.findings.addUnlisted(WrongCount, u.unlisted)
		}
		delete(s.surpluses, t)
	}
	return nil
}
