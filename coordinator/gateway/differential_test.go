package gateway_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

var (
	seeds = flag.Uint64("seeds", 4, "how many random sessions TestSameAsOneMySQL runs")
	steps = flag.Int("steps", 400, "how many statements each of them has")
	tail  = flag.Int("tail", 10, "how many of the last statements a failure shows")
)

// twins are a cluster, and a server that has its shards as plain schemas.
type twins struct {
	t       *testing.T
	server  *mysqld.Server
	cluster *testenv.Cluster
	// history has what all their clients have sent.
	history []string
}

// newTwins runs the gateway beside the participants or, with apart, where its calls travel through NATS.
func newTwins(t *testing.T, server *mysqld.Server, apart bool) *twins {
	for _, name := range []string{"a", "b"} {
		require.NoError(t, server.CreateSchema(t.Context(), name, everyType))
		t.Cleanup(func() {
			_, err := server.Admin().Exec("DROP DATABASE " + name)
			require.NoError(t, err)
		})
	}
	options := twoShards(server, everyType)
	options.Idle = apart
	cluster := testenv.New(t, options)
	if apart {
		serveApart(t, cluster)
	}
	tw := &twins{t: t, server: server, cluster: cluster}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the last statements:\n" + strings.Join(tw.history[max(0, len(tw.history)-*tail):], "\n"))
		}
	})
	return tw
}

// pair is one client, connected to both.
type pair struct {
	*twins
	name           string
	plain, gateway *wire
}

func (tw *twins) connect(name, collation string, capabilities ...uint32) *pair {
	p := &pair{
		twins: tw, name: name,
		plain:   dialWire(tw.t, tw.server.DSN("a"), collation, capabilities...),
		gateway: dialWire(tw.t, tw.cluster.GatewayDSN("a"), collation, capabilities...),
	}
	p.same("SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE; SET @k = 1, @who = 'nobody'")
	return p
}

func (p *pair) same(text string) []string {
	return p.compare(text, func(w *wire) []string { return w.query(text) })
}

// sameValues leaves out the types of the columns.
func (p *pair) sameValues(text string) {
	p.compare(text, func(w *wire) []string {
		return slices.DeleteFunc(w.query(text), func(line string) bool { return strings.HasPrefix(line, "column") })
	})
}

func (p *pair) compare(label string, ask func(*wire) []string) []string {
	p.history = append(p.history, p.name+": "+label)
	want := ask(p.plain)
	p.history[len(p.history)-1] += " => " + want[len(want)-1]
	got := ask(p.gateway)
	require.Equal(p.t, p.settle(want), p.settle(got))
	return want
}

var rowNumber = regexp.MustCompile(`at row \d`)

// settle leaves out the row that MariaDB names for a procedure's argument, which is left from an earlier statement.
func (p *pair) settle(reply []string) string {
	text := strings.Join(reply, "\n")
	if p.server.MariaDB() {
		return rowNumber.ReplaceAllString(text, "")
	}
	return text
}

var (
	unpreparable   = regexp.MustCompile(`;|^BEGIN|^START| [pq]\b`)
	showsVariables = regexp.MustCompile(`(SELECT|SELECT id,|USING) @v`)
)

// fillVariables leaves none NULL, as the gateway keeps little of such a one's type.
func (p *pair) fillVariables() {
	if !slices.Contains(p.same("SELECT @v IS NULL OR @w IS NULL"), `row "\x010"`) {
		p.same("SET @v = 2, @w = 'text'")
	}
}

