package interactive

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/testenv"
)

// Time is counted in presences, of which a coordinator sends ten a second.
func TestAPausedCoordinatorLosesRequestsForASecondAtMost(t *testing.T) {
	t.Parallel()
	b := open(t, setup{soleWriter: true})
	nc, err := b.ConnectAdmin()
	require.NoError(t, err)
	var presences, answers atomic.Int64
	_, err = eventlog.Listen(nc, b.Config.Name.Presence(), func(*events.Presence) { presences.Add(1) })
	require.NoError(t, err)
	pass := func(count int64) {
		from := presences.Load()
		b.until("time has passed", func() bool { return presences.Load() >= from+count })
	}
	const requests = 40
	send := func(inbox string) {
		for i := range requests {
			data, err := events.EncodeIntent(new(lockstep.NewIntent(fmt.Sprint(inbox, i), credit("a", 1))))
			require.NoError(t, err)
			require.NoError(t, nc.PublishRequest(b.Config.Name.Submit(), inbox, data))
		}
	}
	early, err := nc.SubscribeSync("early")
	require.NoError(t, err)
	_, err = nc.Subscribe("late", func(*nats.Msg) { answers.Add(1) })
	require.NoError(t, err)

	link := startProxy(t, b.Config.NATS.Listen)
	b.runWith(testenv.Roles{Coordinator: true}, func(c *testenv.Config) { c.NATS.Listen = link.Addr() })
	defer link.Heal()
	pass(6)
	link.Partition()
	send("early")
	pass(10)
	send("late")
	b.until("each later request is answered, though sent once", func() bool { return answers.Load() == requests })
	answered, _, err := early.Pending()
	require.NoError(t, err)
	require.Less(t, answered, requests, "the paused coordinator had no share")
}
