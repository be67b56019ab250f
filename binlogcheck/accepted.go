package binlogcheck

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// acceptance is an operator's word that a shard may pass a failure.
type acceptance struct {
	*events.Accept
	at events.Position
}

// waived reports whether a commit has no rows of users because an operator has
// accepted that. The report then says so, as nothing can check a repair by hand.
func (s *shard) waived(c *commit, gtid events.Position) bool {
	i := slices.IndexFunc(s.fold.accepted, func(a acceptance) bool {
		return a.Shard == s.name && (a.GTID == gtid || a.All && a.GTID != 0 && gtid < a.at)
	})
	if i < 0 || len(c.changes) > 0 {
		return false
	}
	a := s.fold.accepted[i]
	s.limit("an operator accepted %s at log position %s, so the rows of the groups that it covers were not checked", a.Code, a.at)
	return true
}
