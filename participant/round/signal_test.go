package round

import (
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

func TestRealErrorsAreNotTakenForSignals(t *testing.T) {
	server := serverIn(t, "")
	s := newSite(t, server)
	// Each session has signalled, so that the count alone cannot tell.
	begin := func(sql string) *shard.Session {
		session, err := s.Server.Session(t.Context(), shard.Rounds)
		require.NoError(t, err)
		session.Limit(0, time.Time{})
		require.NoError(t, session.Exec(sql))
		err = session.Exec("SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213")
		require.True(t, signalled(session, err, 0))
		require.False(t, signalled(session, err, 1))
		return session
	}

	light := begin("XA START 'x'; UPDATE one SET id = id")
	heavy := begin("UPDATE t SET s = 'x'; INSERT INTO t (s) VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	require.NoError(t, heavy.Send([]byte("UPDATE one SET id = id")))
	err := light.Exec("UPDATE t SET s = 'y'")
	require.EqualValues(t, mysql.ER_LOCK_DEADLOCK, wire.Errno(err))
	assert.False(t, signalled(light, err, 0))
	require.NoError(t, light.Discard())
	require.NoError(t, heavy.Discard())

	demoted := begin("SELECT * FROM one")
	require.NoError(t, server.SetReadOnly(t.Context(), true))
	err = demoted.Exec("UPDATE t SET s = 'y'")
	require.EqualValues(t, mysql.ER_OPTION_PREVENTS_STATEMENT, wire.Errno(err))
	assert.False(t, signalled(demoted, err, 0))
}
