package shard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
)

// data_lock_waits has a row for each pair in a queue, and InnoDB grants no lock while it lists them.
// So it is read whole only while few wait. Otherwise, and where it is not to be had, the census
// sorts the waiters into queues, and each queue's holders come from the first of these that tells:
//
//  1. The row bears the id of its last writer, which holds it for as long as it is open.
//  2. The server names those that block one waiter of the queue.
//  3. They are presumed: any transaction that has row locks, and has touched the table or a relative.

const (
	// fewWaiters is the most whose pairs are listed, and fewPairs the most pairs.
	fewWaiters = 32
	fewPairs   = fewWaiters * fewWaiters

	// A lock bears the thread that first had to wait for it. Only for a reader is that sure to be its holder's.
	selectPairs = `SELECT REQUESTING_ENGINE_TRANSACTION_ID, BLOCKING_ENGINE_TRANSACTION_ID,
(SELECT PROCESSLIST_ID FROM performance_schema.threads WHERE THREAD_ID = REQUESTING_THREAD_ID),
(SELECT PROCESSLIST_ID FROM performance_schema.threads WHERE THREAD_ID = BLOCKING_THREAD_ID)
FROM performance_schema.data_lock_waits`
)

func (w *WaitWatcher) rowLocks(ctx context.Context, running []uint64) ([]*Lock, error) {
	if err := w.trySight(ctx); err != nil {
		return nil, err
	}
	var pairs [][]events.Value
	paired := !w.blind && !w.crowded && len(running) <= fewWaiters
	if paired {
		var err error
		pairs, err = w.pairs(ctx, fmt.Sprint(selectPairs, " LIMIT ", fewPairs))
		paired = !w.blind && len(pairs) < fewPairs
		if err != nil || paired && len(pairs) == 0 {
			return nil, err
		}
	}
	all, err := w.census(ctx, !paired)
	if denied(err) {
		return w.worstLocks(running), nil
	}
	if err != nil {
		return nil, err
	}
	r := newRoster(all)
	w.crowded = r.waiters > fewWaiters
	if paired {
		return r.paired(r.blockers(pairs)), nil
	}
	return w.queued(ctx, r)
}

// trySight finds out once whether performance_schema is on. If it is off, its tables are empty, with no error.
func (w *WaitWatcher) trySight(ctx context.Context) error {
	if w.tried {
		return nil
	}
	rows, err := w.Server.chore(ctx, "SELECT @@performance_schema")
	if err == nil {
		w.tried, w.blind = true, w.Server.MariaDB || number(rows[0][0]) == 0
	}
	return err
}

// pairs gives the rows of some queries like selectPairs, and none to an account that may not ask.
func (w *WaitWatcher) pairs(ctx context.Context, queries string) ([][]events.Value, error) {
	results, err := w.Server.Aside(ctx).Query(queries)
	if denied(err) {
		w.blind = true
		return nil, nil
	}
	return slices.Concat(results...), err
}

// worstLocks is for an account without PROCESS. Any statement may be waiting for any transaction that shares a table with it.
func (w *WaitWatcher) worstLocks(running []uint64) []*Lock {
	users := w.Server.users()
	return []*Lock{{Row: true, Presumed: true, Waiters: running, Holders: usedBy(running, users).among(users)}}
}

// roster is a census, sorted.
type roster struct {
	// byID lacks those with no id.
	byID, byConnection map[uint64]*innoTrx
	queues             map[queue][]*innoTrx
	waiters            int
}

func newRoster(all []innoTrx) *roster {
	r := &roster{byID: map[uint64]*innoTrx{}, byConnection: map[uint64]*innoTrx{}, queues: map[queue][]*innoTrx{}}
	for i := range all {
		trx := &all[i]
		r.byID[trx.id], r.byConnection[trx.connection] = trx, trx
		if trx.wants != nil {
			r.queues[trx.wants.queue] = append(r.queues[trx.wants.queue], trx)
			r.waiters++
		}
	}
	delete(r.byID, 0)
	return r
}

// blockers gives, by transaction, those that block it. It adds the readers among them to the roster.
func (r *roster) blockers(pairs [][]events.Value) map[uint64][]uint64 {
	blockers := map[uint64][]uint64{}
	for _, pair := range pairs {
		for i := range 2 {
			trx := &innoTrx{id: number(pair[i]), connection: number(pair[2+i])}
			if trx.reader() && trx.connection != 0 && r.byID[trx.id] == nil {
				r.byID[trx.id] = trx
			}
		}
		waiter := number(pair[0])
		blockers[waiter] = append(blockers[waiter], number(pair[1]))
	}
	return blockers
}

// lock leaves out the holders that have ended.
func (r *roster) lock(waiters []*innoTrx, holders []uint64) *Lock {
	lock := &Lock{Row: true}
	for _, waiter := range waiters {
		lock.Waiters = append(lock.Waiters, waiter.connection)
		lock.At = cmp.Or(lock.At, waiter.at)
	}
	for _, id := range holders {
		if holder := r.byID[id]; holder != nil {
			lock.Holders = append(lock.Holders, holder.connection)
		}
	}
	return lock
}

func (r *roster) paired(blockers map[uint64][]uint64) (locks []*Lock) {
	for id, holders := range blockers {
		if waiter := r.byID[id]; waiter != nil {
			locks = append(locks, r.lock([]*innoTrx{waiter}, holders))
		}
	}
	return locks
}

