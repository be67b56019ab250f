package catalog

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events/admit"
)

// Pin sends begin, and judges stmts against definitions that no DDL can change
// until the transaction ends. It takes no row locks, and one round trip unless a
// definition has changed or is new to the connection. Call it once a
// transaction, before anything is read.
//
// A missing table or privilege only has Admit refuse the statements concerned.
// After an error, which may be a deadlock with DDL, the transaction is of no use.
func (c *Catalog) Pin(q Querier, armed *Tripwires, begin string, stmts []*admit.Statement) (*View, error) {
	return (&pinning{Catalog: c, q: q, armed: armed, held: map[key]*object{}}).pin(begin, stmts)
}

func (p *pinning) pin(begin string, stmts []*admit.Statement) (*View, error) {
	verdicts := p.cachedVerdicts(stmts)
	for st, v := range verdicts {
		if v == nil {
			verdicts[st] = p.judge(st, p.cachedObject)
		}
	}
	unheld := slices.DeleteFunc(p.expected(verdicts), func(o *object) bool { return p.held[o.key] != nil })
	if err := p.confirm(begin, unheld); err != nil {
		return nil, err
	}
	for {
		missing := p.revise(verdicts)
		if len(missing) == 0 {
			return &View{verdicts, p.opts.MariaDB}, nil
		}
		if err := p.loadSome(missing); err != nil {
			return nil, err
		}
	}
}

// pinning is one call of Pin.
type pinning struct {
	*Catalog
	q     Querier
	armed *Tripwires
	// aside, if set, reads information_schema.
	aside Querier
	// loose says that there is no transaction, so that nothing stays locked.
	loose bool
	// held has the objects that are locked and known to be current.
	held map[key]*object
}

// expected gives the cached objects that the verdicts will probably need, in the order of locking.
func (c *Catalog) expected(verdicts map[*admit.Statement]*verdict) []*object {
	objects := map[key]*object{}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, v := range verdicts {
		for _, used := range v.uses {
			if o := c.objects[used.key]; o != nil {
				objects[o.key] = o
			}
		}
	}
	return slices.SortedFunc(maps.Values(objects), func(a, b *object) int { return a.compare(b.key) })
}

// confirm begins the transaction, and holds those of the objects that have not changed.
func (p *pinning) confirm(begin string, objects []*object) error {
	objects = unvouched(slices.DeleteFunc(objects, p.armed.lacks))
	var query []string
	if begin != "" {
		query = append(query, begin)
	} else if len(objects) == 0 {
		return nil
	}
	if p.opts.MariaDB && !p.loose {
		// Until a transaction is under way, MariaDB drops metadata locks after each statement.
		query = append(query, "IF NOT @@in_transaction THEN START TRANSACTION; END IF")
	}
	first := len(query)
	for _, o := range objects {
		query = o.appendProbe(query)
	}
	results, err := p.q.Query(strings.Join(query, ";"))
	if err != nil {
		return fatal(err)
	}
	results = results[len(results)-(len(query)-first):]
	for _, o := range objects {
		var current bool
		if current, results = o.readProbe(results); current {
			p.hold(o)
		}
	}
	return nil
}

// unvouched leaves out the tables that another of the objects vouches for.
func unvouched(objects []*object) []*object {
	return slices.DeleteFunc(slices.Clone(objects), func(table *object) bool {
		return slices.ContainsFunc(objects, func(o *object) bool { return o.vouchesFor == table })
	})
}

// hold notes that an object's probe has passed.
func (p *pinning) hold(o *object) {
	p.held[o.key] = o
	if table := o.vouchesFor; table != nil && p.held[table.key] == nil {
		p.held[table.key] = table
	}
}

// revise judges again each statement whose verdict rests on anything that is
// not held, and gives what is still needed.
func (p *pinning) revise(verdicts map[*admit.Statement]*verdict) (missing []key) {
	stale := func(o *object) bool { return p.held[o.key] != o }
	for st, v := range verdicts {
		if len(v.missing) > 0 || slices.ContainsFunc(v.uses, stale) {
			verdicts[st] = p.judge(st, func(k key) *object { return p.held[k] })
			missing = append(missing, verdicts[st].missing...)
		}
	}
	slices.SortFunc(missing, key.compare)
	return slices.Compact(missing)
}

// loadSome loads at least one of the missing objects.
//
// MySQL's information_schema shows the schema as of the transaction's first look
// at it, so all must be locked by then. Hence what can be read without it comes
// first, and then the server is made to lock all that triggers and cascades reach.
func (p *pinning) loadSome(missing []key) error {
	if direct := slices.DeleteFunc(slices.Clone(missing), key.isOfWrite); len(direct) > 0 {
		return p.loadAll(direct)
	}
	for _, k := range missing {
		// USE makes the connection see privileges that were granted since it began.
		for _, sql := range append(p.lockReach(k.name), "USE "+quoteName(p.opts.Schema)) {
			if _, err := p.q.Query(sql); fatal(err) != nil {
				return err
			}
		}
	}
	return p.loadAll(missing)
}

func (p *pinning) loadAll(keys []key) error {
	for _, k := range keys {
		o := p.load(k)
		if err := fatal(o.err); err != nil {
			return err
		}
		if o.err == nil && o.tripwire != "" {
			if err := p.arm(o); err != nil {
				return err
			}
		}
		p.held[k] = o
	}
	return nil
}

// refusal marks an error that concerns one object, and not the transaction.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// objectErrors concern one object, as do all of SQLSTATE class 42.
var objectErrors = []uint16{
	mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_NO_SUCH_USER, mysql.ER_NOT_FORM_FILE, mysql.ER_INVALID_CHARACTER_STRING,
	mysql.ER_VIEW_INVALID, mysql.ER_VIEW_RECURSIVE, mysql.ER_VIEW_NO_EXPLAIN, mysql.ER_TABLESPACE_MISSING,
	mysql.ER_TABLESPACE_DISCARDED, mysql.ER_UNKNOWN_STMT_HANDLER, mysql.ER_NEED_REPREPARE, mysql.ER_PATH_LENGTH,
	mysql.ER_IDENT_CAUSES_TOO_LONG_PATH, mysql.ER_UPDATE_WITHOUT_KEY_IN_SAFE_MODE, mysql.ER_SP_NO_RECURSION,
	mysql.ER_CANT_UPDATE_USED_TABLE_IN_SF_OR_TRG, mysql.ER_GTID_UNSAFE_NON_TRANSACTIONAL_TABLE,
	mysql.ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION,
	mysql.ER_DATA_OUT_OF_RANGE, // a tripwire
	3854, 3988,                 // a name that cannot be converted to utf8mb3
}

// fatal gives err, unless it leaves the transaction sound.
func fatal(err error) error {
	_, refused := errors.AsType[refusal](err)
	cause, _ := errors.AsType[*mysql.MyError](err)
	if refused || cause != nil && (strings.HasPrefix(cause.State, "42") || slices.Contains(objectErrors, cause.Code)) {
		return nil
	}
	return err
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.kind, other.kind), cmp.Compare(k.name, other.name))
}
