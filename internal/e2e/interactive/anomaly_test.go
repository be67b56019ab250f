package interactive

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/events"
)

// A rival runs statements as one transaction until that ends, and gives the
// values that it read. It gives up if a guarded SELECT finds no row.
type rival func(...lockstep.Statement) <-chan string

const gaveUp = "gave up"

func intentRival(b *bank) rival {
	return func(statements ...lockstep.Statement) <-chan string {
		read := make(chan string, 1)
		go func() {
			outcome, err := b.client.Submit(b.ctx, lockstep.NewIntent("", statements...))
			values := ""
			for _, result := range outcome.Results {
				for _, row := range result.Rows {
					values += row[0].Text + " "
				}
			}
			if outcome.State == lockstep.Aborted && outcome.Error.Code == events.CodeExpectRows {
				values = gaveUp
			} else if err != nil {
				values = err.Error()
			}
			read <- values
		}()
		return read
	}
}

func interactiveRival(b *bank) rival {
	s := b.session()
	return func(statements ...lockstep.Statement) <-chan string {
		read := make(chan string, 1)
		go func() {
			values, err := s.play(statements)
			for errno(err) == events.ErrnoRetry {
				values, err = s.play(statements)
			}
			if err != nil {
				values = err.Error()
			}
			read <- values
		}()
		return read
	}
}

func (s session) play(statements []lockstep.Statement) (values string, err error) {
	if err := s.try("BEGIN"); err != nil {
		return "", err
	}
	for _, st := range statements {
		if err := s.try("USE " + st.Shard); err != nil {
			return "", err
		}
		rows, err := s.conn.QueryContext(s.ctx, st.SQL)
		if err != nil {
			return "", err
		}
		value := ""
		if rows.Next() {
			err = rows.Scan(&value)
			values += value + " "
		}
		if err := errors.Join(err, rows.Close(), rows.Err()); err != nil {
			return "", err
		}
		if st.ExpectRows != nil && value == "" {
			return gaveUp, s.try("ROLLBACK")
		}
	}
	return values, s.try("COMMIT")
}

func onBoth(sql string) []lockstep.Statement {
	return []lockstep.Statement{lockstep.SQL("b", sql), lockstep.SQL("a", sql)}
}

// In each, the rival comes between two halves of a transaction, and must wait.
var anomalies = map[string]func(*testing.T, session, rival){
	"dirty write": func(t *testing.T, s session, start rival) {
		s.do("BEGIN", "UPDATE a.account SET balance = 1 WHERE id = 1")
		other := start(onBoth("UPDATE account SET balance = 2 WHERE id = 1")...)
		s.blocked()
		s.do("UPDATE b.account SET balance = 1 WHERE id = 1", "COMMIT")
		assert.Empty(t, <-other)
		assert.Equal(t, "2 2", s.balances(1))
	},
	"dirty read": func(t *testing.T, s session, start rival) {
		s.move(1, 30)
		other := start(onBoth("SELECT balance FROM account WHERE id = 1")...)
		s.blocked()
		s.do("ROLLBACK")
		assert.Equal(t, "100 100 ", <-other)
	},
	"lost update": func(t *testing.T, s session, start rival) {
		s.do("BEGIN")
		read := s.text(balance("a", 1))
		other := start(onBoth("UPDATE account SET balance = balance + 1 WHERE id = 1")...)
		s.blocked()
		set := fmt.Sprintf(".account SET balance = %s + 10 WHERE id = 1", read)
		err := s.try("UPDATE b"+set, "UPDATE a"+set, "COMMIT")
		assert.Empty(t, <-other)
		// The upgrade of a read lock may deadlock within the server, which picks its own victim.
		assert.Equal(t, map[int]string{0: "111 111", events.ErrnoRetry: "101 101"}[errno(err)], s.balances(1), err)
	},
	"read skew": func(t *testing.T, s session, start rival) {
		s.do("BEGIN")
		first := s.text(balance("a", 1))
		other := start(onBoth("UPDATE account SET balance = 7 WHERE id = 1")...)
		s.blocked()
		assert.Equal(t, first, s.text(balance("b", 1)))
		s.do("COMMIT")
		assert.Empty(t, <-other)
		assert.Equal(t, "7 7", s.balances(1))
	},
	"write skew": func(t *testing.T, s session, start rival) {
		s.do("BEGIN")
		require.Equal(t, "100", s.text(balance("b", 1)))
		other := start(lockstep.SQL("a", "SELECT id FROM account WHERE id = 1 AND balance > 0").Expect(1),
			lockstep.SQL("b", "UPDATE account SET balance = 0 WHERE id = 1"))
		s.blocked()
		s.do(add("a", 1, -100), "COMMIT")
		assert.Equal(t, gaveUp, <-other)
		assert.Equal(t, "0 100", s.balances(1))
	},
	"phantom": func(t *testing.T, s session, start rival) {
		s.do("BEGIN")
		first := s.text("SELECT COUNT(*) FROM a.note")
		other := start(onBoth("INSERT INTO note (body) VALUES ('new')")...)
		s.blocked()
		assert.Equal(t, []string{first, first}, []string{s.text("SELECT COUNT(*) FROM b.note"), s.text("SELECT COUNT(*) FROM a.note")})
		s.do("COMMIT")
		assert.Empty(t, <-other)
		assert.Equal(t, "1", s.text("SELECT COUNT(*) FROM b.note"))
	},
}

func TestNoAnomalyAcrossShards(t *testing.T) {
	eachWay(t, func(t *testing.T, way setup) {
		b := open(t, way)
		for name, anomaly := range anomalies {
			for kind, newRival := range map[string]func(*bank) rival{"intent": intentRival, "interactive": interactiveRival} {
				t.Run(name+" against an "+kind, func(t *testing.T) {
					b := b.in(t)
					anomaly(t, b.session(), newRival(b))
				})
			}
		}
	})
}