// writers gives, by place, the open transactions that have changed a row that is waited for.
func (r *roster) writers() map[string]*innoTrx {
	writers := map[string]*innoTrx{}
	for _, trx := range r.byConnection {
		if trx.wants != nil && r.byID[trx.wants.writer] != nil {
			writers[trx.wants.place] = r.byID[trx.wants.writer]
		}
	}
	return writers
}

// queued gives a lock for each queue whose holders can be told, and one for each table that has others.
func (w *WaitWatcher) queued(ctx context.Context, r *roster) (locks []*Lock, err error) {
	open, writers := maps.Clone(r.queues), r.writers()
	for q, waiters := range open {
		if writer := writers[q.place]; writer != nil && !q.inserts() && !slices.Contains(waiters, writer) {
			locks = append(locks, r.lock(waiters, []uint64{writer.id}))
			delete(open, q)
		}
	}
	var named []*Lock
	switch {
	case len(open) == 0:
	case w.Server.MariaDB:
		named, err = w.askInnoDB(ctx, r, open)
	case !w.blind:
		named, err = w.askSchema(ctx, r, open)
	}
	if locks = append(locks, named...); err != nil || len(open) == 0 {
		return locks, err
	}
	if err := w.readRelatives(ctx); err != nil {
		return nil, err
	}
	return append(locks, w.presume(r, open)...), nil
}

// askSchema asks performance_schema about one waiter of each queue, and takes those queues out.
func (w *WaitWatcher) askSchema(ctx context.Context, r *roster, open map[queue][]*innoTrx) (locks []*Lock, err error) {
	var queries []string
	asked := map[queue]uint64{}
	for q, waiters := range open {
		// By lot, as one that itself has a share in the lock does not show as its own blocker.
		asked[q] = waiters[rand.N(len(waiters))].id
		queries = append(queries, fmt.Sprint(selectPairs, " WHERE REQUESTING_ENGINE_TRANSACTION_ID = ", asked[q]))
	}
	pairs, err := w.pairs(ctx, strings.Join(queries, ";"))
	if err != nil || w.blind {
		return nil, err
	}
	blockers := r.blockers(pairs)
	for q, waiters := range open {
		locks = append(locks, r.lock(waiters, r.notIn(q, blockers[asked[q]])))
	}
	clear(open)
	return locks, nil
}

// notIn leaves out the transactions that wait at the same place as a queue, and in the same mode if that is set.
func (r *roster) notIn(q queue, ids []uint64) []uint64 {
	return slices.DeleteFunc(slices.Clone(ids), func(id uint64) bool {
		trx := r.byID[id]
		return trx != nil && trx.wants != nil && trx.wants.place == q.place && (q.mode == "" || trx.wants.mode == q.mode)
	})
}

// askInnoDB asks MariaDB for the locks on the rows that are waited for, and takes out the queues that have
// a holder with an id. The answer may be old, but a transaction that had a lock and is still open has it still.
func (w *WaitWatcher) askInnoDB(ctx context.Context, r *roster, open map[queue][]*innoTrx) (locks []*Lock, err error) {
	rows, err := w.locks.read(ctx, w.Server, `SELECT CONCAT_WS(':', lock_space, lock_page, lock_rec), lock_trx_id
FROM information_schema.INNODB_LOCKS WHERE lock_type = 'RECORD'`)
	if err != nil {
		return nil, err
	}
	listed := map[string][]uint64{}
	for _, row := range rows {
		listed[row[0].Text] = append(listed[row[0].Text], number(row[1]))
	}
	for q, waiters := range open {
		ids := listed[q.place]
		lock := r.lock(waiters, r.notIn(queue{place: q.place}, ids))
		if len(lock.Holders) == 0 {
			continue
		}
		// One that has only read may share the row with these. It is presumed to once they have ended.
		locks = append(locks, lock)
		delete(open, q)
	}
	return locks, nil
}

// presume gives one lock for each table's readers, and one for its other waiters.
func (w *WaitWatcher) presume(r *roster, open map[queue][]*innoTrx) (locks []*Lock) {
	type kind struct {
		table, space string
		reads        bool
	}
	kinds := map[kind][]*innoTrx{}
	for q, waiters := range open {
		for _, waiter := range waiters {
			k := kind{table: waiter.wants.table, reads: waiter.reader() || strings.HasPrefix(q.mode, "S")}
			if k.table == "" {
				k.space, _, _ = strings.Cut(q.place, ":")
			}
			if schema := waiter.wants.schema; schema == "" || strings.EqualFold(schema, w.Server.Schema) {
				kinds[k] = append(kinds[k], waiter)
			}
		}
	}
	users := w.Server.users()
	for k, waiters := range kinds {
		lock := r.lock(waiters, nil)
		tables := tableSet{strings.ToLower(k.table): true}
		if k.table == "" {
			tables = usedBy(lock.Waiters, users)
		}
		lock.Presumed = true
		lock.Holders = slices.DeleteFunc(w.widen(tables).among(users), func(connection uint64) bool {
			trx := r.byConnection[connection]
			if trx == nil || trx.reader() {
				return k.reads || w.Server.MariaDB // on MySQL, one that is not listed may be a reader
			}
			return !trx.locksRows
		})
		locks = append(locks, lock)
	}
	return locks
}

// usedBy gives the tables that some connections have touched.
func usedBy(connections []uint64, users map[string][]uint64) tableSet {
	sorted, tables := slices.Sorted(slices.Values(connections)), tableSet{}
	among := func(connection uint64) bool {
		_, found := slices.BinarySearch(sorted, connection)
		return found
	}
	for table, its := range users {
		if slices.ContainsFunc(its, among) {
			tables.add(table)
		}
	}
	return tables
}
