package interactive

import (
	"context"
	"database/sql"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

const script = `
CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
INSERT INTO account VALUES (0,100),(1,100),(2,100),(3,100),(4,100),(5,100),(6,100),(7,100),(8,100),(9,100);
CREATE TABLE note (id BIGINT AUTO_INCREMENT PRIMARY KEY, body LONGTEXT, at DATETIME(6) DEFAULT CURRENT_TIMESTAMP(6));`

// bank is shards a and b behind a gateway. It reaches b through link.
type bank struct {
	*testenv.Cluster
	t      *testing.T
	ctx    context.Context
	client *lockstep.Client
	link   *proxy.Proxy
	log    *eventlog.Log
	// beats has each shard's latest *events.Beat.
	beats *sync.Map
	// gateway is the one that sessions use, and apart says that it has a node of its own.
	gateway string
	apart   bool
}

// setup is how a bank differs from the usual one.
type setup struct {
	soleWriter bool
	// script adds to shard b's.
	script string
	// server, if set, holds shard b.
	server    *mysqld.Server
	configure func(*testenv.Config)
}

// eachWay runs a test with the redo log alone, and with XA.
func eachWay(t *testing.T, test func(*testing.T, setup)) {
	t.Parallel()
	for name, soleWriter := range map[string]bool{"redo": true, "xa": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, setup{soleWriter: soleWriter})
		})
	}
}

// eachDoor runs a test with a gateway that calls the participants, and with one that sends them frames.
func eachDoor(t *testing.T, s setup, test func(*testing.T, *bank)) {
	for name, apart := range map[string]bool{"one node": false, "two nodes": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := open(t, s)
			if b.apart = apart; apart {
				b.gateway = b.reserve()
				b.runWith(testenv.Roles{Gateway: true}, func(c *testenv.Config) { c.Gateway.Listen = b.gateway })
			}
			test(t, b)
		})
	}
}

func open(t *testing.T, s setup) *bank {
	if s.server == nil {
		s.server = mysqld.Shared(t)
	}
	b := &bank{t: t, link: startProxy(t, s.server.Addr()), beats: new(sync.Map)}
	b.Cluster = testenv.New(t, testenv.Options{
		Gateway: true,
		Shards: []testenv.Shard{
			{Name: "a", Script: script, SoleWriter: s.soleWriter, Server: mysqld.Shared(t)},
			{Name: "b", Script: script + s.script, SoleWriter: s.soleWriter, Server: s.server},
		},
		Configure: func(c *testenv.Config) {
			shard := c.Shards["b"]
			shard.DSN = strings.Replace(shard.DSN, s.server.Addr(), b.link.Addr(), 1)
			if c.Shards["b"] = shard; s.configure != nil {
				s.configure(c)
			}
		},
	})
	b.ctx, b.gateway = patience(t), b.Config.Gateway.Listen
	b.connect()
	return b
}

func patience(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func (b *bank) connect() {
	admin, err := b.ConnectAdmin()
	require.NoError(b.t, err)
	b.client = lockstep.New(admin)
	_, err = eventlog.Listen(admin, b.Config.Name.Beat("*"), func(beat *events.Beat) { b.beats.Store(beat.Shard, beat) })
	require.NoError(b.t, err)
	b.log, err = eventlog.Open(b.ctx, admin, b.Config.Name)
	require.NoError(b.t, err)
}

// with gives the bank to a subtest.
func (b *bank) with(t *testing.T) *bank {
	own := *b
	own.t, own.ctx = t, patience(t)
	return &own
}

// in is with, and puts the first rows back.
func (b *bank) in(t *testing.T) *bank {
	own := b.with(t)
	own.session().do("UPDATE a.account SET balance = 100", "UPDATE b.account SET balance = 100", "DELETE FROM a.note", "DELETE FROM b.note")
	own.until("nobody waits", func() bool { return len(own.waits()) == 0 })
	return own
}

// runWith starts roles on a changed copy of the config.
func (b *bank) runWith(roles testenv.Roles, change func(*testenv.Config)) {
	original := b.Config
	defer func() { b.Config = original }()
	b.Config = new(*original)
	change(b.Config)
	require.NoError(b.t, b.Run(roles).WaitReady(b.ctx))
}

func startServer(t *testing.T) *mysqld.Server {
	server, err := mysqld.Start(t.Context(), mysqld.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

func startProxy(t *testing.T, target string) *proxy.Proxy {
	link, err := proxy.Start(target)
	require.NoError(t, err)
	t.Cleanup(link.Close)
	return link
}

// onCommit sets a fault for a link's next COMMIT.
func onCommit(link *proxy.Proxy, action proxy.Action) *proxy.Armed {
	return link.Arm(proxy.Trigger{Match: proxy.Contains("COMMIT"), Action: action})
}

func (b *bank) fired(fault *proxy.Armed) {
	b.t.Helper()
	require.NoError(b.t, fault.Wait(b.ctx), "the fault did not fire")
}

func (b *bank) until(what string, holds func() bool) {
	b.t.Helper()
	for !holds() {
		require.NoError(b.t, b.ctx.Err(), "waiting until %s", what)
		time.Sleep(5 * time.Millisecond)
	}
}

func (b *bank) beat(shard string) *events.Beat {
	if beat, ok := b.beats.Load(shard); ok {
		return beat.(*events.Beat)
	}
	return new(events.Beat)
}

func (b *bank) waits() []events.Wait {
	return append(append([]events.Wait{}, b.beat("a").Waits...), b.beat("b").Waits...)
}

func (b *bank) blocked() {
	b.t.Helper()
	b.until("somebody waits for a lock", func() bool { return len(b.waits()) > 0 })
}

// logged gives the log's events of one type.
func logged[E events.Event](b *bank) (found []E) {
	extent, err := b.log.Extent(b.ctx)
	require.NoError(b.t, err)
	for m, err := range b.log.Read(b.ctx, extent.First, extent.Last) {
		require.NoError(b.t, err)
		for _, event := range m.Events {
			if e, ok := event.(E); ok {
				found = append(found, e)
			}
		}
	}
	return found
}

// stored reads one value from a shard directly.
func (b *bank) stored(shard, query string, args ...any) string {
	b.t.Helper()
	var value sql.NullString
	require.NoError(b.t, b.DB(shard).QueryRowContext(b.ctx, query, args...).Scan(&value))
	return value.String
}

// balances gives an account's on a and on b.
func (b *bank) balances(account int) string {
	b.t.Helper()
	const query = "SELECT balance FROM account WHERE id = ?"
	return b.stored("a", query, account) + " " + b.stored("b", query, account)
}

func (b *bank) awaitNoLocks() {
	b.t.Helper()
	for _, shard := range b.Config.ShardNames() {
		b.until("no lock is left on "+shard, func() bool {
			_, err := b.DB(shard).ExecContext(b.ctx, "SELECT * FROM account FOR UPDATE NOWAIT")
			return err == nil
		})
	}
}

// binlogcheck wants no violation. Statements whose counts it cannot check may limit it.
func (b *bank) binlogcheck() {
	b.t.Helper()
	admin, err := b.ConnectAdmin()
	require.NoError(b.t, err)
	report, err := binlogcheck.Run(b.ctx, b.Config, admin, binlogcheck.Options{})
	require.NoError(b.t, err)
	require.Empty(b.t, report.Violations)
	require.NotZero(b.t, report.Log.Committed)
	b.t.Log("binlogcheck:", report.Verdict, report.Limits)
}
