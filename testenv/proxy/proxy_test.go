package proxy_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/proxy"
)

// echo answers each line with itself, and records it in heard first.
type echo struct {
	addr  string
	heard chan string
}

func startEcho(t *testing.T) *echo {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	e := &echo{addr: listener.Addr().String(), heard: make(chan string, 100)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go e.serve(conn)
		}
	}()
	return e
}

func (e *echo) serve(conn net.Conn) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		e.heard <- lines.Text()
		fmt.Fprintln(conn, lines.Text())
	}
}

type client struct {
	*net.TCPConn
	t *testing.T
}

func dial(t *testing.T, p *proxy.Proxy) client {
	t.Helper()
	conn, err := net.Dial("tcp", p.Addr())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return client{conn.(*net.TCPConn), t}
}

func (c client) send(line string) {
	_, err := fmt.Fprintln(c, line)
	require.NoError(c.t, err)
}

func (c client) read(length int, patience time.Duration) (string, error) {
	require.NoError(c.t, c.SetReadDeadline(time.Now().Add(patience)))
	reply := make([]byte, length)
	_, err := io.ReadFull(c, reply)
	return string(reply), err
}

func (c client) expect(line string) {
	c.t.Helper()
	reply, err := c.read(len(line)+1, time.Minute)
	require.NoError(c.t, err)
	require.Equal(c.t, line+"\n", reply)
}

func (c client) expectSilence() {
	c.t.Helper()
	_, err := c.read(1, 30*time.Millisecond)
	require.ErrorIs(c.t, err, os.ErrDeadlineExceeded)
}

func (c client) expectCut() {
	c.t.Helper()
	_, err := c.read(1, time.Minute)
	require.Error(c.t, err)
	require.NotErrorIs(c.t, err, os.ErrDeadlineExceeded)
}

// connect returns a proxy with one client that has been through it to the echo.
func connect(t *testing.T) (*proxy.Proxy, client, *echo) {
	t.Helper()
	e := startEcho(t)
	p, err := proxy.Start(e.addr)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	c := dial(t, p)
	c.send("hello")
	c.expect(<-e.heard)
	return p, c, e
}

func TestForwardsEverythingBeforeAClose(t *testing.T) {
	_, c, _ := connect(t)
	line := string(bytes.Repeat([]byte("0123456789"), 300_000))
	c.send(line)
	require.NoError(t, c.CloseWrite())
	c.expect(line)
	c.expectCut()
}

func TestBadTarget(t *testing.T) {
	_, err := proxy.Start("3306")
	assert.ErrorContains(t, err, "host:port")
}

func TestRetargetAndCut(t *testing.T) {
	p, c, old := connect(t)
	next := startEcho(t)
	p.Retarget(next.addr)
	c.send("still old")
	assert.Equal(t, "still old", <-old.heard)
	c.expect("still old")
	assert.Equal(t, 1, p.Cut())
	c.expectCut()
	dial(t, p).send("new")
	assert.Equal(t, "new", <-next.heard)
}

func TestPartition(t *testing.T) {
	p, c, e := connect(t)
	p.Partition()
	late := dial(t, p)
	for _, c := range []client{c, late} {
		c.send("x")
		c.expectSilence()
	}
	assert.Empty(t, e.heard)
	p.Heal()
	c.expect("x")
	late.expect("x")

	p.Partition()
	c.send("y")
	p.Close()
	c.expectCut()
}

func TestDelay(t *testing.T) {
	const delay = 40 * time.Millisecond
	p, c, e := connect(t)
	p.Delay(delay, 2*delay)
	sent := time.Now()
	c.send("x")
	<-e.heard
	assert.GreaterOrEqual(t, time.Since(sent), delay)
	c.expect("x")
	assert.GreaterOrEqual(t, time.Since(sent), 3*delay)
}

func TestDropReplies(t *testing.T) {
	p, c, e := connect(t)
	idle := dial(t, p)
	p.DropReplies(true)
	c.send("x")
	assert.Equal(t, "x", <-e.heard)
	// The echo's close follows its reply, so the reply has been dropped by then.
	require.NoError(t, c.CloseWrite())
	c.expectCut()
	p.DropReplies(false)
	idle.send("y")
	idle.expect("y")
}
