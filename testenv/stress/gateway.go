package stress

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

// retryPause keeps clients from spinning while a gateway or a shard is down.
const retryPause = 20 * time.Millisecond

const errnoTableRebuilt = 1412

// passing are the errors that say: it was rolled back, so try again.
var passing = []uint16{
	events.ErrnoRetry, 1205 /* a lock wait timed out */, 1053, /* the gateway is stopping */
	1021, 1026, 1030, 1114, 3675, /* a disk is full */
}

// openGateway adds two pools: one of prepared statements, and one of text.
func (c *cluster) openGateway(addr string) error {
	for _, interpolate := range []bool{false, true} {
		settings, err := mysql.ParseDSN(c.env.GatewayDSN(shardNames[0]))
		if err != nil {
			return err
		}
		settings.Addr, settings.InterpolateParams, settings.Logger = addr, interpolate, &mysql.NopLogger{}
		connector, err := mysql.NewConnector(settings)
		if err != nil {
			return err
		}
		pool := sql.OpenDB(connector)
		pool.SetMaxIdleConns(interactiveClients)
		c.pools = append(c.pools, pool)
	}
	return nil
}

// session is a connection to a gateway. After an error it does nothing more.
type session struct {
	ctx  context.Context
	conn *sql.Conn
	err  error
	// ended is told of each statement.
	ended func(began time.Time, err error)
}

// persist calls try, each time on any gateway, until its session has no error that a fault explains.
func (c *client) persist(ctx context.Context, try func(*session) error) error {
	for ; ctx.Err() == nil; time.Sleep(retryPause) {
		s := &session{ctx: ctx, ended: c.checkKnown}
		if s.conn, s.err = pick(c.rand, c.pools).Conn(ctx); s.err == nil {
			err := try(s)
			if s.close(); err != nil {
				return err
			}
		}
		if refusal, answered := errors.AsType[*mysql.MySQLError](s.err); s.err == nil || answered && !slices.Contains(passing, refusal.Number) {
			return s.err
		}
	}
	return context.Cause(ctx)
}

// repeatIfInDoubt has persist try again after a lone statement that may safely run twice.
func (s *session) repeatIfInDoubt() { s.repeatAfter(events.ErrnoUnknown) }

// endSnapshot has persist try again if DDL rebuilt a table after the snapshot began, since MySQL cannot read it then.
func (s *session) endSnapshot() {
	s.exec("COMMIT")
	s.repeatAfter(errnoTableRebuilt)
}

func (s *session) repeatAfter(errno uint16) {
	if refusal, ok := errors.AsType[*mysql.MySQLError](s.err); ok && refusal.Number == errno {
		s.err = errors.New(refusal.Message)
	}
}

func (s *session) close() {
	for _, reset := range []string{"ROLLBACK", "SET transaction_mode = 'twopc'"} {
		_, _ = s.conn.ExecContext(s.ctx, reset) // if it fails, the pool drops the connection
	}
	s.conn.Close()
}

// discard closes the connection, which the pool would keep.
func (s *session) discard() {
	_ = s.conn.Raw(func(any) error { return driver.ErrBadConn }) // that is the error it gives
}

// all runs statements, and gives the session's error.
func (s *session) all(statements ...string) error {
	for _, statement := range statements {
		s.exec(statement)
	}
	return s.err
}

func (s *session) exec(sql string, args ...any) (affected int64) {
	if s.err != nil {
		return 0
	}
	began := time.Now()
	result, err := s.conn.ExecContext(s.ctx, sql, args...)
	s.ended(began, err)
	if s.err = err; err == nil {
		affected, s.err = result.RowsAffected()
	}
	return affected
}

// read scans a query's one value, and reports whether it has a row.
func (s *session) read(value any, query string, args ...any) (found bool) {
	if s.err != nil {
		return false
	}
	began := time.Now()
	err := s.conn.QueryRowContext(s.ctx, query, args...).Scan(value)
	s.ended(began, err)
	if !errors.Is(err, sql.ErrNoRows) {
		s.err = err
	}
	return err == nil
}

// run gives what an intent would for a statement of the workloads.
func (s *session) run(st lockstep.Statement) (result lockstep.Result) {
	args := make([]any, len(st.Args))
	for i, arg := range st.Args {
		if args[i] = arg.Text; arg.Kind == events.KindNumber {
			args[i], _ = arg.Int64() // the workloads have no other numbers
		}
	}
	var value string
	if s.exec("USE " + st.Shard); writes(st) {
		result.RowsAffected = uint64(s.exec(st.SQL, args...))
	} else if s.read(&value, st.SQL, args...) {
		result.Rows = [][]lockstep.Value{{lockstep.String(value)}}
	}
	return result
}

func writes(st lockstep.Statement) bool { return st.SQL != readList }
