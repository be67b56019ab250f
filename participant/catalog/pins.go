package catalog

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/timing"
)

// Pins is Pin for a transaction whose statements come one at a time.
type Pins struct{ pinning }

// Pins starts with nothing held. aside is a connection outside the transaction,
// whose own view of information_schema may be older than its locks.
func (c *Catalog) Pins(q Querier, armed *Tripwires, aside Querier) *Pins {
	return &Pins{pinning{Catalog: c, q: q, armed: armed, aside: aside, held: map[key]*object{}}}
}

// Loosen says that the connection commits each statement.
func (p *Pins) Loosen() { p.loose = true }

// Subject is a client's statement.
type Subject struct {
	// Sketch is from admit.Sketched. Parsed is nil unless more must be known, and can be.
	Sketch, Parsed *admit.Statement
	Args           []events.Value
	SQLMode        string
}

func (s *Subject) statements() []*admit.Statement {
	if s.Parsed == nil {
		return []*admit.Statement{s.Sketch}
	}
	return []*admit.Statement{s.Sketch, s.Parsed}
}

// Admission is the verdict on a Subject.
type Admission struct {
	*Reach
	// Repeatable says that a replay would do the same. It is false for a subject that was not parsed.
	Repeatable bool
	// Obstacle says why not, if the parser's verdict knows.
	Obstacle error
	IDs      IDs
	// Irreversible says why the binlog could not undo it, if so.
	Irreversible string
}

// IDs is what a statement does about AUTO_INCREMENT.
type IDs uint8

// The cases.
const (
	MayDraw IDs = iota
	DrawsNone
	// DrawsAll is for each row that it inserts.
	DrawsAll
)

// Admit pins what a subject needs and the transaction lacks, and judges it.
func (p *Pins) Admit(s *Subject) (Admission, error) {
	began := time.Now()
	view, err := p.pin("", s.statements())
	if err != nil {
		return Admission{}, err
	}
	for _, v := range view.verdicts {
		if !slices.ContainsFunc(v.uses, func(o *object) bool { return o.err != nil }) {
			v.checked.Store(&began)
		}
	}
	return s.admission(view.verdicts[s.Sketch], view.verdicts[s.Parsed]), nil
}

// Changed says that DDL has ended.
func (c *Catalog) Changed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.changed = time.Now()
}

// ChangedSince reports whether DDL has ended since a guess was made.
func (c *Catalog) ChangedSince(guess *Guess) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.changed.After(guess.changed)
}

// Guess is the last verdict on a subject, which may be out of date.
type Guess struct {
	Admission
	// Recent says that it may be trusted.
	Recent   bool
	verdicts [2]*verdict
	changed  time.Time
}

// Guess gives one with no Reach for a subject that is new.
func (c *Catalog) Guess(s *Subject) Guess {
	c.mu.Lock()
	sketch, parsed, changed := c.verdicts[s.Sketch], c.verdicts[s.Parsed], c.changed
	c.mu.Unlock()
	if sketch == nil || parsed == nil && s.Parsed != nil {
		return Guess{}
	}
	recent := func(v *verdict) bool {
		at := v.checked.Load()
		// Only a statement that no replay and no other shard depends on may rely on this. DDL through Lockstep ends it at once.
		return at != nil && at.After(changed) && time.Since(*at) < timing.Fresh
	}
	return Guess{s.admission(sketch, parsed), recent(sketch) && (parsed == nil || recent(parsed)), [2]*verdict{sketch, parsed}, changed}
}

// Guard is what makes a guess true. Its statements lock what the transaction
// lacks, and fail if any of that has changed, so a batch can go on to the user's.
type Guard struct {
	SQL     []string
	pins    *Pins
	guess   *Guess
	objects []*object
	began   time.Time
}

