package bench

import "github.com/lockstep/lockstep"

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
