package participant

import (
	"time"

	"github.com/lockstep/lockstep/internal/timing"
)

// watchServer ends the tenure of a server that has died or was demoted while idle, and reports one that can commit nothing.
func (t *tenure) watchServer() {
	every(t.ctx, timing.Check, func() {
		obstacle, err := t.server.Check()
		if err != nil {
			t.lose(err)
			return
		}
		t.step(func(time.Time) { t.machine.Obstructed(t.number, obstacle) })
	})
}
