// Package relay is where a gateway meets a shard's owner. In one process they
// call each other. Between processes, frames on NATS stand in for those calls.
package relay

import (
	"context"
	"sync"

	"github.com/lockstep/lockstep/events"
)

// Kind says what a packet is, so that the gateway need not follow the protocol again.
type Kind uint8

// The kinds of packet.
const (
	// Head has the number of a result's columns, or is the first reply to a prepare.
	Head Kind = iota
	// Column defines a column or a parameter.
	Column
	Row
	// EOF ends some columns, or rows that another result follows.
	EOF
	// OK is a result that another follows.
	OK
	// File asks the client for the file of a LOAD DATA LOCAL.
	File
	// Warning is a row of SHOW WARNINGS.
	Warning
	// Assigned has a variable's name and its new value, as strings after their lengths.
	Assigned
)

// Client is the gateway's side of a call.
type Client interface {
	// Write takes a packet, which lasts only for the call.
	Write(kind Kind, packet []byte) error
	// Variable gives SQL for a user variable's value.
	Variable(name string) (string, error)
	// Upload gives the next piece of the file that the client was asked for, and nothing at its end.
	Upload() ([]byte, error)
}

// Owner is a shard's owner, for one tenure.
type Owner interface {
	Epoch() events.Position
	// Call does a call of a transaction. If ctx ends, the transaction is rolled back.
	Call(ctx context.Context, key events.Key, call *events.Call, client Client) events.Done
	// Read does a Final call that needs no transaction. It reports false, having done nothing, for any other.
	Read(ctx context.Context, call *events.Call, client Client) (events.Done, bool)
	// End rolls a transaction back, and closes the channel once it has.
	End(key events.Key) <-chan struct{}
}

// Owners has the owners that are in this process. It is safe for concurrent use.
type Owners struct{ byShard sync.Map }

// Add lists an owner until its tenure's context ends.
func (o *Owners) Add(tenure context.Context, shard string, owner Owner) {
	o.byShard.Store(shard, owner)
	context.AfterFunc(tenure, func() { o.byShard.CompareAndDelete(shard, owner) })
}

// Of gives a shard's owner, or nil if that is elsewhere.
func (o *Owners) Of(shard string) Owner {
	found, _ := o.byShard.Load(shard)
	owner, _ := found.(Owner)
	return owner
}

// Discard is a Client that keeps nothing, and has nothing to give.
type Discard struct{}

// Write implements Client.
func (Discard) Write(Kind, []byte) error { return nil }

// Variable implements Client.
func (Discard) Variable(string) (string, error) { return Unset, nil }

// Upload implements Client.
func (Discard) Upload() ([]byte, error) { return nil, nil }

// Unset is the value of a user variable that was never set.
const Unset = "CAST(NULL AS BINARY)"
