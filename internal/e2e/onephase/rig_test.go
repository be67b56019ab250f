package onephase

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

const counter = "CREATE TABLE counter (id INT PRIMARY KEY, n INT NOT NULL); INSERT INTO counter VALUES (1, 0)"

const bump = "UPDATE counter SET n = n + 1 WHERE id = 1"

// rig is shards a and b, each behind a proxy. Shard b's commits are the ones that fail.
type rig struct {
	*testenv.Cluster
	t      *testing.T
	ctx    context.Context
	client *lockstep.Client
	log    *eventlog.Log
	links  map[string]*proxy.Proxy
	// nowhere is a port that is kept closed.
	nowhere string
}

// open puts shard a on a server, which may be the shared one.
func open(t *testing.T, server *mysqld.Server, opts testenv.Options) *rig {
	r := &rig{t: t, links: map[string]*proxy.Proxy{}}
	opts.Shards = []testenv.Shard{
		{Name: "a", Script: counter, SoleWriter: true, Server: server},
		{Name: "b", Script: counter, SoleWriter: true, Server: mysqld.Shared(t)},
	}
	configure := opts.Configure
	opts.Configure = func(c *testenv.Config) {
		for _, s := range opts.Shards {
			link, err := proxy.Start(s.Server.Addr())
			require.NoError(t, err)
			t.Cleanup(link.Close)
			shard := c.Shards[s.Name]
			shard.DSN = strings.Replace(shard.DSN, s.Server.Addr(), link.Addr(), 1)
			c.Shards[s.Name], r.links[s.Name] = shard, link
		}
		if configure != nil {
			configure(c)
		}
	}
	r.Cluster = testenv.New(t, opts)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	admin, err := r.ConnectAdmin()
	require.NoError(t, err)
	r.ctx, r.client = ctx, lockstep.New(admin)
	r.log, err = eventlog.Open(ctx, admin, r.Config.Name)
	require.NoError(t, err)
	r.nowhere, err = r.ReserveAddr()
	require.NoError(t, err)
	return r
}

func openShared(t *testing.T) *rig {
	t.Parallel()
	return open(t, mysqld.Shared(t), testenv.Options{})
}

func startServer(t *testing.T, flags ...string) *mysqld.Server {
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

func (r *rig) run(name string, test func(*rig)) {
	r.t.Run(name, func(t *testing.T) {
		own := *r
		own.t = t
		defer r.heal("b")
		test(&own)
	})
}

func (r *rig) mariaDB() bool { return strings.Contains(r.text("a", "SELECT VERSION()"), "MariaDB") }

func (r *rig) exec(shard, sql string) {
	r.t.Helper()
	_, err := r.DB(shard).ExecContext(r.ctx, sql)
	require.NoError(r.t, err, sql)
}

func (r *rig) text(shard, query string) string {
	r.t.Helper()
	var value sql.NullString
	require.NoError(r.t, r.DB(shard).QueryRowContext(r.ctx, query).Scan(&value), query)
	return value.String
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for !holds() {
		require.NoError(r.t, r.ctx.Err(), "waiting until %s", what)
		time.Sleep(5 * time.Millisecond)
	}
}

func (r *rig) fired(fault *proxy.Armed) {
	r.t.Helper()
	require.NoError(r.t, fault.Wait(r.ctx), "the fault did not fire")
}

func (r *rig) on(shard, text string, trigger proxy.Trigger) *proxy.Armed {
	trigger.Match = proxy.Contains(text)
	return r.links[shard].Arm(trigger)
}

func (r *rig) heal(shard string) { r.links[shard].Retarget(r.Shard(shard).Server.Addr()) }

// contents gives the bytes of shard a's table t.
func (r *rig) contents() []string {
	r.t.Helper()
	terms := r.text("a", `SELECT /*+ SET_VAR(group_concat_max_len = 99999) */ GROUP_CONCAT(CONCAT('QUOTE(', IF(data_type IN ('float', 'double'),
CONCAT(column_name, ' + 0e0'), CONCAT('HEX(CAST(', column_name, ' AS BINARY))')), ')') ORDER BY ordinal_position)
FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = 't'`)
	rows, err := r.DB("a").QueryContext(r.ctx, "SELECT CONCAT_WS(' ', "+terms+") FROM t")
	require.NoError(r.t, err)
	defer rows.Close()
	var all []string
	for rows.Next() {
		all = append(all, "")
		require.NoError(r.t, rows.Scan(&all[len(all)-1]))
	}
	require.NoError(r.t, rows.Err())
	slices.Sort(all)
	return all
}

// head is the log's last message.
func (r *rig) head() uint64 {
	extent, err := r.log.Extent(r.ctx)
	require.NoError(r.t, err)
	return extent.Last
}

// logged gives the events of one type that came after a message.
func logged[E events.Event](r *rig, after uint64) (found []E) {
	head := r.head()
	if head == after {
		return nil
	}
	for m, err := range r.log.Read(r.ctx, after+1, head) {
		require.NoError(r.t, err)
		for _, event := range m.Events {
			if e, ok := event.(E); ok {
				found = append(found, e)
			}
		}
	}
	return found
}

// marker gives "0" or "1" for whether shard a has undone the latest group that it committed after a message, or "".
func (r *rig) marker(after uint64) string {
	return r.text("a", fmt.Sprintf("SELECT (SELECT undone FROM _lockstep_markers WHERE gtid >= %d ORDER BY gtid DESC LIMIT 1)", events.At(after+1, 0)))
}

// intent runs statements on shard a, and counts on b.
func intent(statements ...string) lockstep.Intent {
	in := lockstep.NewIntent("", lockstep.SQL("b", bump))
	for _, sql := range statements {
		in.Statements = append(in.Statements, lockstep.SQL("a", sql))
	}
	in.Mode = events.ModeOnePhase
	return in
}

func (r *rig) commit(in lockstep.Intent) {
	r.t.Helper()
	_, err := r.client.Submit(r.ctx, in)
	require.NoError(r.t, err)
}

func (r *rig) reset(script string) {
	r.t.Helper()
	r.exec("a", "DROP TABLE IF EXISTS child, t; "+script)
}
