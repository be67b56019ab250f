package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

func TestAQueuedIntentsRejectionIsItsStatus(t *testing.T) {
	t.Parallel()
	b := newBank(t, true)
	nc := b.nats()
	causes := map[string]string{
		"no-shard":  `"statements": [{"shard": "z", "sql": "SELECT 1"}]`,
		"no-table":  `"statements": [{"shard": "a", "sql": "DELETE FROM nowhere"}]`,
		"no-field":  `"statements": [{"shard": "a", "sql": "SELECT 1"}], "colour": "red"`,
		"no-reader": `"statements": [{"shard": "a", "sql": "SELECT 1"}], "publish": [{"subject": "unheard", "data": 1}]`,
	}
	rejections := map[string]string{}
	for id, body := range causes {
		intent := fmt.Sprintf(`{"id": %q, %s}`, id, body)
		rejections[id] = b.request(nc, "lockstep.submit", intent)
		require.Contains(t, rejections[id], `"rejected"`)
		require.Equal(t, lockstep.Unknown, b.status(id).State, "whoever sent a request has had its answer")
		require.NotContains(t, b.request(nc, "lockstep.intents", intent), "error")
		b.statusUntil(id, events.CodeInvalid, "")
	}

	b.restart()
	b.connect()
	nc = b.nats()
	for id, rejection := range rejections {
		assert.JSONEq(t, rejection, b.request(nc, "lockstep.status", fmt.Sprintf(`{"id": %q}`, id)))
		b.commit(transfer(id, 1, 1))
		assert.Equal(t, lockstep.Committed, b.status(id).State)
	}
}
