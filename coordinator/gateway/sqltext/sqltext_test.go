package sqltext

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// capitals gives each database a schema in capitals, and each reference the value 7.
type capitals struct{}

func (capitals) Schema(database string) (string, error) { return "_" + strings.ToUpper(database), nil }
func (capitals) Value(string) (events.Value, error) {
	return events.Value{Kind: events.KindNumber, Text: "7"}, nil
}

// In what a text becomes, ~ stands for a backtick.
var rewrites = []struct{ text, want, databases string }{
	{"SELECT a.x, b.t.y FROM b.t a", "SELECT a.x, ~_B~.t.y FROM ~_B~.t a", "b"},
	{"SELECT TRIM(a.x FROM a.y) FROM t a ORDER BY a.x, a.y", "", ""},
	{"SELECT 1 FROM (a.t, (SELECT 1 FROM b.u) d) JOIN c.v ON d.x IN (1, d.y), e.w", "SELECT 1 FROM (~_A~.t, (SELECT 1 FROM ~_B~.u) d) JOIN ~_C~.v ON d.x IN (1, d.y), ~_E~.w", "a b c e"},
	{"SELECT 1 FROM a.t USE INDEX FOR ORDER BY (k), b.u", "SELECT 1 FROM ~_A~.t USE INDEX FOR ORDER BY (k), ~_B~.u", "a b"},
	{"WITH c AS (SELECT 1), d (x) AS (TABLE a.t) SELECT 1 FROM c, d", "WITH c AS (SELECT 1), d (x) AS (TABLE ~_A~.t) SELECT 1 FROM c, d", "a"},
	{"DELETE x, y.* FROM a.t x JOIN a.u y USING (id)", "DELETE x, y.* FROM ~_A~.t x JOIN ~_A~.u y USING (id)", "a"},
	{"INSERT a.user () SELECT 1 FROM a.t ON DUPLICATE KEY UPDATE t.x = 1, t.y = 2", "INSERT ~_A~.user () SELECT 1 FROM ~_A~.t ON DUPLICATE KEY UPDATE t.x = 1, t.y = 2", "a"},
	{"SELECT @x, @x y, @@z AS z, 1  + ?, NOW() - INTERVAL @d DAY", "SELECT (7) AS ~@x~, (7) y, (7) AS z, 1  + ? AS ~1  + ?~, NOW() - INTERVAL (7) DAY AS ~NOW() - INTERVAL @d DAY~", ""},
	{"RENAME TABLE a.t TO a.u, b.v TO w", "RENAME TABLE ~_A~.t TO ~_A~.u, ~_B~.v TO w", "a b "},
}

func TestRewrite(t *testing.T) {
	for _, c := range rewrites {
		st, err := Rewrite(c.text, capitals{})
		require.NoError(t, err)
		if c.want == "" {
			c.want = c.text
		}
		assert.Equal(t, c.want, strings.ReplaceAll(st.Text, "`", "~"))
		assert.Equal(t, c.databases, strings.Join(st.Databases, " "), c.text)
	}
}

// FuzzNormalize checks that normal text is one statement, which reads the same again.
func FuzzNormalize(f *testing.F) {
	f.Add("SELECT /*!40001 'a\\' */ \"b\"\"\" -- c\n; DO _binary'\xff'", true, true, false)
	f.Add("/*+ x */ SELECT '\xe9' # ;", false, false, true)
	f.Fuzz(func(t *testing.T, text string, quotes, escapes, latin1 bool) {
		statement, rest, err := Normalize(text, Mode{quotes, escapes, latin1})
		if err != nil {
			return
		}
		assert.True(t, strings.HasSuffix(text, rest))
		again, rest, err := Normalize(statement, Mode{})
		require.NoError(t, err)
		assert.Equal(t, []string{statement, ""}, []string{again, rest})
	})
}

// FuzzRewrite checks the tokens against the parser: no table keeps a database's name.
func FuzzRewrite(f *testing.F) {
	for _, c := range rewrites {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text, _, _ = Normalize(text, Mode{})
		st, err := Rewrite(text, capitals{})
		if err != nil {
			return
		}
		if parsed, err := admit.Parse(st.Text); err == nil {
			for _, table := range parsed.Tables {
				assert.True(t, table.Schema == "" || table.Schema[0] == '_', "%v in %s", table, st.Text)
			}
		}
	})
}
