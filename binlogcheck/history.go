package binlogcheck

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"encoding/json/v2"
	"github.com/cespare/xxhash/v2"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/spill"
)

// maxLine bounds a line of a history file.
const maxLine = 16 << 20

// codeRolledBack stands for an interactive transaction's error 1213. Its outcome row comes later, if at all.
const codeRolledBack events.Code = "rolled back"

// claim is what a line of the history says of an id.
type claim struct {
	line int
	// state is the id's own, which for id_reused is not the request's.
	state   events.State
	code    events.Code
	results fingerprint
	// changes has the expected changes, packed.
	changes []byte
}

// fingerprint stands for a transaction's results. Each part is zero if it is not given.
type fingerprint struct{ counts, rows uint64 }

func fingerprintOf(results []events.Result) (p fingerprint) {
	var countSpace, rowSpace [128]byte
	counts, rows := countSpace[:0], rowSpace[:0]
	for i, r := range results {
		counts = spill.AppendUint(spill.AppendUint(counts, r.RowsAffected), r.LastInsertID)
		for _, row := range r.Rows {
			rows = spill.AppendUint(rows, i)
			for _, value := range row {
				// JSON keeps a value's text, but not always its kind.
				rows = spill.AppendBytes(append(rows, byte(min(value.Kind, 1))), value.Text)
			}
		}
	}
	if len(counts) > 0 {
		p.counts = xxhash.Sum64(counts) | 1
	}
	if len(rows) > 0 {
		p.rows = xxhash.Sum64(rows) | 1
	}
	return p
}

func (p fingerprint) allows(whole fingerprint) bool {
	return (p.counts == 0 || p.counts == whole.counts) && (p.rows == 0 || p.rows == whole.rows)
}

func (x *ids) readHistory(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("history: %w", err)
	}
	defer file.Close()
	x.history = &HistoryCoverage{}
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 64<<10), maxLine)
	n := 1
	for ; lines.Scan() && ctx.Err() == nil; n++ {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		if err := x.addAnswer(n, line); err != nil {
			return fmt.Errorf("%s, line %d: %w", path, n, err)
		}
	}
	if err = lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s, line %d: it is longer than %d MiB", path, n, maxLine>>20)
	} else if err != nil {
		return fmt.Errorf("history: %w", err)
	}
	if x.history.Answers == 0 {
		x.findings.limit("the history has no answers")
	}
	return ctx.Err()
}

func (x *ids) addAnswer(line int, text []byte) error {
	var a Answer
	if err := json.Unmarshal(text, &a); err != nil {
		return err
	}
	if err := a.validate(); err != nil {
		return err
	}
	x.history.Answers++
	c := claim{line: line, state: a.State, results: fingerprintOf(a.Results)}
	if a.Error != nil {
		if c.code = a.Error.Code; a.Error.MySQLErrno == events.ErrnoRetry {
			c.code = codeRolledBack
		}
	}
	if c.code == events.CodeIDReused {
		// The changes are those of a request that did not run.
		c.state, a.Changes = a.Error.FirstState, nil
	}
	record := spill.AppendBytes(spill.AppendBytes(spill.AppendUint(append(x.answer[:0], idClaim), c.line), c.state), c.code)
	record = spill.AppendUint(spill.AppendUint(record, c.results.counts), c.results.rows)
	for i := range a.Changes {
		if _, ok := x.shards[a.Changes[i].Shard]; !ok {
			return fmt.Errorf("changes[%d]: the config has no shard %.40q", i, a.Changes[i].Shard)
		}
		record = a.Changes[i].appendTo(record)
	}
	if x.answer = record; a.ID != "" {
		x.add(a.ID, record)
	}
	return nil
}

func readClaim(f spill.Fields) claim {
	c := claim{line: int(f.Uint()), state: events.State(f.Text()), code: events.Code(f.Text()), results: fingerprint{f.Uint(), f.Uint()}}
	c.changes = bytes.Clone(f)
	return c
}
