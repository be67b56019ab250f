package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
)

func TestTransfer(t *testing.T) {
	eachWay(t, func(t *testing.T, soleWriter bool) {
		b := newBank(t, soleWriter)
		for i := range 50 {
			outcome := b.commit(transfer(fmt.Sprint("t", i), 1, 2))
			assert.Equal(t, []lockstep.Result{{RowsAffected: 1}, {RowsAffected: 1}}, outcome.Results)
			b.requireMoved(1, 2*(i+1)) // dtm 444
		}
		require.Equal(t, lockstep.Aborted, b.outcome(transfer("broke", 1, 2)).State)
		b.requireMoved(1, 100)
		b.restart()
		require.Equal(t, lockstep.Committed, b.status("t3").State)
	})
}
