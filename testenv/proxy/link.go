package proxy

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	readSize = 64 << 10
	// queueLength bounds the reads on their way in one direction.
	queueLength = 256
)

// link is one client's connection and its counterpart to the target.
type link struct {
	proxy          *Proxy
	ctx            context.Context
	cancel         context.CancelFunc
	client, server net.Conn

	lostBytes bool        // guarded by proxy.mu
	replied   atomic.Bool // the target has sent something since the client last did
	request   []byte      // what triggers are matched against
	armings   int         // proxy.armings when request began

	replying  sync.Mutex // held to keep replies back
	loseReply *Armed     // guarded by replying
}

// chunk is one read, or the end of the stream if data is nil.
type chunk struct {
	data []byte
	due  time.Time
}

func newLink(ctx context.Context, p *Proxy, client net.Conn) *link {
	ctx, cancel := context.WithCancel(ctx)
	return &link{proxy: p, ctx: ctx, cancel: cancel, client: client}
}

func (l *link) cut() {
	l.cancel()
	l.client.Close()
}

func (l *link) run() {
	defer l.cut()
	if !l.awaitHealed() {
		return
	}
	server, err := new(net.Dialer).DialContext(l.ctx, "tcp", l.proxy.current().target)
	if err != nil {
		return
	}
	l.server = server
	l.proxy.running.Go(func() {
		<-l.ctx.Done()
		l.client.Close()
		server.Close()
	})
	// The directions end separately, so that a request can land after its client has left.
	var directions sync.WaitGroup
	directions.Go(func() {
		l.pump(l.client, server, func(f faults) time.Duration { return f.requestDelay }, l.deliverRequest)
	})
	l.pump(server, l.client, func(f faults) time.Duration { return f.replyDelay }, l.deliverReply)
	directions.Wait()
}

// pump carries one direction, until it ends or deliver reports false.
func (l *link) pump(from, to net.Conn, delay func(faults) time.Duration, deliver func([]byte) bool) {
	queue := make(chan chunk, queueLength)
	l.proxy.running.Go(func() { l.read(from, queue, delay) })
	for c := range queue {
		if !sleep(l.ctx, time.Until(c.due)) || !l.awaitHealed() {
			return
		}
		if c.data == nil {
			_ = to.(*net.TCPConn).CloseWrite() // It fails only if the peer has left already.
			return
		}
		if !deliver(c.data) {
			return
		}
	}
}

// read runs ahead of delivery, so that a delay adds latency without adding up.
func (l *link) read(from net.Conn, queue chan<- chunk, delay func(faults) time.Duration) {
	defer close(queue)
	buffer := make([]byte, readSize)
	for {
		n, err := from.Read(buffer)
		c := chunk{due: time.Now().Add(delay(l.proxy.current()))}
		if err == nil {
			c.data = bytes.Clone(buffer[:n])
		}
		select {
		case queue <- c:
		case <-l.ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

func (l *link) deliverRequest(data []byte) bool {
	if trigger := l.matchTrigger(data); trigger != nil {
		return trigger.spring(l, data)
	}
	return l.write(l.server, data)
}

func (l *link) deliverReply(data []byte) bool {
	l.replying.Lock()
	trigger := l.loseReply
	l.replying.Unlock()
	if trigger != nil {
		trigger.finish()
		l.cut()
		return false
	}
	l.replied.Store(true)
	return l.proxy.dropsReply(l) || l.write(l.client, data)
}

// write checks for faults again, as a trigger's function may have just caused one.
func (l *link) write(to net.Conn, data []byte) bool {
	if !l.awaitHealed() {
		return false
	}
	_, err := to.Write(data)
	return err == nil
}

// awaitHealed waits out any partition, and reports whether the link is still uncut.
func (l *link) awaitHealed() bool {
	if healed := l.proxy.current().healed; healed != nil {
		select {
		case <-healed:
		case <-l.ctx.Done():
		}
	}
	return l.ctx.Err() == nil
}

// sleep reports false if the context ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
