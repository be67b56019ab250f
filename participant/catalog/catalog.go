// Package catalog holds the checks on a statement that need the live schema.
//
// Definitions are cached, and so is the verdict on each statement. Every round
// takes metadata locks on all that its verdicts rest on, and checks under those
// locks that none of it has changed: see Pin.
package catalog

import (
	"errors"
	"sync"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// Past either bound, that part of the cache starts afresh.
const (
	maxVerdictBytes = 16 << 20
	maxObjects      = 1 << 14
)

// Querier runs a multi-statement query on a round's own connection. It gives
// the rows of each statement; an SQL error is a *mysql.MyError.
type Querier interface {
	Query(sql string) ([][][]events.Value, error)
}

// Options describe a shard.
type Options struct {
	// Schema is folded as NameCase says.
	Schema              string
	NameCase            sqltext.NameCase
	SoleWriter, MariaDB bool
	ServerSQLMode       string
}

// Catalog caches a shard's definitions. It is safe for concurrent use.
type Catalog struct {
	opts  Options
	modes []string

	mu           sync.Mutex
	objects      map[key]*object
	nextSlot     int
	verdicts     map[*admit.Statement]*verdict
	verdictBytes int
	// changed is when the last DDL through Lockstep ended.
	changed time.Time
}

// New returns an empty catalog.
func New(opts Options) *Catalog {
	return &Catalog{
		opts: opts, modes: splitMode(opts.ServerSQLMode),
		objects: map[key]*object{}, verdicts: map[*admit.Statement]*verdict{},
	}
}

// View is the schema as one transaction sees it.
type View struct {
	verdicts map[*admit.Statement]*verdict
	mariaDB  bool
}

// Traits is what the caller must know to run and replay a statement.
type Traits struct {
	// GeneratesID is set if the statement may draw an auto-increment id.
	GeneratesID bool
	// SeesLastInsertID is set if it, or anything that it runs, calls LAST_INSERT_ID.
	SeesLastInsertID bool
	// LooseRows is set for a SELECT whose replay may give other rows, but as many.
	LooseRows bool
}

// Admit gives the traits of a statement that was passed to Pin, or refuses it.
// args must have passed admit.Check.
func (v *View) Admit(st *admit.Statement, args []events.Value) (Traits, *events.Error) {
	traits, err := v.verdicts[st].bind(args)
	if err == nil {
		return traits, nil
	}
	refusal := &events.Error{Code: events.CodeInvalid, Message: err.Error()}
	if cause, ok := errors.AsType[*mysql.MyError](err); ok {
		refusal.MySQLErrno = cause.Code
	}
	return Traits{}, refusal
}

func (c *Catalog) cachedObject(k key) *object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.objects[k]
}

// keepObject caches a definition that was just read, unless that failed. It
// gives the one to use, which is the cached one if they are the same.
func (c *Catalog) keepObject(o *object) *object {
	c.mu.Lock()
	defer c.mu.Unlock()
	if o.err != nil {
		delete(c.objects, o.key)
		return o
	}
	switch old := c.objects[o.key]; {
	case old == nil:
		o.slot, c.nextSlot = c.nextSlot, (c.nextSlot+1)%tripwireSlots
	case old.version == o.version:
		return old
	default:
		o.slot = old.slot
	}
	if len(c.objects) >= maxObjects {
		clear(c.objects)
	}
	c.objects[o.key] = o
	return o
}

// cachedVerdicts has an entry for each statement, which is nil for a new one.
func (c *Catalog) cachedVerdicts(stmts []*admit.Statement) map[*admit.Statement]*verdict {
	found := map[*admit.Statement]*verdict{}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, st := range stmts {
		if found[st] == nil {
			found[st] = c.verdicts[st]
		}
	}
	return found
}

func (c *Catalog) keepVerdict(st *admit.Statement, v *verdict) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.verdicts[st] == nil {
		c.verdictBytes += st.Size
	}
	if c.verdictBytes > maxVerdictBytes {
		clear(c.verdicts)
		c.verdictBytes = st.Size
	}
	c.verdicts[st] = v
}
