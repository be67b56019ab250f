package admit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestLiftKeepsTheMeaning(t *testing.T) {
	for _, c := range []struct {
		lifted   int
		sql, run string
	}{
		{3, "UPDATE t SET n = n - 5 WHERE id = 7 AND n >= 5.10", ""},
		{3, "INSERT INTO t VALUES (-1, 'it''s ?', 007)", "INSERT INTO t VALUES ((-1), 'it''s ?', 007)"},
		{2, "UPDATE t SET n = n-1 WHERE id=2 AND a = b --/**/ c", "UPDATE t SET n = n-1 WHERE id=2 AND a = b - - c"},
		{1, `UPDATE t SET a = '', b = 'x\\', c = "x", d = 1e1, e = 0x41, f = DATE '2026-01-02', g = _latin1'x' WHERE id = 1`, ""},
		{1, "SELECT a FROM t WHERE id = 1 LIMIT 1", ""},
		{0, "SELECT a + 1 FROM t WHERE id = 1", ""},
		{0, "SELECT a FROM t WHERE id = 1 ORDER BY a, 1", ""},
		{0, "UPDATE t SET a = CAST(b AS DECIMAL(5,2)) WHERE id = 1", ""},
		{0, "UPDATE t SET a = 'x' 'y' WHERE id = 1", ""},
		{0, "UPDATE t SET a = j->'$.a' WHERE id = 1", ""},
	} {
		st, args, err := Lift(&events.Statement{SQL: c.sql})
		require.NoError(t, err, c.sql)
		assert.Len(t, args, c.lifted, c.sql)
		if c.run == "" {
			c.run = c.sql
		}
		assert.Equal(t, c.run, string(st.AppendSQL(nil, args)))
	}
}

func TestLiftSharesAShape(t *testing.T) {
	one, _, err := Lift(&events.Statement{SQL: "DELETE FROM t WHERE id = 1"})
	require.NoError(t, err)
	other, _, err := Lift(&events.Statement{SQL: "DELETE FROM t WHERE id = 'x'"})
	require.NoError(t, err)
	assert.Same(t, one, other)
}

func TestLiftSuppliesNoMissingArgument(t *testing.T) {
	refusal := Check(&events.Intent{Statements: []events.Statement{{SQL: "UPDATE t SET a = ? WHERE id = 1"}}})
	require.NotNil(t, refusal)
	assert.Contains(t, refusal.Message, "1 ? marks, but there are 0 arguments")
}
