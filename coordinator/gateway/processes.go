package gateway

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/internal/sqltext"
)

// activity is what other sessions may see of one.
type activity struct {
	mu sync.Mutex
	// text is the statement that is running, if any.
	text, database string
	since          time.Time
}

func (s *session) note(text string) {
	a := &s.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	a.text, a.database, a.since = text, s.database, time.Now()
}

// showProcesses lists the user's sessions on this gateway, and for an admin all.
func (s *session) showProcesses(r *request, words sqltext.Scanner, full bool) error {
	if err := finished(words); err != nil {
		return err
	}
	t := s.newTable([]string{"Id", "User", "Host", "db", "Command", "Time", "State", "Info"}, "Id", "Time")
	s.with(func() {
		for _, id := range slices.Sorted(maps.Keys(s.sessions)) {
			if other := s.sessions[id]; other.user == s.user || s.config.Users[s.user].Admin {
				t.rows = append(t.rows, other.process(full))
			}
		}
	})
	return s.answer(r, t)
}

func (s *session) process(full bool) []cell {
	const shortInfo = 100
	a := &s.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	command, state, info := "Query", "executing", a.text
	if info == "" {
		command, state = "Sleep", ""
	}
	if !full {
		info = info[:min(len(info), shortInfo)]
	}
	row := cells(strconv.FormatUint(uint64(s.id), 10), s.user, s.socket.RemoteAddr().String(), a.database,
		command, strconv.Itoa(int(time.Since(a.since).Seconds())), state, info)
	row[3].null, row[7].null = a.database == "", info == ""
	return row
}

func (s *session) runKill(st *statement, words sqltext.Scanner) error {
	queryOnly := words.Accept("QUERY")
	words.Accept("CONNECTION")
	target, err := s.evaluate(st, words)
	if err != nil {
		return err
	}
	id, err := strconv.ParseUint(target, 10, 32)
	if err != nil {
		return failure(mysql.ER_NO_SUCH_THREAD, "Unknown thread id: %.20s", cmp.Or(target, "0"))
	}
	return s.kill(uint32(id), queryOnly)
}

// evaluate gives the value of the expression that ends a statement. A number needs no shard.
func (s *session) evaluate(st *statement, words sqltext.Scanner) (string, error) {
	expression := words.Rest()
	if t := words.Next(); t.Kind == sqltext.Number && words.Done() {
		return t.Text, nil
	}
	query, err := read("SELECT "+expression, st.database, st.dialect)
	if err != nil {
		return "", err
	}
	t, r := new(table), textRequest()
	r.into = t
	if err := s.runData(query, r); err != nil {
		return "", err
	}
	if len(t.rows) != 1 {
		return "", sqltext.SyntaxError(expression)
	}
	return t.rows[0][0].text, nil
}

// kill ends the statement or the connection of another session of the same user.
func (s *session) kill(id uint32, queryOnly bool) (err error) {
	s.with(func() {
		switch other := s.sessions[id]; {
		case other == nil:
			err = failure(mysql.ER_NO_SUCH_THREAD, "Unknown thread id: %d", id)
		case other.user != s.user:
			err = failure(mysql.ER_KILL_DENIED_ERROR, "You are not owner of thread %d", id)
		case queryOnly:
			other.interrupt(errInterrupted)
		default:
			other.hangUp(errors.New("the connection was killed"))
		}
	})
	return err
}
