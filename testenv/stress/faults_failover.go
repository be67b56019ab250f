package stress

import (
	"errors"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

// failover kills a primary for good, and promotes a replica.
type failover struct {
	// listed puts the replica at the config's other address, rather than behind the primary's.
	listed bool
	// lagging makes the replica miss commits. Otherwise it is semi-synchronous.
	lagging bool
}

func (f failover) inject(s *scene) error {
	resume, err := s.pauseDirect()
	defer resume()
	if err != nil {
		return err
	}
	replica, err := startReplica(s, !f.lagging)
	if err != nil {
		return err
	}
	if !f.lagging {
		resume()
	}
	if f.listed {
		s.target.spare.Retarget(replica.Addr())
	}
	if err := f.promote(s, replica); err != nil {
		return errors.Join(err, replica.Close())
	}
	if f.listed {
		s.target.link, s.target.spare = s.target.spare, s.target.link
	}
	return inOrder(func() error { return s.target.replace(replica) }, s.heals, s.takenOver)
}

func startReplica(s *scene, semiSync bool) (*mysqld.Server, error) {
	backup, err := s.target.server.Backup()
	if err != nil {
		return nil, err
	}
	// Closing the primary removes the backup.
	return s.target.server.StartReplica(s.ctx, mysqld.ReplicaOptions{SemiSync: semiSync, From: backup, Dir: s.target.home(s.target.generation + 1)})
}

// promote follows a commit, which a lagging replica is thus sure to lack.
func (f failover) promote(s *scene, replica *mysqld.Server) error {
	if f.lagging {
		if err := replica.StopReplication(s.ctx); err != nil {
			return err
		}
	}
	return inOrder(s.commits, surely(s.target.server.Kill), s.with(replica.Promote))
}

// restore puts a shard back to a backup that lacks commits.
func restore(s *scene) error {
	resume, err := s.pauseDirect()
	defer resume()
	if err != nil {
		return err
	}
	backup, err := s.target.server.Backup()
	if err != nil {
		return err
	}
	return inOrder(s.commits, func() error { return s.target.server.Restore(s.ctx, backup) }, s.target.syncCopies, s.heals, s.takenOver, backup.Remove)
}
