package round

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/projector"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const (
	berlin = "CET-1CEST,M3.5.0,M10.5.0/3"
	tokyo  = "JST-9"
	// winter is in January 2027, and spring is when that year's summer time begins in Berlin.
	winter, spring = 1_800_000_000, 1_806_195_600

	firstRow = "INSERT INTO t VALUES (1, '', NULL, FROM_UNIXTIME(1815000000))"
	stamped  = `CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, s TEXT, dt DATETIME(6) NULL,
	ts TIMESTAMP(6) NULL DEFAULT CURRENT_TIMESTAMP(6) ON UPDATE CURRENT_TIMESTAMP(6));
` + firstRow + `;
CREATE TABLE daily (id INT PRIMARY KEY, ts TIMESTAMP NULL, day DATE AS (DATE(ts)) STORED);
INSERT INTO daily (id) VALUES (1);
CREATE TABLE one (id INT PRIMARY KEY);
INSERT INTO one VALUES (1);
CREATE VIEW summer AS SELECT FROM_UNIXTIME(1815000000) x;
CREATE FUNCTION twice(n INT) RETURNS INT DETERMINISTIC RETURN 2 * n;`
	stampedRows = "SELECT id, s, dt, UNIX_TIMESTAMP(ts) FROM t ORDER BY id"
)

// site is a shard with the tables of stamped.
type site struct {
	*Executor
	t *testing.T
}

