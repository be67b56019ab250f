//go:build record

package upgrade

import (
	"encoding/binary"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/proxy"
)

var (
	release = flag.String("binary", "", "the absolute path of a released lockstep")
	folder  = flag.String("folder", "", "the folder to make in testdata, such as format-2")
)

const schema = `
CREATE TABLE account (id INT PRIMARY KEY, balance DECIMAL(36,18) NOT NULL);
INSERT INTO account VALUES (1, 1000), (2, 1000), (3, 1000.123456789012345678);
CREATE TABLE receipt (n INT AUTO_INCREMENT PRIMARY KEY, id VARCHAR(128) NOT NULL, at BIGINT NOT NULL);
`

const barredTables = `
CREATE TABLE held (id VARCHAR(128) NOT NULL);
CREATE TABLE denied (id VARCHAR(128) NOT NULL);
`

// unapplied has all that a replay must repeat: a string in arithmetic, a read, the clock and a generated id.
const unapplied = `{"id": "unapplied", "statements": [
	{"shard": "a", "sql": "UPDATE account SET balance = balance + ? WHERE id = 3", "args": [0.1], "expect_rows": 1},
	{"shard": "b", "sql": "UPDATE account SET balance = balance - ? WHERE id = 3", "args": ["0.1"], "expect_rows": 1},
	{"shard": "b", "sql": "SELECT balance FROM account WHERE id = 3"},
	{"shard": "b", "sql": "INSERT INTO receipt (id, at) VALUES (?, UNIX_TIMESTAMP())", "args": ["unapplied"]}],
	"publish": [{"subject": "orders.unapplied", "data": {"n": 3}}]}`

// TestRecord makes the fixtures of a release.
func TestRecord(t *testing.T) {
	require.True(t, filepath.IsAbs(*release) && *folder != "", "pass -binary /path/to/lockstep -folder format-N")
	dir := filepath.Join("testdata", *folder)
	require.NoDirExists(t, dir, "a fixture stands for a release, so it is never replaced")
	t.Run("redo", func(t *testing.T) { record(t, filepath.Join(dir, "redo"), true) })
	t.Run("xa", func(t *testing.T) { record(t, filepath.Join(dir, "xa"), false) })
}

// recorder leads a release to its crash. Shard a takes part in everything. A shard whose COMMIT hangs takes no
// further work, so each transaction that is to be in flight has one of the other shards to itself.
type recorder struct {
	*rig
	soleWriter bool
	process    *child.Child
	// toNATS and toShard are the release's links, on which its steps are held back.
	toNATS  *proxy.Proxy
	toShard map[string]*proxy.Proxy
	// sent has each transaction, with the state in which it must end.
	sent []transaction
}

func record(t *testing.T, dir string, soleWriter bool) {
	scripts := map[string]string{"a": schema + barredTables, "b": schema, "c": schema, "d": schema}
	if soleWriter {
		scripts["e"] = schema
	}
	r := &recorder{rig: newRig(t, child.Program(*release), dir, soleWriter, scripts), soleWriter: soleWriter}
	r.process = r.serve("killed", r.throughProxies())
	r.finishSome()
	r.awaitCheckpoint()
	_, err := r.js.Publish(r.ctx, "lockstep.intents", []byte(note("held", "held")))
	require.NoError(t, err)
	backups := r.leaveOnePhaseUnapplied()
	r.leaveCommitsUnapplied()
	r.killBeforeDecision()
	r.enqueue("waiting", transfer("waiting", "d", 256, ""))

	r.requireOpenGroups()
	files := r.dump()
	maps.Copy(files, backups)
	r.serve("recovered", r.Config)
	files[wantFile] = jsonText(t, r.observe())
	require.NoError(t, os.MkdirAll(dir, 0o750))
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
}

