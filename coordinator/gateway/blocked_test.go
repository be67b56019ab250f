package gateway

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lockstep/lockstep/events"
)

func TestOnlyError1213LetsStatementsGoOnWithoutTheirTransaction(t *testing.T) {
	s := new(session)
	s.autocommit, s.aborted, s.told = true, events.Retry("a deadlock"), true
	assert.NoError(t, s.proceed())

	s.aborted = failure(1206, "The total number of locks exceeds the lock table size")
	assert.Error(t, s.proceed())
	assert.Error(t, s.proceed())
	s.rollBack("the client rolled back")
	assert.NoError(t, s.proceed())
}
