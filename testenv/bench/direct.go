package bench

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

// direct is an ordinary client of MySQL, which keeps a connection to each shard.
type direct struct {
	conns    []*sql.Conn
	xid      string
	strategy func(*direct, context.Context, []branch) error

	branches []branch
	args     []any
}

// branch is a transaction's statements on one shard.
type branch struct {
	conn       *sql.Conn
	statements []lockstep.Statement
}

func connectDirect(strategy func(*direct, context.Context, []branch) error) func(context.Context, *site) (client, error) {
	return func(ctx context.Context, s *site) (client, error) {
		d := &direct{xid: "'" + rand.Text() + "'", strategy: strategy}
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

func (d *direct) commit(ctx context.Context, t *transaction) error {
	d.branches = d.branches[:0]
	first := 0
	for i, s := range t.statements {
		if i+1 == len(t.statements) || t.statements[i+1].Shard != s.Shard {
			d.branches = append(d.branches, branch{d.conns[shardIndex(s.Shard)], t.statements[first : i+1]})
			first = i + 1
		}
	}
	return d.strategy(d, ctx, d.branches)
}

// commitEach is not atomic: each shard commits on its own.
func (d *direct) commitEach(ctx context.Context, branches []branch) error {
	for _, b := range branches {
		if err := d.commitOne(ctx, b); err != nil {
			return err
		}
	}
	return nil
}

func (d *direct) commitOne(ctx context.Context, b branch) error {
	if len(b.statements) == 1 {
		return d.run(ctx, b)
	}
	if err := b.exec(ctx, "BEGIN"); err != nil {
		return err
	}
	if err := d.run(ctx, b); err != nil {
		return errors.Join(err, b.exec(ctx, "ROLLBACK"))
	}
	return b.exec(ctx, "COMMIT")
}

// commitXA keeps no log of its decision, so a crash would leave branches in doubt.
func (d *direct) commitXA(ctx context.Context, branches []branch) error {
	if len(branches) == 1 {
		return d.commitOne(ctx, branches[0])
	}
	for i, b := range branches {
		if err := d.prepare(ctx, b); err != nil {
			return errors.Join(err, d.finish(ctx, "XA ROLLBACK ", branches[:i+1]))
		}
	}
	return d.finish(ctx, "XA COMMIT ", branches)
}

func (d *direct) prepare(ctx context.Context, b branch) error {
	if err := b.exec(ctx, "XA START "+d.xid); err != nil {
		return err
	}
	if err := errors.Join(d.run(ctx, b), b.exec(ctx, "XA END "+d.xid)); err != nil {
		return err
	}
	return b.exec(ctx, "XA PREPARE "+d.xid)
}

func (d *direct) finish(ctx context.Context, verb string, branches []branch) (err error) {
	for _, b := range branches {
		err = errors.Join(err, b.exec(ctx, verb+d.xid))
	}
	return err
}

func (d *direct) run(ctx context.Context, b branch) error {
	for _, s := range b.statements {
		result, err := b.conn.ExecContext(ctx, s.SQL, d.bind(s.Args)...)
		if err != nil {
			return err
		}
		if rows, _ := result.RowsAffected(); rows == 0 && !strings.HasPrefix(s.SQL, "SELECT") { // this driver's never fails
			return errGuard
		}
	}
	return nil
}

func (d *direct) bind(values []lockstep.Value) []any {
	d.args = d.args[:0]
	for _, v := range values {
		if v.Kind == events.KindNumber {
			n, _ := v.Int64() // the models have no other numbers
			d.args = append(d.args, n)
		} else {
			d.args = append(d.args, v.Text)
		}
	}
	return d.args
}

func (b branch) exec(ctx context.Context, sql string) error {
	_, err := b.conn.ExecContext(ctx, sql)
	return err
}
