package binlogcheck

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"encoding/json/v2"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
)

// outcomeRow is a row of the outcomes table.
type outcomeRow struct{ id, digest, gtid, round, intent, clock, failure binlog.Cell }

func readOutcome(image binlog.Image) (o outcomeRow) {
	for _, cell := range [...]*binlog.Cell{&o.id, &o.digest, &o.gtid, &o.round, &o.intent, &o.clock, &o.failure} {
		if len(image) > 0 {
			*cell, image = image.Cut()
		}
	}
	return o
}

func (o *outcomeRow) says(m member, round events.Round) bool {
	if string(o.id.Text) != m.id || string(o.digest.Text) != m.digest ||
		unsigned(o.gtid) != uint64(round.GTID) || unsigned(o.round) != uint64(round.N) {
		return false
	}
	return o.code() == m.code
}

// code is empty for a commit.
func (o *outcomeRow) code() events.Code {
	if o.failure.State != binlog.Known {
		return ""
	}
	var failure events.Error
	err := json.Unmarshal(o.failure.Text, &failure)
	if err != nil || failure.Code == "" {
		return "an error that cannot be read"
	}
	return failure.Code
}

// checkOutcomes wants one row for each member whose home is here, and no others.
func (s *shard) checkOutcomes(c *commit, round events.Round, d *duty) {
	var ids, rows []string
	found := make([]bool, len(d.members))
	for change := range c.Changes() {
		if change.Table.Name != events.TableOutcomes || len(change.After) == 0 {
			continue
		}
		o := readOutcome(change.After)
		i, ok := slices.BinarySearchFunc(d.members, int(unsigned(o.intent)), func(m member, intent int) int { return m.intent - intent })
		if ok && o.says(d.members[i], round) {
			found[i] = true
		} else if len(rows) < maxShown {
			ids, rows = append(ids, string(o.id.Text)), append(rows, "not called for: "+describeChange(change))
		}
	}
	for i, m := range d.members {
		if m.digest != "" && !found[i] {
			if !slices.Contains(ids[:min(len(ids), maxShown)], m.id) {
				ids = append(ids, m.id)
			}
			if len(rows) < 2*maxShown {
				rows = append(rows, fmt.Sprintf("missing: %s is %s", m.id, ending{code: m.code}.state()))
			}
		}
	}
	if len(ids) > 0 {
		v := s.violation(WrongOutcome, round.GTID, c.at, "the outcome rows that shard %s wrote for round %s are not those of the log", s.name, round)
		v.Transactions, v.Rows = ids, rows
		s.findings.add(v)
	}
}

func (s *shard) checkCounts(ctx context.Context, c *commit, round events.Round, voted *counts) {
	fit := voted.compare(c.changes, s.host.Canonical)
	if fit == exact || s.excuse(ctx, voted, fit) {
		return
	}
	var changes []string
	for _, table := range slices.Sorted(maps.Keys(c.changes)) {
		l := c.changes[table]
		changes = append(changes, fmt.Sprintf("%d inserted, %d updated and %d deleted in %s", l.inserts, l.updates, l.deletes, table))
	}
	if changes == nil {
		changes = []string{"no change"}
	}
	v := c.illustrate(s.violation(WrongCount, round.GTID, c.at, "for round %s, shard %s voted %s; its binlog has %s",
		round, s.name, voted, strings.Join(changes, "; ")))
	if fit == surplus {
		s.surpluses.add(v)
	} else {
		s.findings.add(v)
	}
}

// excuse notes a limit if the schema or the statements can explain a misfit.
func (s *shard) excuse(ctx context.Context, voted *counts, f fit) bool {
	if voted.traits&unparsed != 0 {
		s.limit("the log has statements whose counts were not checked: CALL, LOAD DATA, writes beside temporary tables, or SQL that this release cannot parse")
		return true
	}
	for _, v := range voted.tables {
		d, err := s.definition(ctx, s.host.Canonical(v.table))
		switch {
		case err != nil:
			s.limit("the counts for table %s were not checked: %v", v.table, err)
		case !d.Plain:
			s.limit("%s is not, or is no longer, a plain table: the counts of the groups that wrote it were not checked", v.table)
		case f == surplus && (d.Triggers || d.Cascades):
			s.limit("the triggers or cascades of table %s change rows that no vote counts: only a lack of rows would be found", v.table)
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

// surpluses holds back the groups that changed too many rows until the pass
// ends, since the binlog may yet show that a trigger was dropped after them.
type surpluses struct {
	listed   []Violation
	unlisted int
}

func (p *surpluses) add(v Violation) {
	if len(p.listed) < MaxListed {
		p.listed = append(p.listed, v)
	} else {
		p.unlisted++
	}
}

func (p *surpluses) drop() (had bool) {
	had = len(p.listed) > 0
	*p = surpluses{}
	return had
}

func (p *surpluses) report(f *findings) {
	for _, v := range p.listed {
		f.add(v)
	}
	f.addUnlisted(WrongCount, p.unlisted)
	p.drop()
}
