package admit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
)

func TestLiftQuery(t *testing.T) {
	for sql, want := range map[string]string{
		"UPDATE lifted SET n = n + 5 WHERE id = 7":                "UPDATE lifted SET n = n + ? WHERE id = ?",
		"SELECT n + 1 FROM `lifted` WHERE id = 7 AND name = 'x'":  "SELECT n + 1 FROM `lifted` WHERE id = ? AND name = ?",
		"SELECT (SELECT n FROM lifted WHERE id = 7)":              "",
		"SELECT ' WHERE id = 7' FROM lifted":                      "",
		"SELECT n AS `a WHERE id = 7` FROM lifted":                "",
		"SELECT n FROM lifted WHERE CAST(n AS DECIMAL(9, 2)) = 7": "",
		"DELETE FROM lifted WHERE id > 7 ORDER BY id LIMIT 1":     "",
		"SELECT n FROM lifted WHERE id = 7; DROP TABLE lifted":    "",
	} {
		q := events.Query{SQL: sql}
		if LiftQuery(&q); want == "" {
			assert.Equal(t, events.Query{SQL: sql}, q)
			continue
		}
		assert.Equal(t, want, q.SQL)
		st, err := Parse(q.SQL)
		require.NoError(t, err)
		assert.Equal(t, sql, string(st.AppendSQL(nil, q.Args)))
	}
}
