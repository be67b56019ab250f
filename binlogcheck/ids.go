package binlogcheck

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/internal/spill"
)

// ids brings together, for each id, how the log ends it and what clients were told.
type ids struct {
	findings *findings
	shards   map[string]config.Shard
	// retention is how long an id may not run again.
	retention time.Duration
	trimmed   bool
	// withResults says that there will be a history to compare results with.
	withResults bool

	// adding lets the log and the history be read at once.
	adding sync.Mutex
	sorted *spill.Grouper
	// oldest is the first decision from which all endings are kept, and needed the first that must be.
	oldest, needed events.Position
	// expected has the changes of the history, by shard and group.
	expected *spill.Grouper
	history  *HistoryCoverage
	// newest is the latest decision that was added, and swept the latest that a sweep has seen.
	newest, swept events.Position
	// sweeps counts those that have ended, so that each copy is checked in one.
	sweeps uint64
	untold int
	// record is scratch space, and answer that of the history's reader.
	record, answer []byte
}

// The kinds of record that are sorted by id.
const (
	idEnding byte = iota
	idClaim
	idCopy
)

// ending is an outcome that the log has made final.
type ending struct {
	home          string
	gtid, decided events.Position
	intent        int
	// clock is the group's, from which its outcome is kept. The id was looked up between then and ended.
	clock, ended int64
	// row stands for the outcome row.
	row uint64
	// code is empty for a commit.
	code    events.Code
	results fingerprint
	// sought says that the changes of one of its answers are being looked for.
	sought bool
}

func (e ending) state() events.State {
	if e.code != "" {
		return events.StateAborted
	}
	return events.StateCommitted
}

func newIDs(cfg *config.Config, findings *findings, trimmed, withResults bool) *ids {
	return &ids{
		findings: findings, shards: cfg.Shards, retention: cfg.Retention.Outcomes, trimmed: trimmed, withResults: withResults,
		sorted: spill.NewGrouper(sortMemory), expected: spill.NewGrouper(sortMemory),
	}
}

func (x *ids) addEnding(id string, e ending, results []events.Result) {
	if x.newest = e.decided; x.withResults {
		e.results = fingerprintOf(results)
	}
	record := spill.AppendBytes(spill.AppendBytes(append(x.record[:0], idEnding), e.home), e.code)
	for _, n := range [...]uint64{
		uint64(e.gtid), uint64(e.decided), uint64(e.intent), uint64(e.clock), uint64(e.ended - e.clock), e.row,
		e.results.counts, e.results.rows,
	} {
		record = spill.AppendUint(record, n)
	}
	x.record = record
	x.add(id, record)
}

func (x *ids) add(id string, record []byte) {
	x.adding.Lock()
	defer x.adding.Unlock()
	x.sorted.Add([]byte(id), record)
}

func readEnding(f spill.Fields) ending {
	e := ending{
		home: f.Text(), code: events.Code(f.Text()), gtid: events.Position(f.Uint()), decided: events.Position(f.Uint()),
		intent: int(f.Uint()), clock: int64(f.Uint()), ended: int64(f.Uint()), row: f.Uint(),
		results: fingerprint{f.Uint(), f.Uint()},
	}
	e.ended += e.clock
	return e
}

func (x *ids) sweep(ctx context.Context) error {
	var id []byte
	var endings []ending
	var claims []claim
	var copies []outcomeCopy
	for key, record := range x.sorted.All() {
		if string(key) != string(id) {
			x.check(id, endings, claims, copies)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			id, endings, claims, copies = append(id[:0], key...), endings[:0], claims[:0], copies[:0]
		}
		switch record[0] {
		case idEnding:
			endings = append(endings, readEnding(record[1:]))
		case idCopy:
			copies = append(copies, readCopy(record[1:]))
		case idClaim:
			if c := readClaim(record[1:]); len(claims) == 0 || !c.repeats(claims[len(claims)-1]) {
				claims = append(claims, c)
			}
		}
	}
	x.check(id, endings, claims, copies)
	x.sweeps++
	if x.swept = x.newest; x.untold > 0 {
		x.findings.limit("%s of the history could not be checked: the log no longer has their ids", plural(x.untold, "answer"))
	}
	return x.prune(ctx)
}

