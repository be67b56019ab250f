package shard

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// The process list tells who waits for a metadata lock on every server, but not for whom. That
// follows from how they work. Statements that only use a table never block each other. They wait behind
// DDL, or another program's LOCK TABLES, which waits for each transaction that has touched its tables.
// DDL also locks the tables that share a foreign key with its own, and so does a transaction.

const selectBlocked = `SELECT ID, STATE, COALESCE(DB, ''), COALESCE(LEFT(INFO, 4096), '') FROM information_schema.PROCESSLIST
WHERE STATE LIKE 'Waiting for % metadata lock' OR STATE = 'User lock'`

// exclusiveVerbs begin the statements that want a table to themselves.
var exclusiveVerbs = strings.Fields("ALTER CREATE DROP RENAME TRUNCATE OPTIMIZE REPAIR ANALYZE LOCK FLUSH")

// appendMetadataLocks adds the waits for metadata locks and named locks to those for rows.
func (w *WaitWatcher) appendMetadataLocks(ctx context.Context, locks []*Lock) ([]*Lock, error) {
	rows, err := w.Server.chore(ctx, selectBlocked)
	if err != nil {
		return locks, err
	}
	var changers []uint64
	blocked, changed, named := map[uint64]bool{}, tableSet{}, map[string][]uint64{}
	for _, row := range rows {
		connection := number(row[0])
		words := sqltext.Scan(row[3].Text, events.Dialect{Version: math.MaxInt32, MariaDB: w.Server.MariaDB})
		if row[1].Text == "User lock" {
			name := lockName(words)
			named[name] = append(named[name], connection)
			continue
		}
		blocked[connection] = true
		if words.Peek().Is(exclusiveVerbs...) && w.addTables(changed, row[2].Text, words) {
			changers = append(changers, connection)
		}
	}
	if len(changers) > 0 {
		if err := w.readRelatives(ctx); err != nil {
			return locks, err
		}
		locks = append(locks, w.around(changers, changed, blocked)...)
	}
	return w.appendNamedLocks(ctx, locks, named)
}

// addTables adds each name in a statement, as any may be a table's. It reports whether the statement concerns the shard.
func (w *WaitWatcher) addTables(tables tableSet, database string, words sqltext.Scanner) (concerns bool) {
	names := tableSet{}
	for !words.Done() {
		if word := words.Next(); word.IsName() {
			names.add(words.Value(word))
		}
	}
	if !strings.EqualFold(database, w.Server.Schema) && !names[strings.ToLower(w.Server.Schema)] {
		return false
	}
	maps.Copy(tables, names)
	return true
}

// around gives what DDL waits for, and what waits for it. No cycle is left among those that are
// blocked, as the server breaks it, so none of them counts as a holder.
func (w *WaitWatcher) around(changers []uint64, changed tableSet, blocked map[uint64]bool) []*Lock {
	ahead, behind := &Lock{Presumed: true, Waiters: changers}, &Lock{Presumed: true, Holders: changers}
	for _, connection := range w.widen(w.widen(changed)).among(w.Server.users()) {
		switch {
		case !blocked[connection]:
			ahead.Holders = append(ahead.Holders, connection)
		case !slices.Contains(changers, connection):
			behind.Waiters = append(behind.Waiters, connection)
		}
	}
	if len(behind.Waiters) == 0 {
		return []*Lock{ahead}
	}
	return []*Lock{ahead, behind}
}

// lockName gives the name in a statement's last GET_LOCK, if that is a literal.
func lockName(words sqltext.Scanner) (name string) {
	for !words.Done() {
		if !words.Accept("GET_LOCK", "(") {
			words.Next()
		} else if literal := words.Next(); literal.Kind == sqltext.String && words.Accept(",") {
			name = words.Value(literal)
		}
	}
	return name
}

// appendNamedLocks asks who has each of the named locks that are waited for.
func (w *WaitWatcher) appendNamedLocks(ctx context.Context, locks []*Lock, waiters map[string][]uint64) ([]*Lock, error) {
	const longestName = 64
	var names, asks []string
	for name := range waiters {
		if name != "" && utf8.RuneCountInString(name) <= longestName {
			names, asks = append(names, name), append(asks, "SELECT IS_USED_LOCK("+quote(name)+")")
		}
	}
	if len(names) == 0 {
		return locks, nil
	}
	results, err := w.Server.Aside(ctx).Query(strings.Join(asks, ";"))
	clients := w.Server.pinnedClients()
	for i, rows := range results {
		if holder := number(rows[0][0]); holder != 0 {
			locks = append(locks, &Lock{Waiters: waiters[names[i]], Holders: []uint64{holder}, Client: clients[holder]})
		}
	}
	return locks, err
}

// pinnedClients gives the client of each connection that is kept for one.
func (s *Server) pinnedClients() map[uint64]events.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	clients := make(map[uint64]events.Key, len(s.pins))
	for client, pinned := range s.pins {
		clients[pinned.session.ID] = client
	}
	return clients
}
