package monitor

import "time"

// seriesLength is how many seconds the charts show.
const seriesLength = 120

// Point is one second of the log.
type Point struct {
	Time      int64 `json:"time"`
	Committed int   `json:"committed"`
	Aborted   int   `json:"aborted"`
	// MeanMillis is the mean commit time.
	MeanMillis float64 `json:"mean_ms"`
}

// series is a ring, with room for the second that has yet to end.
type series [seriesLength + 1]Point

func (s *series) at(second int64) *Point {
	p := &s[second%int64(len(s))]
	if p.Time != second {
		*p = Point{Time: second}
	}
	return p
}

func (s *series) add(at time.Time, committed, aborted int, took time.Duration) {
	p, millis := s.at(at.Unix()), took.Seconds()*1000
	if p.Aborted += aborted; committed > 0 {
		p.Committed += committed
		p.MeanMillis += (millis - p.MeanMillis) * float64(committed) / float64(p.Committed)
	}
}

// Series gives the last two minutes, oldest first.
func (m *Monitor) Series(now time.Time) []Point {
	m.mu.Lock()
	s := m.tally.series
	m.mu.Unlock()
	points := make([]Point, seriesLength)
	for i := range points {
		points[i] = *s.at(now.Unix() - seriesLength + int64(i))
	}
	return points
}
