// Package wire is a MySQL connection that reports each statement of a batch as
// it ends. The drivers give up on a batch at its first error, cannot tell a slow
// statement from a long batch, and drop the count of matched rows.
package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"
	driver "github.com/go-sql-driver/mysql"
)

var (
	// ErrIdle means that the server sent nothing for longer than Limit allows.
	ErrIdle = errors.New("the server did not answer in time")
	// ErrLate means that Limit's deadline has passed.
	ErrLate = errors.New("the server did not finish in time")
	// ErrRowTooLarge means that a row is larger than LimitRows allows.
	ErrRowTooLarge = errors.New("a row is too large")
)

const (
	writeBuffer = 4 << 10
	// maxKeptBuffer keeps one large packet from costing memory for a connection's life.
	maxKeptBuffer = 1 << 20
)

// Conn is one connection. Only Close, Abort, Closed and Wait may be called while it is in use. After
// any error but a *mysql.MyError, it is of no more use.
type Conn struct {
	conn             *client.Conn
	socket           *socket
	in, out          []byte
	status, warnings uint16
}

// Dial connects to addr with the account, schema and TLS settings of a DSN.
func Dial(ctx context.Context, dsn *driver.Config, addr string, capabilities ...uint32) (*Conn, error) {
	c := &Conn{socket: new(socket)}
	stop := func() bool { return true }
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		c.socket.Conn, stop = conn, context.AfterFunc(ctx, func() { conn.Close() })
		return c.socket, nil
	}
	var err error
	c.conn, err = client.ConnectWithDialer(ctx, dsn.Net, addr, dsn.User, dsn.Passwd, dsn.DBName, dial, func(conn *client.Conn) error {
		return configure(conn, dsn, addr, capabilities)
	})
	if !stop() {
		return nil, fmt.Errorf("%w: %w", ErrLate, ctx.Err())
	}
	if err != nil && dsn.TLS != nil && dsn.AllowFallbackToPlaintext {
		plain := dsn.Clone()
		plain.TLS = nil
		return Dial(ctx, plain, addr, capabilities...)
	}
	if err == nil {
		c.conn.EnableWriteBuffering(writeBuffer)
	}
	return c, err
}

func configure(conn *client.Conn, dsn *driver.Config, addr string, capabilities []uint32) error {
	for _, capability := range capabilities {
		if err := conn.SetCapability(capability); err != nil {
			return err
		}
	}
	conn.UnsetCapability(mysql.CLIENT_QUERY_ATTRIBUTES)
	conn.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF)
	if dsn.TLS != nil {
		config := dsn.TLS.Clone()
		if addr != dsn.Addr {
			config.ServerName, _, _ = net.SplitHostPort(addr)
		}
		conn.SetTLSConfig(config)
	}
	return errors.Join(
		conn.SetCapability(mysql.CLIENT_MULTI_STATEMENTS),
		conn.SetCapability(mysql.CLIENT_MULTI_RESULTS),
		conn.SetCollation("utf8mb4_general_ci"))
}

// Close closes the socket. A statement that is running goes on, and keeps its locks.
func (c *Conn) Close() { c.Abort(nil) }

// Abort is Close, with the error that the connection's user is to get.
func (c *Conn) Abort(cause error) { c.socket.abort(cause) }

// Closed reports whether Close or Abort has been called.
func (c *Conn) Closed() bool { return c.socket.closed.Load() != nil }

// Wait names the wait for the server that is under way, or gives 0. Each byte that moves ends one.
func (c *Conn) Wait() uint64 {
	moves := c.socket.moves.Load()
	return moves * (moves % 2)
}

// Limit bounds each wait for the server, and all of them. Zero is no bound.
func (c *Conn) Limit(idle time.Duration, deadline time.Time) {
	c.socket.idle, c.socket.deadline = idle, deadline
}

// LimitRows bounds the bytes of one row. Zero is no bound.
func (c *Conn) LimitRows(bytes int) { c.conn.MaxAllowedPacket = bytes }

// InTransaction reports whether a transaction was open after the last statement that passed.
func (c *Conn) InTransaction() bool { return c.status&mysql.SERVER_STATUS_IN_TRANS != 0 }

// More reports whether the batch has more replies to read.
func (c *Conn) More() bool { return c.status&mysql.SERVER_MORE_RESULTS_EXISTS != 0 }

// Send starts a batch: statements with semicolons between them. The server
// stops at the first that fails.
func (c *Conn) Send(sql []byte) error { return c.command(mysql.COM_QUERY, sql) }

// Ping asks for nothing but InTransaction.
func (c *Conn) Ping() error {
	if err := c.command(mysql.COM_PING, nil); err != nil {
		return err
	}
	_, err := c.Next()
	return err
}

func (c *Conn) command(command byte, body []byte) error {
	c.conn.ResetSequence()
	if err := c.write(append(append(c.packet(), command), body...)); err != nil {
		return err
	}
	return c.explain(c.conn.Flush())
}

// packet starts a packet, with room for its header.
func (c *Conn) packet() []byte { return append(c.out[:0], 0, 0, 0, 0) }

// write buffers a packet. The next read sends it.
func (c *Conn) write(packet []byte) error {
	if cap(packet) <= maxKeptBuffer {
		c.out = packet
	}
	return c.explain(c.conn.WritePacket(packet))
}

// read gives the next packet, which lasts until the next read.
func (c *Conn) read() ([]byte, error) {
	data, err := c.conn.ReadPacketReuseMem(c.in[:0])
	switch {
	case err != nil:
		return nil, c.explain(err)
	case len(data) == 0:
		return nil, mysql.ErrMalformPacket
	case data[0] == mysql.ERR_HEADER:
		c.status &^= mysql.SERVER_MORE_RESULTS_EXISTS
		return nil, c.conn.HandleErrorPacket(append([]byte(nil), data...))
	}
	if cap(data) <= maxKeptBuffer {
		c.in = data
	}
	return data, nil
}

// explain restores the cause, which the library turns into text.
func (c *Conn) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case c.socket.failure != nil:
		return c.socket.failure
	case errors.Is(err, packet.ErrPacketTooLarge):
		return ErrRowTooLarge
	}
	return err
}
