package shard

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
)

const (
	// zoneStep, in seconds, is less than any offset has lasted since 1970: a little over six days.
	zoneStep = 1 << 19
	// zoneDigits squared is the number of steps. They reach into 2040, past the
	// end of a server's time zone tables, after which only the system's zone has summer time.
	zoneDigits = 65
	// tablesSQL tells whether the time zone tables are loaded. A stock server's are empty.
	tablesSQL = "CONVERT_TZ('2020-01-01', '+00:00', 'America/New_York') IS NOT NULL"
)

// ErrNoZone means that the server does not know a time zone's name.
var ErrNoZone = errors.New("the server does not know the time zone")

// zone has every offset that a server gives a time zone, in the order of time.
type zone struct {
	periods []period
	digest  uint64
}

// period is an offset, in seconds, and the Unix time from which it holds.
type period struct{ from, offset int64 }

type asker func(sql string) ([][]events.Value, error)

// IsOffset reports whether a time_zone is one like +05:30, which means the same on every server.
func IsOffset(name string) bool { return strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") }

// Zone says what a name means to the server, around a Unix time. It asks only the first time.
func (s *Server) Zone(ctx context.Context, name string, at int64) (events.Zone, error) {
	z, err := s.zone(name, func(sql string) ([][]events.Value, error) { return s.chore(ctx, sql) })
	if err != nil {
		return events.Zone{}, err
	}
	return z.around(name, at), nil
}

func (s *Server) zone(name string, ask asker) (*zone, error) {
	s.mu.Lock()
	z := s.zones[name]
	s.mu.Unlock()
	if z != nil {
		return z, nil
	}
	z, err := measureZone(name, ask)
	if err != nil {
		return nil, fmt.Errorf("time zone %s: %w", name, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.zones[name] = z
	return z, nil
}

func (z *zone) around(name string, at int64) events.Zone {
	if len(z.periods) == 1 {
		return events.Zone{Name: name, Offset: z.periods[0].offset}
	}
	next, _ := slices.BinarySearchFunc(z.periods, at+1, func(p period, t int64) int { return cmp.Compare(p.from, t) })
	next = max(next, 1)
	now, until := z.periods[next-1], int64(zoneStep*zoneDigits*zoneDigits)
	if next < len(z.periods) {
		until = z.periods[next].from
	}
	return events.Zone{Name: name, Rules: z.digest, Offset: now.offset, From: now.from, Until: until}
}

// readZones measures the zones that every vote names, so that no round has to wait for that.
func (s *Server) readZones() error {
	if !s.Config.SoleWriter {
		return nil // nothing is replayed
	}
	rows, err := s.askAnchor("SELECT " + tablesSQL)
	if err != nil {
		return err
	}
	s.ZoneTables = number(rows[0][0]) == 1
	if s.system, err = s.zone(events.SystemZone, s.askAnchor); err != nil || IsOffset(s.TimeZone) {
		return err
	}
	_, err = s.zone(s.TimeZone, s.askAnchor)
	return err
}

// checkZones fails once readZones would find something else.
func (s *Server) checkZones() error {
	if s.system == nil {
		return nil
	}
	now := time.Now().Unix()
	rows, err := s.askAnchor("SELECT " + tablesSQL + ", " + offsetSQL(events.SystemZone, fmt.Sprint(now)))
	if err != nil {
		return err
	}
	tables, system := number(rows[0][0]) == 1, s.system.around(events.SystemZone, now)
	if tables != s.ZoneTables || system.Holds(now) && system.Offset != signed(rows[0][1]) {
		return errors.New("the server's time zones have changed")
	}
	return nil
}

// measureZone finds a zone's rules by having the server convert times, which is the only way
// that needs no privilege and that also works for SYSTEM. One query finds the steps within
// which the offset changes. Each further one halves all of those, down to the second.
func measureZone(name string, ask asker) (*zone, error) {
	// Past the last time that it can convert, a server gives no offset.
	rows, err := ask("SELECT " + offsetSQL(name, "1") + ", FROM_UNIXTIME(POW(2, 32)) IS NULL")
	if err != nil {
		return nil, err
	}
	if rows[0][0].IsNull() {
		return nil, ErrNoZone
	}
	z, end := &zone{periods: []period{{offset: signed(rows[0][0])}}}, int64(math.MaxUint32)
	if number(rows[0][1]) == 1 {
		end = math.MaxInt32
	}
	steps, err := ask(changesSQL(name, end))
	if err != nil {
		return nil, err
	}
	for _, row := range steps {
		z.periods = append(z.periods, period{from: signed(row[0]), offset: signed(row[1])})
	}
	if err := narrow(name, z.periods[1:], ask); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(fmt.Append(nil, z.periods))
	z.digest = binary.BigEndian.Uint64(sum[:]) | 1
	return z, nil
}

// changesSQL gives the end of each step in which a zone's offset changes, and the offset then.
func changesSQL(name string, end int64) string {
	digits := "SELECT 0 n"
	for n := 1; n < zoneDigits; n++ {
		digits += fmt.Sprint(" UNION ALL SELECT ", n)
	}
	at := fmt.Sprintf("(1 + (1 + a.n * %d + b.n) * %d)", zoneDigits, zoneStep)
	return fmt.Sprintf("WITH d AS (%s) SELECT %s, %s FROM d a, d b WHERE %[2]s <= %[4]d AND %[3]s <> %[5]s ORDER BY 1",
		digits, at, offsetSQL(name, at), end, offsetSQL(name, fmt.Sprint(at, " - ", zoneStep)))
}

// narrow moves the start of each period back, by less than a step, to its first second.
func narrow(name string, periods []period, ask asker) error {
	earlier := make([]string, len(periods))
	for back := int64(zoneStep / 2); back > 0 && len(periods) > 0; back /= 2 {
		for i, p := range periods {
			earlier[i] = offsetSQL(name, fmt.Sprint(p.from-back)) + " o"
		}
		rows, err := ask("SELECT " + strings.Join(earlier, ","))
		if err != nil {
			return err
		}
		for i, offset := range rows[0] {
			if signed(offset) == periods[i].offset {
				periods[i].from -= back
			}
		}
	}
	return nil
}

// offsetSQL is an expression for a zone's offset at a Unix time.
func offsetSQL(name, at string) string {
	utc := "TIMESTAMP'1970-01-01 00:00:00' + INTERVAL " + at + " SECOND"
	return fmt.Sprintf("TIMESTAMPDIFF(SECOND, %s, CONVERT_TZ(%[1]s, '+00:00', %s))", utc, quote(name))
}

func signed(v events.Value) int64 {
	n, _ := strconv.ParseInt(v.Text, 10, 64) // the query makes it a whole number
	return n
}
