package binlogcheck

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/lockstep/lockstep/events"
)

// settle looks for the commits that the shard reported applied before a
// position, and that its binlog lacks.
func (s *shard) settle(reported events.Position) {
	s.coverage.InFlight, s.reported = 0, reported
	s.settleEarly()
	waiting := false
	for gtid, e := range s.ledger.from(s.unsettled) {
		switch s.refresh(&e); {
		case s.early[gtid].commit != nil:
			waiting = true
		case e.Aborted != 0 || e.Lost || e.Purged || e.Seen != 0 || e.Decided != 0 && !e.Wrote:
		case e.Decided == 0:
			waiting = true
		case e.Applied == 0 || e.Applied >= reported:
			s.coverage.InFlight++
			waiting = true
		case !s.whole && s.host.bound && e.Decided < s.covers:
			s.purgedGroups++
			s.note(gtid, func(e *entry) { e.Purged = true })
		default:
			s.lose(gtid, e, fmt.Sprintf("its binlog, from %s to %s, does not have it", s.coverage.From, s.coverage.To))
		}
		if !waiting {
			s.unsettled = gtid + 1
		}
	}
	if !waiting {
		s.unsettled = s.fold.next()
	}
}

func (s *shard) lose(gtid events.Position, e entry, evidence string) {
	s.note(gtid, func(e *entry) { e.Lost = true })
	d := s.ledger.duty(gtid, e)
	v := s.violation(LostCommit, gtid, e.Seen, "shard %s reported group %s applied (log position %s), but %s", s.name, gtid, e.Applied, evidence)
	if d.partners != "" {
		v.Message += "; the group also writes to " + d.partners + ", so its transactions may be half applied"
	}
	v.Rows = []string{"missing: " + d.counts.String()}
	s.findings.add(v)
}

// checkMarkers wants a live marker for each applied group above the floor. It
// finds tables that were put back while the binlog was not, and needs no binlog.
func (s *shard) checkMarkers(ctx context.Context) error {
	tx, err := s.host.DB.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It only read.
	var floor, marker events.Position
	if err := tx.QueryRowContext(ctx, "SELECT floor FROM "+events.TableShard).Scan(&floor); err != nil {
		return err
	}
	rows, err := tx.QueryContext(ctx, "SELECT gtid FROM "+events.TableMarkers+" WHERE gtid > ? ORDER BY gtid", uint64(floor))
	if err != nil {
		return err
	}
	defer rows.Close()
	for gtid, e := range s.ledger.from(floor + 1) {
		if s.refresh(&e); !e.Wrote || e.Lost || e.Applied == 0 || e.Applied >= s.reported {
			continue
		}
		for marker < gtid && rows.Next() {
			if err := rows.Scan(&marker); err != nil {
				return err
			}
		}
		if err := rows.Err(); err != nil {
			return err
		}
		if marker != gtid {
			s.lose(gtid, e, "it has no marker for it, as if its tables were put back to an older copy")
		}
	}
	return nil
}
