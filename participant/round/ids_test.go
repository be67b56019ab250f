package round

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestAnAbortedRoundWaitsForNoID(t *testing.T) {
	ids, aborted, next := &IDs{Keep: time.Hour}, events.Round{GTID: 1}, events.Round{GTID: 1, N: 1}
	ended := make(chan error)
	go func() {
		_, err := ids.await(t.Context(), aborted, source{})
		ended <- err
	}()
	ids.Abandon(aborted)
	require.ErrorIs(t, <-ended, errBusy)

	go ids.Hear(&events.Loans{Round: next, IDs: []events.Loan{{ID: 7}}})
	id, err := ids.await(t.Context(), next, source{})
	require.NoError(t, err)
	require.EqualValues(t, 7, id)
}
