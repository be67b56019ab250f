package binlogcheck

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
)

// commit is a MySQL transaction that committed.
type commit struct {
	*binlog.Transaction
	at binlog.Ordinal
	xa bool

	// held says that the transaction must stay open.
	held bool

	// markers has the first few. A group has one, and so has its undo in undoes.
	markers, undoes []events.Round
	outcomes        int
	changes         map[string]*logged
	rows            int
	lives           map[*binlog.Table]*life
	// effects has a count for each way to read binlog.Change.Targets.
	effects [2]map[effect]*logged
}

// maxShown bounds the rows that a violation shows.
const maxShown = 10

// The columns of Lockstep's tables that the check reads.
const (
	markerGTID, markerRound, markerUndone = 0, 1, 2
	shardLog                              = 3
)

// unsigned reads a number of Lockstep's tables. MariaDB need not log signs, so a large one reads as negative in a
// row from before its table gained a column.
func unsigned(c binlog.Cell) uint64 {
	n, err := strconv.ParseUint(string(c.Text), 10, 64)
	if err != nil {
		signed, _ := strconv.ParseInt(string(c.Text), 10, 64)
		return uint64(signed)
	}
	return n
}

// commit checks the changes of t, which took effect with end. It sees to closing t.
func (s *shard) commit(ctx context.Context, t, end *binlog.Transaction) error {
	c := &commit{Transaction: t, at: end.Start.Ordinal(), xa: t != end, changes: map[string]*logged{}, lives: map[*binlog.Table]*life{}}
	defer func() {
		if !c.held {
			t.Close()
		}
	}()
	if t.MarkerAsText {
		return lastingError{fmt.Errorf("at %s the binlog has Lockstep's work as statements: the server had another binlog_format than ROW; "+
			"fix: set that, and purge the files from before", t.Start)}
	}
	s.statements(c)
	s.survey(c)
	if s.foreign || s.copying && c.rows+c.outcomes == 0 {
		c.markers, c.undoes = nil, nil
	}
	author := stamp{at: c.at}
	for _, round := range c.markers {
		if author.gtid = round.GTID; len(c.markers) > 1 || !s.holdEarly(c, round) {
			author.decided = s.group(ctx, c, round)
		}
	}
	for _, round := range c.undoes {
		author.gtid = round.GTID
		s.undo(c, round)
	}
	if author.gtid == 0 && c.outcomes > 0 && !s.foreign && !s.copying {
		s.setCopiesAside(c)
	}
	if author.gtid == 0 && (c.rows > 0 || t.AsText) {
		if s.coverage.OutsideWrites++; s.coverage.OutsideWrites == 1 {
			s.coverage.FirstOutsideWrite = s.place(c.at)
		}
	}
	s.setAside(c, author)
	s.findings.advance(func(p *Progress) { p.RowChanges += c.rows })
	if err := t.Err(); err != nil {
		return lastingError{err}
	}
	return nil
}

func (s *shard) statements(c *commit) {
	if c.Empties(events.TableMarkers) {
		s.copiedAt, s.copying = c.at, true
		for gtid := range s.early {
			s.dropEarly(gtid)
		}
		if s.coverage.Groups > 0 {
			s.limit("%s was made anew at %s, as by loading a dump; a group may come once before that and once after", events.TableMarkers, s.place(c.at))
		}
	}
	s.redefine(c)
}

// survey counts a transaction's changes, and reads those to Lockstep's tables.
func (s *shard) survey(c *commit) {
	for change := range c.Changes() {
		switch name, wrote := change.Table.Name, len(change.After) > 0; {
		case name == events.TableOutcomes && wrote:
			c.outcomes++
		case name == events.TableMarkers && wrote:
			c.mark(change.After)
		case name == events.TableShard && wrote:
			s.bind(change)
		case !ownTable(name):
			s.count(c, change)
		}
	}
}

func (c *commit) mark(marker binlog.Image) {
	rounds := &c.markers
	if unsigned(marker.Cell(markerUndone)) != 0 {
		rounds = &c.undoes
	}
	round := events.Round{GTID: events.Position(unsigned(marker.Cell(markerGTID))), N: int(unsigned(marker.Cell(markerRound)))}
	if len(*rounds) < maxShown && !slices.Contains(*rounds, round) {
		*rounds = append(*rounds, round)
	}
}

func ownTable(name string) bool {
	return strings.HasPrefix(name, "_lockstep_")
}

func (s *shard) count(c *commit, change binlog.Change) {
	c.rows++
	tally(c.changes, change.Table.Name, change)
	for i, target := range change.Targets {
		if target == "" || target == change.Table.Name || ownTable(target) {
			continue
		}
		if c.effects[i] == nil {
			c.effects[i] = map[effect]*logged{}
		}
		tally(c.effects[i], effect{s.tables.named(target), target, change.Table.Name}, change)
	}
}

