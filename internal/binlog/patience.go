package binlog

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/internal/timing"
)

// silence is how long a server may give no sign of life before it counts as gone.
const silence = timing.Absence

// dialer makes connections that wait for as long as the server works for them.
//
// A server says nothing while it waits for a metadata lock, or reads a huge
// event from its disk. So a connection that has been silent asks, over another
// one, what its thread is doing. It fails if the server does not answer that
// either, or has no such thread, or believes that it has answered already.
type dialer struct {
	silence time.Duration
	// probes keeps no idle connection, and has plain time limits.
	probes *sql.DB
}

func newDialer(config *mysql.Config) (*dialer, error) {
	config = config.Clone()
	config.Timeout, config.ReadTimeout, config.WriteTimeout = silence, silence, silence
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	d := &dialer{silence: silence, probes: sql.OpenDB(connector)}
	d.probes.SetMaxIdleConns(0)
	d.probes.SetMaxOpenConns(1)
	return d, nil
}

func (d *dialer) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: d.silence}).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancel(context.Background())
	return &patientConn{Conn: conn, dialer: d, life: life, end: end}, nil
}

const workingSQL = `SELECT COUNT(*) > 0 FROM information_schema.processlist WHERE id = ? AND command <> 'Sleep'
	AND COALESCE(state, '') NOT REGEXP 'sent all binlog|to client|from client|to net|from net'`

func (d *dialer) working(ctx context.Context, thread uint32) bool {
	var working bool
	err := d.probes.QueryRowContext(ctx, workingSQL, thread).Scan(&working)
	return err == nil && working
}

type patientConn struct {
	net.Conn
	dialer *dialer
	// thread is the server's id for the connection, once it has greeted.
	thread  uint32
	greeted bool
	// life ends with Close, and takes a probe with it.
	life context.Context
	end  context.CancelFunc
}

func (c *patientConn) Read(p []byte) (int, error) {
	// The answer may come while the probe is under way, so a failed probe is followed by a last read.
	for wait, last := c.dialer.silence, false; ; {
		n, err := c.readWithin(wait, p)
		if n > 0 && !c.greeted {
			c.thread, c.greeted = threadOf(p[:n]), true
		}
		if last || !c.greeted || !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if !c.dialer.working(c.life, c.thread) {
			wait, last = c.dialer.silence/10, true
		}
	}
}

func (c *patientConn) readWithin(wait time.Duration, p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return 0, err
	}
	defer c.SetReadDeadline(time.Time{}) //nolint:errcheck // The next read finds a closed connection too.
	return c.Conn.Read(p)
}

// threadOf reads a greeting: a packet's header, the protocol, the server's version and the thread.
func threadOf(greeting []byte) uint32 {
	const header = 4 + 1
	_, rest, _ := bytes.Cut(greeting[min(header, len(greeting)):], []byte{0})
	if len(rest) < 4 {
		return 0
	}
	return binary.LittleEndian.Uint32(rest)
}

// SyscallConn lets the driver see that an idle connection was closed.
func (c *patientConn) SyscallConn() (syscall.RawConn, error) {
	return c.Conn.(syscall.Conn).SyscallConn()
}

func (c *patientConn) Close() error {
	c.end()
	return c.Conn.Close()
}