func serverIn(t *testing.T, zone string) *mysqld.Server {
	server, err := mysqld.Start(t.Context(), mysqld.Options{Zone: zone})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

func newSite(t *testing.T, server *mysqld.Server) site {
	schema := server.Schema(t, stamped)
	opened, err := shard.Open(t.Context(), shard.Options{
		Cluster: "lockstep", Name: "a", Log: 1, LockWait: time.Minute,
		Config: config.Shard{DSN: server.DSN(schema), SoleWriter: true},
	})
	require.NoError(t, err)
	t.Cleanup(opened.Close)
	_, err = opened.Fence(t.Context(), 1, 0)
	require.NoError(t, err)
	return site{&Executor{Server: opened, IntentTime: time.Minute, Began: func(events.Round, uint64) {}}, t}
}

// logged is a round as the log has it, with the rows that it left.
type logged struct {
	attempt projector.Attempt
	vote    *events.Vote
	rows    [][]events.Value
}

func attemptAt(lane events.Lane, clock int64, statements ...events.Statement) projector.Attempt {
	spec := &events.Group{Lane: lane, Clock: clock * 1e6, Transactions: []events.Transaction{
		{ID: "x", Home: "a", Statements: statements},
	}}
	return projector.Attempt{Round: events.Round{GTID: events.At(1, 0)}, Spec: spec}
}

// intent runs a statement as an intent, and rolls it back.
func (s site) intent(clock int64, statement events.Statement) logged {
	attempt := attemptAt(events.SoloLane, clock, statement)
	txn, vote, err := s.Execute(s.t.Context(), attempt)
	require.NoError(s.t, err)
	require.NotNil(s.t, txn)
	require.Nil(s.t, vote.Reports[0].Failure)
	return s.takeBack(attempt, txn, vote)
}

func textCall(t *testing.T, sql string) *events.Call {
	reading, err := sqltext.Read(sql, events.Dialect{})
	require.NoError(t, err)
	return &events.Call{Kind: events.CallStatement, Logged: true, Sketch: reading.Sketch, SQL: sql, Protocol: events.ViaText}
}

// interactive is intent for an interactive transaction.
func (s site) interactive(clock int64, statement events.Statement, settings ...events.Setting) logged {
	ctx, attempt := s.t.Context(), attemptAt(events.SessionLane, clock)
	parsed, err := admit.Parse(statement.SQL)
	require.NoError(s.t, err)
	call := textCall(s.t, string(parsed.AppendSQL(nil, statement.Args)))
	for _, setting := range append(settings, events.Setting{Name: "timestamp", Value: fmt.Sprint(clock)}) {
		call.Settings = events.WithSetting(call.Settings, setting.Name, setting.Value)
	}
	t, err := s.Begin(ctx, events.Key{}, call)
	require.NoError(s.t, err)
	_, err = t.Run(ctx, call, relay.Discard{})
	require.NoError(s.t, err)
	txn, vote, err := t.Seal(ctx, attempt)
	require.NoError(s.t, err)
	require.NotNil(s.t, txn)
	return s.takeBack(attempt, txn, vote)
}

func (s site) takeBack(attempt projector.Attempt, txn *Transaction, vote *events.Vote) logged {
	rows, err := txn.session.Rows(stampedRows)
	require.NoError(s.t, err)
	require.NoError(s.t, txn.Rollback())
	return logged{attempt, vote, rows}
}

// replay wants the same rows, or else a failure, whose evidence it gives.
func (s site) replay(round logged) (evidence string) {
	s.t.Helper()
	defer s.reset()
	if err := s.Replay(s.t.Context(), round.attempt, round.vote); err != nil {
		var failure *protocol.Failure
		require.ErrorAs(s.t, err, &failure)
		return failure.Evidence
	}
	rows, err := s.Server.Aside(s.t.Context()).Query(stampedRows)
	require.NoError(s.t, err)
	assert.Equal(s.t, round.rows, rows[0])
	return ""
}

func (s site) reset() {
	_, err := s.Server.Aside(s.t.Context()).Query(fmt.Sprintf(
		"DELETE FROM t; %s; DELETE FROM daily WHERE id > 1; DELETE FROM %s; DELETE FROM %s",
		firstRow, events.TableMarkers, events.TableOutcomes))
	require.NoError(s.t, err)
}

func TestAReplayOnAnotherServer(t *testing.T) {
	west, east := serverIn(t, berlin), serverIn(t, tokyo)
	t.Run("zones", func(t *testing.T) { testZones(t, west, east) })
	t.Run("a session's zone", func(t *testing.T) { testSessionZones(t, west, east) })
	t.Run("variables", func(t *testing.T) { testVariables(t, west, east) })
}

func TestAnUndoComputesNoColumnInAnotherZone(t *testing.T) {
	s := newSite(t, mysqld.Shared(t))
	txn, err := s.Begin(t.Context(), events.Key{}, new(events.Call))
	require.NoError(t, err)
	for _, table := range []string{"t", "daily"} {
		call := textCall(t, "UPDATE "+table+" SET ts = NULL")
		assert.Empty(t, txn.irreversible)
		_, err = txn.Run(t.Context(), call, relay.Discard{})
		require.NoError(t, err)
	}
	assert.Contains(t, txn.irreversible, `generated column "day"`)
	require.NoError(t, txn.Rollback())
}

func testZones(t *testing.T, west, east *mysqld.Server) {
	inBerlin, alsoInBerlin, inTokyo := newSite(t, west), newSite(t, west), newSite(t, east)
	zone, err := inBerlin.Server.Zone(t.Context(), events.SystemZone, spring)
	require.NoError(t, err)
	assert.Equal(t, []int64{2 * 60 * 60, spring}, []int64{zone.Offset, zone.From})

	for _, c := range []struct {
		statement events.Statement
		// needs is in the evidence if Berlin's offset will not do.
		needs string
	}{
		{sql("INSERT INTO t (s, dt) VALUES (CONCAT(CURTIME(), UNIX_TIMESTAMP()), NOW(6) + INTERVAL 6 MONTH)"), ""},
		{sql("INSERT INTO t VALUES (7, ?, NOW(), NOW(6)), (8, 'ts', NULL, DEFAULT)", "'x'"), ""},
		{sql("INSERT INTO t (id, ts) VALUES (1, NOW()) ON DUPLICATE KEY UPDATE ts = CURRENT_TIMESTAMP"), ""},
		{sql("UPDATE t SET dt = NOW(), ts = NOW(6) WHERE t.ts >= NOW()"), ""},
		{sql("UPDATE t SET s = twice(id), dt = CONVERT_TZ(NOW(), '+01:00', ?)", "'-03:00'"), ""},
		{sql("UPDATE t SET dt = FROM_UNIXTIME(1815000000)"), "FROM_UNIXTIME()"},
		{sql("UPDATE t SET s = UNIX_TIMESTAMP('2027-07-01')"), "UNIX_TIMESTAMP()"},
		{sql("UPDATE t SET dt = `TS`"), `TIMESTAMP column "ts"`},
		{sql("UPDATE t SET ts = NOW() + INTERVAL 6 MONTH"), `TIMESTAMP column "ts"`},
		{sql("INSERT INTO t VALUES (7, '', NULL, NOW()), (8, '', NULL, ?)", "'2027-07-01'"), `TIMESTAMP column "ts"`},
		{sql("INSERT INTO t SET ts = '2027-07-01'"), `TIMESTAMP column "ts"`},
		{sql("INSERT INTO t SELECT 7, '', NULL, '2027-07-01'"), `TIMESTAMP column "ts"`},
		{sql("UPDATE t SET s = ?", "'2027-07-01 12:00:00+05:00'"), "a time with an offset"},
		{sql("UPDATE t SET dt = (SELECT x FROM summer)"), "FROM_UNIXTIME()"},
		{sql("INSERT INTO daily (id) VALUES (2)"), `table "daily"`},
	} {
		t.Log(c.statement.SQL)
		for _, run := range []func(site) logged{
			func(s site) logged { return s.intent(winter, c.statement) },
			func(s site) logged { return s.interactive(winter, c.statement) },
		} {
			round := run(inBerlin)
			evidence := inTokyo.replay(round)
			assert.Equal(t, c.needs == "", evidence == "", evidence)
			assert.Contains(t, evidence, c.needs)
			assert.Empty(t, alsoInBerlin.replay(round))
			assert.Empty(t, alsoInBerlin.replay(run(inTokyo)), "Tokyo has but one offset")
		}
	}

	assert.Empty(t, inTokyo.replay(inBerlin.intent(winter, sql("UPDATE t SET s = CONCAT(s, NOW()), dt = NOW()"))))
	if !west.MariaDB() {
		assert.Contains(t, inTokyo.replay(inBerlin.intent(winter, sql("UPDATE t SET dt = NULLIF(s, '')"))), `column "s"`)
	}
	named := sql("UPDATE t SET dt = CONVERT_TZ('2027-07-01', 'SYSTEM', '+00:00')")
	assert.Contains(t, alsoInBerlin.replay(inTokyo.intent(winter, named)), "UTC+09:00; start the server with the TZ")
	assert.Contains(t, inTokyo.replay(inBerlin.intent(spring-60, sql("UPDATE t SET ts = NOW()"))), "close to a change")
	assert.Empty(t, inTokyo.replay(inBerlin.intent(spring-1, sql("UPDATE t SET dt = NOW()"))))
	assert.Empty(t, inTokyo.replay(inBerlin.intent(spring, sql("UPDATE t SET dt = NOW()"))))

	format1 := inBerlin.intent(winter, sql("UPDATE t SET dt = FROM_UNIXTIME(1815000000)"))
	format1.vote.Zones = nil
	assert.Empty(t, alsoInBerlin.replay(format1))
}

func testSessionZones(t *testing.T, west, east *mysqld.Server) {
	setGlobal(t, east, "time_zone = '-03:00'", "time_zone = DEFAULT")
	inBerlin, inTokyo := newSite(t, west), newSite(t, east)
	now := sql("UPDATE t SET dt = NOW(), s = FROM_UNIXTIME(1815000000)")
	system := events.Setting{Name: "time_zone", Value: "'SYSTEM'"}
	assert.Empty(t, inBerlin.replay(inTokyo.interactive(winter, now, system)))

	// Only the eastern server gets tables, with one zone in them.
	_, err := east.Admin().Exec(`INSERT INTO mysql.time_zone VALUES (1, 'N');
INSERT INTO mysql.time_zone_name VALUES ('America/New_York', 1);
INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, -18000, 0, 'EST')`)
	require.NoError(t, err)
	_, err = inTokyo.Server.Check()
	assert.ErrorContains(t, err, "time zones have changed")
	inTokyo = newSite(t, east)
	newYork := events.Setting{Name: "time_zone", Value: "'America/New_York'"}
	assert.Empty(t, inBerlin.replay(inTokyo.interactive(winter, now, newYork)))
	named := sql("UPDATE t SET dt = CONVERT_TZ(NOW(), '+00:00', 'America/New_York')")
	assert.Contains(t, inBerlin.replay(inTokyo.intent(winter, named)), "mysql_tzinfo_to_sql")
}

func setGlobal(t *testing.T, server *mysqld.Server, set, reset string) {
	run := func(list string) {
		_, err := server.Admin().Exec("SET GLOBAL " + strings.ReplaceAll(list, ", ", ", GLOBAL "))
		require.NoError(t, err)
	}
	run(set)
	t.Cleanup(func() { run(reset) })
}

func testVariables(t *testing.T, west, east *mysqld.Server) {
	stock := newSite(t, west)
	unusual := "div_precision_increment = 9, lc_time_names = 'de_DE', default_week_format = 1, " +
		"group_concat_max_len = 8, auto_increment_increment = 7, auto_increment_offset = 3"
	usual := "div_precision_increment = 4, lc_time_names = 'en_US', default_week_format = 0, " +
		"group_concat_max_len = 1024, auto_increment_increment = 1, auto_increment_offset = 1"
	if !east.MariaDB() {
		unusual += ", default_collation_for_utf8mb4 = utf8mb4_general_ci"
		usual += ", default_collation_for_utf8mb4 = utf8mb4_0900_ai_ci"
	}
	setGlobal(t, east, unusual, usual)
	tuned := newSite(t, east)
	// From here on the server has other values than when it was opened, and each connection is new.
	setGlobal(t, east, usual, usual)

	write := sql(`INSERT IGNORE INTO t (s) VALUES (1 / 3), (MONTHNAME('2027-10-01')), (WEEK('2026-01-03')),
((SELECT GROUP_CONCAT(REPEAT('x', 20) ORDER BY id) FROM one)), (COLLATION(_utf8mb4'x'))`)
	fromTuned := tuned.intent(winter, write)
	assert.Equal(t, "Oktober", fromTuned.rows[2][1].Text)
	rounds := []logged{
		fromTuned, tuned.interactive(winter, write), stock.intent(winter, write), stock.interactive(winter, write),
	}
	for i, round := range rounds {
		assert.Empty(t, stock.replay(round), i)
		assert.Empty(t, tuned.replay(round), i)
	}
	month := sql("UPDATE t SET s = MONTHNAME('2027-10-01')")
	assert.Equal(t, "Oktober", tuned.intent(winter, month).rows[0][1].Text, "a replay leaves no trace")

	if !east.MariaDB() {
		assert.Empty(t, rounds[2].vote.Settings, "a stock server's votes stay small")
	}
}
