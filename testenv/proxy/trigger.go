package proxy

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
)

// Action is what a Trigger does with the bytes that match.
type Action int

const (
	// Forward delivers them.
	Forward Action = iota
	// Hold keeps them, and all that follows on their connection, until Release.
	// They are then delivered even if the client has left.
	Hold
	// Drop discards them and cuts their connection.
	Drop
	// LoseReply delivers them, waits for the next bytes from the target,
	// discards those and cuts the connection.
	LoseReply
)

// Trigger is a fault that happens once, when a client sends certain bytes.
type Trigger struct {
	// Match is given what a client has sent since the target last answered it (at
	// least the last 64 KiB), so a request that arrives in pieces still matches;
	// the Action applies to the last piece. Match must not call the Proxy or keep
	// the bytes. If nil, anything matches.
	Match  func(request []byte) bool
	Action Action
	// Before, if set, runs before the target can have the bytes.
	Before func()
	// After, if set, runs once they are delivered or dropped, or with LoseReply
	// once the target has answered. The client hears nothing until it returns.
	After func()
}

// Contains returns a Match for requests that contain text.
func Contains(text string) func([]byte) bool {
	return func(request []byte) bool { return bytes.Contains(request, []byte(text)) }
}

// Armed is a Trigger that has been set.
type Armed struct {
	trigger  Trigger
	proxy    *Proxy
	fired    chan struct{}
	released chan struct{}
	release  sync.Once
}

// Arm sets a trigger for what clients send from now on. Of several that match
// the same bytes, only the first armed fires.
func (p *Proxy) Arm(trigger Trigger) *Armed {
	a := &Armed{trigger: trigger, proxy: p, fired: make(chan struct{}), released: make(chan struct{})}
	p.locked(func() {
		p.triggers = append(p.triggers, a)
		p.armings++
	})
	return a
}

// Fired is closed once the fault has happened: when the bytes are being held,
// or for the other actions when After has returned.
func (a *Armed) Fired() <-chan struct{} { return a.fired }

// Wait waits for Fired.
func (a *Armed) Wait(ctx context.Context) error {
	select {
	case <-a.fired:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("proxy: the trigger did not fire: %w", ctx.Err())
	}
}

// Release lets held bytes go. If the trigger has not matched yet, it never will.
func (a *Armed) Release() {
	a.proxy.locked(func() {
		a.proxy.triggers = slices.DeleteFunc(a.proxy.triggers, func(other *Armed) bool { return other == a })
	})
	a.release.Do(func() { close(a.released) })
}

// matchTrigger disarms and returns the trigger that data sets off, if any.
func (l *link) matchTrigger(data []byte) *Armed {
	p := l.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.triggers) == 0 {
		return nil
	}
	if l.replied.Swap(false) || l.armings != p.armings {
		l.request, l.armings = nil, p.armings
	}
	l.request = append(l.request[max(0, len(l.request)-readSize):], data...)
	for i, a := range p.triggers {
		if a.trigger.Match == nil || a.trigger.Match(l.request) {
			p.triggers, l.request = slices.Delete(p.triggers, i, i+1), nil
			return a
		}
	}
	return nil
}

// spring carries out the trigger, and reports whether the client may send more.
func (a *Armed) spring(l *link, data []byte) bool {
	call(a.trigger.Before)
	if a.trigger.Action == Hold && !a.hold(l.ctx) {
		return false
	}
	l.replying.Lock()
	defer l.replying.Unlock()
	if a.trigger.Action == Drop {
		a.finish()
		l.cut()
		return false
	}
	delivered := l.write(l.server, data)
	if a.trigger.Action == LoseReply {
		l.loseReply = a
	} else {
		a.finish()
	}
	return delivered
}

func (a *Armed) hold(ctx context.Context) (released bool) {
	close(a.fired)
	select {
	case <-a.released:
		return true
	case <-ctx.Done():
		return false
	}
}

func (a *Armed) finish() {
	call(a.trigger.After)
	if a.trigger.Action != Hold {
		close(a.fired)
	}
}

func call(f func()) {
	if f != nil {
		f()
	}
}
