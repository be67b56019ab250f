package events

import (
	"crypto/sha256"
	"hash/crc32"
)

// Digest tells whether two intents have the same id and statements.
type Digest [16]byte

// Transaction is an intent as the log holds it.
type Transaction struct {
	ID     string
	Digest Digest
	// Home is the shard whose transaction writes the outcome row.
	Home       string
	Statements []Statement
	Publish    []Publication
	// Keeper is the shard that vouches that the id is free. Without one, all that the group asks do.
	Keeper string `format:"2"`
}

// NewTransaction derives an intent's digest and proposes a home; shards is
// in.Shards(). Shards store the digest, so its derivation may never change.
func NewTransaction(in *Intent, shards []string) Transaction {
	var scratch [512]byte
	buf := append(scratch[:0], in.ID...)
	for i := range in.Statements {
		buf = in.Statements[i].appendIdentity(append(buf, 0))
	}
	sum := sha256.Sum256(buf)
	return Transaction{ID: in.ID, Digest: Digest(sum[:len(Digest{})]), Home: Home(in.ID, shards), Statements: in.Statements, Publish: in.Publish}
}

// Home spreads outcome rows evenly over a transaction's shards.
func Home(id string, shards []string) string {
	return shards[crc32.ChecksumIEEE([]byte(id))%uint32(len(shards))]
}

func (s *Statement) appendIdentity(buf []byte) []byte {
	buf = appendString(appendString(buf, s.Shard), s.SQL)
	buf = appendUint(buf, uint64(len(s.Args)))
	for _, arg := range s.Args {
		buf = appendString(append(buf, byte(arg.Kind)), arg.Text)
	}
	if s.ExpectRows == nil {
		return append(buf, 0)
	}
	return appendUint(append(buf, 1), *s.ExpectRows)
}

// Stored is an outcome row: what a shard remembers of an id.
type Stored struct {
	Digest Digest
	// Round and Intent say where the log has the transaction's results.
	Round  Round
	Intent int
	// Clock is that of its group.
	Clock int64
	// Error is nil for a commit.
	Error *Error
}

// State is the final state that the row records.
func (s *Stored) State() State {
	if s.Error != nil {
		return StateAborted
	}
	return StateCommitted
}
