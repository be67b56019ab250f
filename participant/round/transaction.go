package round

import (
	"errors"

	"github.com/lockstep/lockstep/participant/shard"
)

// Transaction is a round that has run, and waits for its decision. After any
// error it may be lost. A nil Transaction has been rolled back.
type Transaction struct {
	session *shard.Session
	// open is false if the round touched no table.
	open bool
	// xid is set if the transaction is an XA branch.
	xid      string
	prepared bool
}

// Written lists the tables that a commit may change.
func (t *Transaction) Written() []string { return t.session.Written() }

// Ping fails unless the transaction still holds its locks.
func (t *Transaction) Ping() error {
	if t == nil {
		return nil
	}
	if err := t.session.Ping(); err != nil {
		return err
	}
	if t.open && !t.session.InTransaction() {
		return errRolledBack
	}
	return nil
}

// Prepare makes an XA branch's write locks outlive a crash.
func (t *Transaction) Prepare() error {
	t.prepared = true
	return t.session.Exec("XA END " + t.xid + "; XA PREPARE " + t.xid)
}

// Commit commits the transaction.
func (t *Transaction) Commit() error {
	if t == nil {
		return errors.New("the log commits a round that the shard has rolled back")
	}
	return t.end(t.commitSQL())
}

func (t *Transaction) commitSQL() string {
	switch {
	case t.prepared:
		return "XA COMMIT " + t.xid
	case t.xid != "":
		return "XA END " + t.xid + "; XA COMMIT " + t.xid + " ONE PHASE"
	}
	return "COMMIT"
}

// Rollback rolls the transaction back.
func (t *Transaction) Rollback() error {
	if t == nil {
		return nil
	}
	return t.end(t.rollbackSQL())
}

func (t *Transaction) rollbackSQL() string {
	switch {
	case t.prepared:
		return "XA ROLLBACK " + t.xid
	case t.xid != "":
		return "XA END " + t.xid + "; XA ROLLBACK " + t.xid
	}
	return "ROLLBACK"
}

func (t *Transaction) end(sql string) error {
	if err := t.session.Exec(sql); err != nil {
		return err
	}
	t.session.Release()
	return nil
}
