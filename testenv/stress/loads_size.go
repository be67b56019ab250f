package stress

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep"
)

// rewriteBulk changes every byte of 64 MB of rows.
var rewriteBulk = fmt.Sprintf("UPDATE bulk SET pad = REPEAT(CHAR(97 + n %% 26), %d), n = n + 1", rowBytes)

func bump(shard string, row int) string {
	return fmt.Sprintf("UPDATE %s.counter SET n = n + 1 WHERE id = %d", shard, row)
}

// other is a shard that is not the target.
func (s *scene) other() string {
	return shardNames[(slices.Index(shardNames, s.target.name)+1)%len(shardNames)]
}

func largeTransaction(s *scene) error {
	sessions, disconnect, err := s.connect(1, s.target.name)
	if err != nil {
		return err
	}
	defer disconnect()
	return s.adding(bulkRows, s.target.name, "bulk", func() error {
		return sessions[0].all("BEGIN", rewriteBulk, bump(s.other(), 0), "COMMIT")
	})
}

func largeIntent(s *scene) error {
	return s.adding(bulkRows, s.target.name, "bulk", func() error {
		return s.mustCommit(lockstep.NewIntent("",
			lockstep.SQL(s.target.name, rewriteBulk).Expect(bulkRows),
			lockstep.SQL(s.other(), "UPDATE counter SET n = n + 1 WHERE id = 0").Expect(1)))
	})
}

func (s *scene) mustCommit(in lockstep.Intent) error {
	outcome, err := s.client.Submit(s.ctx, in)
	if err != nil {
		return err
	}
	return s.record(outcome, nil)
}

// imports sends 12 MB of statements in each of three transactions at once, all across shards.
func imports(s *scene) error {
	const importers, statements, rows = 3, 12, 250
	sessions, disconnect, err := s.connect(importers, s.target.name)
	if err != nil {
		return err
	}
	defer disconnect()
	pad := strings.Repeat("x", rowBytes)
	send := func(i int, each *session) {
		each.exec("BEGIN")
		for batch := range statements {
			values := make([]string, rows)
			for row := range values {
				values[row] = fmt.Sprintf("(%d, 1, '%s')", (i*statements+batch)*rows+row, pad)
			}
			each.exec("INSERT INTO cargo VALUES " + strings.Join(values, ",") + " ON DUPLICATE KEY UPDATE n = n + 1")
		}
		each.exec(bump(s.other(), i))
		each.exec("COMMIT")
	}
	return s.adding(importers*statements*rows, s.target.name, "cargo", func() error { return atOnce(sessions, send)() })
}
