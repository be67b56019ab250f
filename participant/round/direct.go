package round

import (
	"github.com/lockstep/lockstep/participant/protocol"
	"github.com/lockstep/lockstep/participant/shard"
)

// CommitWith commits directly, with a tally in the same transaction and round trip.
func (t *Interactive) CommitWith(tally protocol.Tally) error {
	t.pending = append(t.pending, shard.TallySQL(tally))
	return t.Commit()
}
