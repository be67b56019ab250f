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

// Tripwires has what each of a connection's tripwires was armed for.
// The zero value is that of a new connection.
type Tripwires struct {
	slots [tripwireSlots]struct {
		version string
		// number counts in the order of arming.
		number int
	}
	armings int
}

// lacks reports whether the object is checked by a tripwire that the connection does not have.
func (t *Tripwires) lacks(o *object) bool {
	return o.tripwire != "" && t.slots[o.slot].version != o.version
}

// covers reports whether one object's tripwire does for another's: it is the same statement, and has been watching for longer.
func (t *Tripwires) covers(o, other *object) bool {
	return o.tripwire == other.tripwire && t.slots[o.slot].number < t.slots[other.slot].number
}

// arm prepares the tripwire of an object that is locked.
func (p *pinning) arm(o *object) error {
	query := "DO (SELECT COUNT(*) FROM DUAL WHERE " + o.tripwire + "), EXP(4000 * @_lockstep_tripwire)"
	slot := &p.armed.slots[o.slot]
	p.armed.armings++
	slot.version, slot.number = "", p.armed.armings
	_, unprepared := p.q.Query(fmt.Sprintf("SET @_lockstep_tripwire=0; PREPARE lockstep_%d FROM %s", o.slot, quoteString(query)))
	if err := fatal(unprepared); err != nil {
		return err
	}
	// The other tripwires need the variable, even if this one could not be prepared.
	if _, err := p.q.Query(setTripwires); err != nil {
		return err
	}
	if unprepared == nil {
		slot.version = o.version
	}
	return nil
}

func (o *object) trip() string { return fmt.Sprint("EXECUTE lockstep_", o.slot) }
