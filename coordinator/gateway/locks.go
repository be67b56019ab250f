package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/internal/timing"
)

var errUnpinned = refuse("the session's temporary tables or locks were lost with their shard's connection, so it ends; connect again")

// pin names what a shard keeps for a client between transactions.
type pin struct {
	shard  string
	client events.Key
}

// pinning is what is known of a pin: which owner keeps it, and when that last said so.
type pinning struct {
	epoch     events.Position
	confirmed time.Time
}

func (s *session) notePin(p pin, done *events.Done) {
	known, had := s.pins[p]
	switch {
	case done.Unpinned:
		done.Error = condition(s.unpinned())
	case done.Pinned && had:
		s.pins[p] = pinning{known.epoch, time.Now()}
	case done.Pinned:
		s.pins[p] = pinning{s.coordinator.Epoch(p.shard), time.Now()}
		s.coordinator.Vouch(p.client, true)
	}
}

func (s *session) dropPin(dropped pin) {
	delete(s.pins, dropped)
	for p := range s.pins {
		if p.client == dropped.client {
			return
		}
	}
	s.coordinator.Vouch(dropped.client, false)
}

// unpinned ends the session, as one of MySQL's does with its locks. It must not go on as if it had them.
func (s *session) unpinned() error {
	s.draining.Store(true)
	return errUnpinned
}

// checkPins comes before each statement, on whatever shard. A pin that was confirmed
// since the last renewal still has most of its lease, and any other is asked about.
func (s *session) checkPins() error {
	for p, known := range s.pins {
		if s.coordinator.Epoch(p.shard) != known.epoch {
			return s.unpinned()
		}
		if time.Since(known.confirmed) < timing.Stall {
			continue
		}
		done := s.once(p.shard, &events.Call{Kind: events.CallAwaited, Client: p.client, Pinned: true}, relay.Discard{})
		if !done.Pinned {
			return s.unpinned()
		}
		s.notePin(p, &done)
	}
	return nil
}

// leave has the shards drop all that they keep for the session.
func (s *session) leave() {
	if len(s.pins) == 0 {
		return
	}
	// A shard that is slower lets go when the lease runs out.
	ctx, cancel := context.WithTimeout(context.Background(), timing.Flush)
	defer cancel()
	for p := range s.pins {
		s.coordinator.Vouch(p.client, false)
		call := &events.Call{Kind: events.CallLeave, Client: p.client}
		_, _ = s.coordinator.Once(ctx, p.shard, call, relay.Discard{}) // if it fails, the lease runs out
	}
	clear(s.pins)
}

// tableLocks is what LOCK TABLES has taken on each shard. An empty sketch is FLUSH TABLES WITH READ LOCK.
type tableLocks map[string]*events.Sketch

func (l tableLocks) global() bool {
	for _, tables := range l {
		return len(tables.Reads)+len(tables.Writes) == 0
	}
	return false
}

func (s *session) runLock(st *statement, words sqltext.Scanner) error {
	locks := tableLocks{}
	var spelled []string
	for more := true; more; more = words.Accept(",") {
		start := words.Peek().Start
		sh, name, err := s.readTable(st, &words)
		if err != nil {
			return err
		}
		spelled = append(spelled, st.text[start:words.Peek().Start])
		if !words.Peek().Is("READ", "WRITE", "LOW_PRIORITY") { // an alias
			words.Accept("AS")
			words.Next()
		}
		writes := words.Accept("WRITE") || words.Accept("LOW_PRIORITY", "WRITE")
		if !writes && !words.Accept("READ", "LOCAL") && !words.Accept("READ") {
			return sqltext.SyntaxError(words.Rest())
		}
		locks.add(sh.name, name, writes)
	}
	if err := finished(words); err != nil {
		return err
	}
	if err := s.lock(locks); err != nil {
		return err
	}
	for _, table := range spelled {
		if _, err := s.describeRows(table); err != nil { // there is no such table
			return cmp.Or(s.unlock(), err)
		}
	}
	return nil
}

func (l tableLocks) add(shard, table string, writes bool) {
	tables := cmp.Or(l[shard], new(events.Sketch))
	if l[shard] = tables; writes {
		tables.Writes = append(tables.Writes, table)
	} else {
		tables.Reads = append(tables.Reads, table)
	}
}