// prune drops the copies, and the endings that the log has lost and whose ids may be used again. It waits until the
// part of the log that is lost is as long as the rest.
func (x *ids) prune(ctx context.Context) error {
	if x.needed <= x.oldest || x.needed < x.newest && x.needed-x.oldest < x.newest-x.needed {
		return nil
	}
	kept, now := spill.NewGrouper(sortMemory), time.Now().UnixMicro()
	for id, record := range x.sorted.All() {
		if ctx.Err() != nil {
			break
		}
		if record[0] != idEnding {
			continue
		}
		if e := readEnding(record[1:]); e.decided >= x.needed || x.remembered(e, now) {
			kept.Add(id, record)
		}
	}
	if err := cmp.Or(ctx.Err(), x.sorted.Err()); err != nil {
		kept.Close()
		return err
	}
	x.sorted.Close()
	x.sorted, x.oldest = kept, x.needed
	return nil
}

func (c claim) repeats(earlier claim) bool {
	return c.state == earlier.state && c.code == earlier.code && c.results == earlier.results && slices.Equal(c.changes, earlier.changes)
}

func (x *ids) check(id []byte, endings []ending, claims []claim, copies []outcomeCopy) {
	for _, c := range copies {
		x.checkCopy(id, c, endings)
	}
	for i := 1; i < len(endings); i++ {
		x.checkRepeat(string(id), endings[i-1], endings[i])
	}
	if len(claims) > 0 && len(endings) > 0 && !slices.ContainsFunc(claims, claim.mayHaveRun) {
		x.wrongAnswer(string(id), claims[0], endings, "was rejected, and so not run")
	}
	for _, c := range claims {
		final := c.state == events.StateCommitted || c.state == events.StateAborted
		switch i := c.pick(endings); {
		case i >= 0:
			x.seek(id, c, &endings[i])
		case c.state == events.StateAborted && c.code == codeRolledBack && len(endings) == 0:
		case c.code == codeRolledBack && slices.ContainsFunc(claims, claim.committed):
			// Another transaction with the id has won.
		case final && x.trimmed && len(endings) == 0:
			x.untold++
		case final && slices.ContainsFunc(endings, c.sameState):
			x.wrongAnswer(string(id), c, endings, fmt.Sprintf("is %s with other results or another error", c.state))
		case final:
			x.wrongAnswer(string(id), c, endings, "is "+string(c.state))
		}
	}
}

// checkRepeat allows an id to come back once its outcome may have been pruned, whatever the shards of the two.
func (x *ids) checkRepeat(id string, first, e ending) {
	if e.decided <= x.swept || !x.remembered(first, e.ended) {
		return
	}
	x.findings.add(Violation{
		Kind: RepeatedID, Shard: e.home, GTID: e.gtid, Transactions: []string{id},
		Message: fmt.Sprintf("%s is %s in group %s, with its home on shard %s, and %s again in group %s",
			id, first.state(), first.gtid, first.home, e.state(), e.gtid),
	})
}

// remembered reports whether the shards must still have an outcome at a time, in microseconds.
func (x *ids) remembered(e ending, at int64) bool { return at-e.clock < x.retention.Microseconds() }

func (c claim) committed() bool { return c.state == events.StateCommitted }

func (c claim) mayHaveRun() bool {
	return c.state != events.StateRejected
}

func (c claim) sameState(e ending) bool { return e.state() == c.state }

// pick finds the ending that bears a claim out, or gives -1. An id may be used
// again once it is forgotten, so there may be several.
func (c claim) pick(endings []ending) int {
	best := -1
	for i, e := range endings {
		agrees := c.sameState(e) && c.results.allows(e.results) &&
			(e.code == "" || c.code == "" || c.code == events.CodeIDReused || c.code == codeRolledBack || c.code == e.code)
		undecided := (c.state == events.StatePending || c.state == events.StateFailed) && len(endings) == 1
		if (agrees || undecided) && (best < 0 || c.changesShard(e.home)) {
			best = i
		}
	}
	return best
}

func (x *ids) wrongAnswer(id string, c claim, endings []ending, claimed string) {
	v := Violation{Kind: WrongAnswer, Transactions: []string{id}}
	truth := "the log gives it no outcome"
	if len(endings) > 0 {
		e := endings[0]
		v.GTID, truth = e.gtid, fmt.Sprintf("in the log it is %s, in group %s", e.state(), e.gtid)
		if e.code != "" {
			truth += ", with " + string(e.code)
		}
	}
	v.Message = fmt.Sprintf("line %d of the history says that %.128q %s, but %s", c.line, id, claimed, truth)
	x.findings.add(v)
}

func (x *ids) err() error { return cmp.Or(x.sorted.Err(), x.expected.Err()) }

func (x *ids) close() {
	x.sorted.Close()
	x.expected.Close()
}
