package stress

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
)

const probeScript = "CREATE TABLE probe (id INT PRIMARY KEY, commits BIGINT NOT NULL);\nINSERT INTO probe VALUES (1, 0);\n"

// probeInterval keeps a client's own wait before it resends out of the healing time.
const probeInterval = 200 * time.Millisecond

var errProbed = errors.New("a probe has committed")

func probeIntent(id string, shards []string) lockstep.Intent {
	in := lockstep.NewIntent(id)
	for _, shard := range shards {
		in.Statements = append(in.Statements, lockstep.SQL(shard, "UPDATE probe SET commits = commits + 1 WHERE id = 1").Expect(1))
	}
	return in
}

func probeChanges(shards []string) changes {
	return func([]lockstep.Result) (expected []binlogcheck.Change) {
		for _, shard := range shards {
			expected = append(expected, binlogcheck.Change{
				Shard: shard, Table: "probe", Kind: binlogcheck.Update,
				Key: binlogcheck.Columns{"id": lockstep.Int(1)}, Add: binlogcheck.Columns{"commits": lockstep.Int(1)},
			})
		}
		return expected
	}
}

// probe sends transactions that write to the shards until one commits, and says how long that took.
func (r *run) probe(ctx context.Context, shards []string) (time.Duration, error) {
	began := time.Now()
	var sending sync.WaitGroup
	defer sending.Wait()
	probing, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for tick := time.Tick(probeInterval); probing.Err() == nil; {
		sending.Go(func() {
			outcome, _ := r.client.Submit(probing, probeIntent("", shards)) // The outcome says it all.
			switch err := r.record(outcome, probeChanges(shards)); {
			case err != nil:
				stop(err)
			case outcome.State == lockstep.Committed:
				stop(errProbed)
			case outcome.State != lockstep.Pending:
				stop(fmt.Errorf("one is %s: %w", outcome.State, outcome.Error))
			}
		})
		select {
		case <-probing.Done():
		case <-tick:
		}
	}
	if err := context.Cause(probing); !errors.Is(err, errProbed) {
		return 0, fmt.Errorf("no probe on shards %v commits: %w", shards, err)
	}
	return time.Since(began), nil
}
