package undo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

// sighting is where the binlog ended at some time.
type sighting struct {
	place string
	at    time.Time
}

// access says whether the account can read the binlog.
type access struct {
	mu      sync.Mutex
	checked time.Time
	err     error
}

// checkAccess waits for an answer only the first time, and later renews it in the background.
func (s *source) checkAccess(ctx context.Context) error {
	check := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timing.Silence)
		defer cancel()
		return s.CheckAccess(ctx)
	}
	a := &s.access
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.checked.IsZero() {
		a.err, a.checked = check(), time.Now()
	} else if time.Since(a.checked) > timing.Heal {
		a.checked = time.Now()
		go func() {
			err := check()
			a.mu.Lock()
			defer a.mu.Unlock()
			a.err = err
		}()
	}
	return a.err
}

// Probe finds out whether the binlog will hold what an undo needs of a
// connection's commit. It is a Querier that asks along with its first batch.
type Probe struct {
	// Place is for the marker's binlog column. If it is empty, Obstacle says why.
	Place, Obstacle string

	connection catalog.Querier
	source     *source
	server     *shard.Server
	questions  string
}

// Probe makes one for a connection to the server. With vetted, an earlier one has given that connection a Place.
func (u *Undoer) Probe(ctx context.Context, server *shard.Server, connection catalog.Querier, vetted bool) *Probe {
	p := &Probe{connection: connection, server: server}
	source, err := u.open(ctx, server)
	if err == nil {
		err = source.checkAccess(ctx)
	}
	if err != nil {
		p.Obstacle = "the binlog cannot be read: " + err.Error()
		return p
	}
	p.source = source
	if recent := source.recent.Load(); vetted && recent != nil && time.Since(recent.at) < timing.Place {
		p.Place = recent.place
		return p
	}
	options := "@@binlog_row_value_options"
	if server.MariaDB {
		options = "''"
	}
	p.questions = "SELECT @@server_id, @@sql_log_bin, @@binlog_format, @@binlog_row_image, " + options + ";" + source.StatusSQL()
	return p
}

// Ask puts the questions now, unless they have been put.
func (p *Probe) Ask() (err error) {
	if p.questions != "" {
		_, err = p.Query("DO 0")
	}
	return err
}

// Query implements catalog.Querier.
func (p *Probe) Query(sql string) ([][][]events.Value, error) {
	if p.questions == "" {
		return p.connection.Query(sql)
	}
	results, err := p.connection.Query(p.questions + ";" + sql)
	if p.questions = ""; len(results) < 2 {
		if wire.Errno(err) == 0 {
			return nil, err
		}
		p.Obstacle = "the binlog cannot be read: " + err.Error()
		return p.connection.Query(sql)
	}
	if len(results[1]) == 0 {
		p.Obstacle = "the binlog is off"
	} else if settings, status := results[0][0], results[1][0]; p.accepts(settings[1:], status[2].Text, status[3].Text) {
		p.Place = formatPlace(settings[0].Text, status[1].Text, status[0].Text)
		p.source.recent.Store(&sighting{p.Place, time.Now()})
	}
	return results[2:], err
}

var needed = [...]struct{ name, value string }{
	{"sql_log_bin", "1"}, {"binlog_format", "ROW"}, {"binlog_row_image", "FULL"}, {"binlog_row_value_options", ""},
}

func (p *Probe) accepts(settings []events.Value, only, ignored string) bool {
	for i, need := range needed {
		if found := settings[i].Text; found != need.value {
			p.Obstacle = fmt.Sprintf("the connection has %s=%s, and an undo needs '%s'", need.name, found, need.value)
			return false
		}
	}
	has := func(list string) bool {
		return slices.Contains(strings.Split(p.server.NameCase.Fold(list), ","), p.server.Schema)
	}
	if only != "" && !has(only) || has(ignored) {
		p.Obstacle = "binlog-do-db or binlog-ignore-db keeps the schema out of the binlog"
	}
	return p.Obstacle == ""
}
