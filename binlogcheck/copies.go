package binlogcheck

import (
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/spill"
)

// outcomeCopy is an outcome row that a shard wrote outside any group, as the keepers of an id do. A copy may come at
// any time after its decision, and any number of times, so it is no outcome of its own. It only has to say what the
// log says, and is sorted by its id to be held against that.
type outcomeCopy struct {
	shard, place string
	code         events.Code
	gtid         events.Position
	row          uint64
	// sweep is the one that checks it.
	sweep uint64
}

// rowPrint stands for what an outcome row says, apart from its id, its group and its clock.
func rowPrint(digest []byte, round, intent int, code events.Code) uint64 {
	var space [64]byte
	row := spill.AppendBytes(spill.AppendBytes(space[:0], digest), code)
	return xxhash.Sum64(spill.AppendUint(spill.AppendUint(row, round), intent))
}

// setCopiesAside files the outcome rows of a commit with no marker, if the log can tell of their groups.
func (s *shard) setCopiesAside(c *commit) {
	place := s.place(c.at)
	for change := range c.Changes() {
		if change.Table.Name != events.TableOutcomes || len(change.After) == 0 {
			continue
		}
		o := readOutcome(change.After)
		gtid, code := events.Position(unsigned(o.gtid)), o.code()
		if gtid == events.FormerLog || s.trimmed(gtid) {
			continue
		}
		copied := outcomeCopy{
			shard: s.name, place: place, code: code, gtid: gtid, sweep: s.fold.ids.sweeps,
			row: rowPrint(o.digest.Text, int(unsigned(o.round)), int(unsigned(o.intent)), code),
		}
		s.scratch.record = copied.appendTo(append(s.scratch.record[:0], idCopy))
		s.fold.ids.add(string(o.id.Text), s.scratch.record)
	}
}

func (c outcomeCopy) appendTo(record []byte) []byte {
	record = spill.AppendBytes(spill.AppendBytes(spill.AppendBytes(record, c.shard), c.place), c.code)
	return spill.AppendUint(spill.AppendUint(spill.AppendUint(record, c.gtid), c.row), c.sweep)
}

func readCopy(f spill.Fields) outcomeCopy {
	return outcomeCopy{f.Text(), f.Text(), events.Code(f.Text()), events.Position(f.Uint()), f.Uint(), f.Uint()}
}

func (x *ids) checkCopy(id []byte, c outcomeCopy, endings []ending) {
	inGroup := func(e ending) bool { return e.gtid == c.gtid }
	agrees := func(e ending) bool { return inGroup(e) && e.row == c.row }
	if c.sweep != x.sweeps || c.gtid < x.oldest || slices.ContainsFunc(endings, agrees) {
		return
	}
	truth := "the log gives it no outcome there"
	if i := slices.IndexFunc(endings, inGroup); i >= 0 && endings[i].code != c.code {
		truth = "in the log it is " + describeEnding(endings[i].code)
	} else if i >= 0 {
		truth = "the log has another digest, round or place in the group for it"
	}
	x.findings.add(Violation{
		Kind: WrongOutcome, Shard: c.shard, GTID: c.gtid, Transactions: []string{string(id)}, Binlog: c.place,
		Message: fmt.Sprintf("shard %s copied an outcome row which says that %q is %s in group %s, but %s",
			c.shard, id, describeEnding(c.code), c.gtid, truth),
	})
}

func describeEnding(code events.Code) string {
	if code == "" {
		return "committed"
	}
	return "aborted with " + string(code)
}
