package participant

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestReaderThatHasEndedGetsNoView(t *testing.T) {
	tenure := (&Participant{life: t.Context()}).newTenure(0)
	ended, open := events.Key{1}, events.Key{2}
	tenure.takeFrame(&nats.Msg{Data: events.Encode(&events.Frame{Key: ended, Op: events.OpEnd})})

	readers := tenure.readers([]events.Key{ended, open})
	require.Len(t, readers, 1)
	require.Equal(t, open, readers[0].key)
	require.NotContains(t, tenure.sessions, ended)
}
