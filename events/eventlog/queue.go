package eventlog

import (
	"slices"

	"github.com/lockstep/lockstep/events"
)

// queue has the events that a writer has yet to send. A redo log or a checkpoint in pieces
// may keep the log busy for minutes, and only its own end has to follow it. So each such
// series waits apart, and they take turns to send one piece after each batch of other events.
type queue struct {
	small  []events.Event
	series []series
}

type series struct {
	key    seriesKey
	events []events.Event
}

type seriesKey struct {
	shard   string
	round   events.Round
	through uint64
}

// seriesOf gives the series that an event must follow, if there is one, and whether it is a piece.
func seriesOf(event events.Event) (key seriesKey, piece bool) {
	switch e := event.(type) {
	case *events.Redo:
		return seriesKey{shard: e.Shard, round: e.Round}, true
	case *events.Vote:
		return seriesKey{shard: e.Shard, round: e.Round}, false
	case *events.Prepared:
		return seriesKey{shard: e.Shard, round: e.Round}, false
	case *events.CheckpointPiece:
		return seriesKey{through: e.Through}, true
	}
	return seriesKey{}, false
}

func (q *queue) add(event events.Event) {
	key, piece := seriesOf(event)
	switch i := slices.IndexFunc(q.series, func(s series) bool { return s.key == key }); {
	case i >= 0:
		q.series[i].events = append(q.series[i].events, event)
	case piece:
		q.series = append(q.series, series{key, []events.Event{event}})
	default:
		q.small = append(q.small, event)
	}
}

// take gives the next batch, which is empty only if the queue is.
func (q *queue) take() []events.Event {
	batch := q.small
	q.small = nil
	if len(q.series) == 0 {
		return batch
	}
	s := q.series[0]
	q.series = slices.Delete(q.series, 0, 1)
	batch = append(batch, s.events[0])
	s.events[0] = nil
	if s.events = s.events[1:]; len(s.events) > 0 {
		q.series = append(q.series, s)
	}
	return batch
}