func tally[K comparable](counts map[K]*logged, key K, change binlog.Change) {
	l := counts[key]
	if l == nil {
		l = &logged{}
		counts[key] = l
	}
	switch kindOf(change) {
	case Insert:
		l.inserts++
	case Update:
		l.updates++
	case Delete:
		l.deletes++
	}
}

func kindOf(change binlog.Change) ChangeKind {
	switch {
	case len(change.Before) == 0:
		return Insert
	case len(change.After) == 0:
		return Delete
	}
	return Update
}

// bind follows the row that says which log the schema belongs to.
func (s *shard) bind(change binlog.Change) {
	wasForeign := s.foreign
	if log := change.After.Cell(shardLog); log.State == binlog.Known {
		s.foreign = events.LogID(unsigned(log)) != s.log
	}
	if !s.foreign && !s.copying && s.coverage.Groups == 0 && (wasForeign || kindOf(change) == Insert) {
		s.whole, s.coverage.OutsideWrites, s.coverage.FirstOutsideWrite = true, 0, ""
	}
	s.copying = false
}

// group checks a commit against the log's word on its marker. It gives the
// position of the decision, if this is the one commit that the decision calls for.
func (s *shard) group(ctx context.Context, c *commit, round events.Round) (decided events.Position) {
	e, ok := s.admit(c, round)
	if !ok {
		return 0
	}
	if s.coverage.Groups++; c.xa {
		s.coverage.XAGroups++
	}
	s.coverage.RowChanges += c.rows
	d := s.ledger.duty(round.GTID, e)
	s.checkOutcomes(c, round, d)
	if !s.waived(c, round.GTID) {
		s.checkCounts(ctx, c, round, &d.counts)
	}
	rows := s.keep(c)
	s.note(round.GTID, func(e *entry) { e.Seen, e.Rows = c.at, rows })
	return e.Decided
}

// admit reports whether the log calls for a commit of the round, here and now.
func (s *shard) admit(c *commit, round events.Round) (entry, bool) {
	e, known := s.entry(round.GTID)
	refuse := func(kind Kind, format string, args ...any) {
		s.accuse(c, s.violation(kind, round.GTID, c.at, "shard %s committed round %s, %s", s.name, round, fmt.Sprintf(format, args...)))
	}
	switch last := int(e.Round); {
	case !known && s.trimmed(round.GTID):
		s.trimmedGroups++
	case !known:
		refuse(UnknownWork, "but the log gives it no such group")
	case round.N > last:
		refuse(UnknownWork, "but the group's last round in the log is %d", last)
	case round.N < last:
		refuse(AbortedApplied, "which the log rolled back for round %d", round.N+1)
	case e.Aborted != 0:
		refuse(AbortedApplied, "which the log aborted")
	case e.Decided == 0:
		refuse(UndecidedWork, "which the log has not decided")
	case !e.Wrote:
		refuse(UnknownWork, "although it voted that it wrote nothing")
	case e.Seen > s.copiedAt:
		refuse(DoubledCommit, "which it had committed at %s already", s.place(e.Seen))
	default:
		if e.Applied != 0 {
			s.covers = min(s.covers, e.Applied)
		}
		return e, true
	}
	return e, false
}

func (s *shard) trimmed(gtid events.Position) bool {
	return gtid < s.ledger.starts && s.ledger.starts.Seq() > 1
}

// accuse reports a violation with the first of the commit's rows.
func (s *shard) accuse(c *commit, v Violation) { s.findings.add(c.illustrate(v)) }

func (c *commit) illustrate(v Violation) Violation {
	for change := range c.Changes() {
		if len(v.Rows) == maxShown {
			v.Rows = append(v.Rows, fmt.Sprintf("and %d more", c.rows-maxShown))
			break
		}
		if !ownTable(change.Table.Name) {
			v.Rows = append(v.Rows, describeChange(change))
		}
	}
	return v
}

// bareCommit takes an XA COMMIT whose rows are not in the binlog. Either they
// were purged, or a crash made the server log the commit twice.
func (s *shard) bareCommit(t *binlog.Transaction) {
	branch, ours := events.ParseXID(s.log, t.XID.Global)
	if !ours || t.XID.Branch != s.name || s.whole {
		return
	}
	c, round := &commit{Transaction: t, at: t.Start.Ordinal()}, s.ledger.roundOf(branch)
	if e, _ := s.entry(round.GTID); round.GTID == 0 || e.Seen != 0 || e.Decided != 0 && !e.Wrote {
		return
	}
	if _, ok := s.admit(c, round); ok {
		s.purgedGroups++
		s.note(round.GTID, func(e *entry) { e.Seen = c.at })
	}
}