func (r *recorder) throughProxies() *testenv.Config {
	door, err := r.nats.NewDoor()
	require.NoError(r.t, err)
	cfg := *r.Config
	cfg.NATS, cfg.Shards = door.Settings, maps.Clone(cfg.Shards)
	r.toNATS, r.toShard = door.Links[0], map[string]*proxy.Proxy{}
	for name, shard := range cfg.Shards {
		direct := r.Shard(name).Server.Addr()
		link, err := proxy.Start(direct)
		require.NoError(r.t, err)
		r.t.Cleanup(link.Close)
		shard.DSN = strings.Replace(shard.DSN, direct, link.Addr(), 1)
		cfg.Shards[name], r.toShard[name] = shard, link
	}
	return &cfg
}

func (r *recorder) expect(id, state, intent string) {
	tx := transaction{ID: id, Outcome: outcome{State: state}}
	if intent != "" {
		tx.Intent = []byte(intent)
	}
	r.sent = append(r.sent, tx)
}

func (r *recorder) finish(id, state, intent string) {
	r.expect(id, state, intent)
	require.Equal(r.t, state, r.submit(intent).State, id)
}

func (r *recorder) enqueue(id, intent string) {
	r.expect(id, "committed", intent)
	_, err := r.js.Publish(r.ctx, "lockstep.intents", []byte(intent))
	require.NoError(r.t, err)
}

// finishSome leaves an outcome of each kind, a message that its stream has no room for, and barriers.
func (r *recorder) finishSome() {
	_, err := r.js.CreateStream(r.ctx, jetstream.StreamConfig{
		Name: orders, Subjects: []string{"orders.>"}, MaxMsgs: 1, Discard: jetstream.DiscardNew,
	})
	require.NoError(r.t, err)
	const first = `, "publish": [{"subject": "orders.sent", "data": 1}]`
	r.finish("committed", "committed", transfer("committed", "b", 1, first))
	r.until("the stream is full", func() bool { return len(r.messages(orders)) == 1 })
	r.finish("unsent", "committed", transfer("unsent", "b", 2, `, "publish": [{"subject": "orders.unsent", "data": 2}]`))
	r.finish("read", "committed", `{"id": "read", "statements": [
		{"shard": "a", "sql": "SELECT id, balance, NULL AS nothing FROM account ORDER BY id"},
		{"shard": "b", "sql": "INSERT INTO receipt (id, at) VALUES (?, 0)", "args": ["read"]},
		{"shard": "c", "sql": "INSERT INTO receipt (id, at) VALUES (?, ?)", "args": ["read", {"insert_id": 1}]}]}`)
	r.finish("miscounted", "aborted", `{"id": "miscounted", "statements": [
		{"shard": "a", "sql": "UPDATE account SET balance = 0 WHERE id = 1"},
		{"shard": "b", "sql": "UPDATE account SET balance = 0 WHERE id = 9", "expect_rows": 1}]}`)
	r.finish("duplicate", "aborted", `{"id": "duplicate", "statements": [
		{"shard": "c", "sql": "INSERT INTO account VALUES (1, 0)"}]}`)
	r.finish("expired", "aborted", transfer("expired", "b", 4, `, "not_after": "2001-01-01T00:00:00Z"`))
	if r.soleWriter {
		r.finish("onephase", "committed", transfer("onephase", "e", 8, `, "mode": "onephase"`))
	}

	r.expect("interactive", "committed", "")
	require.NoError(r.t, r.interact("interactive", "c", 1, "COMMIT"))
	r.expect("rolled-back", "aborted", "")
	require.NoError(r.t, r.interact("rolled-back", "c", 2, "ROLLBACK"))
	require.Equal(r.t, "aborted", r.outcomeOf("rolled-back").State)
	require.NoError(r.t, r.session("INSERT INTO a.receipt (id, at) VALUES ('direct', 0)"))

	r.command("tables", "hold", "--shard", "a", "held", "--reason", "a cutover")
	r.command("tables", "deny", "--shard", "a", "denied", "--reason", "it has moved")
}

// awaitCheckpoint makes a recovery find the barriers and the unsent message by way of a checkpoint.
func (r *recorder) awaitCheckpoint() {
	log := r.stream("lockstep_log")
	r.until("a checkpoint follows", func() bool {
		last, err := log.GetLastMsgForSubject(r.ctx, "lockstep.log.checkpoint")
		return err == nil && last.Sequence > log.CachedInfo().State.LastSeq
	})
}

