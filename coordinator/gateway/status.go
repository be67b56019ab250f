package gateway

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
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
	t := s.newTable([]string{"Level", "Code", "Message"}, "Code")
	for _, c := range conditions {
		t.rows = append(t.rows, cells(c.Level, strconv.Itoa(int(c.Errno)), c.Message))
	}
	return s.answer(r, t)
}

func (s *session) showCount(r *request, words sqltext.Scanner) error {
	s.keepWarnings = true
	name, conditions := "@@session.warning_count", s.earlier
	if words.Accept("ERRORS") {
		name, conditions = "@@session.error_count", errorsAmong(s.earlier)
	} else if !words.Accept("WARNINGS") {
		return sqltext.SyntaxError(words.Rest())
	}
	if err := finished(words); err != nil {
		return err
	}
	t := s.newTable([]string{name}, name)
	t.rows = append(t.rows, cells(strconv.Itoa(len(conditions))))
	return s.answer(r, t)
}

func (s *session) showTransaction(r *request, words sqltext.Scanner) error {
	id := words.Value(words.Next())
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
		sh, err := s.shardOf(words.Value(words.Next()))
		if err != nil {
			return err
		}
		records = slices.DeleteFunc(records, func(r coordinator.Record) bool { return !slices.Contains(r.Shards, sh.name) })
	}
	if err := finished(words); err != nil {
		return err
	}
	return s.answerRecords(r, records...)
}

func (s *session) answerRecords(r *request, records ...coordinator.Record) error {
	t := s.newTable([]string{"id", "state", "record_time", "participants"})
	for _, record := range records {
		logged := ""
		if !record.Time.IsZero() {
			logged = record.Time.UTC().Format(time.DateTime + ".000000")
		}
		t.rows = append(t.rows, cells(record.ID, string(record.State), logged, strings.Join(record.Shards, ",")))
	}
	return s.answer(r, t)
}
