package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/internal/timing"
)

const maxSavepoints = 10_000

// traits are what SET TRANSACTION sets.
type traits struct {
	isolation events.Isolation
	readOnly  bool
}

// alone is the access of a statement that is a transaction of its own.
func (t traits) alone() events.Access {
	return events.Access{Isolation: t.isolation, ReadOnly: t.readOnly}
}

type transaction struct {
	*coordinator.Transaction
	traits
	// first is the shard of its first statement.
	first      string
	savepoints []savepoint
}

type savepoint struct {
	name   string
	number int
}

// transactions is where a session stands.
type transactions struct {
	// txn is the open transaction, or nil.
	txn *transaction
	// next, if set, holds for the next transaction only.
	next *traits
	// aborted is why the last transaction ended unasked. It fails a COMMIT that comes
	// next, and while the session is blocked, a statement too.
	aborted *events.Condition
	told    bool
}

func (s *session) takeTraits() traits {
	t := s.traits
	if s.next != nil {
		t, s.next = *s.next, nil
	}
	return t
}

// begin gives a read-only transaction a snapshot even unasked.
func (s *session) begin(t traits, snapshot bool) {
	access := t.alone()
	access.Snapshot = snapshot || t.readOnly
	s.txn, s.aborted = &transaction{Transaction: s.coordinator.Begin(access), traits: t}, nil
}

// blocked reports whether the client may think that its transaction is still open. Only error
// 1213 tells a program that it is not. After any other, its next statements would commit alone.
func (s *session) blocked() bool {
	return s.aborted != nil && (!s.told || s.aborted.Errno != events.ErrnoRetry)
}

// proceed comes before whatever belongs to a transaction, and opens one if autocommit is off.
func (s *session) proceed() error {
	if s.blocked() {
		s.told = true
		return s.aborted
	}
	if s.aborted = nil; s.txn == nil && !s.autocommit {
		s.begin(s.takeTraits(), false)
	}
	return nil
}

// enter is proceed for a statement on a shard.
func (s *session) enter(shard string) error {
	if s.commitMode == modeOnePhase && !s.config.Shards[shard].SoleWriter {
		return refuse("transaction_mode is 'onephase', which needs sole_writer on shard %s, since an undo is exact only "+
			"if nobody else writes there; use 'twopc'", shard)
	}
	if err := s.proceed(); err != nil || s.txn == nil {
		return err
	}
	if s.txn.first = cmp.Or(s.txn.first, shard); s.commitMode == modeSingle && s.txn.first != shard {
		return refuse("transaction_mode is 'single', and the transaction is on shard %s, so it cannot use %s; use 'twopc'", s.txn.first, shard)
	}
	return nil
}

func (s *session) commit() error {
	t, aborted := s.txn, s.aborted
	if s.txn, s.aborted = nil, nil; t == nil {
		return asError(aborted)
	}
	t.OnePhase = s.commitMode == modeOnePhase &&
		!slices.ContainsFunc(t.Shards(), func(shard string) bool { return !s.config.Shards[shard].SoleWriter })
	// Neither KILL nor a client that leaves may turn a commit into a doubt.
	failure, warning := t.Commit(s.gatewayLife)
	if warning != nil {
		s.warnings = append(s.warnings, *warning)
	}
	return asError(failure)
}

// commitImplicitly is the commit that BEGIN, or turning autocommit on, brings about.
func (s *session) commitImplicitly() error {
	if s.told {
		s.aborted = nil
	}
	return s.commit()
}

func (s *session) rollBack(why string) {
	if s.txn != nil {
		s.txn.Rollback(why)
	}
	s.txn, s.aborted = nil, nil
}

// expire frees the locks of a transaction whose client has fallen silent, once something waits for them.
func (s *session) expire() {
	s.busy.Lock()
	defer s.busy.Unlock()
	limit := s.config.Gateway.IdleTime
	if s.txn == nil || len(s.txn.Shards()) == 0 || time.Since(s.idleSince) < limit {
		return
	}
	if !s.txn.Awaited(s.life) {
		s.idle.Reset(timing.Stall)
		return
	}
	why := fmt.Sprintf("the transaction was rolled back, as it was idle for %v (gateway.idle_time) and others were waiting for it", limit)
	s.rollBack(why)
	s.aborted, s.told = events.Retry(why), false
}

