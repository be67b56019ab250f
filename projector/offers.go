package projector

import (
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
)

// Offers holds the votes of one-phase rounds. They travel outside the log, so
// they may be lost, or come before their group.
type Offers map[events.Round][]events.Vote

// Hear notes an offer.
func (o Offers) Hear(v *events.Vote) {
	if !slices.ContainsFunc(o[v.Round], func(heard events.Vote) bool { return heard.Shard == v.Shard }) {
		o[v.Round] = append(o[v.Round], *v)
	}
}

// Judge gives the decision that a round's offers call for, or nil until every shard has made one.
func (o Offers) Judge(s *State, round events.Round) *events.Decision {
	g, offers := s.undecided(round), o[round]
	if g == nil || len(offers) < len(g.Parts) {
		return nil
	}
	d := s.WithOffers(g, offers).Judge()
	if d != nil && d.Verdict == events.Commit {
		d.Votes = offers
	}
	return d
}

// Prune forgets the offers of rounds that have ended.
func (o Offers) Prune(s *State) {
	maps.DeleteFunc(o, func(round events.Round, _ []events.Vote) bool {
		g := s.groups[round.GTID]
		return round.GTID.Seq() <= s.Seq && (g == nil || g.Committed() || g.Round.N > round.N)
	})
}
