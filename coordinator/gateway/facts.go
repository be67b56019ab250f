package gateway

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/internal/timing"
)

// shard is what the gateway knows of one.
type shard struct {
	// configured is its schema's name as the DSN has it.
	name, configured string
	spelling         atomic.Pointer[spelling]
	facts            atomic.Pointer[facts]
	asking           atomic.Bool
	// columns has those of each table of information_schema, by the server's version and the table's name.
	columns sync.Map
}

func newShard(name, schema string) *shard {
	sh := &shard{name: name, configured: schema}
	sh.spell(sqltext.HeedsCase)
	return sh
}

// facts is what a shard's server says of itself.
type facts struct {
	version   string
	dialect   events.Dialect
	maxPacket int
	collation byte
	at        time.Time
}

// assumed stands in while no shard has been reached.
var assumed = &facts{version: "8.0.40", dialect: events.Dialect{Version: 80040}, maxPacket: maxPacket, collation: textCollation}

// greeting is the version that a client is told on connecting.
func (f *facts) greeting() string {
	if f.dialect.MariaDB {
		return "5.5.5-" + f.version + "-Lockstep" // as MariaDB itself begins
	}
	return f.version + "-Lockstep"
}

// factsOf asks a shard only if it has never answered.
func (g *Gateway) factsOf(ctx context.Context, sh *shard) (*facts, error) {
	if known := sh.facts.Load(); known != nil {
		return known, nil
	}
	return g.readFacts(ctx, sh)
}

// anyFacts gives those of a database, or of any shard. It waits for none that is down.
func (g *Gateway) anyFacts(ctx context.Context, database string) *facts {
	sh := g.anyShard(database)
	known := sh.facts.Load()
	if (known == nil || time.Since(known.at) > timing.Fresh) && g.coordinator.Serves(sh.name) {
		// In a burst of logins, one asks for all.
		if sh.asking.Swap(true) && known != nil {
			return known
		}
		defer sh.asking.Store(false)
		ctx, cancel := context.WithTimeout(ctx, timing.Fresh)
		defer cancel()
		if fresh, err := g.readFacts(ctx, sh); err == nil {
			return fresh
		}
	}
	if known == nil {
		return assumed
	}
	return known
}

func (g *Gateway) readFacts(ctx context.Context, sh *shard) (*facts, error) {
	t, err := g.inspect(ctx, sh, "SELECT VERSION(), @@GLOBAL.sql_mode, @@max_allowed_packet, @@lower_case_table_names")
	if err != nil {
		return nil, err
	}
	row := t.rows[0]
	f := &facts{version: row[0].text, collation: textCollation, at: time.Now()}
	var major, minor, patch int
	if _, err := fmt.Sscanf(f.version, "%d.%d.%d", &major, &minor, &patch); err != nil {
		return nil, fmt.Errorf("shard %s has the version %q: %w", sh.name, f.version, err)
	}
	f.dialect = sqltext.InMode(events.Dialect{Version: major*10000 + minor*100 + patch}, row[1].text)
	if f.dialect.MariaDB = strings.Contains(f.version, "MariaDB"); !f.dialect.MariaDB {
		f.collation = mySQLCollation
	}
	f.maxPacket, _ = strconv.Atoi(row[2].text) // it is a whole number
	if nameCase := sqltext.NameCaseOf(row[3].text); nameCase != sh.nameCase() {
		sh.spell(nameCase)
	}
	sh.facts.Store(f)
	return f, nil
}

// inspect runs a SELECT that the gateway wrote, apart from any session. It is brief, and goes ahead of all clients that queue.
func (g *Gateway) inspect(ctx context.Context, sh *shard, sql string) (*table, error) {
	t := new(table)
	call := &events.Call{Kind: events.CallStatement, Holds: math.MaxInt16, SQL: sql, Protocol: events.ViaText}
	done, _ := g.coordinator.Once(ctx, sh.name, call, t)
	return t, asError(done.Error)
}

// anyShard gives a shard that is up, and the preferred one if it can.
func (g *Gateway) anyShard(preferred string) *shard {
	if sh := g.shards[preferred]; sh != nil && g.coordinator.Serves(preferred) {
		return sh
	}
	return g.shards[g.names[max(slices.IndexFunc(g.names, g.coordinator.Serves), 0)]]
}
