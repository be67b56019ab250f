package shard

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/participant/wire"
)

const (
	// maxStatements is how many of clients' prepared statements a connection keeps, if the budget allows.
	maxStatements = 64
	// maxKeptSQL is the longest that is kept past the next one.
	maxKeptSQL = 64 << 10
)

// statement is one that is prepared on a connection, for any client with the same settings.
type statement struct {
	id, sql  string
	settings []events.Setting
	// types are those of its first execution. The server lets them shape later ones, so
	// other types get a statement of their own, and no client sees a trace of another.
	types string
	// fleeting says that it must not be used again.
	fleeting bool
}

// Prepared gives the id of a statement that fits a query, or "" if that has yet to be prepared.
func (c *Session) Prepared(q *events.Query) string {
	types := q.ParamTypes()
	for i, st := range slices.Backward(c.statements) {
		if st.sql == q.SQL && (st.types == types || st.types == "") && !st.fleeting && slices.Equal(st.settings, c.applied) {
			st.types = types
			c.statements = append(slices.Delete(c.statements, i, i+1), st)
			return st.id
		}
	}
	return ""
}

// Prepare prepares a query, and passes the reply on. With fleeting, it is for one use only.
func (c *Session) Prepare(q *events.Query, fleeting bool, to relay.Client) (string, error) {
	err := c.closeStatements(func(_ int, st *statement) bool { return st.fleeting || st.sql == q.SQL && st.types == "" })
	if err == nil && (len(c.statements) == maxStatements || !c.mayPrepare()) {
		_, err = c.freeStatement()
	}
	if err != nil {
		return "", err
	}
	var id uint32
	err = c.WithRoom(func() (err error) {
		id, err = c.Conn.Prepare(q.SQL, to)
		return err
	})
	if err != nil {
		return "", err
	}
	st := &statement{id: wire.StatementID(id), settings: c.applied, fleeting: fleeting || len(q.SQL) > maxKeptSQL}
	if !st.fleeting {
		st.sql, st.types = q.SQL, q.ParamTypes()
	}
	c.statements = append(c.statements, st)
	c.notePrepared(1)
	return st.id, nil
}

// Retire keeps a statement from being used again.
func (c *Session) Retire(id string) {
	for _, st := range c.statements {
		st.fleeting = st.fleeting || st.id == id
	}
}

func (c *Session) closeStatements(closes func(int, *statement) bool) error {
	var kept []*statement
	for i, st := range c.statements {
		if !closes(i, st) {
			kept = append(kept, st)
		} else if _, err := c.Queue(mysql.COM_STMT_CLOSE, st.id); err != nil {
			return err
		}
	}
	c.notePrepared(len(kept) - len(c.statements))
	c.statements = kept
	return nil
}
