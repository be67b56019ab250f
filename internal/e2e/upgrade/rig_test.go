package upgrade

import (
	"context"
	"database/sql"
	"encoding/json/v2"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const (
	// patience only keeps a test that hangs from hanging for ever.
	patience = 2 * time.Minute
	// century keeps a fixture's outcomes and log, however old it has grown.
	century = 100 * 365 * 24 * time.Hour
	// orders is the application's stream.
	orders = "orders"
)

func TestMain(m *testing.M) { mysqld.Main(m) }

// rig is a NATS server and some shards, on which a binary is run and used as its manual says.
type rig struct {
	*testenv.Cluster
	t       *testing.T
	ctx     context.Context
	program child.Program
	dir     string
	nats    *child.NATS
	conn    *nats.Conn
	js      jetstream.JetStream
}

// newRig makes a shard with each script. A redo log names its schema, so that is called after the fixture's folder.
func newRig(t *testing.T, program child.Program, dir string, soleWriter bool, scripts map[string]string) *rig {
	server := mysqld.Shared(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{t: t, ctx: ctx, program: program, dir: t.TempDir()}
	var err error
	r.nats, err = program.StartNATS(r.dir, child.NATSOptions{Nodes: 1})
	require.NoError(t, err)
	t.Cleanup(r.nats.Close)

	options := testenv.Options{Idle: true, Gateway: true, Configure: func(cfg *testenv.Config) {
		cfg.NATS = r.nats.Settings()
		cfg.Retention.Log, cfg.Retention.Outcomes = century, century
	}}
	for name, script := range scripts {
		schema := strings.NewReplacer("testdata/", "", "/", "_", "-", "_").Replace(dir) + "_" + name
		_, err := server.Admin().ExecContext(ctx, "DROP DATABASE IF EXISTS "+schema) // for go test -count
		require.NoError(t, err)
		shard := testenv.Shard{Name: name, Script: script, SoleWriter: soleWriter, Server: server, Schema: schema}
		options.Shards = append(options.Shards, shard)
	}
	r.Cluster = testenv.New(t, options)
	require.NoError(t, r.nats.WaitHealthy(ctx))
	r.conn, err = r.ConnectAdmin()
	require.NoError(t, err)
	r.js, err = jetstream.New(r.conn)
	require.NoError(t, err)
	return r
}

// serve runs `lockstep serve` until the test ends, and waits until it is healthy.
func (r *rig) serve(name string, cfg *testenv.Config) *child.Child {
	process, err := r.program.Role(r.dir, name, cfg, "serve")
	require.NoError(r.t, err)
	r.t.Cleanup(func() {
		process.Close()
		if r.t.Failed() {
			log, _ := os.ReadFile(filepath.Join(r.dir, name+".log"))
			r.t.Logf("%s:\n%s", name, log)
		}
	})
	require.NoError(r.t, process.Start())
	require.NoError(r.t, process.WaitHealthy(r.ctx))
	return process
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	require.NoError(r.t, child.Until(r.ctx, what, func() (bool, error) { return holds(), nil }))
}

// run runs a command, and gives its output.
func (r *rig) run(args ...string) (output []byte, err error) {
	var complaints strings.Builder
	command := exec.CommandContext(r.ctx, string(r.program), append(args, "--config", r.ConfigFile)...)
	command.Stderr = &complaints
	output, err = command.Output()
	if err != nil {
		err = fmt.Errorf("lockstep %s: %w: %s%s", args[0], err, output, &complaints)
	}
	return output, err
}

// command repeats a command until it succeeds.
func (r *rig) command(args ...string) {
	r.t.Helper()
	var last error
	err := child.Until(r.ctx, args[0]+" succeeds", func() (bool, error) {
		_, last = r.run(args...)
		return last == nil, nil
	})
	require.NoError(r.t, err, "%v", last)
}

// ask repeats a request for as long as its answer is pending.
func (r *rig) ask(subject, request string) (answer outcome) {
	r.t.Helper()
	r.until(request+" is answered", func() bool {
		reply, err := r.conn.Request(subject, []byte(request), 15*time.Second)
		if err != nil {
			return false
		}
		answer = outcome{}
		require.NoError(r.t, json.Unmarshal(reply.Data, &answer))
		return answer.State != "pending"
	})
	return answer
}

func (r *rig) submit(intent string) outcome { return r.ask("lockstep.submit", intent) }

// outcomeOf waits until an id has ended. One that waits in a stream is unknown at first.
func (r *rig) outcomeOf(id string) (answer outcome) {
	r.t.Helper()
	r.until(id+" is known", func() bool {
		answer = r.ask("lockstep.status", fmt.Sprintf(`{"id": %q}`, id))
		return answer.State != "unknown"
	})
	return answer
}

// transfer is an intent that moves an amount from shard a to another; more has further fields, each after a comma.
func transfer(id, to string, amount int, more string) string {
	const add = `{"shard": %q, "sql": "UPDATE account SET balance = balance + ? WHERE id = 1", "args": [%d]}`
	return fmt.Sprintf(`{"id": %q, "statements": [`+add+`, `+add+`]%s}`, id, "a", -amount, to, amount, more)
}

// note is an intent that adds its id to a table of shard a.
func note(id, table string) string {
	const form = `{"id": %q, "statements": [{"shard": "a", "sql": "INSERT INTO %s VALUES (?)", "args": [%[1]q]}]}`
	return fmt.Sprintf(form, id, table)
}

// interact is transfer through the gateway. It ends with COMMIT or ROLLBACK.
func (r *rig) interact(id, to string, amount int, end string) error {
	return r.session(
		"BEGIN",
		fmt.Sprintf("SET lockstep_transaction_id = '%s'", id),
		fmt.Sprintf("UPDATE a.account SET balance = balance - %d WHERE id = 2", amount),
		fmt.Sprintf("UPDATE %s.account SET balance = balance + %d WHERE id = 2", to, amount),
		fmt.Sprintf("INSERT INTO %s.receipt (id, at) VALUES ('%s', UNIX_TIMESTAMP())", to, id),
		end)
}

// session runs statements on one connection to the gateway, up to the first that fails.
func (r *rig) session(statements ...string) error {
	db, err := sql.Open("mysql", r.GatewayDSN(""))
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(r.ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for _, statement := range statements {
		_, err := conn.ExecContext(r.ctx, statement)
		if err != nil {
			return err
		}
	}
	return nil
}

// barriers reads `lockstep status`. That exits with 1 for a hold as old as a fixture's.
func (r *rig) barriers() (all []barrier) {
	var report struct {
		Shards []struct {
			Name     string    `json:"name"`
			Barriers []barrier `json:"barriers"`
		} `json:"shards"`
	}
	output, err := r.run("status", "--json")
	require.NoError(r.t, json.Unmarshal(output, &report), "%v", err)
	for _, shard := range report.Shards {
		for _, b := range shard.Barriers {
			b.Shard = shard.Name
			all = append(all, b)
		}
	}
	slices.SortFunc(all, func(a, b barrier) int { return strings.Compare(a.Shard+"."+a.Table, b.Shard+"."+b.Table) })
	return all
}