// Guard gives nil if the connection is not ready for a guess, or that refuses.
func (p *Pins) Guard(guess *Guess) *Guard {
	if guess.Reach == nil || guess.Refusal != nil {
		return nil
	}
	g := &Guard{pins: p, guess: guess, began: time.Now()}
	for _, v := range guess.verdicts {
		if v != nil && !g.add(v.uses) {
			return nil
		}
	}
	g.objects = unvouched(g.objects)
	if slices.ContainsFunc(g.objects, p.armed.lacks) {
		return nil
	}
	slices.SortFunc(g.objects, func(a, b *object) int { return a.compare(b.key) })
	for _, o := range g.objects {
		if !slices.ContainsFunc(g.objects, func(other *object) bool { return p.armed.covers(other, o) }) {
			g.SQL = append(g.SQL, o.trip())
		}
	}
	return g
}

func (g *Guard) add(uses []*object) (possible bool) {
	for _, o := range uses {
		switch held := g.pins.held[o.key]; {
		case o.err != nil:
			return false
		case held == o || slices.Contains(g.objects, o):
		case held != nil || o.tripwire == "" || o.locks != nil:
			return false
		default:
			g.objects = append(g.objects, o)
		}
	}
	return true
}

// ErrTripped means that a guess did not hold. The transaction is sound, and Admit gives the verdict.
var ErrTripped = errors.New("a definition has changed")

// Passed notes that all of the guard's statements have.
func (g *Guard) Passed() {
	for _, o := range g.objects {
		g.pins.hold(o)
	}
	for _, v := range g.guess.verdicts {
		if v != nil && !g.guess.Recent {
			v.checked.Store(new(g.began))
		}
	}
}

// Tripped explains the error of one of a guard's statements. Unless it gives
// ErrTripped, the transaction is of no use.
func Tripped(err error) error {
	if fatal(err) == nil {
		return ErrTripped
	}
	return err
}

func (s *Subject) admission(sketch, parsed *verdict) Admission {
	a := Admission{Reach: sketch.reach}
	if !a.DrawsIDs {
		a.IDs = DrawsNone
	}
	if parsed == nil {
		return a
	}
	a.Irreversible = parsed.irreversible
	parsed = parsed.inMode(s.SQLMode)
	_, a.Obstacle = parsed.bind(s.Args)
	if a.Obstacle == nil {
		a.Obstacle = checkMode(s.Parsed, s.SQLMode)
	}
	a.Repeatable = a.Obstacle == nil
	if parsed.ids != nil && parsed.err == nil && !a.Stored {
		a.IDs = parsed.ids.classify(s.Args)
	}
	return a
}

// inMode allows for a session that takes an id of 0 otherwise than the server does.
func (v *verdict) inMode(sqlMode string) *verdict {
	keepsZero := strings.Contains(sqlMode, "NO_AUTO_VALUE_ON_ZERO")
	if v == nil || v.ids == nil || v.ids.keepsZero == keepsZero {
		return v
	}
	other := *v
	other.ids, other.untrusting = new(*v.ids), v.untrusting.inMode(sqlMode)
	other.ids.keepsZero = keepsZero
	return &other
}

// checkMode doubts a verdict, which rests on the server's sql_mode, where the session's could matter.
func checkMode(st *admit.Statement, sqlMode string) error {
	has := func(mode string) bool { return strings.Contains(sqlMode, mode) }
	ungrouped := slices.ContainsFunc(st.Choices, func(c admit.Choice) bool { return c.Kind == admit.ChoiceUngrouped })
	if st.Spelling.Pipes && has("PIPES_AS_CONCAT") || st.Spelling.BareNot && has("HIGH_NOT_PRECEDENCE") ||
		ungrouped && !has("ONLY_FULL_GROUP_BY") {
		return errors.New("the session's sql_mode changes what the statement means")
	}
	return nil
}

// Tables lists all that a statement that was passed to Pin can reach.
func (v *View) Tables(st *admit.Statement) (names []string) {
	for _, o := range v.verdicts[st].uses {
		if o.kind >= kindRelation {
			names = append(names, o.name)
		}
	}
	return names
}
