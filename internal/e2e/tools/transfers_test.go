package tools

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"testing"

	"github.com/go-sql-driver/mysql"
	"golang.org/x/sync/errgroup"
)

// transfers moves money from shop to depot without a pause, with one client for each account.
type transfers struct {
	commits chan struct{}
	// ended is closed when the clients are stopped, or one of them fails.
	ended <-chan struct{}
	// stop gives the first error of any client.
	stop func() error
}

func startTransfers(t *testing.T, s *site) transfers {
	db := open(t, s.databases[0].login.FormatDSN())
	db.SetMaxIdleConns(accountsEach)
	ctx, cancel := context.WithCancel(t.Context())
	clients, ctx := errgroup.WithContext(ctx)
	load := transfers{commits: make(chan struct{}), ended: ctx.Done(), stop: func() error {
		cancel()
		return clients.Wait()
	}}
	t.Cleanup(func() { _ = load.stop() }) // A test that got to its end has looked at the error.
	for i := range accountsEach {
		clients.Go(func() error { return load.repeat(ctx, db, i+1) })
	}
	return load
}

func (l transfers) repeat(ctx context.Context, db *sql.DB, account int) error {
	const deadlock = 1213
	for ctx.Err() == nil {
		err := transfer(db, account)
		if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == deadlock {
			continue
		}
		if err != nil {
			return err
		}
		select {
		case l.commits <- struct{}{}:
		default:
		}
	}
	return nil
}

func (l transfers) awaitCommit(t *testing.T) {
	select {
	case <-l.commits:
	case <-l.ended:
		t.Fatal("the transfers ended:", l.stop())
	}
}

func transfer(db *sql.DB, account int) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	for _, statement := range []string{
		"UPDATE shop.account SET balance = balance - 1 WHERE id = ?",
		"UPDATE depot.account SET balance = balance + 1 WHERE id = ?",
	} {
		if _, err := tx.Exec(statement, account); err != nil {
			return errors.Join(fmt.Errorf("%s: %w", statement, err), tx.Rollback())
		}
	}
	return tx.Commit()
}
