package crash

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestProcesses(t *testing.T) {
	t.Parallel()
	both := func(test func(*testing.T, bool)) func(*testing.T) { return func(t *testing.T) { eachWay(t, test) } }
	together(t, map[string]func(*testing.T){
		"SIGTERM drains":                     both(sigtermDrains),
		"SIGTERM with a stalled commit":      sigtermWithStalledCommit,
		"another coordinator finishes":       both(anotherCoordinatorFinishes),
		"a deposed participant wakes":        both(deposedParticipantWakes),
		"healthz":                            healthz,
		"NATS that does not sync is refused": unsyncedNATSIsRefused,
	})
}

func sigtermDrains(t *testing.T, soleWriter bool) {
	r := newRig(t, soleWriter, nil)
	serve := r.start("serve", "serve")
	r.healthy(serve)
	held := r.holdAt(serve, commit)
	call := r.client.Start(r.ctx, transfer("draining", 5))
	require.NoError(t, held.Wait(r.ctx))

	exited := make(chan error, 1)
	go func() { exited <- serve.Terminate() }()
	r.until("it is stopping", func() bool { return serve.Health(r.ctx) != http.StatusOK })
	held.Release()
	require.NoError(t, <-exited)
	_, err := call.Wait()
	require.NoError(t, err)
	r.requireRows("draining", 1)
	r.awaitNoLocks()
}

// vitess 20003
func sigtermWithStalledCommit(t *testing.T) {
	primary, err := mysqld.Start(t.Context(), mysqld.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { primary.Close() })
	replica, err := primary.StartReplica(t.Context(), mysqld.ReplicaOptions{SemiSync: true})
	require.NoError(t, err)
	t.Cleanup(func() { replica.Close() })

	for _, soleWriter := range []bool{true, false} {
		r := newRig(t, soleWriter, primary)
		serve := r.start("serve", "serve")
		r.healthy(serve)
		held := r.holdAt(serve, commit)
		r.sendOnce(transfer("stalled", 5))
		require.NoError(t, held.Wait(r.ctx))
		require.NoError(t, replica.Pause())
		held.Release()
		r.until("the commit waits for the replica", func() (waits bool) {
			const query = "SELECT COUNT(*) > 0 FROM information_schema.processlist WHERE state LIKE 'Waiting for semi-sync ACK%'"
			require.NoError(t, primary.Admin().QueryRowContext(r.ctx, query).Scan(&waits))
			return waits
		})

		require.NoError(t, serve.Terminate())
		require.NoError(t, serve.Start())
		require.NoError(t, replica.Resume())
		require.Equal(t, lockstep.Committed, r.settled("stalled"))
		r.requireRows("stalled", 1)
		r.requireBinlogsAgree()
	}
}

// vitess 8542, where the coordinator never comes back.
func anotherCoordinatorFinishes(t *testing.T, soleWriter bool) {
	r := newRig(t, soleWriter, nil)
	coordinator, _ := r.startRoles()
	for _, when := range []moment{before, after} {
		id := string(when)
		r.interrupt(coordinator, crash{when: when, step: decide}, transfer(id, 5))
		coordinator = r.start("coordinator-"+id, "coordinator")
		require.Equal(t, lockstep.Committed, r.settled(id))
		r.requireRows(id, 1)
		r.awaitNoLocks()
	}
}

// The sleeper's last step arrives only after its successor has finished the transaction.
func deposedParticipantWakes(t *testing.T, soleWriter bool) {
	r := newRig(t, soleWriter, nil)
	_, sleeper := r.startRoles()
	successor := r.participant("spare", "a")
	for _, s := range []step{execute, vote, commit} {
		r.healthy(sleeper, successor)
		in, held := transfer(s.name, 5), r.holdAt(sleeper, s)
		r.sendOnce(in)
		require.NoError(t, held.Wait(r.ctx))
		require.NoError(t, sleeper.Pause())
		require.Equal(t, lockstep.Committed, r.submit(in).State)
		epoch := r.fold().Shard("a").Epoch

		held.Release()
		require.NoError(t, sleeper.Resume())
		for i := range 10 {
			require.Equal(t, lockstep.Committed, r.submit(transfer(fmt.Sprint(s.name, i), 5)).State)
			r.healthy(sleeper)
		}
		require.Equal(t, epoch, r.fold().Shard("a").Epoch, "the sleeper must stand by")
		r.requireRows(in.ID, 1)
		r.awaitNoLocks()
		sleeper, successor = successor, sleeper
	}
	r.requireBinlogsAgree()
}

func healthz(t *testing.T) {
	r := newRig(t, true, nil)
	_, owner := r.startRoles()
	epoch := r.fold().Shard("a").Epoch
	spare := r.participant("spare", "a")
	r.healthy(spare)
	require.Equal(t, epoch, r.fold().Shard("a").Epoch, "the spare must stand by")

	unhealthy := func(p *process) {
		r.until(p.Name+" is unhealthy", func() bool { return p.Health(r.ctx) == http.StatusServiceUnavailable })
	}
	spare.nats.Partition()
	unhealthy(spare)
	owner.mysql.Partition()
	unhealthy(owner)
	spare.nats.Heal()
	r.healthy(spare, owner)
	require.Greater(t, r.fold().Shard("a").Epoch, epoch, "the spare must serve")
}

func unsyncedNATSIsRefused(t *testing.T) {
	r := newRig(t, true, nil)
	cluster, err := program.StartNATS(r.dir, child.NATSOptions{Nodes: 3, Unsynced: 1})
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	door, err := cluster.NewDoor()
	require.NoError(t, err)
	require.NoError(t, cluster.WaitHealthy(r.ctx))
	r.Config.NATS = door.Settings
	serve, err := program.Role(r.dir, "serve", r.Config, "serve")
	require.NoError(t, err)
	t.Cleanup(serve.Close)
	require.NoError(t, serve.Start())

	var exit *child.ExitError
	require.ErrorAs(t, serve.WaitHealthy(r.ctx), &exit)
	require.Equal(t, 2, exit.Status)
	require.Contains(t, exit.Output, cluster.Nodes[2].Name)
	require.Contains(t, exit.Output, "sync_interval: always")
}
