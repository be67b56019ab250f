package round

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/shard"
)

// recordSettings adds to a vote what a replay needs to know of the server. It asks the
// server only about a time zone that an interactive transaction is the first to set.
func (r *run) recordSettings(ctx context.Context, vote *events.Vote, sessionZones []string) error {
	if !r.server.Config.SoleWriter || !vote.Wrote {
		return nil
	}
	vote.Settings, vote.ZoneTables = r.server.Unusual, r.server.ZoneTables
	for _, name := range append([]string{events.SystemZone, vote.TimeZone}, sessionZones...) {
		if shard.IsOffset(name) || votedZone(vote, name) != nil {
			continue
		}
		zone, err := r.server.Zone(ctx, name, r.attempt.Spec.Clock/1e6)
		if err != nil {
			return err
		}
		vote.Zones = append(vote.Zones, zone)
	}
	return nil
}

func votedZone(vote *events.Vote, name string) *events.Zone {
	i := slices.IndexFunc(vote.Zones, func(z events.Zone) bool { return z.Name == name })
	if i < 0 {
		return nil
	}
	return &vote.Zones[i]
}

// setup makes a session of this server behave as that of a vote did, which may have been on another.
//
// Variables are simply set. A time zone cannot be: its name may mean something else here, or
// nothing. So a replay looks for a zone of this server that has the voted one's rules. Failing
// that it takes the voted offset, which is exact if that zone never had another. If it had,
// the offset is still right for NOW(), but not for a time in another season, so each write is
// searched for anything that could convert one. Reads need no search: their rows are compared.
//
// A vote of format 1 has only the names of its sql_mode and time_zone, and gets no more than those.
type setup struct {
	server *shard.Server
	vote   *events.Vote
	// standIns has this server's time_zone for each of the vote's zones.
	standIns map[string]standIn
	// otherSystem and otherTables say what CONVERT_TZ would find changed.
	otherSystem, otherTables bool
	change, restore          []events.Setting
}

type standIn struct {
	name string
	// lacks is the voted zone, if name is only one of its offsets.
	lacks *events.Zone
}

// unfit says why this server cannot be known to repeat a round, and what would mend that.
type unfit string

func (u unfit) Error() string { return string(u) }

func newSetup(ctx context.Context, server *shard.Server, vote *events.Vote) (*setup, error) {
	s := &setup{server: server, vote: vote, standIns: map[string]standIn{}}
	if len(vote.Zones) == 0 {
		return s, nil
	}
	s.change, s.restore = server.Adjust(vote.Settings)
	for i := range vote.Zones {
		found, err := s.findStandIn(ctx, &vote.Zones[i])
		if err != nil {
			return nil, err
		}
		s.standIns[vote.Zones[i].Name] = found
	}
	s.otherSystem = s.standIns[events.SystemZone].name != events.SystemZone
	s.otherTables = vote.ZoneTables != server.ZoneTables
	return s, nil
}

func (s *setup) findStandIn(ctx context.Context, voted *events.Zone) (standIn, error) {
	for _, name := range []string{voted.Name, s.server.TimeZone, events.SystemZone} {
		own, err := s.server.Zone(ctx, name, voted.From)
		if err == nil && own.Same(*voted) {
			return standIn{name: name}, nil
		}
		if err != nil && !errors.Is(err, shard.ErrNoZone) {
			return standIn{}, err
		}
	}
	if voted.Rules == 0 {
		return standIn{name: spellOffset(voted.Offset)}, nil
	}
	return standIn{name: spellOffset(voted.Offset), lacks: voted}, nil
}

// spellOffset keeps any seconds, so that a server refuses such an offset and does not round it.
func spellOffset(seconds int64) string {
	layout := "-07:00"
	if seconds%60 != 0 {
		layout += ":00"
	}
	return time.Unix(0, 0).In(time.FixedZone("", int(seconds))).Format(layout)
}