// step runs a random statement, and then asks for one of the things that it has left behind.
func (p *pair) step(g generator, templates []string) {
	template := pick(g, templates...)
	prepared := g.IntN(2) == 0 && !unpreparable.MatchString(template)
	// MariaDB gives a parameter the collation of character_set_client, of which the gateway keeps only the character set.
	prepared = prepared && (!p.server.MariaDB() || !strings.HasPrefix(template, "SET @v = #v"))
	text, params := g.fill(template, prepared)
	if showsVariables.MatchString(template) {
		p.fillVariables()
	}
	if p.server.MariaDB() { // which keeps old warnings through a statement that uses no table
		p.same("SELECT 1 FROM (SELECT 1) one")
	}
	var reply []string
	if prepared {
		reply = p.compare(fmt.Sprintf("prepared %s %v", text, params), func(w *wire) []string { return w.execute(text, params) })
	} else {
		reply = p.same(text)
	}
	probes := []string{"SHOW WARNINGS", "SELECT ROW_COUNT(), @@autocommit", "SELECT HEX(@v), HEX(@w), IF(@v IS NULL, 0, COLLATION(@v))"}
	if !failed(reply) {
		probes = append(probes, "SELECT LAST_INSERT_ID()")
	}
	if !failed(reply) && strings.HasPrefix(text, "SELECT") {
		probes = append(probes, "SELECT FOUND_ROWS()")
	}
	p.sameValues(pick(g, probes...))
	if failed(reply) && (strings.Contains(text, "serial") || strings.HasPrefix(text, "CALL")) { // MySQL leaves it undefined
		p.same("DO LAST_INSERT_ID(0)")
	}
}

// idle reports whether the client has no transaction, and opens none unasked.
func (p *pair) idle() bool {
	return p.plain.status&(mysql.SERVER_STATUS_IN_TRANS|mysql.SERVER_STATUS_AUTOCOMMIT) == mysql.SERVER_STATUS_AUTOCOMMIT
}

// wander has two clients take turns, in such a way that neither waits for the other.
func (tw *twins) wander(seed uint64) {
	g := generator{rand.New(rand.NewPCG(seed, 0))}
	collations := []string{"utf8mb4_general_ci", "utf8mb4_bin", "latin1_swedish_ci", "utf8_general_ci", "binary"}
	one := tw.connect("one", pick(g, collations...))
	other := tw.connect("other", pick(g, collations...), mysql.CLIENT_FOUND_ROWS)
	all := slices.Concat(harmless, locking, locking)
	for range *steps {
		if one.idle() && g.IntN(4) == 0 {
			one, other = other, one
		}
		if g.IntN(5) == 0 {
			other.step(g, harmless)
		} else {
			one.step(g, all)
		}
	}
	one.same("COMMIT")
	one.same("SET sql_select_limit = DEFAULT")
	for _, table := range []string{"a.t", "b.t", "a.serial", "b.serial", "a.audited", "b.audited"} {
		one.same("SELECT * FROM " + table + " ORDER BY id")
	}
}

// TestSameAsOneMySQL compares the packets of random sessions with those of a server that has the shards as schemas.
func TestSameAsOneMySQL(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { newTwins(t, mysqld.Shared(t), seed%2 == 1).wander(seed) })
	}
}

func TestSameWithoutBackslashEscapes(t *testing.T) {
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: []string{"--sql-mode=NO_BACKSLASH_ESCAPES"}})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	tw := newTwins(t, server, false)
	first := tw.connect("first", "utf8mb4_general_ci")
	first.same(`UPDATE b.t SET s = 'c:\' WHERE id = 1`)
	first.same(`SELECT '\', s FROM b.t WHERE s LIKE '%\' -- ' FROM a.t`)
	tw.wander(*seeds)
}

func TestSameAtEachIsolationLevel(t *testing.T) {
	tw := newTwins(t, mysqld.Shared(t), false)
	reader, writer := tw.connect("reader", "utf8mb4_bin"), tw.connect("writer", "utf8mb4_bin")
	look := func() {
		reader.same("SELECT small FROM a.t WHERE id = 1")
		reader.same("SELECT small FROM b.t WHERE id = 1")
	}
	for _, level := range []string{"READ UNCOMMITTED", "READ COMMITTED", "REPEATABLE READ"} {
		for _, scope := range []string{"", "SESSION"} {
			reader.same("SET " + scope + " TRANSACTION ISOLATION LEVEL " + level)
			reader.same("BEGIN")
			look()
			writer.same("BEGIN; UPDATE a.t SET small = small + 2; UPDATE b.t SET small = small + 2")
			look()
			writer.same("COMMIT")
			look()
			reader.same("SELECT small FROM b.t WHERE id = 1 FOR UPDATE")
			reader.same("COMMIT")
		}
	}
}
