package stress

import (
	"errors"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/disk"
)

// keepers are the processes that store the log, in the order of their disks.
func (c *cluster) keepers() (keepers []*child.Child) {
	if c.nats == nil {
		return []*child.Child{c.serve.Child}
	}
	for _, node := range c.nats.Nodes {
		keepers = append(keepers, node.Child)
	}
	return keepers
}

// logReturns times the healing once the log's keepers have been started.
func (s *scene) logReturns() error {
	if s.nats == nil {
		return s.heals()
	}
	return s.rejoins()
}

func (s *scene) boot(target *shard) error { return target.server.Restart(s.ctx) }

func cutServerPower(s *scene) error {
	return inOrder(s.target.halt, s.target.disk.CutPower, func() error { return s.boot(s.target) }, s.heals, s.takenOver)
}

// cutLogPower leaves the shards with all that they applied, so the log must have that too.
func cutLogPower(s *scene) error {
	return inOrder(
		together(s.keepers(), (*child.Child).Kill), together(s.stores, (*disk.Disk).CutPower),
		together(s.keepers(), (*child.Child).Start), s.logReturns)
}

// cutAllPower leaves only the clients running, with the answers that they have had.
func cutAllPower(s *scene) error {
	processes, disks := s.keepers(), slices.Clone(s.stores)
	for _, p := range s.regular {
		if !slices.Contains(processes, p.Child) {
			processes = append(processes, p.Child)
		}
	}
	for _, each := range s.shards {
		disks = append(disks, each.disk)
	}
	halts := []func() error{together(processes, (*child.Child).Kill), together(s.shards, (*shard).halt)}
	return inOrder(
		together(halts, func(halt func() error) error { return halt() }), together(disks, (*disk.Disk).CutPower),
		together(s.shards, s.boot), together(processes, (*child.Child).Start), s.logReturns, s.takenOver)
}

// fillServerDisk ends with a restart: mysqld aborts on a binlog that it cannot write, or tries again only after a minute.
func fillServerDisk(s *scene) error {
	stops := func() error {
		return child.Until(s.ctx, "the shard stops committing", func() (bool, error) {
			return s.target.beat.Load().Health != events.Serving, s.target.disk.Fill()
		})
	}
	othersCommit := func() error {
		others := slices.DeleteFunc(slices.Clone(s.probed), func(name string) bool { return name == s.target.name })
		if len(others) == 0 {
			return nil
		}
		_, err := s.probe(s.ctx, others)
		return err
	}
	return inOrder(stops, othersCommit, s.target.disk.Free, s.with(s.target.server.Restart), s.heals, s.takenOver)
}

// fillLogDisks fills them faster than admission can stop. Servers of a cluster
// then need a restart. The embedded one must go on by itself.
func fillLogDisks(s *scene) error {
	failing, free := logs(s.keepers(), "no space left on device"), together(s.stores, (*disk.Disk).Free)
	fails := func() error {
		filled := time.Now()
		return child.Until(s.ctx, "a write to the log fails", func() (bool, error) {
			failed, err := failing()
			if failed || err != nil {
				return failed, err
			}
			// Admission may have stopped just in time.
			if s.nats == nil && time.Since(filled) > 2*time.Second {
				defer func() { filled = time.Now() }()
				return false, inOrder(free, s.commits)
			}
			return false, together(s.stores, (*disk.Disk).Fill)()
		})
	}
	if s.nats == nil {
		return inOrder(fails, s.refuses("disk"), s.linger(time.Second), free, s.heals)
	}
	return inOrder(fails, s.linger(time.Second), free, together(s.keepers(), (*child.Child).Kill), together(s.keepers(), (*child.Child).Start), s.rejoins)
}

// logs makes a check of whether one of some processes has printed a text since now.
func logs(processes []*child.Child, text string) func() (bool, error) {
	count := func() (sum int, _ error) {
		for _, p := range processes {
			n, err := p.Logged(text)
			if sum += n; err != nil {
				return 0, err
			}
		}
		return sum, nil
	}
	before, failed := count()
	return func() (bool, error) {
		now, err := count()
		return now > before, errors.Join(failed, err)
	}
}
