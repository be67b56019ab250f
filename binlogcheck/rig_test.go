package binlogcheck_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/internal/bus"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestMain(m *testing.M) { mysqld.Main(leak.Check(m)) }

const bank = `CREATE TABLE account (id INT PRIMARY KEY, balance BIGINT NOT NULL);
INSERT INTO account VALUES (1, 100), (2, 100), (3, 100), (4, 100);
`

const ownTables = `CREATE TABLE IF NOT EXISTS _lockstep_markers (gtid BIGINT UNSIGNED PRIMARY KEY, round INT UNSIGNED, undone BOOL DEFAULT FALSE);
CREATE TABLE IF NOT EXISTS _lockstep_outcomes (id VARBINARY(128) PRIMARY KEY, digest BINARY(16), gtid BIGINT UNSIGNED,
	round INT UNSIGNED, intent INT UNSIGNED, clock BIGINT, error BLOB);
CREATE TABLE IF NOT EXISTS _lockstep_shard (one TINYINT PRIMARY KEY, cluster VARBINARY(255), shard VARBINARY(255),
	log_id BIGINT UNSIGNED, format INT, epoch BIGINT UNSIGNED, floor BIGINT UNSIGNED);
`

// rig plays the engine step by step on a real log and real servers, so that a
// test can make it go wrong. Its shards are a and b.
type rig struct {
	*require.Assertions
	t        testing.TB
	cfg      *config.Config
	nc       *nats.Conn
	js       jetstream.JetStream
	log      *eventlog.Log
	counter  uint64
	servers  map[string]*mysqld.Server
	schemas  map[string]string
	epochs   map[string]events.Position
	xa       bool
	onePhase bool
	// amend, if set, changes each group before it is logged.
	amend func(*events.Group)
}

func newRig(t testing.TB, schema string) *rig { return rigOn(t, mysqld.Shared(t), schema) }

// rigOn puts shard a on a server, and b on the shared one.
func rigOn(t testing.TB, server *mysqld.Server, schema string) *rig {
	r := &rig{
		Assertions: require.New(t), t: t, cfg: config.Default(), schemas: map[string]string{}, epochs: map[string]events.Position{},
		servers: map[string]*mysqld.Server{"a": server, "b": mysqld.Shared(t)},
	}
	r.cfg.NATS.Listen, r.cfg.NATS.Store = "127.0.0.1:0", t.TempDir()
	r.cfg.Users["ops"] = config.User{Password: "secret", Admin: true}
	store, err := bus.StartServer(r.cfg, slog.New(slog.DiscardHandler))
	r.NoError(err)
	t.Cleanup(store.Close)
	r.nc, err = store.Connect("test")
	r.NoError(err)
	t.Cleanup(r.nc.Close)
	r.js, err = jetstream.New(r.nc)
	r.NoError(err)
	r.log, err = eventlog.Create(t.Context(), r.nc, r.cfg.Name, eventlog.Options{Replicas: 1})
	r.NoError(err)
	for _, shard := range []string{"a", "b"} {
		r.schemas[shard] = r.servers[shard].Schema(t, schema+ownTables)
		r.cfg.Shards[shard] = config.Shard{DSN: r.servers[shard].DSN(r.schemas[shard])}
		r.exec(shard, fmt.Sprintf("INSERT INTO _lockstep_shard VALUES (1, 'lockstep', '%s', %d, 1, 0, 0)", shard, r.log.ID))
		r.takeOver(shard)
	}
	return r
}

