package catalog

import "fmt"

// A tripwire is a prepared statement that locks a table, and fails if the table,
// its triggers or the foreign keys to it have changed, at a tenth of the cost of
// reading them. After any such change MySQL prepares the statement anew. A user
// variable keeps the type that it had when the statement was prepared, so the
// variable reads as the integer 0 until then, and as 0.25 ever after, on which
// the statement overflows. A server without that rule always fails it, which is
// slow but safe.
const (
	setTripwires = "SET @_lockstep_tripwire=0.25"
	// tripwireSlots bounds the prepared statements of a connection.
	tripwireSlots = 256
)

// Allowance is a connection's share of the server's prepared statements.
type Allowance interface {
	// Allows reports whether it may have one more.
	Allows() bool
	// Note says that it has that many more.
	Note(change int)
}

// Tripwires has what each of a connection's tripwires was armed for. A new connection needs only its Allowance.
type Tripwires struct {
	Allowance Allowance

	slots   [tripwireSlots]tripwire
	armings int
}

// tripwire is a prepared statement, unless its version is empty.
type tripwire struct {
	version string
	// number counts in the order of arming.
	number int
}

// lacks reports whether the object is checked by a tripwire that the connection does not have.
func (t *Tripwires) lacks(o *object) bool {
	return o.tripwire != "" && t.slots[o.slot].version != o.version
}

// covers reports whether one object's tripwire does for another's: it is the same statement, and has been watching for longer.
func (t *Tripwires) covers(o, other *object) bool {
	return o.tripwire == other.tripwire && t.slots[o.slot].number < t.slots[other.slot].number
}

// Disarm gives up the oldest tripwire, if there is one.
func (t *Tripwires) Disarm(q Querier) (found bool, err error) {
	oldest := -1
	for i, slot := range t.slots {
		if slot.version != "" && (oldest < 0 || slot.number < t.slots[oldest].number) {
			oldest = i
		}
	}
	if oldest < 0 {
		return false, nil
	}
	t.clear(oldest)
	_, err = q.Query(fmt.Sprint("DEALLOCATE PREPARE lockstep_", oldest))
	return true, fatal(err)
}

func (t *Tripwires) clear(slot int) {
	if t.slots[slot].version != "" {
		t.slots[slot].version = ""
		t.Allowance.Note(-1)
	}
}

// arm prepares the tripwire of an object that is locked. Without room for one, the object is read each time.
func (p *pinning) arm(o *object) error {
	t := p.armed
	if t.slots[o.slot].version == "" && !t.Allowance.Allows() {
		if found, err := t.Disarm(p.q); err != nil || !found {
			return err
		}
	}
	query := "DO (SELECT COUNT(*) FROM DUAL WHERE " + o.tripwire + "), EXP(4000 * @_lockstep_tripwire)"
	t.clear(o.slot) // the server drops a statement of the same name, even if the new one fails
	_, unprepared := p.q.Query(fmt.Sprintf("SET @_lockstep_tripwire=0; PREPARE lockstep_%d FROM %s", o.slot, quoteString(query)))
	if err := fatal(unprepared); err != nil {
		return err
	}
	// The other tripwires need the variable, even if this one could not be prepared.
	if _, err := p.q.Query(setTripwires); err != nil {
		return err
	}
	if unprepared == nil {
		t.armings++
		t.slots[o.slot] = tripwire{o.version, t.armings}
		t.Allowance.Note(1)
	}
	return nil
}

func (o *object) trip() string { return fmt.Sprint("EXECUTE lockstep_", o.slot) }
