// Package proxy is a loopback TCP proxy that injects network faults.
package proxy

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"
)

// Proxy forwards connections to a target. Its methods are safe for concurrent use.
type Proxy struct {
	listener net.Listener
	stop     context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	faults   faults
	links    map[*link]struct{}
	triggers []*Armed
	armings  int // counts calls of Arm, so that no trigger matches older bytes
}

// faults is how the network behaves at one moment.
type faults struct {
	target       string
	healed       chan struct{} // nil unless partitioned
	requestDelay time.Duration
	replyDelay   time.Duration
	dropReplies  bool
}

// Start listens on a free loopback port and forwards to target, a host:port.
func Start(target string) (*Proxy, error) {
	if _, _, err := net.SplitHostPort(target); err != nil {
		return nil, fmt.Errorf("proxy: the target must be host:port: %w", err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("proxy: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	p := &Proxy{listener: listener, stop: stop, faults: faults{target: target}, links: map[*link]struct{}{}}
	p.running.Go(func() { p.accept(ctx) })
	return p, nil
}

func (p *Proxy) accept(ctx context.Context) {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			// Running out of file descriptors passes.
			if !sleep(ctx, 10*time.Millisecond) {
				return
			}
			continue
		}
		l := newLink(ctx, p, client)
		p.locked(func() { p.links[l] = struct{}{} })
		p.running.Go(func() {
			l.run()
			p.locked(func() { delete(p.links, l) })
		})
	}
}

// Addr returns the host:port that clients connect to.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Close cuts every connection and stops listening. It waits for the functions
// of triggers, so they must not call it.
func (p *Proxy) Close() {
	p.stop()
	p.listener.Close()
	p.running.Wait()
}

// Retarget sends new connections to another host:port. Open ones stay where
// they are; follow it with Cut to move everyone.
func (p *Proxy) Retarget(target string) { p.locked(func() { p.faults.target = target }) }

// Cut closes every open connection, losing the bytes on their way, and returns
// how many there were. New connections are still accepted.
func (p *Proxy) Cut() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	count := len(p.links)
	for l := range p.links {
		l.cut()
	}
	clear(p.links)
	return count
}

// Partition lets nothing through until Heal: no bytes, no new connections and
// no news of a close. Neither side gets an error.
func (p *Proxy) Partition() {
	p.locked(func() {
		if p.faults.healed == nil {
			p.faults.healed = make(chan struct{})
		}
	})
}

// Heal ends a partition. What was sent meanwhile arrives late, as TCP would
// resend it; call Cut first to lose it.
func (p *Proxy) Heal() {
	p.locked(func() {
		if p.faults.healed != nil {
			close(p.faults.healed)
			p.faults.healed = nil
		}
	})
}

// Delay adds latency to what clients send and to what the target sends.
func (p *Proxy) Delay(requests, replies time.Duration) {
	p.locked(func() { p.faults.requestDelay, p.faults.replyDelay = requests, replies })
}

// DropReplies discards what the target sends while it is on, and still delivers
// what clients send. Turning it off cuts the connections that lost bytes, since
// TCP never delivers a stream with a hole in it.
func (p *Proxy) DropReplies(on bool) {
	p.locked(func() {
		p.faults.dropReplies = on
		for l := range p.links {
			if l.lostBytes && !on {
				l.cut()
			}
		}
	})
}

// dropsReply reports whether to discard a reply on l, and remembers if so.
func (p *Proxy) dropsReply(l *link) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.lostBytes = l.lostBytes || p.faults.dropReplies
	return l.lostBytes
}

func (p *Proxy) current() faults {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.faults
}

func (p *Proxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}