func ownServer(t testing.TB, flags ...string) *mysqld.Server {
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

func (r *rig) append(event events.Event) events.Position {
	r.counter++
	data, _ := events.EncodeMessage(r.log.ID, 1, r.counter, []events.Event{event})
	ack, err := r.js.Publish(r.t.Context(), r.cfg.Name.Log(event.Topic()), data)
	r.NoError(err)
	return events.At(ack.Sequence, 0)
}

func (r *rig) takeOver(shard string) {
	r.epochs[shard] = r.append(&events.Takeover{Shard: shard, Replaces: r.epochs[shard]})
	r.exec(shard, fmt.Sprintf("UPDATE _lockstep_shard SET epoch = %d", r.epochs[shard]))
}

func (r *rig) exec(shard string, statements ...string) {
	r.t.Helper()
	_, err := r.servers[shard].Admin().ExecContext(r.t.Context(), "USE "+r.schemas[shard]+";"+strings.Join(statements, ";"))
	r.NoError(err)
}

func (r *rig) execUnlogged(shard, statement string) {
	r.exec(shard, "SET sql_log_bin = 0", statement, "SET sql_log_bin = 1")
}

func intent(id string, shardAndSQL ...string) events.Intent {
	in := events.Intent{ID: id}
	for i := 0; i < len(shardAndSQL); i += 2 {
		in.Statements = append(in.Statements, events.Statement{Shard: shardAndSQL[i], SQL: shardAndSQL[i+1]})
	}
	return in
}

func transfer(id string, account, amount int) events.Intent {
	const add = "UPDATE account SET balance = balance + %d WHERE id = %d"
	return intent(id, "a", fmt.Sprintf(add, -amount, account), "b", fmt.Sprintf(add, amount, account))
}

// round is a group's round, with the SQL that each shard has to commit.
type round struct {
	events.Round
	group  *events.Group
	shards []string
	sql    map[string][]string
	votes  []*events.Vote
}

// open logs a group, and tries it on each shard to work out the votes.
func (r *rig) open(intents ...events.Intent) *round {
	g := &round{group: &events.Group{Lane: events.MainLane, Clock: time.Now().UnixMicro(), OnePhase: r.onePhase}, sql: map[string][]string{}}
	for _, in := range intents {
		g.group.Transactions = append(g.group.Transactions, events.NewTransaction(&in, in.Shards()))
	}
	if r.amend != nil {
		r.amend(g.group)
	}
	g.GTID = r.append(g.group)
	for _, shard := range []string{"a", "b"} {
		if vote := r.try(g, shard); len(vote.Reports) > 0 {
			g.shards, g.votes = append(g.shards, shard), append(g.votes, vote)
		}
	}
	return g
}

func (r *rig) try(g *round, shard string) *events.Vote {
	tx, err := r.servers[shard].Admin().BeginTx(r.t.Context(), nil)
	r.NoError(err)
	defer func() { r.NoError(tx.Rollback()) }()
	_, err = tx.Exec("USE " + r.schemas[shard])
	r.NoError(err)
	vote := &events.Vote{Shard: shard, Epoch: r.epochs[shard], Round: g.Round, Wrote: true, XA: r.xa}
	for i, txn := range g.group.Transactions {
		report := events.Report{Intent: i}
		for _, statement := range txn.Statements {
			if statement.Shard != shard {
				continue
			}
			result, err := tx.Exec(statement.SQL)
			r.NoError(err)
			n, _ := result.RowsAffected()
			report.Results = append(report.Results, events.Result{RowsAffected: uint64(n)})
			parsed, err := admit.Parse(statement.SQL)
			if r.NoError(err); parsed.Verb == admit.Update {
				vote.Updated += uint64(n)
			}
			g.sql[shard] = append(g.sql[shard], statement.SQL)
		}
		if report.Results != nil {
			vote.Reports = append(vote.Reports, report)
		}
	}
	return vote
}

func (r *rig) decide(g *round, verdict events.Verdict) *round {
	for _, vote := range g.votes {
		if r.append(vote); r.xa {
			r.append(&events.Prepared{Shard: vote.Shard, Epoch: vote.Epoch, Round: g.Round})
		}
	}
	r.append(&events.Decision{Round: g.Round, Verdict: verdict})
	return g
}

// script is the round's statements on a shard, then its outcome rows and marker.
func (g *round) script(shard string) []string {
	script := append([]string{}, g.sql[shard]...)
	for i, txn := range g.group.Transactions {
		if txn.Home == shard {
			script = append(script, fmt.Sprintf("REPLACE INTO _lockstep_outcomes VALUES ('%s', X'%x', %d, %d, %d, %d, NULL)",
				txn.ID, txn.Digest[:], g.GTID, g.N, i, time.Now().UnixNano()))
		}
	}
	return append(script, fmt.Sprintf("INSERT INTO _lockstep_markers (gtid, round) VALUES (%d, %d)", g.GTID, g.N))
}

func (r *rig) xid(g *round, shard string) string {
	return fmt.Sprintf("'%s', '%s'", g.group.Branch(g.Round).XID(r.log.ID), shard)
}

func (r *rig) run(g *round, shard string, script []string) {
	r.t.Helper()
	if xid := r.xid(g, shard); r.xa {
		r.exec(shard, "XA START "+xid, strings.Join(script, ";"), "XA END "+xid, "XA PREPARE "+xid, "XA COMMIT "+xid)
	} else {
		r.exec(shard, "BEGIN", strings.Join(script, ";"), "COMMIT")
	}
}

func (r *rig) apply(g *round, shards ...string) {
	r.t.Helper()
	for _, shard := range shards {
		r.run(g, shard, g.script(shard))
		r.claimApplied(g, shard)
	}
}

func (r *rig) claimApplied(g *round, shard string) {
	r.append(&events.Applied{Shard: shard, Epoch: r.epochs[shard], GTID: g.GTID})
}

func (r *rig) decided(intents ...events.Intent) *round {
	return r.decide(r.open(intents...), events.Commit)
}

func (r *rig) commit(intents ...events.Intent) *round {
	r.t.Helper()
	g := r.decided(intents...)
	r.apply(g, g.shards...)
	return g
}

func (r *rig) check() *binlogcheck.Report { return r.checkWith(binlogcheck.Options{}) }

func (r *rig) checkWith(opts binlogcheck.Options) *binlogcheck.Report {
	r.t.Helper()
	report, err := binlogcheck.Run(r.t.Context(), r.cfg, r.nc, opts)
	r.NoError(err)
	return report
}

func (r *rig) history(text string) binlogcheck.Options {
	path := filepath.Join(r.t.TempDir(), "history.jsonl")
	r.NoError(os.WriteFile(path, []byte(text), 0o600))
	return binlogcheck.Options{History: path}
}

// follow starts a check that follows. next waits for progress of some kind.
func (r *rig) follow() (next func(func(binlogcheck.Progress) bool), stop func() *binlogcheck.Report) {
	ctx, cancel := context.WithCancel(r.t.Context())
	progress, done := make(chan binlogcheck.Progress), make(chan struct{})
	var report *binlogcheck.Report
	var err error
	go func() {
		defer close(done)
		report, err = binlogcheck.Run(ctx, r.cfg, r.nc, binlogcheck.Options{Follow: true, Progress: func(p binlogcheck.Progress) {
			select {
			case progress <- p:
			default:
			}
		}})
	}()
	next = func(wanted func(binlogcheck.Progress) bool) {
		r.t.Helper()
		var p binlogcheck.Progress
		for deadline := time.After(time.Minute); ; {
			select {
			case p = <-progress:
				if wanted(p) {
					return
				}
			case <-done:
				r.FailNow("the check ended", "%v", err)
			case <-deadline:
				r.FailNow("no such progress", "%+v", p)
			}
		}
	}
	return next, func() *binlogcheck.Report {
		cancel()
		<-done
		r.NoError(err)
		return report
	}
}

func text(report *binlogcheck.Report) string {
	var b strings.Builder
	_ = report.WriteText(&b)
	return b.String()
}

// expect wants a verdict, and some phrases in the report's text.
func (r *rig) expect(report *binlogcheck.Report, verdict binlogcheck.Verdict, phrases ...string) {
	r.t.Helper()
	r.Equal(verdict, report.Verdict, text(report))
	for _, phrase := range phrases {
		r.Contains(text(report), phrase)
	}
}

// expectOnly wants one violation and no other.
func (r *rig) expectOnly(report *binlogcheck.Report, kind binlogcheck.Kind, shard string, phrases ...string) binlogcheck.Violation {
	r.t.Helper()
	r.expect(report, binlogcheck.Fail, phrases...)
	r.Equal(map[binlogcheck.Kind]int{kind: 1}, report.Counts, text(report))
	r.Equal(shard, report.Violations[0].Shard)
	return report.Violations[0]
}

// bothWays runs a test with and without XA, on a bank that has had one transfer.
func bothWays(t *testing.T, test func(*rig)) {
	for _, xa := range []bool{false, true} {
		t.Run(fmt.Sprint("xa=", xa), func(t *testing.T) {
			r := newRig(t, bank)
			r.xa = xa
			r.commit(transfer("first", 1, 1))
			test(r)
		})
	}
}
