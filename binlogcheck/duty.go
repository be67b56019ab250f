package binlogcheck

import (
	"fmt"
	"slices"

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