// readTable reads a table's name, and finds its shard.
func (s *session) readTable(st *statement, words *sqltext.Scanner) (*shard, string, error) {
	database, name, err := readObject(words, st.database)
	if err != nil {
		return nil, "", err
	}
	sh, err := s.spelledShard(database)
	if err != nil {
		return nil, "", err
	}
	return sh, sh.nameCase().Fold(words.Value(name)), nil
}

// lock takes the shards in order, so that two sessions cannot wait for each other.
func (s *session) lock(locks tableLocks) error {
	if err := cmp.Or(s.endBeforeDDL(), s.unlock()); err != nil {
		return err
	}
	s.locks = locks
	for _, shard := range slices.Sorted(maps.Keys(locks)) {
		if err := s.lockOn(events.CallLock, shard, locks[shard]); err != nil {
			return cmp.Or(s.unlock(), err)
		}
	}
	return nil
}

func (s *session) lockOn(kind events.CallKind, shard string, tables *events.Sketch) error {
	p := pin{shard, s.key}
	call := &events.Call{Kind: kind, Client: s.key, Sketch: *tables}
	_, call.Pinned = s.pins[p]
	done := s.once(shard, call, relay.Discard{})
	if s.notePin(p, &done); done.Error == nil && !done.Pinned {
		s.dropPin(p)
	}
	return asError(done.Error)
}

func (s *session) unlock() error {
	locks := s.locks
	s.locks = nil
	for shard, tables := range locks {
		if _, held := s.pins[pin{shard, s.key}]; !held {
			continue
		}
		if err := s.lockOn(events.CallUnlock, shard, tables); err != nil {
			return s.unpinned()
		}
	}
	return nil
}

func (s *session) runUnlock(words sqltext.Scanner) error {
	if err := finished(words); err != nil || s.locks == nil {
		return err
	}
	var err error
	if !s.locks.global() {
		err = s.endBeforeDDL()
	}
	return cmp.Or(s.unlock(), err)
}

// checkLocked keeps a session under LOCK TABLES to those tables, as MySQL does. It could else wait for one that waits for it.
func (s *session) checkLocked(ro *routed) error {
	if s.locks == nil {
		return nil
	}
	if s.locks.global() {
		if ro.sketch.Traits.Has(events.Changes) {
			return failure(mysql.ER_CANT_UPDATE_WITH_READLOCK, "Can't execute the query because you have a conflicting read lock")
		}
		return nil
	}
	locked := cmp.Or(s.locks[ro.shard.name], new(events.Sketch))
	for i, name := range slices.Concat(ro.sketch.Writes, ro.sketch.Reads) {
		name = ro.shard.nameCase().Fold(name)
		switch readable := slices.Contains(locked.Reads, name); {
		case slices.Contains(locked.Writes, name), s.temporary[[2]string{ro.shard.name, name}], ro.Traits.Has(events.Temporary):
		case !readable:
			return failure(mysql.ER_TABLE_NOT_LOCKED, "Table '%.64s' was not locked with LOCK TABLES", name)
		case i == 0 && len(ro.sketch.Writes) > 0:
			return failure(mysql.ER_TABLE_NOT_LOCKED_FOR_WRITE, "Table '%.64s' was locked with a READ lock and can't be updated", name)
		}
	}
	return nil
}

// runFlush runs FLUSH TABLES. Closing InnoDB's tables shows in nothing, so only its commit and its locks are done.
func (s *session) runFlush(st *statement, words sqltext.Scanner) error {
	words.AcceptAny("LOCAL", "NO_WRITE_TO_BINLOG")
	if !words.AcceptAny("TABLES", "TABLE") {
		return refuse("the gateway flushes only tables; run other FLUSH statements on the shard's server")
	}
	locks := tableLocks{}
	for more := !words.Done() && !words.Peek().Is("WITH"); more; more = words.Accept(",") {
		sh, name, err := s.readTable(st, &words)
		if err != nil {
			return err
		}
		locks.add(sh.name, name, false)
	}
	locking := words.Accept("WITH", "READ", "LOCK")
	switch {
	case words.Accept("FOR", "EXPORT"):
		return refuse("FLUSH TABLES … FOR EXPORT concerns the server's files; run it there")
	case !words.Done():
		return finished(words)
	case !locking:
		return s.endBeforeDDL()
	}
	for _, shard := range s.names {
		if len(locks) == 0 || locks.global() {
			locks[shard] = new(events.Sketch)
		}
	}
	return s.lock(locks)
}