func (s *session) runBegin(words sqltext.Scanner) error {
	t, snapshot := s.takeTraits(), false
	for words.Accept("WORK"); !words.Done(); words.Accept(",") {
		switch {
		case words.Accept("READ", "ONLY"):
			t.readOnly = true
		case words.Accept("READ", "WRITE"):
			t.readOnly = false
		case words.Accept("WITH", "CONSISTENT", "SNAPSHOT"):
			snapshot = true
		default:
			return finished(words)
		}
	}
	if err := s.commitImplicitly(); err != nil {
		return err
	}
	if !s.locks.global() {
		if err := s.unlock(); err != nil {
			return err
		}
	}
	if s.begin(t, snapshot); snapshot {
		if err := s.txn.TakeSnapshot(s.ctx, s.newCall(events.CallReserve, new(events.Query))); err != nil {
			s.rollBack(err.Error())
			return events.Retry(err.Error())
		}
	}
	return nil
}

// runEnd runs COMMIT, or ROLLBACK in its various forms.
func (s *session) runEnd(commit bool, words sqltext.Scanner) (err error) {
	if words.Accept("WORK"); !commit && words.Accept("TO") {
		words.Accept("SAVEPOINT")
		return withName(words, s.rollBackTo)
	}
	chain := !words.Accept("AND", "NO", "CHAIN") && words.Accept("AND", "CHAIN")
	release := !words.Accept("NO", "RELEASE") && words.Accept("RELEASE")
	if err := finished(words); err != nil {
		return err
	}
	t := s.takeTraits()
	if s.txn != nil {
		t = s.txn.traits
	}
	if commit {
		err = s.commit()
	} else {
		s.rollBack("the client rolled back")
	}
	if err == nil && chain {
		s.begin(t, false)
	}
	if release {
		s.draining.Store(true)
	}
	return err
}

func (s *session) setSavepoint(name string) error {
	if err := s.proceed(); err != nil || s.txn == nil {
		return err
	}
	if i, err := s.findSavepoint(name); err == nil {
		s.txn.savepoints = slices.Delete(s.txn.savepoints, i, i+1)
	}
	if len(s.txn.savepoints) == maxSavepoints {
		return refuse("a transaction may have %d savepoints; release some", maxSavepoints)
	}
	s.txn.savepoints = append(s.txn.savepoints, savepoint{strings.ToLower(name), s.txn.Savepoint()})
	return nil
}

func (s *session) findSavepoint(name string) (int, error) {
	if s.blocked() {
		return 0, s.proceed()
	}
	if lower := strings.ToLower(name); s.txn != nil {
		if i := slices.IndexFunc(s.txn.savepoints, func(p savepoint) bool { return p.name == lower }); i >= 0 {
			return i, nil
		}
	}
	return 0, failure(mysql.ER_SP_DOES_NOT_EXIST, "SAVEPOINT %.64s does not exist", name)
}

func (s *session) releaseSavepoint(name string) error {
	i, err := s.findSavepoint(name)
	if err == nil {
		s.txn.savepoints = s.txn.savepoints[:i]
	}
	return err
}

func (s *session) rollBackTo(name string) error {
	i, err := s.findSavepoint(name)
	if err != nil {
		return err
	}
	s.txn.savepoints = s.txn.savepoints[:i+1]
	if why := s.txn.RollbackTo(s.ctx, s.txn.savepoints[i].number); why != nil {
		s.rollBack(why.Message)
		s.aborted, s.told = why, true
		return why
	}
	return nil
}

// nameTransaction gives the open transaction's id, after setting it unless id is empty.
func (s *session) nameTransaction(id string) (string, error) {
	if err := s.proceed(); err != nil || s.txn == nil && id == "" {
		return "", err
	}
	if s.txn == nil {
		return "", refuse("no transaction is open; set lockstep_transaction_id after BEGIN")
	}
	id, why := s.txn.Name(id)
	return id, asError(why)
}
