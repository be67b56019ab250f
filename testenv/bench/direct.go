package bench

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

// direct is an ordinary client of MySQL, which keeps a connection to each shard.
type direct struct {
	conns    []*sql.Conn
	xid      string
	strategy func(*direct, context.Context, []branch) error
	// qualify says that conns are one connection, to a gateway.
	qualify bool
	js      jetstream.JetStream

	readOnly bool
	// insertID is the last that a statement gave.
	insertID int64
	branches []branch
	args     []any
}

// branch is a transaction's statements on one shard.
type branch struct {
	conn       *sql.Conn
	statements []lockstep.Statement
	// opening is SQL that shares the first statement's round trip.
	opening string
}

func connectDirect(strategy func(*direct, context.Context, []branch) error) func(context.Context, *site) (client, error) {
	return func(ctx context.Context, s *site) (client, error) {
		d := &direct{xid: "'" + rand.Text() + "'", strategy: strategy, js: s.js}
		for _, pool := range s.pools {
			conn, err := pool.Conn(ctx)
			if err != nil {
				d.close()
				return nil, err
			}
			d.conns = append(d.conns, conn)
		}
		return d, nil
	}
}

func (d *direct) close() {
	for _, conn := range d.conns {
		conn.Close()
	}
}

// commit publishes after the commit, so a crash would lose the messages.
func (d *direct) commit(ctx context.Context, t *transaction) error {
	d.readOnly = t.readOnly
	err := d.strategy(d, ctx, d.split(t))
	for i := 0; err == nil && i < len(t.publish); i++ {
		_, err = d.js.Publish(ctx, t.publish[i].Subject, []byte(t.publish[i].Data))
	}
	return err
}

func (d *direct) split(t *transaction) []branch {
	d.branches = d.branches[:0]
	first := 0
	for i, s := range t.statements {
		if i+1 == len(t.statements) || t.statements[i+1].Shard != s.Shard {
			d.branches = append(d.branches, branch{conn: d.conns[shardIndex(s.Shard)], statements: t.statements[first : i+1]})
			first = i + 1
		}
	}
	return d.branches
}

// commitEach is not atomic: each shard commits on its own.
func (d *direct) commitEach(ctx context.Context, branches []branch) error {
	for i := range branches {
		if err := d.commitTogether(ctx, branches[i:i+1]); err != nil {
			return err
		}
	}
	return nil
}

// commitTogether is for branches that share a connection.
func (d *direct) commitTogether(ctx context.Context, branches []branch) error {
	first, begin := branches[0], "BEGIN"
	if d.readOnly {
		begin = "START TRANSACTION READ ONLY"
	} else if len(branches) == 1 && len(first.statements) == 1 {
		return d.run(ctx, first)
	}
	if err := first.exec(ctx, begin); err != nil {
		return err
	}
	for _, b := range branches {
		if err := d.run(ctx, b); err != nil {
			return errors.Join(err, first.exec(ctx, "ROLLBACK"))
		}
	}
	return first.exec(ctx, "COMMIT")
}

func (d *direct) run(ctx context.Context, b branch) error {
	for i, s := range b.statements {
		count := d.write
		if strings.HasPrefix(s.SQL, "SELECT") {
			count = d.read
		}
		if d.qualify {
			s.SQL = qualified(s)
		}
		if i == 0 {
			s.SQL = b.opening + s.SQL
		}
		rows, err := count(ctx, b.conn, s)
		if err != nil {
			return err
		}
		if uint64(rows) != *s.ExpectRows {
			return errGuard
		}
	}
	return nil
}

func (d *direct) write(ctx context.Context, conn *sql.Conn, s lockstep.Statement) (int64, error) {
	result, err := conn.ExecContext(ctx, s.SQL, d.bind(s.Args)...)
	if err != nil {
		return 0, err
	}
	if id, _ := result.LastInsertId(); id != 0 { // this driver's never fails
		d.insertID = id
	}
	return result.RowsAffected()
}

func (d *direct) read(ctx context.Context, conn *sql.Conn, s lockstep.Statement) (count int64, _ error) {
	rows, err := conn.QueryContext(ctx, s.SQL, d.bind(s.Args)...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	for rows.Next() {
		count++
	}
	return count, rows.Err()
}

func (d *direct) bind(values []lockstep.Value) []any {
	d.args = d.args[:0]
	for _, v := range values {
		switch v.Kind {
		case events.KindInsertID:
			d.args = append(d.args, d.insertID)
		case events.KindNumber:
			n, _ := v.Int64() // the models have no other numbers
			d.args = append(d.args, n)
		default:
			d.args = append(d.args, v.Text)
		}
	}
	return d.args
}

func (b branch) exec(ctx context.Context, sql string) error {
	_, err := b.conn.ExecContext(ctx, sql)
	return err
}
