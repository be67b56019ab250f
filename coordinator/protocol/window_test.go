package protocol

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGroupsSettleNearWhatTheShardsManage(t *testing.T) {
	var w window
	send := func(groups, manageable int) (wasted int) {
		for range groups {
			if w.size() > manageable {
				w.split(w.size())
				wasted++
			} else {
				w.committed(w.size())
			}
		}
		return wasted
	}
	assert.Less(t, send(100, 50), 25)
	assert.InDelta(t, 40, w.size(), 17)
	assert.Zero(t, send(40, maxGroupIntents))
	assert.Equal(t, maxGroupIntents, w.size())
}
