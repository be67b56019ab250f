// Package lockstep is the Go client of Lockstep, which commits one transaction
// on several MySQL servers, on all of them or on none.
package lockstep

import (
	"context"
	"encoding/json/v2"
	"errors"
	"fmt"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/events"
)

// Client sends intents. It is safe for concurrent use: make one and share it.
type Client struct {
	name  events.Name
	inbox inbox
}

// Option changes a Client's default.
type Option func(*Client)

// WithName addresses the cluster whose config has this name.
func WithName(name string) Option { return func(c *Client) { c.name = events.Name(name) } }

// New makes a client on a connection, which should have nats.MaxReconnects(-1).
func New(nc *nats.Conn, opts ...Option) *Client {
	c := &Client{name: events.DefaultName, inbox: inbox{nc: nc}}
	for _, opt := range opts {
		opt(c)
	}
	return c
}

// Close ends the client's subscription and leaves the connection open.
// Closing the connection is enough too.
func (c *Client) Close() { c.inbox.close() }

// Submit sends an intent, again and again if need be, until it has a final
// answer or ctx ends. It makes a UUIDv7 if the intent has no id.
//
// The error is nil only for a commit. Otherwise it is an *AbortedError, a
// *RejectedError, a *FailedError or a *PendingError, and the outcome says the same.
func (c *Client) Submit(ctx context.Context, in Intent) (Outcome, error) {
	return c.Start(ctx, in).Wait()
}

// Call is an intent that has been sent once.
type Call struct{ request request }

// Start is the first half of Submit: it sends the intent and does not wait.
// Intents started one after another arrive in that order, unless one has to be
// resent. Wait must follow, once; ctx governs both.
func (c *Client) Start(ctx context.Context, in Intent) *Call {
	call := new(Call)
	call.request.startIntent(ctx, &c.inbox, c.name.Submit(), &in)
	return call
}

// Wait is the second half of Submit. Resending happens only in here.
func (c *Call) Wait() (Outcome, error) {
	outcome, err := c.request.outcome(func(s State) bool { return s == Committed || s == Aborted || s == Rejected || s == Failed })
	if err != nil {
		return outcome, err
	}
	return outcome, errorOf(&outcome)
}

// Resent reports, after Wait, whether the intent was sent more than once.
func (c *Call) Resent() bool { return c.request.attempts > 1 }

// Enqueue stores an intent in JetStream and returns its id, without waiting
// for it to run. With a nil error it will get an outcome, whatever crashes.
// The error is a *RejectedError or a *PendingError.
func (c *Client) Enqueue(ctx context.Context, in Intent) (string, error) {
	// No Nats-Msg-Id: JetStream would drop a corrected intent that follows a rejected one.
	var r request
	r.startIntent(ctx, &c.inbox, c.name.Intents(), &in)
	return r.id, r.wait(checkStored)
}

func checkStored(reply []byte) *Cause {
	var ack struct {
		Stream string `json:"stream"`
		Error  *struct {
			Description string `json:"description"`
		} `json:"error"`
	}
	err := json.Unmarshal(reply, &ack)
	if ack.Error != nil {
		return unavailable("JetStream did not store the intent: " + ack.Error.Description)
	}
	if err != nil || ack.Stream == "" {
		return unavailable("the reply is not an acknowledgement from JetStream")
	}
	return nil
}

// Status asks what became of an id. Any state is an answer, not an error: the
// error is a *RejectedError for a bad id, or a *PendingError if nobody answered.
func (c *Client) Status(ctx context.Context, id string) (Outcome, error) {
	r := request{id: id}
	if events.ValidID(id) {
		r.start(ctx, &c.inbox, c.name.Status(), []byte(`{"id":"`+id+`"}`))
	} else {
		r.refused = &Cause{Code: events.CodeInvalid, Message: fmt.Sprintf("%.140q is not an intent's id", id)}
	}
	return r.outcome(func(State) bool { return true })
}

func (r *request) startIntent(ctx context.Context, box *inbox, subject string, in *Intent) {
	if in.ID == "" {
		in.ID = uuid.Must(uuid.NewV7()).String() // crypto/rand does not fail
	}
	r.id = in.ID
	data, err := events.EncodeIntent(in)
	if !errors.As(err, &r.refused) {
		r.start(ctx, box, subject, data)
	}
}

// outcome waits for a reply whose state settles the request.
func (r *request) outcome(settles func(State) bool) (Outcome, error) {
	var outcome Outcome
	err := r.wait(func(reply []byte) *Cause {
		var err error
		switch outcome, err = events.DecodeOutcome(reply); {
		case err != nil:
			return unavailable("the reply is " + err.Error())
		case settles(outcome.State):
			return nil
		case outcome.Error != nil:
			return outcome.Error
		}
		return unavailable("the intent is " + string(outcome.State))
	})
	if r.refused != nil {
		outcome = Outcome{State: Rejected, Error: r.refused}
	} else if err != nil {
		outcome = Outcome{State: Pending, Error: r.lastObstacle()}
	}
	outcome.ID = r.id
	return outcome, err
}
