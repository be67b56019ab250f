package gateway

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
)

func (s *session) showConditions(r *request, conditions []events.Condition, words sqltext.Scanner) error {
	s.keepWarnings = true
	if words.Accept("LIMIT") {
		count := func() int {
			n, _ := strconv.ParseUint(words.Next().Text, 10, 31) // too large a number gives the largest
			return min(int(n), len(conditions))
		}
		n := count()
		if words.Accept(",") {
			conditions = conditions[n:]
			n = count()
		}
		conditions = conditions[:n]
	}
	if err := finished(words); err != nil {
		return err
	}
	t := table{names: []string{"Level", "Code", "Message"}}
	for _, c := range conditions {
		t.rows = append(t.rows, []events.Value{text(c.Level), number(c.Errno), text(c.Message)})
	}
	return s.answer(r, &t)
}

func (s *session) showTransaction(r *request, words sqltext.Scanner) error {
	id := words.Next().Value()
	if err := finished(words); err != nil {
		return err
	}
	if !events.ValidID(id) {
		return refuse("an id is 1 to %d of A-Z a-z 0-9 _ - and :", events.MaxIDLength)
	}
	return s.answerRecords(r, s.coordinator.RecordOf(s.ctx, id))
}

func (s *session) showUnresolved(r *request, words sqltext.Scanner) error {
	records := s.coordinator.Unresolved()
	if words.Accept("FOR") {
		shard := words.Next().Value()
		if err := s.checkShard(shard); err != nil {
			return err
		}
		records = slices.DeleteFunc(records, func(r coordinator.Record) bool { return !slices.Contains(r.Shards, shard) })
	}
	if err := finished(words); err != nil {
		return err
	}
	return s.answerRecords(r, records...)
}

func (s *session) answerRecords(r *request, records ...coordinator.Record) error {
	t := table{names: []string{"id", "state", "record_time", "participants"}}
	for _, record := range records {
		logged := ""
		if !record.Time.IsZero() {
			logged = record.Time.UTC().Format(time.DateTime + ".000000")
		}
		t.rows = append(t.rows, []events.Value{text(record.ID), text(string(record.State)), text(logged), text(strings.Join(record.Shards, ","))})
	}
	return s.answer(r, &t)
}
