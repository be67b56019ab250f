//go:build browser

package console_test

import (
	"context"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/projector/repair"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

var load = flag.Duration("load", 0, "run transfers for this long first, to fill the charts of the screenshots")

const schema = `CREATE TABLE account (id INT PRIMARY KEY, balance INT, note TEXT);
CREATE TABLE invoice (id INT PRIMARY KEY);
INSERT INTO account WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 99) SELECT i, 1000000, '' FROM n`

func transfer(id string, account, amount int) lockstep.Intent {
	n, who := lockstep.Int(amount), lockstep.Int(account)
	return lockstep.NewIntent(id,
		lockstep.SQL("east", "UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?", n, who, n).Expect(1),
		lockstep.SQL("west", "UPDATE account SET balance = balance + ? WHERE id = ?", n, who).Expect(1))
}

// trade sends transfers, a few of them too large, until the test ends.
func trade(t *testing.T, client *lockstep.Client) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for i, ticks := 0.0, time.Tick(200*time.Millisecond); t.Context().Err() == nil; i++ {
			<-ticks
			for range 40 + int(20*math.Sin(i/50)) {
				amount := 1 + 1e9*(rand.IntN(150)/149)
				running.Go(func() { _, _ = client.Submit(t.Context(), transfer("", 1+rand.IntN(99), amount)) })
			}
		}
	})
}

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

func TestInABrowser(t *testing.T) {
	ctx := t.Context()
	cluster := testenv.New(t, testenv.Options{HTTP: true, Configure: func(c *testenv.Config) { c.Limits.IntentTime = time.Minute }, Shards: []testenv.Shard{
		{Name: "east", Script: schema, SoleWriter: true, Server: mysqld.Shared(t)},
		{Name: "west", Script: schema, SoleWriter: true, Server: mysqld.Shared(t)},
	}})
	client := must(cluster.Client())
	const markup = `<img src=x onerror="document.body.remove()">`
	must(client.Submit(ctx, lockstep.NewIntent("markup", lockstep.SQL("east", "UPDATE account SET note = '"+markup+"' WHERE id <> ?", lockstep.Int(int64(9007199254740993))))))
	must(client.Submit(ctx, transfer("order-1041", 0, 30)))
	trade(t, client)
	loaded := time.After(*load)
	b := newBrowser(t, must(cluster.ReserveAddr()))
	signIn := func(user, host string) {
		b.open(fmt.Sprintf("http://%s:%s@%s/", user, cluster.Config.Users[user].Password, host))
		b.await("#user", "^"+user)
	}
	signIn(testenv.AdminUser, cluster.Config.HTTP.Listen)
	b.await("#shards", `east\s+serving\s+127\.0\.0\.1:\d+`)
	b.await("#charts", `^Commits\s+[1-9]`)
	<-loaded

	log := must(eventlog.Open(ctx, must(cluster.ConnectAdmin()), cluster.Config.Name))
	must(repair.SetBarrier(ctx, log, &events.Barrier{Shard: "east", Tables: []string{"invoice"}, Mode: events.Hold}))
	outsider := must(cluster.DB("west").BeginTx(context.WithoutCancel(ctx), nil))
	defer func() { _ = outsider.Rollback() }()
	must(outsider.Exec("SELECT * FROM account WHERE id = 0 FOR UPDATE"))
	client.Start(ctx, transfer("order-1042", 0, 30))
	b.await("#unresolved", `order-1042\s+pending.*on shard west it waits for a lock held by MySQL connection`)
	b.await("#waits", `west\s+transaction order-1042`)
	b.screenshot("overview.png")
	b.click("#age [value='1h']")
	b.await("#unresolved", "^None that old")

	b.click("[data-action=allow]")
	b.click("#cancel")
	b.click("[data-action=allow]")
	b.await("#question", "Allow invoice on shard east")
	b.write("#reason", "the migration was given up")
	b.screenshot("confirm.png")
	require.Len(t, must(repair.Current(ctx, log)).Shard("east").Barriers, 1)
	b.click("#go")
	b.await("#shards tbody tr:first-child", "none")

	b.write("#id", "order-1041\n")
	b.await("#transaction", `(?s)committed.*group.*vote.*vote.*decision.*applied.*applied.*release.*UPDATE account.*30, 0, 30`)
	b.screenshot("transaction.png")
	b.open("http://" + cluster.Config.HTTP.Listen + "/#markup")
	b.await("#transaction code", `(?s)<img src=x onerror=.*9007199254740993`)
	b.await("#transaction img", "^$")
	var errors []struct{ Message string }
	b.do("/se/log", object{"type": "browser"}, &errors)
	require.Empty(t, errors)

	b = newBrowser(t, must(cluster.ReserveAddr()))
	signIn(testenv.AppUser, cluster.Config.HTTP.Listen)
	b.write("#id", "markup\n")
	b.await("#transaction", `note = \? WHERE id <> \?\s+for admins`)
	b.await("[data-action]", "^$")
	require.NoError(t, outsider.Rollback())
	require.NoError(t, cluster.Stop())
	b.await("#offline", "not up to date")
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
