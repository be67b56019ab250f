package stress

import (
	"context"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"
)

// workload is a kind of transaction, with checks that it reports to the tally.
type workload interface {
	// script makes its tables on each shard.
	script() string
	// share weighs it against the others, for a client.
	share(c *client) int
	// step runs one transaction on the client's shards. Many run at once.
	step(ctx context.Context, c *client) error
	// finish runs once every step has ended, and may still send transactions.
	finish(ctx context.Context, c *client) error
	// verify compares the shards' rows with the answers.
	verify(ctx context.Context, shards []*shard) error
}

func newWorkloads(t *tally) []workload {
	return []workload{newBank(t), newLists(t, false), newLists(t, true), newCheckouts(t), audits{}}
}

// usualShare is that of the workloads that clients run most.
const usualShare = 8

// routes are the sets of shards that clients use. Each client keeps to one, so
// that a shard that is down does not hold all of them up.
var routes = [][]string{{"a"}, {"b"}, {"c"}, {"a", "b"}, {"b", "c"}, {"a", "c"}, {"a", "b", "c"}}

// runClients returns once enough is closed and every transaction has its answer.
func (r *run) runClients(ctx context.Context, enough <-chan struct{}) error {
	clients, working := errgroup.WithContext(ctx)
	for i := range r.Clients {
		clients.Go(func() error { return r.newClient(i).work(working, enough) })
	}
	if err := clients.Wait(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errStuck)
	defer cancel()
	last := r.newClient(r.Clients)
	for _, w := range r.workloads {
		if err := w.finish(ctx, last); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) newClient(number int) *client {
	c := &client{run: r, number: number, route: routes[number%len(routes)], rand: rand.New(rand.NewPCG(r.Seed, uint64(number)+1))}
	for _, w := range r.workloads {
		c.mix = append(c.mix, slices.Repeat([]workload{w}, w.share(c))...)
	}
	return c
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
