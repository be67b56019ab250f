package shard

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/wire"
)

// recentOutcomes is how many ids a Remains lists.
const recentOutcomes = 20

// Remains is what a schema has of a log that is not the cluster's.
type Remains struct {
	Log events.LogID
	// LastGroups has the latest groups that wrote here, and LastIDs the latest
	// commits whose home is here. Only such can be half applied.
	LastGroups []events.Position
	LastIDs    []string
	// Branches has the prepared XA branches, as XA COMMIT takes them.
	Branches []string
}

// Rebind gives what a shard has of a former log, or nil if it is bound to
// opts.Log or to none. With act, it then binds the shard to opts.Log.
func Rebind(ctx context.Context, opts Options, act bool) (*Remains, error) {
	dsn, err := opts.Config.MySQL()
	if err != nil {
		return nil, err
	}
	s, err := findPrimary(ctx, opts, dsn)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := s.startWatch(ctx); err != nil {
		return nil, err
	}
	bound, err := s.binding()
	if bound == nil || bound.log == opts.Log {
		return nil, err
	}
	s.Log = bound.log
	if err := s.checkBinding(bound); err != nil {
		return nil, err
	}
	remains, err := s.remains(bound.epoch)
	switch {
	case err != nil || !act:
		return remains, err
	case len(remains.Branches) > 0:
		return remains, refuse("the shard has prepared XA branches, and only the old log knew their fate; end each with XA COMMIT or XA ROLLBACK first")
	}
	return remains, s.rebind(opts.Log)
}

func (s *Server) remains(epoch events.Position) (*Remains, error) {
	s.epoch = epoch
	results, err := s.anchor.Query(fmt.Sprintf(`SELECT IS_USED_LOCK('%s'); SELECT gtid FROM %s WHERE NOT undone ORDER BY gtid DESC LIMIT %d;
SELECT id FROM %s WHERE error IS NULL ORDER BY clock DESC LIMIT %[3]d`, s.epochLock(), events.TableMarkers, recentOutcomes, events.TableOutcomes))
	if err != nil {
		return nil, err
	}
	if owner := number(results[0][0][0]); owner != 0 {
		return nil, refuse("connection %d is a participant that serves the schema under log %s, so that log is not lost; check `nats` in the config", owner, s.Log)
	}
	remains := &Remains{Log: s.Log}
	for _, row := range results[1] {
		remains.LastGroups = append(remains.LastGroups, events.Position(number(row[0])))
	}
	for _, row := range results[2] {
		remains.LastIDs = append(remains.LastIDs, row[0].Text)
	}
	rows, err := s.askAnchor("XA RECOVER")
	if s.Config.SoleWriter && wire.Errno(err) == mysql.ER_XAER_RMERR {
		err = nil
	}
	for _, branch := range s.ownBranches(rows) {
		remains.Branches = append(remains.Branches, s.XID(branch))
	}
	slices.Sort(remains.Branches)
	return remains, err
}

// rebind changes the binding last, so it can be cut short and run again.
func (s *Server) rebind(log events.LogID) error {
	for after := "''"; ; {
		rows, err := s.askAnchor(fmt.Sprintf("SELECT HEX(MAX(id)) FROM (SELECT id FROM %s WHERE id > %s ORDER BY id LIMIT %d) next", events.TableOutcomes, after, pruneBatch))
		if err != nil {
			return err
		}
		if rows[0][0].IsNull() {
			break
		}
		through := "x'" + rows[0][0].Text + "'"
		if _, err := s.askAnchor(fmt.Sprintf("UPDATE %s SET gtid = %d WHERE id > %s AND id <= %s", events.TableOutcomes, events.FormerLog, after, through)); err != nil {
			return err
		}
		after = through
	}
	// The new log will have the same epochs again. A schema of table format 1 has no tallies.
	_, err := s.askAnchor("DELETE FROM " + events.TableTallies)
	if err != nil && wire.Errno(err) != mysql.ER_NO_SUCH_TABLE {
		return err
	}
	_, err = s.askAnchor(fmt.Sprintf("START TRANSACTION; DELETE FROM %s; UPDATE %s SET log_id = %d, epoch = 0, floor = 0, direct = 0; COMMIT",
		events.TableMarkers, events.TableShard, uint64(log)))
	return err
}