func (r *recorder) leaveCommitsUnapplied() {
	r.holdCommit("b", func() { r.enqueue("unapplied", unapplied) })
	r.holdCommit("c", func() {
		r.expect("interactive-unapplied", "committed", "")
		// The kill ends this call.
		go func() { _ = r.interact("interactive-unapplied", "c", 4, "COMMIT") }()
	})
}

// leaveOnePhaseUnapplied gives a dump of shard e from before a one-phase commit. The decision follows such commits,
// so only a shard that is put back lacks one. The group stays open for its message.
func (r *recorder) leaveOnePhaseUnapplied() map[string]string {
	if !r.soleWriter {
		return nil
	}
	backup := r.dumpTables("e")
	const more = `, "mode": "onephase", "publish": [{"subject": "orders.onephase", "data": 4}]`
	r.finish("onephase-unapplied", "committed", transfer("onephase-unapplied", "e", 16, more))
	return map[string]string{"e" + tablesSuffix: backup}
}

// holdCommit begins a transaction, and waits until shard a has committed it. The other shard's COMMIT never arrives.
func (r *recorder) holdCommit(shard string, begin func()) {
	before := r.tuples(r.DB("a"), "account")
	held := r.toShard[shard].Arm(proxy.Trigger{Match: proxy.Contains("COMMIT"), Action: proxy.Hold})
	begin()
	require.NoError(r.t, held.Wait(r.ctx))
	r.until("shard a commits", func() bool { return !slices.Equal(before, r.tuples(r.DB("a"), "account")) })
}

// killBeforeDecision leaves a group on which every shard has voted.
func (r *recorder) killBeforeDecision() {
	decides := func(payload []byte) bool {
		m, err := events.DecodeMessage(events.LogID(binary.BigEndian.Uint64(payload[len("LS"):])), payload)
		return err == nil && slices.ContainsFunc(m.Events, func(e events.Event) bool {
			d, ok := e.(*events.Decision)
			return ok && d.Verdict == events.Commit && len(d.Votes) == 0
		})
	}
	var err error
	dropped := r.toNATS.Arm(proxy.Trigger{
		Match: child.Publishes("lockstep.log.", decides), Action: proxy.Drop, After: func() { err = r.process.Kill() },
	})
	r.enqueue("undecided", transfer("undecided", "d", 32, ""))
	require.NoError(r.t, dropped.Wait(r.ctx))
	require.NoError(r.t, err)
	for _, link := range r.toShard {
		link.Close()
	}
}

// requireOpenGroups checks that the crash has left what it was meant to.
func (r *recorder) requireOpenGroups() {
	log, err := eventlog.Open(r.ctx, r.conn, r.Config.Name)
	require.NoError(r.t, err)
	state := projector.Restore(&events.Origin{})
	for m, err := range log.Read(r.ctx, 1, r.stream("lockstep_log").CachedInfo().State.LastSeq) {
		require.NoError(r.t, err)
		state.Apply(m, func(projector.Change) {})
	}
	committed := map[string]bool{}
	for _, g := range state.Groups() {
		for _, tx := range g.Spec.Transactions {
			committed[tx.ID] = g.Committed()
		}
	}
	wanted := map[string]bool{"unsent": true, "unapplied": true, "interactive-unapplied": true, "undecided": false}
	if r.soleWriter {
		wanted["onephase-unapplied"] = true
	}
	require.Subset(r.t, committed, wanted)
}

func (r *recorder) observe() want {
	messages := 0
	for i, tx := range r.sent {
		messages += strings.Count(string(tx.Intent), `"subject"`)
		r.sent[i].Outcome = r.outcomeOf(tx.ID)
		require.Equal(r.t, tx.Outcome.State, r.sent[i].Outcome.State, tx.ID)
	}
	return want{Transactions: r.sent, Published: r.published(messages), Barriers: r.barriers(), Rows: r.rows()}
}
