package demo

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/binlogcheck"
)

func TestOnlyExactLedgersPass(t *testing.T) {
	debit, credit := entry{"a", 1, -5}, entry{"b", 2, 5}
	for name, c := range map[string]struct {
		committed bool
		rows      []entry
		lost      int
		want      binlogcheck.Verdict
	}{
		"whole":           {true, []entry{credit, debit}, 0, binlogcheck.Pass},
		"cleanly aborted": {false, nil, 0, binlogcheck.Pass},
		"lost":            {true, nil, 0, binlogcheck.Fail},
		"split":           {true, []entry{debit}, 0, binlogcheck.Fail},
		"wrong shard":     {true, []entry{debit, {"c", 2, 5}}, 0, binlogcheck.Fail},
		"half aborted":    {false, []entry{credit}, 0, binlogcheck.Fail},
		"money missing":   {true, []entry{credit, debit}, 5, binlogcheck.Fail},
	} {
		r := Report{MoneyBefore: 10, MoneyAfter: 10 - c.lost, Binlogcheck: &binlogcheck.Report{Verdict: binlogcheck.Pass}}
		r.count(&transfer{debit: debit, credit: credit, committed: c.committed}, c.rows)
		r.conclude()
		require.Equal(t, c.want, r.Verdict, name)
		var text strings.Builder
		require.NoError(t, r.WriteText(&text))
		require.Equal(t, c.want == binlogcheck.Fail, strings.Contains(text.String(), "FAILED"), name)
	}
}
