package round

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const money = `
CREATE TABLE account (id BIGINT PRIMARY KEY, bal DECIMAL(36,18), m DECIMAL(9,2), name VARCHAR(40));
CREATE TABLE seed_account LIKE account;
CREATE TABLE journal (seq BIGINT AUTO_INCREMENT PRIMARY KEY, amount DECIMAL(36,18), lot DOUBLE);
CREATE VIEW veil AS SELECT * FROM account;
INSERT INTO account VALUES (1, 1000.123456789012345678, 0.30, '1000'), (2, 1000.123456789012345678, 0.30, '1000'),
	(9007199254740992, 0, 0, 'a'), (9007199254740993, 0, 0, 'b');
INSERT INTO seed_account SELECT * FROM account;`

const (
	untouched = "1000.123456789012345678"
	lessTenth = "1000.023456789012345678"
	// inDouble is what a DOUBLE makes of lessTenth.
	inDouble = "1000.023456789012400000"
)

// balance gives that of an account, from a table whose rows are in the order of their ids.
func (done trial) balance(id int) string { return done.tables[0].rows[id-1][1].Text }

// These are MySQL's answers, which MariaDB must give too.
func TestMoneyInStringsIsExact(t *testing.T) {
	g := newRig(t, true, "", money)
	o := g.oracle()
	for _, c := range []struct{ want, assigned, args string }{
		{lessTenth, "bal - ?", "'0.1'"},
		{lessTenth, "bal - ?", "'+.1'"},
		{lessTenth, "bal - ?", "'1e-1'"},
		{lessTenth, "bal - ?", "b'0.1'"},
		{lessTenth, "bal + -?", "'0.1'"},
		{lessTenth, "bal - ? * ?", "'0.05' '2'"},
		{lessTenth, "? - ?", "'" + untouched + "' '0.1'"},
		{lessTenth, "bal - ABS(?)", "'-0.1'"},
		{lessTenth, "bal - ROUND(?, 1)", "'0.14'"},
		{lessTenth, "bal - COALESCE(?, ?)", "NULL '0.1'"},
		{lessTenth, "bal - IFNULL(?, 0)", "'0.1'"},
		{lessTenth, "bal - NULLIF(?, 0)", "'0.1'"},
		{lessTenth, "bal - IF(m > 0, ?, ?)", "'0.1' '0'"},
		{lessTenth, "bal - CASE WHEN m > 0 THEN ? ELSE m END", "'0.1'"},
		{lessTenth, "bal - CAST(? AS DECIMAL(9,2))", "'0.1'"},
		{lessTenth, "(SELECT v.bal - ? FROM seed_account v WHERE v.id = 1)", "'0.1'"},
		{"333.374485596337448559", "bal / ?", "'3'"},
		{"500.000000000000000000", "LEAST(bal, ?)", "'500'"},
		{"500.000000000000000000", "LEAST(?, ?)", "'1000' '500'"},
		{untouched, "GREATEST(bal, ?)", "'500'"},
		{"1000.000000000000000000", "LEAST(name, ?)", "'500'"},
		{untouched, "IF(m - ? >= 0.2, bal, 0)", "'0.10'"},
		{untouched, "IF(bal IN (?, ?), 0, bal)", "'1' '1000.123456789012345677'"},
		{untouched, "IF((bal, 1) IN ((?, 1), (?, 1)), 0, bal)", "'1' '1000.123456789012345677'"},
		{untouched, "IF(bal BETWEEN ? AND ?, 0, bal)", "'1' '1000.123456789012345677'"},
		{untouched, "CASE bal WHEN ? THEN 0 ELSE bal END", "'1000.123456789012345677'"},
		{untouched, "IF(JSON_OBJECT('a', ?) LIKE '%true%', 0, bal)", "true"},
	} {
		intents := each("UPDATE account SET bal = "+c.assigned+" WHERE id = ?", c.args+" 1", c.args+" '2'")
		var done trial
		if g.Server.MariaDB {
			done = g.commit(intents)
			o.exec("REPLACE INTO account SELECT * FROM seed_account")
		} else {
			done = o.compare("account", intents, "money")
		}
		assert.Equal(t, []string{c.want, c.want}, []string{done.balance(1), done.balance(2)}, c)
	}
	g.dump = "SELECT * FROM journal"
	selected := g.commit(each("INSERT INTO journal (amount) SELECT LEAST(?, ?)", "'1000' '500'"))
	assert.Equal(t, "500.000000000000000000", selected.tables[0].rows[0][1].Text)
	found := g.commit(each("SELECT id FROM account WHERE id = COALESCE(?, id)", "'9007199254740993'"))
	assert.Equal(t, [][]string{{"9007199254740993"}}, found.answer(0, nil).Rows)
}

