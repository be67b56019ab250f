package admit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestInteractiveLockOptions(t *testing.T) {
	for _, option := range []string{"FOR UPDATE SKIP LOCKED", "FOR SHARE NOWAIT", "FOR UPDATE OF t NOWAIT"} {
		sql := "SELECT id FROM t " + option
		st, err := ParseInteractive(sql)
		require.NoError(t, err)
		assert.Equal(t, sql, st.Text())
		assert.NotEmpty(t, st.Volatile, "a write that depends on it could not be replayed")
		_, err = Parse(sql)
		assert.Error(t, err, "an intent may not have it, even once it is cached")
	}
}

func TestInteractiveFoldsLists(t *testing.T) {
	var rows strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&rows, "(%d, 'name %d', NOW()), ", i+1, i)
	}
	sql := "INSERT INTO t VALUES " + rows.String() + "(NULL, ?, UUID()), (1, (SELECT x FROM u), 0), " + rows.String() + "(1, '', 0)"
	require.Greater(t, len(sql), MaxBytes)
	st, err := ParseInteractive(sql)
	require.NoError(t, err)
	assert.True(t, sql == st.Text(), "the server gets every row")
	assert.Less(t, len(st.Write.Rows), 10)
	assert.Equal(t, []any{1, "UUID()"}, []any{st.Params, st.Volatile})
	assert.ElementsMatch(t, []string{"t", "u"}, st.TableNames())

	_, err = ParseInteractive("SELECT 1 FROM t WHERE id IN (" + strings.Repeat("7,", MaxBytes) + "7)")
	assert.NoError(t, err)
	_, err = ParseInteractive("SELECT _binary X'" + strings.Repeat("ff", MaxBytes) + "'")
	assert.NoError(t, err)
	_, err = ParseInteractive("SELECT " + strings.Repeat("7,", MaxBytes) + "7")
	assert.ErrorIs(t, err, ErrTooLarge)
}

// FuzzFolding checks that folding hides nothing that matters, and loses nothing.
func FuzzFolding(f *testing.F) {
	f.Add("INSERT INTO t VALUES (1,'a'),(2,'b'),(3,'c'),(0,f(1)),(NULL,?),(4,'d'),(5,'e') ON DUPLICATE KEY UPDATE a=1,b=VALUES(b),c=3")
	f.Add("SELECT 1 FROM t WHERE (a,b) IN ((1,2),(3,4),(5,6),(7,RAND()),(8,9)) AND c IN (SELECT 1,2,3,4 FROM u, v, w)")
	f.Fuzz(func(t *testing.T, sql string) {
		whole, err := Parse(sql)
		if err != nil {
			return
		}
		folded, err := parseInteractive(sql)
		require.NoError(t, err)
		summary := func(st *Statement) []any {
			return []any{st.Verb, st.Tables, st.Params, st.Functions, st.Volatile != "", st.UsesRand, st.Spelling}
		}
		assert.Equal(t, summary(whole), summary(folded))
		again, err := Parse(folded.Text())
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(whole.Text(), " ", ""), strings.ReplaceAll(again.Text(), " ", ""))
	})
}
