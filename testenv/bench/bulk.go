package bench

import (
	"context"
	"errors"
	"time"

	"github.com/lockstep/lockstep"
)

// bulk inserts texts, half on each of two shards. Its money is their bytes.
type bulk struct {
	inserts int
	text    string
}

func (*bulk) script() string {
	return `CREATE TABLE document (
	id BIGINT AUTO_INCREMENT PRIMARY KEY, body MEDIUMTEXT NOT NULL, size INT AS (LENGTH(body)) STORED);`
}

func (*bulk) tallyQuery() string { return "SELECT COALESCE(SUM(size), 0), COUNT(*) FROM document" }

func (m *bulk) fill(t *transaction) {
	for i := range m.inserts {
		shard := 2 * i / m.inserts
		t.add(shard, "INSERT INTO document (body) VALUES (?)", lockstep.String(m.text))
		t.effect[shard].money += int64(len(m.text))
		t.effect[shard].rows++
	}
}

// verifyOnceApplied allows for a shard that takes seconds to apply a commit.
// Lockstep then answers first, and only reads through it wait for the rows.
func (s *site) verifyOnceApplied(ctx context.Context, want tallies) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		if err := s.verify(ctx, want); !errors.Is(err, ErrWrong) || time.Now().After(deadline) {
			return err
		}
	}
}
