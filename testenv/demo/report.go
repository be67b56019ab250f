package demo

import (
	"fmt"
	"io"
	"slices"

	"github.com/lockstep/lockstep/binlogcheck"
)

// Report is what a demo found.
type Report struct {
	Verdict binlogcheck.Verdict `json:"verdict"`
	// Committed and Aborted count the answers that the clients got.
	Committed int `json:"committed"`
	Aborted   int `json:"aborted"`
	// OnBothShards counts the committed transfers that have exactly their two
	// ledger rows, and OnNoShard the aborted ones that have none.
	OnBothShards int                 `json:"on_both_shards"`
	OnNoShard    int                 `json:"on_no_shard"`
	MoneyBefore  int                 `json:"money_before"`
	MoneyAfter   int                 `json:"money_after"`
	Seconds      float64             `json:"seconds"`
	Crash        Crash               `json:"crash"`
	Binlogcheck  *binlogcheck.Report `json:"binlogcheck"`
}

// Crash describes the kill.
type Crash struct {
	Shard string `json:"shard"`
	// After counts the transfers that had been answered.
	After   int     `json:"after_transfers"`
	Seconds float64 `json:"down_seconds"`
}

func (r *Report) count(t *transfer, rows []entry) {
	if t.committed {
		r.Committed++
		if len(rows) == 2 && slices.Contains(rows, t.debit) && slices.Contains(rows, t.credit) {
			r.OnBothShards++
		}
		return
	}
	r.Aborted++
	if len(rows) == 0 {
		r.OnNoShard++
	}
}

func (r *Report) conclude() {
	r.Verdict = r.Binlogcheck.Verdict
	if r.OnBothShards != r.Committed || r.OnNoShard != r.Aborted || r.MoneyAfter != r.MoneyBefore {
		r.Verdict = binlogcheck.Fail
	}
}

// WriteText prints the report in words.
func (r *Report) WriteText(w io.Writer) error {
	_, err := fmt.Fprintf(w, `
transfers    %d in %.1f s, through a crash of shard %s
committed    %d, of which %d are on both of their shards
aborted      %d for lack of funds, of which %d left no trace
money        %d before, %d after
binlogcheck  %s

`, r.Committed+r.Aborted, r.Seconds, r.Crash.Shard, r.Committed, r.OnBothShards, r.Aborted, r.OnNoShard,
		r.MoneyBefore, r.MoneyAfter, r.Binlogcheck.Summary())
	switch {
	case err != nil:
	case r.Verdict.ExitCode() == 0:
		_, err = fmt.Fprintln(w, "Every acknowledged transfer is on both of its shards, and the money adds up.")
	case r.Binlogcheck.Verdict.ExitCode() != 0:
		err = r.Binlogcheck.WriteText(w)
	default:
		_, err = fmt.Fprintln(w, "FAILED: the shards do not hold what the clients were told.")
	}
	return err
}
