package shard

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

// ErrBlind means that the account may not see lock waits.
var ErrBlind = errors.New("the account may not see lock waits")

// LockWait says that one connection waits for a row lock of another. Holder is
// 0 for a prepared XA branch that has no connection.
type LockWait struct{ Waiter, Holder uint64 }

// WaitWatcher reads who waits for whom.
type WaitWatcher struct {
	Server *Server
	// connections has the connection of each transaction last seen waiting or waited for.
	connections map[uint64]uint64
}

// Interval is how long to leave between two reads.
func (w *WaitWatcher) Interval() time.Duration {
	if w.Server.MariaDB {
		// Its tables are refreshed only once nobody has read them for 100 ms.
		return 105*time.Millisecond + rand.N(100*time.Millisecond)
	}
	return 15 * time.Millisecond
}

// Read gives the waits on the whole server.
func (w *WaitWatcher) Read(ctx context.Context) ([]LockWait, error) {
	if w.Server.MariaDB {
		return w.pairs(ctx, `SELECT r.trx_mysql_thread_id, b.trx_mysql_thread_id FROM information_schema.INNODB_LOCK_WAITS w
JOIN information_schema.INNODB_TRX r ON r.trx_requested_lock_id = w.requested_lock_id AND r.trx_id = w.requesting_trx_id
JOIN information_schema.INNODB_TRX b ON b.trx_id = w.blocking_trx_id AND b.trx_lock_structs > 0`)
	}
	waits, err := w.pairs(ctx, "SELECT REQUESTING_ENGINE_TRANSACTION_ID, BLOCKING_ENGINE_TRANSACTION_ID FROM performance_schema.data_lock_waits")
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(waits, func(x LockWait) bool { return w.connections[x.Waiter] == 0 || w.connections[x.Holder] == 0 }) {
		if err := w.identify(ctx); err != nil {
			return nil, err
		}
	}
	for i, x := range waits {
		waits[i] = LockWait{w.connections[x.Waiter], w.connections[x.Holder]}
	}
	return waits, nil
}

// identify goes by table locks. A row lock bears the thread that first had to
// wait for it, which need not be its holder's.
func (w *WaitWatcher) identify(ctx context.Context) error {
	owners, err := w.pairs(ctx, `SELECT DISTINCT l.ENGINE_TRANSACTION_ID, t.PROCESSLIST_ID FROM performance_schema.data_locks l
JOIN performance_schema.threads t USING (THREAD_ID) WHERE l.LOCK_TYPE = 'TABLE'`)
	w.connections = make(map[uint64]uint64, len(owners))
	for _, owner := range owners {
		w.connections[owner.Waiter] = owner.Holder
	}
	return err
}

func (w *WaitWatcher) pairs(ctx context.Context, query string) ([]LockWait, error) {
	rows, err := w.Server.chore(ctx, query)
	if denied(err) {
		return nil, ErrBlind
	}
	pairs := make([]LockWait, len(rows))
	for i, row := range rows {
		pairs[i] = LockWait{number(row[0]), number(row[1])}
	}
	return pairs, err
}
