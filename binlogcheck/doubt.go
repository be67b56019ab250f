package binlogcheck

import (
	"cmp"
	"math"

	"github.com/lockstep/lockstep/internal/binlog"
)

const forever = binlog.Ordinal(math.MaxUint64)

// doubts say when a table's rows may rightly have changed in ways that the check cannot work out.
// A row that is the same afterwards has been checked. One that differs is a limit, and no violation.
type doubts struct {
	// unseen may have changed any column, and cascaded only what a foreign key can.
	unseen, cascaded doubt
	// hidden is when rows may have changed that the check has no image of. It casts doubt on their children.
	hidden doubt
}

// doubt is a stretch of the binlog. The zero doubt is none.
type doubt struct {
	from, to binlog.Ordinal
	reason   string
}

// add reports whether the stretch grew.
func (d *doubt) add(from, to binlog.Ordinal, reason string) bool {
	old := *d
	if old.reason != "" {
		from, to = min(from, old.from), max(to, old.to)
	}
	*d = doubt{from, to, cmp.Or(old.reason, reason)}
	return *d != old
}

func (d *doubt) join(other doubt) bool {
	return other.reason != "" && d.add(other.from, other.to, other.reason)
}

func (d *doubt) overlaps(from, to binlog.Ordinal) bool {
	return d.reason != "" && from <= d.to && d.from <= to
}

// spreadDoubts passes them down the foreign keys that cascade.
func spreadDoubts(rules []*rule) {
	for grew := true; grew; {
		grew = false
		for _, r := range rules {
			if r.parent == nil || !r.cascades() {
				continue
			}
			for _, d := range [...]doubt{r.parent.hidden, r.parent.cascaded} {
				grew = r.child.cascaded.join(d) || grew
			}
		}
	}
}
