package stress

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/events"
)

// interactiveClients is how many clients at most use the gateways: two for each route.
const interactiveClients = 14

// Each transaction that writes signs a receipt. That tells what became of a
// COMMIT that had no answer, even of a direct one, which leaves no status.
const (
	receiptScript = "CREATE TABLE receipt (client INT PRIMARY KEY, attempt BIGINT NOT NULL);\n"
	signReceipt   = "INSERT INTO receipt VALUES (?, ?) ON DUPLICATE KEY UPDATE attempt = ?"
	// signByXA does the same in a way that no replay could repeat.
	signByXA = signReceipt + " + 0 * LENGTH(UUID())"
)

func (c *client) interactive() bool { return c.number < min(interactiveClients, c.Clients/4) }

// mingles reports whether the client uses the rows that interactive ones do. One
// sender of intents on each route does, and the crowd has rows of its own.
func (c *client) mingles() bool { return c.number < min(interactiveClients, c.Clients/4)+len(routes) }

// attempt is one try at an interactive transaction.
type attempt struct {
	*client
	intent lockstep.Intent
	// id is empty if the transaction has none.
	id      string
	outcome lockstep.Outcome
}

// converse runs an intent's statements one by one through a gateway, until they commit or a guard fails.
func (c *client) converse(ctx context.Context, in lockstep.Intent, changed changes) (outcome lockstep.Outcome, err error) {
	for err == nil && outcome.State == "" {
		err = c.persist(ctx, func(s *session) error {
			c.sent++
			a := &attempt{client: c, intent: in, outcome: lockstep.Outcome{ID: in.ID}}
			err := a.play(s)
			if outcome = a.outcome; outcome.State != "" {
				s.err = nil
			}
			if err != nil || a.id == "" {
				return err
			}
			return a.checkStatus(ctx, changed)
		})
	}
	return outcome, err
}

func (a *attempt) play(s *session) error {
	shards := a.intent.Shards()
	// A snapshot of several shards may miss a direct commit and show a later one on another shard.
	if len(shards) == 1 && !slices.ContainsFunc(a.intent.Statements, writes) {
		return a.view(s)
	}
	way, named := "interactive", a.rand.IntN(4) == 0
	sign, home := signReceipt, a.shard(shards[0])
	switch {
	case len(shards) == 1 && !named:
		if named = !home.direct.TryRLock(); !named {
			defer home.direct.RUnlock()
			way = "direct"
		}
	// The log can no more repeat an XA branch than a direct commit.
	case home.soleWriter && a.rand.IntN(4) == 0 && home.direct.TryRLock():
		defer home.direct.RUnlock()
		a.tally.used("not repeatable")
		sign = signByXA
	}
	s.exec("SET transaction_mode = '" + string(a.mode(shards)) + "'")
	if s.exec("BEGIN"); named {
		way, a.id = "interactive with an id", fmt.Sprint("i", a.number, "-", a.sent)
		s.exec("SET lockstep_transaction_id = '" + a.id + "'")
	}
	s.exec("USE " + shards[0])
	s.exec(sign, a.number, a.sent, a.sent)
	if !a.runAll(s) || a.rand.IntN(10) == 0 {
		a.tally.used("rolled back")
		s.exec("ROLLBACK")
		return nil
	}
	a.tally.used(way)
	return a.commit(s, shards[0])
}

func (a *attempt) view(s *session) error {
	if len(a.intent.Statements) == 1 {
		if a.tally.used("autocommit read"); a.runAll(s) {
			a.outcome.State = lockstep.Committed
		}
		return nil
	}
	a.tally.used("snapshot")
	if s.exec("START TRANSACTION READ ONLY"); a.runAll(s) {
		a.outcome.State = lockstep.Committed
	}
	s.endSnapshot()
	return nil
}

// runAll reports whether every statement ran and passed its guard.
func (a *attempt) runAll(s *session) bool {
	for i, st := range a.intent.Statements {
		result := s.run(st)
		if s.err != nil {
			return false
		}
		if st.ExpectRows != nil && result.RowsAffected != *st.ExpectRows {
			a.outcome.State, a.outcome.Error = lockstep.Aborted, &events.Error{Code: events.CodeExpectRows, Statement: &i}
			return false
		}
		a.outcome.Results = append(a.outcome.Results, result)
	}
	return true
}

// commit believes an error that says "rolled back": the workloads' checks show if it was not.
func (a *attempt) commit(s *session, home string) error {
	if s.exec("COMMIT"); s.err == nil {
		a.outcome.State = lockstep.Committed
		return nil
	}
	if refusal, answered := errors.AsType[*mysql.MySQLError](s.err); answered && refusal.Number != events.ErrnoUnknown {
		return nil
	}
	a.tally.used("commit in doubt")
	s.err = nil
	// The read waits for the transaction's lock.
	return a.persist(s.ctx, func(s *session) error {
		var signed int
		if s.read(&signed, "SELECT attempt FROM "+home+".receipt WHERE client = ? FOR UPDATE", a.number) && signed == a.sent {
			a.outcome.State = lockstep.Committed
		}
		s.repeatIfInDoubt()
		return nil
	})
}

// checkStatus records an id's status, which must be committed if and only if the transaction was.
func (a *attempt) checkStatus(ctx context.Context, changed changes) error {
	status, err := a.poll(ctx, a.id, lockstep.Pending)
	if err != nil {
		return err
	}
	if committed := a.outcome.State == lockstep.Committed; committed != (status.State == lockstep.Committed) {
		a.tally.violate("transaction %s has the status %s, and whether it committed is %t", a.id, status.State, committed)
	}
	return a.record(status, func([]lockstep.Result) []binlogcheck.Change { return changed(a.outcome.Results) })
}

// mode is one phase for some of the transactions whose shards allow it.
func (c *client) mode(shards []string) events.Mode {
	if slices.ContainsFunc(shards, func(name string) bool { return !soleWriters[name] }) || c.rand.IntN(3) > 0 {
		return events.ModeTwoPhase
	}
	c.tally.used("in one phase")
	return events.ModeOnePhase
}
