// Package steady has the benchmarks of what must not slow a cluster down: a bad
// part, the projector, a long history and overload.
package steady

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
)

const (
	accounts = 10_000
	clients  = 256
	runTime  = 2 * time.Second
	pairs    = 5
)

var script = fmt.Sprintf(`CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
SET cte_max_recursion_depth = %d;
INSERT INTO account WITH RECURSIVE n (id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < %[1]d - 1) SELECT id, 0 FROM n;
CREATE TABLE other (id INT PRIMARY KEY, n INT NOT NULL);
INSERT INTO other VALUES (1, 0);`, accounts)

type rig struct {
	*testenv.Cluster
	b      *testing.B
	client *lockstep.Client
}

func start(b *testing.B, opts testenv.Options, shards ...string) *rig {
	opts.Logger = slog.New(slog.DiscardHandler)
	for _, name := range shards {
		opts.Shards = append(opts.Shards, testenv.Shard{Name: name, Script: script, SoleWriter: true})
	}
	r := &rig{Cluster: testenv.New(b, opts), b: b}
	if opts.Idle {
		require.NoError(b, r.Run(testenv.Roles{Server: true, Coordinator: true, Shards: shards}).WaitReady(b.Context()))
	}
	r.connect()
	return r
}

func (r *rig) connect() {
	var err error
	r.client, err = r.Client()
	require.NoError(r.b, err)
}

func transfer(id, to string) lockstep.Intent {
	const add = "UPDATE account SET balance = balance + ? WHERE id = ?"
	return lockstep.NewIntent(id,
		lockstep.SQL("a", add, lockstep.Int(-1), lockstep.Int(rand.IntN(accounts))),
		lockstep.SQL(to, add, lockstep.Int(1), lockstep.Int(rand.IntN(accounts))))
}

// load sends transfers from a to b until enough says so, and gives their rate.
func (r *rig) load(clients int, enough func(commits int64) bool) float64 {
	var commits atomic.Int64
	var sending sync.WaitGroup
	began := time.Now()
	for range clients {
		sending.Go(func() {
			for !enough(commits.Load()) {
				if _, err := r.client.Submit(r.b.Context(), transfer("", "b")); !assert.NoError(r.b, err) {
					return
				}
				commits.Add(1)
			}
		})
	}
	sending.Wait()
	return float64(commits.Load()) / time.Since(began).Seconds()
}

func (r *rig) rate() float64 {
	end := time.Now().Add(runTime)
	return r.load(clients, func(int64) bool { return time.Now().After(end) })
}

// compare reports the median ratio of the rate with some trouble to the rate just before it.
func (r *rig) compare(trouble func() (mend func())) {
	r.rate()
	var ratios []float64
	for range pairs {
		calm, mend := r.rate(), trouble()
		ratios = append(ratios, r.rate()/calm)
		mend()
	}
	slices.Sort(ratios)
	r.b.ReportMetric(ratios[pairs/2], "ratio")
}

// repeat keeps doing something beside the load.
func (r *rig) repeat(do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(r.b.Context())
	var doing sync.WaitGroup
	doing.Go(func() {
		for ctx.Err() == nil {
			do(ctx)
		}
	})
	return func() { cancel(); doing.Wait() }
}

// keepSending has one intent in flight, whatever comes of it.
func (r *rig) keepSending(in lockstep.Intent) (stop func()) {
	return r.repeat(func(ctx context.Context) { _, _ = r.client.Submit(ctx, in) })
}

func BenchmarkBesideAShardThatIsDown(b *testing.B) {
	r := start(b, testenv.Options{}, "a", "b", "c")
	r.compare(func() func() {
		r.Shard("c").Server.Kill()
		stop := r.keepSending(transfer("", "c"))
		return func() { stop(); require.NoError(b, r.Shard("c").Server.Restart(b.Context())) }
	})
}

func BenchmarkBesideAnOutsideLock(b *testing.B) {
	r := start(b, testenv.Options{}, "a", "b")
	r.compare(func() func() {
		outsider, err := r.DB("a").Begin()
		require.NoError(b, err)
		_, err = outsider.Exec("SELECT * FROM other FOR UPDATE")
		require.NoError(b, err)
		stop := r.keepSending(lockstep.NewIntent("", lockstep.SQL("a", "UPDATE other SET n = n + 1 WHERE id = 1")))
		return func() { stop(); require.NoError(b, outsider.Rollback()) }
	})
}

func BenchmarkBesideASlowIntent(b *testing.B) {
	r := start(b, testenv.Options{}, "a", "b")
	r.compare(func() func() { return r.keepSending(lockstep.NewIntent("", lockstep.SQL("a", "SELECT SLEEP(2)"))) })
}

// The projector is scraped every second.
func BenchmarkBesideAProjector(b *testing.B) {
	r := start(b, testenv.Options{Idle: true}, "a", "b")
	r.compare(func() func() {
		var err error
		watched := *r.Config
		watched.HTTP.Listen, err = r.ReserveAddr()
		require.NoError(b, err)
		r.Config = &watched
		projector := r.Run(testenv.Roles{Projector: true})
		require.NoError(b, projector.WaitReady(b.Context()))
		stop := r.repeat(func(context.Context) {
			if page, err := http.Get("http://" + watched.HTTP.Listen + "/metrics"); assert.NoError(b, err) {
				_, _ = io.Copy(io.Discard, page.Body)
				page.Body.Close()
			}
			time.Sleep(time.Second)
		})
		return func() { stop(); require.NoError(b, projector.Stop()) }
	})
}

func BenchmarkAfterAMillion(b *testing.B) {
	r := start(b, testenv.Options{}, "a", "b")
	restart := func(unit string) {
		require.NoError(b, r.Stop())
		began := time.Now()
		require.NoError(b, r.Serve(b.Context()))
		r.connect()
		r.load(1, func(commits int64) bool { return commits > 0 })
		b.ReportMetric(time.Since(began).Seconds(), unit)
	}
	send := func(count int64) float64 { return r.load(1024, func(commits int64) bool { return commits >= count }) }
	restart("s/restart-before")
	first := send(100_000)
	send(800_000)
	b.ReportMetric(send(100_000)/first, "rate-ratio")
	restart("s/restart-after")
}

// Requests go out at ten times the sustainable rate, and nobody waits for an answer.
func BenchmarkOverload(b *testing.B) {
	r := start(b, testenv.Options{}, "a", "b")
	sustainable := r.rate()
	nc, err := r.Connect()
	require.NoError(b, err)
	var answered atomic.Int64
	_, err = nc.Subscribe("_INBOX.*", func(*nats.Msg) { answered.Add(1) })
	require.NoError(b, err)
	sent, began := 0, time.Now()
	for _, unit := range []string{"MB/at-10s", "MB/at-20s", "MB/at-30s"} {
		for end := time.Now().Add(10 * time.Second); time.Now().Before(end); sent++ {
			if float64(sent) > 10*sustainable*time.Since(began).Seconds() {
				time.Sleep(time.Millisecond)
			}
			data, err := events.EncodeIntent(new(transfer(fmt.Sprint(sent), "b")))
			require.NoError(b, err)
			require.NoError(b, nc.PublishRequest(r.Config.Name.Submit(), fmt.Sprint("_INBOX.", sent), data))
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.Sys-memory.HeapReleased)/1e6, unit)
	}
	b.ReportMetric(float64(sent)/time.Since(began).Seconds()/sustainable, "x-sustainable")
	b.ReportMetric(float64(answered.Load())/float64(sent), "answered")
}
