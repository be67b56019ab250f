package participant

import (
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/participant/protocol"
)

var errTenureEnded = errors.New("its participant lost the shard meanwhile")

// tallied has commit write the tally of a granted Write. The client may be told
// of success only if it gives nil.
func (t *tenure) tallied(ticket protocol.Ticket, commit func(protocol.Tally) error) error {
	t.mu.Lock()
	tally, current := t.machine.Tally(ticket)
	t.mu.Unlock()
	if !current {
		return errTenureEnded
	}
	if err := commit(tally); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	acknowledged := t.machine.Acknowledge(ticket)
	if !acknowledged {
		return errTenureEnded
	}
	return nil
}

// tallyDDL follows a statement that has committed by itself. A server that has the tally has the statement.
func (s *session) tallyDDL() error {
	// It has read nothing, so it need wait for no other transaction.
	ticket, err := s.await(s.ctx, func() protocol.Ticket { return s.machine.Ask(protocol.Write, 0) })
	if err == nil {
		defer s.finish(ticket)
		err = s.tallied(ticket, func(tally protocol.Tally) error { return s.server.StoreTally(s.ctx, tally) })
	}
	if err != nil {
		// The statement has run, so the server's error must not pass for its own.
		return fmt.Errorf("it ran, but could not be recorded: %s", err.Error())
	}
	return nil
}