func (s *setup) standIn(voted string) standIn { return cmp.Or(s.standIns[voted], standIn{name: voted}) }

func modeAndZone(sqlMode, timeZone string) []events.Setting {
	return []events.Setting{{Name: "sql_mode", Value: quote(sqlMode)}, {Name: "time_zone", Value: quote(timeZone)}}
}

func quote(text string) string { return string(admit.AppendString(nil, text)) }

// settings has the vote's, as this server is to take them.
func (s *setup) settings() []events.Setting {
	return append(modeAndZone(s.vote.SQLMode, s.standIn(s.vote.TimeZone).name), s.change...)
}

// apply sets the clock and the vote's settings.
func (s *setup) apply(session *shard.Session, clock int64) error {
	return unsettable(s.settings(), session.Exec(setClock(clock)+"; "+shard.SetSQL(s.settings())))
}

// unsettable explains the error of setting some variables for a replay.
func unsettable(settings []events.Setting, err error) error {
	if !lasting(err) {
		return err
	}
	return unfit(fmt.Sprintf("it needs %s, and the server says %v; "+
		"give the server the global values and the time zone of the one that it replaces", shard.SetSQL(settings), err))
}

// restoreSQL takes apply back.
func (s *setup) restoreSQL() string {
	return shard.SetSQL(append(modeAndZone(s.server.SQLMode, s.server.TimeZone), s.restore...))
}

// write is a statement that may change rows, with the voted time zone and the clock that it ran under.
type write struct {
	parsed *admit.Statement
	args   []events.Value
	zone   string
	clock  int64
}

// doubts reports whether a write under a voted time zone could differ here.
func (s *setup) doubts(zone string) bool {
	return s.standIn(zone).lacks != nil || s.otherSystem || s.otherTables
}

// check gives an unfit error unless the server's time zones will do for a write.
func (s *setup) check(pins *catalog.Pins, w write) error {
	lacks := s.standIn(w.zone).lacks
	if !s.doubts(w.zone) {
		return nil
	}
	use, err := pins.ZoneUse(w.parsed, w.args)
	if err != nil {
		return err
	}
	const day = 24 * 60 * 60
	switch now := w.clock / 1e6; {
	case s.otherSystem && use.System != "":
		return lacking(use.System, votedZone(s.vote, events.SystemZone))
	case s.otherTables && use.Tables != "":
		return unfit(use.Tables + " may name a time zone, and only one of the two servers has its " +
			"time zone tables loaded; make this one's like the other's, with mysql_tzinfo_to_sql")
	case lacks == nil:
		return nil
	case use.Rules != "":
		return lacking(use.Rules, lacks)
	case !lacks.Holds(now), use.Nearby != "" && (!lacks.Holds(now-day) || !lacks.Holds(now+day)):
		return lacking("a clock that close to a change of offset", lacks)
	}
	return nil
}

// hint is what to add to the evidence of a replay that gave other results.
func (s *setup) hint() string {
	for _, zone := range s.vote.Zones {
		if s.standIn(zone.Name).lacks != nil {
			return "; or the cause is the time zone: " + lacking("a statement", &zone).Error()
		}
	}
	return ""
}

func lacking(what string, zone *events.Zone) unfit {
	was := "UTC" + spellOffset(zone.Offset)
	if zone.Rules != 0 {
		day := func(at int64) string { return time.Unix(at, 0).UTC().Format(time.DateOnly) }
		was += fmt.Sprintf(" from %s to %s, and had other offsets at other times", day(zone.From), day(zone.Until))
	}
	remedy := "start the server with the TZ and the tzdata of the one that it replaces"
	if zone.Name != events.SystemZone {
		remedy = "load the time zone tables of the server that it replaces, and restart it"
	}
	return unfit(fmt.Sprintf("%s may depend on the rules of time zone %s, which this server lacks: that zone was %s; %s",
		what, zone.Name, was, remedy))
}
