package bench

import (
	"math/rand/v2"

	"github.com/lockstep/lockstep"
)

// Read is a way of reading accounts.
type Read string

// The reads.
const (
	// ReadPoint reads one row, with autocommit.
	ReadPoint Read = "point"
	// ReadSnapshot reads one row on each of two shards, in a read-only transaction.
	ReadSnapshot Read = "snapshot"
	// ReadAll reads all rows of one shard.
	ReadAll Read = "all"
)

// reads has the tables of transfers, and changes nothing.
type reads struct{ transfers }

func (m *reads) fill(t *transaction) {
	one, other := twoShards(m.Shards)
	point := func(shard int) {
		t.add(shard, "SELECT balance FROM account WHERE id = ?", lockstep.Int(rand.IntN(m.Accounts)))
	}
	switch m.Read {
	case ReadPoint:
		point(one)
	case ReadSnapshot:
		point(one)
		point(other)
		t.readOnly = true
	case ReadAll:
		t.add(one, "SELECT id, balance FROM account")
		t.statements[0].ExpectRows = new(uint64(m.Accounts))
	}
}
