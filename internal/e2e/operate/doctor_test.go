package operate

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

func TestDoctorOnlyAdvisesOnWhatTheFirstReleaseDidNotNeed(t *testing.T) {
	t.Parallel()
	server, err := mysqld.Start(t.Context(), mysqld.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	own := testenv.Shard{Name: "a", Script: script, Server: server, Schema: "bank"}
	r := newRig(t, testenv.Options{Idle: true, Shards: []testenv.Shard{own, shared(t, "b", true)}})
	r.exec("a", "REVOKE CREATE TEMPORARY TABLES, CREATE ROUTINE, ALTER ROUTINE ON bank.* FROM lockstep")
	require.NoError(t, r.Serve(r.ctx))
	r.connect()
	r.commit(transfer("first", 0))

	report := r.lockstep(0, "doctor")
	assert.Contains(t, report, fmt.Sprintf("shard a at %s: ok\n", server.Addr()))
	assert.Regexp(t, "advice: .*fix: GRANT CREATE TEMPORARY TABLES ON", report)
	assert.Regexp(t, "advice: .*fix: GRANT CREATE ROUTINE, ALTER ROUTINE ON", report)
	assert.Regexp(t, "advice: .*1419; fix: SET (PERSIST|GLOBAL) log_bin_trust_function_creators = 1", report)

	printed, _, _ := strings.Cut(r.lockstep(0, "doctor", "--print-grants"), "-- shard b")
	r.exec("a", printed+"SET GLOBAL log_bin_trust_function_creators = 1")
	assert.NotContains(t, r.lockstep(0, "doctor"), "advice")
}
