package fuse

import "github.com/lockstep/lockstep/events/admit"

// resource is something that statements contend for.
type resource struct {
	aspect     aspect
	table, row string
}

type aspect uint8

const (
	oneRow aspect = iota
	allRows
	// referents is which rows a foreign key to the table would find.
	referents
)

// mode is how a resource is used. Claims commute if they have one mode, and that is not sole.
type mode struct {
	use use
	// shape is set for appends, which commute only in that they can share a statement.
	shape *Shape
}

type use uint8

const (
	sole use = iota
	byKey
	scans
	checks
	adds
	appendsGiven
	appendsDrawn
)

type claim struct {
	resource
	mode
}

// claims appends what the item uses, and reports whether it may fuse.
func (it *Item) claims(dst []claim) ([]claim, bool) {
	s := it.Shape
	if s.target == nil {
		return s.claimReach(dst), false
	}
	table, inserts := s.reach.Tables[0], s.st.Verb == admit.Insert
	row, keyed := s.row(it.Args)
	m := mode{use: byKey}
	if inserts {
		_, drawn, known := s.readID(it.Args)
		if !known || it.Alone {
			return s.claimReach(dst), false
		}
		// The order of these rows decides their ids, or which of them is a duplicate.
		if drawn {
			m = mode{appendsDrawn, s}
		} else if !keyed {
			m = mode{appendsGiven, s}
		}
		dst = append(dst, claim{resource{aspect: referents, table: table}, mode{use: adds}})
	} else if !keyed {
		return s.claimReach(dst), false
	}
	dst = append(dst, claim{resource{aspect: allRows, table: table}, m})
	if m.use == byKey {
		dst = append(dst, claim{resource: resource{oneRow, table, row}})
	}
	if s.target.ChecksParents {
		dst = claimEach(dst, referents, s.reach.Parents, checks)
	}
	// A SELECT that returns no row must be known to have found none.
	return dst, !it.Alone && (s.st.Verb != admit.Select || s.guards == nil) && (inserts || s.target.Payload != "")
}

func (s *Shape) claimReach(dst []claim) []claim {
	if !s.reach.Writes {
		return claimEach(dst, allRows, s.reach.Tables, scans)
	}
	dst = claimEach(dst, referents, s.reach.Parents, checks)
	return claimEach(claimEach(dst, allRows, s.reach.Tables, sole), referents, s.reach.Tables, sole)
}

func claimEach(dst []claim, a aspect, tables []string, u use) []claim {
	for _, table := range tables {
		dst = append(dst, claim{resource{aspect: a, table: table}, mode{use: u}})
	}
	return dst
}

// ledger has the latest run of commuting claims on each resource.
type ledger map[resource]tenancy

type tenancy struct {
	mode
	// The run may lie in any layer from first on. All claims so far lie below end.
	first, end int
}

func (t tenancy) admits(m mode) bool { return t.mode == m && m.use != sole }

// place gives the claims the earliest layer that keeps them after all that they conflict with.
func (l ledger) place(claims []claim) (layer int) {
	for _, c := range claims {
		switch t := l[c.resource]; {
		case !t.admits(c.mode):
			layer = max(layer, t.end)
		case c.shape != nil:
			layer = max(layer, t.end-1)
		default:
			layer = max(layer, t.first)
		}
	}
	for _, c := range claims {
		t := l[c.resource]
		if !t.admits(c.mode) {
			t.mode, t.first = c.mode, t.end
		}
		t.end = max(t.end, layer+1)
		l[c.resource] = t
	}
	return layer
}
