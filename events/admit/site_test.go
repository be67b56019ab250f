package admit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s *Site) describe() string {
	if s == nil {
		return "none"
	}
	words := []string{[]string{"", "assigned", "compared", "listed", "merged", "computed", "counted"}[s.Use]}
	for _, c := range s.Columns {
		words = append(words, c.Name)
	}
	for _, fact := range []struct {
		holds bool
		word  string
	}{
		{s.Inserted > 0, fmt.Sprint(s.Inserted)}, {s.Number, "number"}, {s.Text, "text"}, {s.Unknown, "unknown"},
		{s.Plain, "plain"},
	} {
		if fact.holds {
			words = append(words, fact.word)
		}
	}
	return strings.Join(words, " ")
}

func TestSites(t *testing.T) {
	for sql, want := range map[string]string{
		"UPDATE t SET a = (?) WHERE ? < b LIMIT ?":       "assigned a plain, compared b plain, counted plain",
		"UPDATE t SET a = b - ? WHERE c * 2 >= ?":        "computed a b plain, computed c number plain",
		"UPDATE t SET a = ? + ?, b = b / ?":              "computed number, computed number, computed number",
		"INSERT INTO t VALUES (?, ? + 1, HEX(?))":        "assigned 1 plain, computed 2 number plain, none",
		"INSERT INTO t SELECT ?, LEAST(?, NULL), *, ?":   "assigned 1, merged 2, none",
		"DELETE FROM t WHERE a IN (?) AND b IN (?, 'x')": "listed a plain, listed b text",
		"DELETE FROM t WHERE (a, b) = (?, ?) OR ? = ?":   "compared a, compared b, none, none",
		"DELETE FROM t WHERE a = IF(?, ?, f(b))":         "none, merged unknown",
		"SELECT a = ?, CASE b WHEN ? THEN ? END FROM t":  "compared a, listed b, none",
		"SELECT b a FROM t WHERE a = ? HAVING a = ?":     "compared a plain, compared unknown",
		"SELECT a FROM t WHERE b = ? GROUP BY a":         "compared b",
	} {
		st, err := Parse(sql)
		require.NoError(t, err, sql)
		var got []string
		for _, site := range st.Sites {
			got = append(got, site.describe())
		}
		assert.Equal(t, want, strings.Join(got, ", "), sql)
	}
}

func TestReadNumber(t *testing.T) {
	for text, want := range map[string]string{
		"-12.50": "-12.50", " +.5 ": "0.5", "1.": "1", "-1.e3": "-1e3", "-0": "-0",
		"": "", ".": "", "e1": "", "1e": "", "0x1": "", "1 OR 1": "", "--1": "",
	} {
		number, ok := ReadNumber(text)
		assert.Equal(t, want, number.Text, text)
		assert.Equal(t, want != "", ok, text)
	}
}
