package participant

import "time"

const checkInterval = 250 * time.Millisecond

// watchServer ends the tenure of a server that died, hangs or was demoted while idle.
func (t *tenure) watchServer() {
	every(t.ctx, checkInterval, func() {
		if err := t.server.Check(); err != nil {
			t.lose(err)
		}
	})
}
