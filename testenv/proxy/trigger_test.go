package proxy_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv/proxy"
)

var commit = proxy.Contains("COMMIT")

func TestHeldBytesLandAfterTheClientLeaves(t *testing.T) {
	p, c, e := connect(t)
	armed := p.Arm(proxy.Trigger{Match: commit, Action: proxy.Hold})
	c.send("COMMIT first")
	require.NoError(t, armed.Wait(t.Context()))
	c.Close()
	dial(t, p).send("COMMIT second")
	assert.Equal(t, "COMMIT second", <-e.heard)
	armed.Release()
	assert.Equal(t, "COMMIT first", <-e.heard)
}

func TestDrop(t *testing.T) {
	p, c, e := connect(t)
	armed := p.Arm(proxy.Trigger{Match: commit, Action: proxy.Drop})
	c.send("UPDATE")
	c.expect(<-e.heard)
	c.send("COMMIT")
	c.expectCut()
	require.NoError(t, armed.Wait(t.Context()))
	assert.Empty(t, e.heard)
}

func TestLoseReplyOfARequestInPieces(t *testing.T) {
	p, c, e := connect(t)
	seen := make(chan struct{}, 10)
	armed := p.Arm(proxy.Trigger{Action: proxy.LoseReply, Match: func(request []byte) bool {
		seen <- struct{}{}
		return commit(request)
	}})
	fmt.Fprint(c, "COM")
	<-seen
	c.send("MIT")
	require.NoError(t, armed.Wait(t.Context()))
	assert.Len(t, e.heard, 1)
	c.expectCut()
}

func TestFunctionsRunAroundForwarding(t *testing.T) {
	p, c, e := connect(t)
	heard, proceed := make(chan string), make(chan struct{})
	armed := p.Arm(proxy.Trigger{
		Before: func() { e.heard <- "before" },
		After: func() {
			heard <- <-e.heard + " " + <-e.heard
			<-proceed
		},
	})
	c.send("COMMIT")
	assert.Equal(t, "before COMMIT", <-heard)
	c.expectSilence()
	close(proceed)
	c.expect("COMMIT")
	require.NoError(t, armed.Wait(t.Context()))
}

func TestReleasedTriggerNeverFires(t *testing.T) {
	p, c, _ := connect(t)
	armed := p.Arm(proxy.Trigger{Action: proxy.Drop})
	armed.Release()
	c.send("COMMIT")
	c.expect("COMMIT")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorContains(t, armed.Wait(ctx), "did not fire")
}
