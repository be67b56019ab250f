package shard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// restFactor is how many times as long as a look took the server is then left alone. Past timing.Check
// it is only as long, or a starved machine would leave a deadlock for many seconds.
const restFactor = 4

// Lock is what some connections of a server wait for.
type Lock struct {
	// Row says that it is InnoDB's. The server itself breaks each cycle that has only such locks.
	Row bool
	// Presumed says that the server does not name the holders, so that Holders has all that may be one.
	Presumed bool
	// A holder of 0 is a prepared XA branch that has no connection.
	Waiters, Holders []uint64
	// Client, if set, holds it between its transactions too.
	Client events.Key
	// At, if set, is when the waiters were seen, which is before the rest of the sight.
	At time.Time
}

// Sight is the waits on a whole server. The server was asked after At.
type Sight struct {
	At    time.Time
	Locks []*Lock
}

// Awaits reports whether anything may be waiting for a connection.
func (s Sight) Awaits(connection uint64) bool {
	return slices.ContainsFunc(s.Locks, func(l *Lock) bool { return len(l.Waiters) > 0 && slices.Contains(l.Holders, connection) })
}

// WaitWatcher reads who waits for whom. However many goroutines ask, it leaves the server
// alone most of the time, and the answers that it asks for grow in line with the waiters.
type WaitWatcher struct {
	Server *Server

	mu   sync.Mutex
	last Sight
	next time.Time
	// blind says that performance_schema shows no waits, once that has been tried.
	tried, blind bool
	// crowded says that the last look found too many waits to list in pairs.
	crowded bool
	// transactions is INNODB_TRX, and locks MariaDB's INNODB_LOCKS.
	transactions, locks cachedTable
	// relatives has, by table, those that share a foreign key with it, as of relatedAt.
	relatives map[string][]string
	relatedAt time.Time
}

// Look gives the waits, or the last sight if it is too early for another. Running has the shard's
// connections that are in a statement. With thorough, it also looks for waits that are not for rows.
func (w *WaitWatcher) Look(ctx context.Context, running []uint64, thorough bool) (Sight, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	began := time.Now()
	if began.Before(w.next) {
		return w.last, nil
	}
	locks, err := w.rowLocks(ctx, running)
	if err == nil && thorough {
		locks, err = w.appendMetadataLocks(ctx, locks)
	}
	// In a fixed order, the same waits give the same graph.
	for _, lock := range locks {
		slices.Sort(lock.Waiters)
	}
	slices.SortStableFunc(locks, func(a, b *Lock) int { return slices.Compare(a.Waiters, b.Waiters) })
	w.last = Sight{At: began, Locks: locks}
	took := time.Since(began)
	rest := max(min(restFactor*took, timing.Check), took)
	w.next = time.Now().Add(max(rest, timing.Look/2))
	return w.last, err
}

// tableSet has names in lower case.
type tableSet map[string]bool

func (t tableSet) add(name string) { t[strings.ToLower(name)] = true }

// users gives, by table in lower case, the connections whose transactions have touched it.
func (s *Server) users() map[string][]uint64 {
	users := map[string][]uint64{}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.sessions {
		if c == nil {
			continue
		}
		for _, table := range c.touched {
			name := strings.ToLower(table)
			users[name] = append(users[name], c.ID)
		}
	}
	return users
}

// among gives the users of some tables, each once.
func (t tableSet) among(users map[string][]uint64) (connections []uint64) {
	for table := range t {
		connections = append(connections, users[table]...)
	}
	slices.Sort(connections)
	return slices.Compact(connections)
}

// widen adds the tables that share a foreign key with one of some. Locks of both kinds follow foreign keys.
func (w *WaitWatcher) widen(tables tableSet) tableSet {
	wider := tableSet{}
	for table := range tables {
		wider.add(table)
		for _, relative := range w.relatives[table] {
			wider.add(relative)
		}
	}
	return wider
}

// readRelatives reads the schema's foreign keys, unless it lately has. It waits for no metadata lock.
func (w *WaitWatcher) readRelatives(ctx context.Context) error {
	if time.Since(w.relatedAt) < timing.Silence {
		return nil
	}
	query := "SELECT TABLE_NAME, REFERENCED_TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE CONSTRAINT_SCHEMA = DATABASE()"
	if w.Server.MariaDB {
		query = "SELECT " + fileName("FOR_NAME", -1) + ", " + fileName("REF_NAME", -1) +
			" FROM information_schema.INNODB_SYS_FOREIGN WHERE " + fileName("FOR_NAME", 1) + " = DATABASE()"
	}
	rows, err := w.Server.chore(ctx, query)
	if err != nil && !denied(err) {
		return err
	}
	w.relatives, w.relatedAt = map[string][]string{}, time.Now()
	for _, row := range rows {
		child, parent := strings.ToLower(row[0].Text), strings.ToLower(row[1].Text)
		w.relatives[child] = append(w.relatives[child], parent)
		w.relatives[parent] = append(w.relatives[parent], child)
	}
	return nil
}

// fileName spells the schema (1) or the table (-1) of a column that has InnoDB's name for a table.
func fileName(column string, part int) string {
	return fmt.Sprintf("CONVERT(CONVERT(BINARY SUBSTRING_INDEX(%s, '/', %d) USING filename) USING utf8mb3)", column, part)
}
