package binlogcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/spill"
)

// shard checks one shard against its ledger.
type shard struct {
	name       string
	config     config.Shard
	log        events.LogID
	ledger     *ledger
	fold       *fold
	findings   *findings
	keepRows   bool
	sortMemory int

	// chosenIn is the epoch that the log gave the shard when its host was chosen.
	chosenIn events.Position
	// recovered is the latest epoch whose recovery had ended before end was fixed.
	recovered events.Position
	// end is where this pass stops. It is zero if the server is away.
	end binlog.Position
	*reading
}

// reading is all that is known from one server's binlog. After a failover or a
// restore, another one begins.
type reading struct {
	number   uint32
	host     *host
	reader   *binlog.Reader
	gone     bool
	coverage ShardCoverage
	prepared map[binlog.XID]*binlog.Transaction
	early    map[events.Position]early

	// whole says that the binlog goes back to when Lockstep first used the schema.
	// If not, only the groups decided from covers on must be in it.
	whole  bool
	covers events.Position
	// foreign says that, at this point, the schema is bound to another log.
	foreign bool
	// copiedAt is where the markers were last emptied, as a dump does when it is
	// loaded. copying lasts from there until the shard's row is back.
	copiedAt binlog.Ordinal
	copying  bool

	// unsettled is the first group that may yet change, and reported the position
	// before which every report of applied has been looked into.
	unsettled, reported         events.Position
	purgedGroups, trimmedGroups int

	surpluses      surpluses
	rulesDroppedAt binlog.Ordinal
	tables         tables
	catalog        catalog
	// journal has the changes since the last sweep, and carried each row's story up to it.
	journal, carried spill.Buffer
	// kept has the groups' changes, for the history to look in.
	kept    spill.Buffer
	scratch scratch
}

func (s *shard) begin(h *host, start binlog.Position) {
	number := uint32(1)
	if s.reading != nil {
		number += s.number
		s.reading.close()
	}
	s.reading = &reading{
		number: number, host: h, reader: h.NewReader(start), covers: math.MaxUint64,
		coverage: ShardCoverage{Name: s.name, Server: h.Addr(), SoleWriter: s.config.SoleWriter, From: start.String()},
		prepared: map[binlog.XID]*binlog.Transaction{}, tables: newTables(), surpluses: surpluses{},
		early: map[events.Position]early{}, catalog: catalog{touched: map[string]bool{}},
	}
}

// findEnd fixes the end of this pass.
func (s *shard) findEnd(ctx context.Context, epoch events.Position) (err error) {
	s.recovered = s.fold.recovered[s.name]
	stale := s.end == binlog.Position{} || s.gone || epoch != s.chosenIn || s.host.ReadOnly && len(s.config.Failover) > 0
	if s.end = (binlog.Position{}); stale {
		err = s.connect(ctx, epoch)
	}
	if err == nil {
		s.end, err = s.host.End(ctx)
	}
	return err
}

// check reads the binlog to the end of this pass. The log was read up to
// reported before that end was fixed, and up to decided after.
func (s *shard) check(ctx context.Context, reported, decided events.Position) error {
	if s.end == (binlog.Position{}) {
		return nil
	}
	s.covers, s.coverage.DirectCommits = min(s.covers, decided), s.fold.direct[s.name]
	s.admitEarly(ctx)
	for {
		t, err := s.reader.Read(ctx, s.end)
		s.coverage.To = s.reader.Position().String()
		if err == nil && t != nil {
			err = s.transaction(ctx, t)
		}
		if err != nil {
			s.gone = errors.Is(err, binlog.ErrGone)
			return err
		}
		if t == nil {
			s.settle(reported)
			return s.reportSurpluses(ctx)
		}
	}
}

// transaction takes an XA branch's changes at the place of its commit.
func (s *shard) transaction(ctx context.Context, t *binlog.Transaction) error {
	if t.Ending == binlog.Commit {
		return s.commit(ctx, t, t)
	}
	branch := s.prepared[t.XID]
	if delete(s.prepared, t.XID); t.Ending == binlog.Prepare {
		s.prepared[t.XID] = t
	} else {
		defer t.Close()
	}
	switch {
	case t.Ending == binlog.CommitPrepared && branch != nil:
		return s.commit(ctx, branch, t)
	case t.Ending == binlog.CommitPrepared:
		s.bareCommit(t)
	case branch != nil:
		branch.Close()
	}
	return nil
}

// entry gives what is known of a group in this reading.
func (s *shard) entry(gtid events.Position) (entry, bool) {
	e, ok := s.ledger.get(gtid)
	s.refresh(&e)
	return e, ok
}

func (s *shard) refresh(e *entry) {
	if e.Reading != s.number {
		e.Reading, e.Seen, e.Undone, e.Lost, e.Purged, e.Rows = s.number, 0, 0, false, false, span{}
	}
}

func (s *shard) note(gtid events.Position, change func(*entry)) {
	s.ledger.update(gtid, func(e *entry) {
		s.refresh(e)
		change(e)
	})
}

// violation starts one that concerns a group, if gtid is not zero, at a place in the binlog, if at is not.
func (s *shard) violation(kind Kind, gtid events.Position, at binlog.Ordinal, format string, args ...any) Violation {
	v := Violation{Kind: kind, Shard: s.name, GTID: gtid, Message: fmt.Sprintf(format, args...)}
	if at != 0 {
		v.Binlog = s.place(at)
	}
	if e, ok := s.entry(gtid); ok && e.Duty != (span{}) {
		v.Transactions = s.ledger.duty(gtid, e).ids()
	} else if ok {
		v.Transactions = s.fold.undecided(gtid, s.name).ids()
	}
	return v
}

func (s *shard) place(at binlog.Ordinal) string { return s.reader.Position().At(at).String() }

func (s *shard) limit(format string, args ...any) {
	s.findings.limit("shard %s: %s", s.name, fmt.Sprintf(format, args...))
}

func (s *shard) noteLimits() {
	if s.purgedGroups > 0 {
		s.limit("its binlog starts at %s, too late for %s", s.coverage.From, plural(s.purgedGroups, "committed group"))
	}
	if s.trimmedGroups > 0 {
		s.limit("the log no longer has %s of its binlog", plural(s.trimmedGroups, "group"))
	}
}

func (s *shard) spillErr() error {
	return cmp.Or(s.ledger.err(), s.journal.Err(), s.carried.Err(), s.catalog.rows.Err(), s.kept.Err())
}

func (s *shard) close() {
	s.ledger.close()
	if s.reading != nil {
		s.reading.close()
	}
}

func (r *reading) close() {
	r.reader.Close()
	r.host.Close()
	r.journal.Close()
	r.carried.Close()
	r.catalog.rows.Close()
	r.kept.Close()
	for _, c := range r.early {
		c.Close()
	}
	for _, t := range r.prepared {
		t.Close()
	}
}
