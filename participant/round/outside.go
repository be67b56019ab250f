package round

import (
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Trust runs a statement that the gateway has checked or written.
func (t *Interactive) Trust(call *events.Call, sink Sink) (done events.Done, err error) {
	if call.Kind == events.CallDDL {
		t.pending, t.open = nil, false // it would commit the transaction anyway
	}
	_, err = t.send(call, []byte(call.SQL), call.Binary && call.Kind != events.CallDDL, sink, &done)
	done.LastInsertID = call.LastInsertID
	return done, err
}

// Describe gives the columns of a statement, and runs nothing.
func (t *Interactive) Describe(call *events.Call, sink Sink) error {
	st, err := admit.ParseInteractive(call.SQL)
	if err != nil {
		return refusal(err)
	}
	admission, err := t.pins.Admit(st, make([]events.Value, st.Params))
	if err != nil {
		return err
	}
	if admission.Refusal != nil {
		return refusal(admission.Refusal)
	}
	restore := t.apply(&call.Query)
	if err := t.flush(); err != nil {
		return err
	}
	id, columns, err := t.session.Prepare([]byte(st.Text()))
	if t.pending = restore; lasting(err) {
		return t.failed(err)
	}
	if err == nil {
		err = t.session.Deallocate(id)
	}
	if err == nil && len(columns) > 0 {
		err = sink.Columns(columns)
	}
	return err
}
