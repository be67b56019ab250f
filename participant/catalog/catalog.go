// Package catalog holds the checks on a statement that need the live schema.
package catalog

import (
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Querier runs a multi-statement query on a round's own connection.
type Querier interface {
	Query(sql string) ([][][]events.Value, error)
}

// Options describe a shard.
type Options struct {
	Schema              string
	SoleWriter, MariaDB bool
	ServerSQLMode       string
}

// Catalog caches a shard's definitions.
type Catalog struct{ opts Options }

// New returns an empty catalog.
func New(opts Options) *Catalog { return &Catalog{opts: opts} }

// View is the schema as one transaction sees it.
type View struct{}

// Traits is what the caller must know to run and replay a statement.
type Traits struct{ GeneratesID, SeesLastInsertID, LooseRows bool }

// Pin opens the transaction.
func (c *Catalog) Pin(q Querier, begin string, _ []*admit.Statement) (*View, error) {
	_, err := q.Query(begin)
	return &View{}, err
}

// Admit gives a statement's traits.
func (v *View) Admit(st *admit.Statement, _ []events.Value) (Traits, *events.Error) {
	return Traits{GeneratesID: st.Verb == admit.Insert || st.Verb == admit.Replace, SeesLastInsertID: st.UsesLastInsertID}, nil
}
