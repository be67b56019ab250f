package e2e

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// faultyBank reaches shard b through a proxy.
type faultyBank struct {
	*bank
	link *proxy.Proxy
}

func newFaultyBank(t *testing.T, soleWriter bool) faultyBank {
	return openFaultyBank(t, testenv.Options{Shards: sharedShards(t, 2, soleWriter, "")})
}

// newFragileBank gives shard b a server of its own.
func newFragileBank(t *testing.T, soleWriter bool) faultyBank {
	shards := sharedShards(t, 2, soleWriter, "")
	shards[1].Server = startServer(t)
	return openFaultyBank(t, testenv.Options{Shards: shards})
}

func startServer(t *testing.T, flags ...string) *mysqld.Server {
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: flags})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

func startProxy(t *testing.T, target string) *proxy.Proxy {
	link, err := proxy.Start(target)
	require.NoError(t, err)
	t.Cleanup(link.Close)
	return link
}

func openFaultyBank(t *testing.T, opts testenv.Options) faultyBank {
	addr := opts.Shards[1].Server.Addr()
	link := startProxy(t, addr)
	opts.Configure = func(c *testenv.Config) { redirect(c, "b", addr, link.Addr()) }
	return faultyBank{openBank(t, opts), link}
}

func redirect(c *testenv.Config, name, from, to string) {
	shard := c.Shards[name]
	shard.DSN = strings.Replace(shard.DSN, from, to, 1)
	c.Shards[name] = shard
}

// on sets a fault for the next request to shard b that has some text.
func (b faultyBank) on(text string, trigger proxy.Trigger) *proxy.Armed {
	trigger.Match = proxy.Contains(text)
	return b.link.Arm(trigger)
}

func (b *bank) fired(fault *proxy.Armed) {
	b.t.Helper()
	require.NoError(b.t, fault.Wait(b.ctx), "the fault did not fire")
}

// runWith starts roles on a changed copy of the config.
func (b *bank) runWith(roles testenv.Roles, change func(*testenv.Config)) *testenv.Process {
	original := b.Config
	defer func() { b.Config = original }()
	b.Config = new(*original)
	b.Config.Shards = maps.Clone(original.Shards)
	change(b.Config)
	return b.Run(roles)
}

// statusUntil gives the first status of an id that has a code, and some text in its message.
func (b *bank) statusUntil(id string, code events.Code, text string) (outcome lockstep.Outcome) {
	b.t.Helper()
	b.until("the status says "+text, func() bool {
		outcome = b.status(id)
		return outcome.Error != nil && outcome.Error.Code == code && strings.Contains(outcome.Error.Message, text)
	})
	return outcome
}
