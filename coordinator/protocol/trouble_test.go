package protocol

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

func TestTriesAreBoundedUnlessTheShardIsAtFault(t *testing.T) {
	const intentTime = 10 * time.Second
	m := New(time.Unix(1, 0), Config{Writer: 1, Origin: &events.Origin{}, IntentTime: intentTime})
	e := new(entry)
	stall := func(cause *events.Error) {
		f := &flight{lane: events.MainLane, began: m.now, group: &projector.Group{
			Parts: []projector.Part{{Vote: &events.Vote{Stall: events.StallBusy, Cause: cause}}},
		}}
		if e.solo {
			f.lane = events.SoloLane
		}
		m.noteTrouble(e, f)
		m.now = m.now.Add(time.Hour) // an outage in between counts for nothing
	}
	for range 1000 {
		stall(nil)
	}
	require.Zero(t, e.trouble, "deadlocks and waits for a turn do not count")

	full := &events.Error{Code: events.CodeSQL, MySQLErrno: 1114, Message: "full"}
	for tries := 0; e.givenUp == nil; tries++ {
		require.Less(t, tries, 40)
		stall(full)
	}
	require.True(t, e.solo)
	require.GreaterOrEqual(t, e.wasted, intentTime)
	require.EqualValues(t, 1114, e.givenUp.MySQLErrno)

	stall(full)
	require.Zero(t, e.trouble, "a shard that cannot even abort is having an outage")
}