func TestMoneyInStringsFuses(t *testing.T) {
	g := newRig(t, true, "", money)
	debits := each("UPDATE account SET bal = bal - ? WHERE id = ? AND m - ? >= 0.2",
		"'0.10' '1' '0.10' !", "0.25 2 '0' !")
	entries := each("INSERT INTO journal (amount, lot) VALUES (?, ?)", "'-0.1' 1", "'"+untouched+"' 2.5")
	done := g.commit(slices.Concat(debits, entries))
	assert.Equal(t, 4, done.fusedTasks())
	assert.Equal(t, []string{lessTenth, "999.873456789012345678"}, []string{done.balance(1), done.balance(2)})
}

func TestMariaDBRefusesWhatItWouldRound(t *testing.T) {
	g := newRig(t, false, "", money)
	for _, c := range []struct{ text, args, remedy string }{
		{"SELECT LEAST(bal, ?) FROM veil", "'500'", "CAST(? AS DECIMAL(65,30))"},
		{"SELECT id FROM veil WHERE bal IN (?, ?)", "'1' '2'", "CAST(? AS DECIMAL(65,30))"},
		{"SELECT bal - ? FROM account", "'much'", "pass a number"},
		{"SELECT LEAST(bal, CAST(? AS DECIMAL(65,30))) FROM veil", "'500'", ""},
		{"SELECT LEAST(bal, ?), bal - ? FROM veil WHERE id = ? AND name IN (?, ?)", "500 '1' '1' 'a' 'b'", ""},
	} {
		failure := g.try(g.group(each(c.text, c.args)), hopeful).vote.Reports[0].Failure
		if !g.Server.MariaDB || c.remedy == "" {
			assert.Nil(t, failure, c.text)
			continue
		}
		require.NotNil(t, failure, c.text)
		assert.Equal(t, events.CodeInvalid, failure.Code)
		assert.Contains(t, failure.Message, c.remedy)
	}
}

func TestInlineValuesStayLiterals(t *testing.T) {
	g := newRig(t, true, "", money)
	// The inline text is lifted into the very statement that the other intent has.
	done := g.commit([][]events.Statement{
		{sql("UPDATE account SET bal = bal - ? WHERE id = ?", "'0.1'", "1")},
		{sql("UPDATE account SET bal = bal - '0.1' WHERE id = 2")},
	})
	require.Same(t, done.shares[0].tasks[0].parsed, done.shares[1].tasks[0].parsed)
	assert.Equal(t, []string{lessTenth, inDouble}, []string{done.balance(1), done.balance(2)})
}

func TestGroupsOfFormat1KeepTheirLiterals(t *testing.T) {
	g := newRig(t, true, "", money)
	done := g.commitLiterals(slices.Concat(
		each("UPDATE account SET bal = bal - ? WHERE id = ?", "'0.1' 1"),
		each("UPDATE account SET bal = bal - ABS(?) WHERE id = ?", "'0.1' 2"),
		each("SELECT LEAST(bal, ?) FROM veil WHERE id = 1", "'500'"),
		each("SELECT JSON_ARRAY(?)", "true")))
	assert.Equal(t, []string{inDouble, inDouble}, []string{done.balance(1), done.balance(2)})
	assert.Equal(t, [][]string{{"[true]"}}, done.answer(3, nil).Rows)
}

