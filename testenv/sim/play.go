package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// How long a round may hold up a lane that it shares.
const (
	sharedStatement = 50 * ms
	sharedRound     = 250 * ms
)

// share is what a round does of one intent on one shard.
type share struct {
	projector.Member
	home bool
	// statements are the indexes of those that run here.
	statements []int
	report     events.Report
}

func (s *share) stopped() bool { return s.report.Failure != nil || s.report.Stored != nil }

func (s *share) fail(statement int, code events.Code) {
	if !s.stopped() {
		s.report.Failure = &events.Error{Code: code, Shard: s.Transaction.Statements[statement].Shard, Statement: &statement}
	}
}

func (r *round) gather() {
	r.wrote = r.redo != nil
	for m := range r.attempt.Members() {
		s := share{Member: m, home: m.Ends() && m.Transaction.Home == r.shard.name, report: events.Report{Intent: m.Intent}}
		writes := false
		for i, st := range m.Statements() {
			if st.Shard != r.shard.name || !m.Runs() && r.redo != nil {
				continue
			}
			s.statements, writes = append(s.statements, i), writes || m.Runs() && parse(&st).writes()
			if st.SQL == opRefused {
				s.fail(i, events.CodeInvalid)
			}
		}
		if s.home || len(s.statements) > 0 {
			r.shares, r.wrote = append(r.shares, s), r.wrote || s.home || writes
		}
	}
}

func (r *round) reports() *events.Vote {
	vote := &events.Vote{Suspect: events.NoSuspect, Wrote: r.wrote}
	for i := range r.shares {
		if s := &r.shares[i]; len(s.statements) > 0 || s.stopped() {
			vote.Reports = append(vote.Reports, s.report)
		}
	}
	return vote
}

// play leaves the transaction open, with the shares' reports filled in.
func (r *round) play(k *task) error {
	if r.cancelled {
		return errGone
	}
	r.runner = k
	defer func() { r.runner = nil }()
	conn := r.conn
	err := k.ask(conn, query{deadline: r.deadline, do: func() error { return r.insertOutcomes(conn) }})
	for i := 0; i < len(r.shares) && err == nil; i++ {
		if s := &r.shares[i]; !s.stopped() && len(s.statements) > 0 {
			err = r.playIntent(k, s)
		}
	}
	if err == nil && r.cancelled {
		r.current = nil
		return errGone
	}
	return err
}

func (r *round) insertOutcomes(conn *connection) error {
	if conn.txn == nil {
		conn.txn = r.server.begin(newChange(r.attempt.Spec.Branch(r.attempt.Round)))
		conn.txn.setRound(r.attempt, r.wrote)
	}
	for i := range r.shares {
		s := &r.shares[i]
		if !s.home {
			continue
		}
		id := s.Transaction.ID
		stored := r.server.outcomes[id]
		if err := r.server.lock(conn.txn, lock{id: id, exclusive: stored == nil}); err != nil {
			return err
		}
		if stored != nil && r.redo == nil {
			s.report.Stored, s.report.Failure = stored, nil
		} else {
			conn.txn.outcomes[id] = &events.Stored{Digest: s.Transaction.Digest, Round: r.attempt.Round, Intent: s.Intent, Error: s.Error}
		}
	}
	return nil
}

func (r *round) playIntent(k *task, s *share) error {
	txn := r.conn.txn
	if r.current = s; !s.Runs() {
		savepoint := maps.Clone(txn.rows)
		defer func() { txn.rows = savepoint }()
	}
	for _, i := range s.statements {
		// A shared lane has sent what follows a failed guard already.
		if s.stopped() && r.solo() {
			break
		}
		var result events.Result
		op := parse(&s.Transaction.Statements[i])
		err := k.ask(r.conn, query{takes: op.takes(), deadline: r.statementDeadline(), do: func() (err error) {
			result, err = r.server.execute(txn, op)
			return err
		}})
		switch {
		case err != nil:
			return err
		case result.RowsAffected == 0:
			s.fail(i, events.CodeExpectRows)
		case !s.stopped():
			s.report.Results = append(s.report.Results, result)
		}
	}
	return nil
}

func (r *round) statementDeadline() time.Duration {
	if r.patient {
		return r.deadline
	}
	return min(r.deadline, r.now+sharedStatement)
}

func (s *server) execute(t *transaction, op operation) (events.Result, error) {
	if err := s.lock(t, lock{key: op.key, exclusive: op.writes()}); err != nil {
		return events.Result{}, err
	}
	r, written := t.rows[op.key]
	if !written {
		r = s.rows[op.key]
	}
	result := op.apply(&r)
	if op.writes() {
		t.rows[op.key] = r
	}
	return result, nil
}

func sameResults(a, b []events.Result) bool {
	return slices.EqualFunc(a, b, func(x, y events.Result) bool {
		return x.RowsAffected == y.RowsAffected && x.LastInsertID == y.LastInsertID
	})
}
