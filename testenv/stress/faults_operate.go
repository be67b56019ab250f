package stress

import (
	"errors"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/participant/ddl"
	"github.com/lockstep/lockstep/participant/reparent"
	"github.com/lockstep/lockstep/projector/repair"
)

var byStress = events.Note{By: "stress", Reason: "stress"}

func (s *scene) openLog() (*eventlog.Log, error) {
	return eventlog.Open(s.ctx, s.admin, s.env.Config.Name)
}

// holdTable checks that nothing changes a table whose hold is in force, even through a takeover.
func holdTable(s *scene) error {
	log, err := s.openLog()
	if err != nil {
		return err
	}
	var before, after string
	read := func(into *string) func() error {
		return func() error {
			return s.target.db.QueryRowContext(s.ctx, "CHECKSUM TABLE account").Scan(new(string), into)
		}
	}
	state, err := repair.Current(s.ctx, log)
	if err != nil {
		return err
	}
	hold := events.Barrier{Shard: s.target.name, Tables: []string{"account"}, Note: byStress}
	err = state.WhileHeld(s.ctx, hold, patience, func() error {
		return inOrder(read(&before), func() error { return killConnections(s) }, s.linger(300*time.Millisecond), read(&after))
	})
	if err == nil && before != after {
		s.tally.violate("table account of shard %s changed while it was held", s.target.name)
	}
	return err
}

func alterUnderHold(s *scene) error {
	log, err := s.openLog()
	if err != nil {
		return err
	}
	for _, change := range pick(s.rand, alterations) {
		if err := ddl.Run(s.ctx, s.admin, log, s.target.name, "ALTER TABLE account "+change, patience, byStress); err != nil {
			return fmt.Errorf("%s: %w", change, err)
		}
	}
	return s.heals()
}

func switchToReplica(s *scene) error {
	log, err := s.openLog()
	if err != nil {
		return err
	}
	admin, err := mysql.ParseDSN(s.target.server.AdminDSN(""))
	if err != nil {
		return err
	}
	replica, err := startReplica(s, false)
	if err != nil {
		return err
	}
	s.target.spare.Retarget(replica.Addr())
	opts := reparent.Options{Shard: s.target.name, To: s.target.spare.Addr(), Admin: admin, Wait: patience, By: byStress.By}
	if _, err := reparent.Run(s.ctx, s.env.Config, log, opts); err != nil {
		return errors.Join(err, replica.Close())
	}
	s.target.link, s.target.spare = s.target.spare, s.target.link
	// A test server ignores what reparent has persisted, and would restart as a read-only replica.
	stayWritable := func() error { return replica.SetReadOnly(s.ctx, false) }
	return inOrder(func() error { return s.target.replace(replica) }, s.heals, s.takenOver, stayWritable)
}