// A parameter of another type makes the server derive types anew. That must not last.
func TestNoIntentChangesAnothersTypes(t *testing.T) {
	g := newRig(t, true, "", money)
	done := g.commit(each("UPDATE account SET bal = bal - ABS(?) WHERE id = ?", "1e-40 2", "'0.1' 1"))
	assert.Equal(t, lessTenth, done.balance(1))

	session, err := g.Server.Session(t.Context(), shard.Rounds)
	require.NoError(t, err)
	defer session.Release()
	rows, err := session.Rows("SELECT COALESCE(@ls0, @ls1)")
	require.NoError(t, err)
	assert.True(t, rows[0][0].IsNull(), "the connection keeps no argument")
}

func TestPreparedStatementsReplayTheirIDsAndSeeds(t *testing.T) {
	g := newRig(t, true, "", money)
	g.IDs = &IDs{Keep: time.Minute}
	first := sql("INSERT INTO journal (amount, lot) VALUES (ABS(?), RAND())", "'-0.1'")
	second := sql("INSERT INTO journal (amount, lot) VALUES (GREATEST(?, ?) + LAST_INSERT_ID(), RAND())", "'0.5'", "0")
	second.Args[1] = events.Value{Kind: events.KindInsertID, Text: "0"}
	done := g.try(g.group([][]events.Statement{{first, second}}), hopeful)
	require.Equal(t, !g.Server.MariaDB, done.shares[0].tasks[1].prepared)
	id := done.vote.Reports[0].Results[0].LastInsertID
	assert.Equal(t, fmt.Sprint(2*id, ".", strings.Repeat("0", 18)), done.tables[2].rows[1][1].Text)
	g.replay(done)
}

func TestAStatementThatCannotBePreparedFailsAlone(t *testing.T) {
	g := newRig(t, true, "", money)
	done := g.commit(slices.Concat(
		each("UPDATE account SET bal = ABS(?) + nothing WHERE id = 1", "'5'"),
		each("UPDATE account SET bal = bal - ABS(?) WHERE id = 1", "'0.1'")))
	assert.EqualValues(t, mysql.ER_BAD_FIELD_ERROR, done.answer(0, nil).Errno)
	assert.Equal(t, lessTenth, done.balance(1))
}

func TestWithNoRoomForPreparedStatements(t *testing.T) {
	g := newRig(t, true, "", money)
	attempt := g.group(each("UPDATE account SET bal = bal - ABS(?) WHERE id = ?", "'0.1' 1"))
	voted := g.try(attempt, hopeful)
	setRoom := func(count string) {
		_, err := mysqld.Shared(t).Admin().Exec("SET GLOBAL max_prepared_stmt_count = " + count)
		require.NoError(t, err)
	}
	setRoom("0")
	defer setRoom("DEFAULT")
	plain := g.commit(each("UPDATE account SET bal = bal - ? WHERE id = ?", "'0.1' 2"))
	assert.Equal(t, lessTenth, plain.balance(2))
	if g.Server.MariaDB {
		return // nothing is prepared there
	}

	err := g.Replay(t.Context(), attempt, voted.vote)
	refusal := new(mysql.MyError)
	require.ErrorAs(t, err, &refusal, "a replay is tried again, and is no mismatch")
	assert.EqualValues(t, mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED, refusal.Code)

	attempt.Spec.Lane = events.SoloLane
	_, vote, err := g.Execute(t.Context(), attempt)
	require.NoError(t, err)
	assert.Equal(t, events.StallBusy, vote.Stall, "the intent is tried again")
	assert.Contains(t, vote.Cause.Message, "max_prepared_stmt_count")
}
