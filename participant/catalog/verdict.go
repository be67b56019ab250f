package catalog

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/fuse"
)

// verdict is all that can be said of a statement before its arguments are known.
type verdict struct {
	// uses has the objects that it rests on. It stands only if none is missing.
	uses    []*object
	missing []key

	err    error
	traits Traits
	ids    *ids
	shape  *fuse.Shape
	// slots has one for each argument.
	slots []slot
	// textParams has the arguments that were taken to be strings, since a number
	// equals many strings. If one is not, untrusting applies instead.
	textParams []int32
	untrusting *verdict
	// reach is all that the verdict on a sketch has.
	reach *Reach
	// checked has when a transaction last found its objects unchanged.
	checked *atomic.Pointer[time.Time]
	// irreversible says why the binlog could not undo it, if so.
	irreversible string
}

// judge gives the verdict on a statement, from the objects that find has.
func (c *Catalog) judge(st *admit.Statement, find func(key) *object) *verdict {
	v := c.newJudge(find, true).decide(st)
	if len(v.textParams) > 0 && v.err == nil {
		v.untrusting = c.newJudge(find, false).decide(st)
		v.uses, v.missing = append(v.uses, v.untrusting.uses...), append(v.missing, v.untrusting.missing...)
	}
	v.checked = new(atomic.Pointer[time.Time])
	if len(v.missing) == 0 {
		c.keepVerdict(st, v)
	}
	return v
}

func (v *verdict) bind(args []events.Value) (Traits, error) {
	switch {
	case v.err != nil:
		return Traits{}, v.err
	case slices.ContainsFunc(v.textParams, func(i int32) bool {
		return args[i].Kind == events.KindNumber || args[i].Kind == events.KindBool
	}):
		return v.untrusting.bind(args)
	case v.ids == nil:
		return v.traits, nil
	}
	traits := v.traits
	generates, err := v.ids.bind(args)
	traits.GeneratesID = traits.GeneratesID || generates
	return traits, err
}
