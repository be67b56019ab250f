package binlogcheck

import (
	"cmp"
	"iter"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/internal/spill"
)

// ledger has, for one shard, an entry for each group that names it.
type ledger struct {
	// starts is the position from which the ledger has every group.
	starts     events.Position
	old, young *volume
}

// volume is a part of a ledger that can be dropped whole.
type volume struct {
	starts  events.Position
	entries spill.Index[entry]
	duties  spill.Buffer
}

func newLedger(starts events.Position) *ledger {
	return &ledger{starts: starts, old: &volume{}, young: &volume{starts: starts}}
}

func (l *ledger) volumeOf(gtid events.Position) *volume {
	if gtid < l.young.starts {
		return l.old
	}
	return l.young
}

// entry is what is known of a group on one shard.
type entry struct {
	// Round is the last one. Decided is the position of its commit, and Aborted of its abort.
	Round                     uint32
	OnePhase, Wrote           bool
	Decided, Applied, Aborted events.Position
	Duty                      span
	// Key is set for an interactive transaction.
	Key events.Key

	// Reading is the reading of the binlog that the rest is from.
	Reading      uint32
	Seen, Undone binlog.Ordinal
	// Lost and Purged give the reason why the group was not seen.
	Lost, Purged bool
	// Rows is where the shard has kept the group's changes, if it has.
	Rows span
}

// span is a stretch of a spill.Buffer.
type span struct{ From, To int64 }

// duty is what a group has to do on one shard. For one that is not committed,
// it has only the members' ids.
type duty struct {
	members []member
	// partners has the other shards that the group writes.
	partners string
	counts   counts
}

// member is a transaction that has statements or its home on the shard.
type member struct {
	id     string
	intent int
	// The digest is set if the group writes the outcome row here, and the code if that says aborted.
	digest string
	code   events.Code
}

func (d *duty) ids() []string {
	ids := make([]string, len(d.members))
	for i, m := range d.members {
		ids[i] = m.id
	}
	return ids
}

func (l *ledger) store(gtid events.Position, d *duty) span {
	record := make([]byte, 0, 64*(1+len(d.members)))
	record = spill.AppendUint(spill.AppendBytes(record, d.partners), len(d.members))
	for _, m := range d.members {
		record = spill.AppendUint(spill.AppendBytes(record, m.id), m.intent)
		record = spill.AppendBytes(spill.AppendBytes(record, m.digest), m.code)
	}
	duties := &l.volumeOf(gtid).duties
	from := duties.Size()
	duties.Add(d.counts.appendTo(record))
	return span{from, duties.Size()}
}

func (l *ledger) duty(gtid events.Position, e entry) *duty {
	d := &duty{}
	for record := range l.volumeOf(gtid).duties.Between(e.Duty.From, e.Duty.To) {
		f := spill.Fields(record)
		// The members' fields are cut from one copy.
		whole := string(record)
		text := func() string {
			size := len(f.Bytes())
			return whole[len(whole)-len(f)-size:][:size]
		}
		d.partners = text()
		d.members = make([]member, f.Uint())
		for i := range d.members {
			d.members[i] = member{text(), int(f.Uint()), text(), events.Code(text())}
		}
		d.counts.readFrom(&f)
	}
	return d
}

func (l *ledger) add(gtid events.Position, g *events.Group) {
	l.volumeOf(gtid).entries.Add(uint64(gtid), entry{OnePhase: g.OnePhase, Key: g.Branch(events.Round{}).Key})
}

// roundOf gives the round that an XA branch is of, or the zero one. A search will
// do, as it is asked only about the few branches that a purge has cut in two.
func (l *ledger) roundOf(b events.Branch) events.Round {
	if b.Round.GTID == 0 {
		for gtid, e := range l.from(0) {
			if e.Key == b.Key {
				return events.Round{GTID: gtid, N: int(e.Round)}
			}
		}
	}
	return b.Round
}

func (l *ledger) get(gtid events.Position) (entry, bool) {
	return l.volumeOf(gtid).entries.Get(uint64(gtid))
}

func (l *ledger) update(gtid events.Position, change func(*entry)) {
	l.volumeOf(gtid).entries.Update(uint64(gtid), change)
}

// from yields the entries from a position on.
func (l *ledger) from(start events.Position) iter.Seq2[events.Position, entry] {
	return func(yield func(events.Position, entry) bool) {
		for _, v := range [...]*volume{l.old, l.young} {
			for gtid, e := range v.entries.From(uint64(start)) {
				if !yield(events.Position(gtid), e) {
					return
				}
			}
		}
	}
}

// forget drops the old volume once all of it is below a position. A new one
// then takes the groups from next on.
func (l *ledger) forget(below, next events.Position) {
	if below <= l.young.starts || l.err() != nil {
		return
	}
	l.old.close()
	l.starts, l.old, l.young = l.young.starts, l.young, &volume{starts: next}
}

func (l *ledger) err() error {
	return cmp.Or(l.old.entries.Err(), l.old.duties.Err(), l.young.entries.Err(), l.young.duties.Err())
}

func (l *ledger) close() {
	l.old.close()
	l.young.close()
}

func (v *volume) close() {
	v.entries.Close()
	v.duties.Close()
}
