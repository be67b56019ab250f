package crash

import (
	"encoding/binary"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/proxy"
)

// step is something that a process sends to NATS or to shard a.
type step struct {
	name  string
	mysql bool
	match func(cluster events.Name) func([]byte) bool
}

func statement(name, sql string) step {
	return step{name: name, mysql: true, match: func(events.Name) func([]byte) bool { return proxy.Contains(sql) }}
}

// event is the append of an event of some type that passes a test, if there is one.
func event[E events.Event](name string, tests ...func(E) bool) step {
	wanted := func(e events.Event) bool {
		typed, ok := e.(E)
		return ok && (len(tests) == 0 || tests[0](typed))
	}
	return step{name: name, match: func(cluster events.Name) func([]byte) bool {
		return child.Publishes(cluster.Log(""), func(payload []byte) bool {
			m, err := events.DecodeMessage(events.LogID(binary.BigEndian.Uint64(payload[len("LS"):])), payload)
			return err == nil && slices.ContainsFunc(m.Events, wanted)
		})
	}}
}

func decision(name string, verdict events.Verdict) step {
	return event(name, func(d *events.Decision) bool { return d.Verdict == verdict })
}

var (
	group     = event[*events.Group]("group")
	nextRound = decision("next round", events.NextRound)
	decide    = decision("decision", events.Commit)
	release   = event[*events.Release]("release")
	answer    = step{name: "answer", match: func(cluster events.Name) func([]byte) bool { return proxy.Contains("PUB " + cluster.Outcome("")) }}

	execute  = statement("execute", "INSERT INTO entry")
	vote     = event[*events.Vote]("vote")
	rollback = statement("rollback", "ROLLBACK")
	prepare  = statement("prepare", "XA PREPARE")
	prepared = event[*events.Prepared]("prepared")
	commit   = statement("commit", "COMMIT")
	applied  = event[*events.Applied]("applied")

	takeover = event[*events.Takeover]("takeover")
	fence    = statement("fence", "SET epoch =")
	floor    = event[*events.Floor]("floor")
)

// moment is when a step is interrupted.
type moment string

const (
	before moment = "before"
	after  moment = "after"
)

func (p *process) link(s step) *proxy.Proxy {
	if s.mysql {
		return p.mysql
	}
	return p.nats
}

// killAt kills a process before its step arrives, or once that has been carried
// out and before it hears so. The function given waits until that has happened.
func (r *rig) killAt(p *process, when moment, s step) (killed func()) {
	var err error
	trigger := proxy.Trigger{Match: s.match(r.Config.Name), Action: proxy.LoseReply, After: func() { err = p.Kill() }}
	if when == before {
		trigger.Action = proxy.Drop
	}
	armed := p.link(s).Arm(trigger)
	return func() {
		r.t.Helper()
		require.NoError(r.t, armed.Wait(r.ctx))
		require.NoError(r.t, err)
	}
}

// holdAt keeps a step from arriving until it is released.
func (r *rig) holdAt(p *process, s step) *proxy.Armed {
	held := p.link(s).Arm(proxy.Trigger{Match: s.match(r.Config.Name), Action: proxy.Hold})
	r.t.Cleanup(held.Release)
	return held
}
