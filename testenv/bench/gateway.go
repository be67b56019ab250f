package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

// connectProxy gives an ordinary client of MySQL, whose one connection reaches every shard.
func connectProxy(ctx context.Context, s *site) (*direct, error) {
	conn, err := s.proxy.Conn(ctx)
	if err != nil {
		return nil, err
	}
	return &direct{conns: slices.Repeat([]*sql.Conn{conn}, len(s.pools)), strategy: (*direct).commitTogether, qualify: true}, nil
}

func connectGateway(ctx context.Context, s *site, mode events.Mode) (*direct, error) {
	d, err := connectProxy(ctx, s)
	if err != nil {
		return nil, err
	}
	if _, err = d.conns[0].ExecContext(ctx, "SET transaction_mode = '"+string(mode)+"'"); err != nil {
		d.close()
	}
	return d, err
}

// qualified names the shard of a statement's table. The models' statements have one table at most.
func qualified(s lockstep.Statement) string {
	for _, word := range []string{"UPDATE ", "INTO ", "FROM "} {
		if before, after, found := strings.Cut(s.SQL, word); found {
			return before + word + s.Shard + "." + after
		}
	}
	return s.SQL
}

// duel runs each transfer twice at once, in opposite orders, so that the two
// deadlock across shards. Its time is that of the whole: BEGIN to the winner's COMMIT.
type duel struct{ older, younger *direct }

func connectDuel(ctx context.Context, s *site, mode events.Mode) (_ client, err error) {
	d := new(duel)
	if d.older, err = connectGateway(ctx, s, mode); err != nil {
		return nil, err
	}
	if d.younger, err = connectGateway(ctx, s, mode); err != nil {
		d.older.close()
	}
	return d, err
}

func (d *duel) close() { d.older.close(); d.younger.close() }

func (d *duel) commit(ctx context.Context, t *transaction) error {
	older, younger := d.older.split(t), d.younger.split(t)
	if err := errors.Join(older[0].exec(ctx, "BEGIN"), d.older.run(ctx, older[0]), younger[1].exec(ctx, "BEGIN"), d.younger.run(ctx, younger[1])); err != nil {
		return err
	}
	lost := make(chan error, 1)
	go func() { lost <- d.younger.run(ctx, younger[0]) }()
	won, loss := d.older.run(ctx, older[1]), <-lost
	if victim, ok := errors.AsType[*mysql.MySQLError](loss); won != nil || !ok || victim.Number != events.ErrnoRetry {
		return fmt.Errorf("the younger transaction was not the one victim: %w", errors.Join(won, loss))
	}
	return older[0].exec(ctx, "COMMIT")
}
