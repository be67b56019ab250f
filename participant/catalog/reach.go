package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// Reach is all that a client's statement can touch, through views, triggers and routines.
// It rests on tokens alone, so it is known even for SQL that the parser cannot read.
type Reach struct {
	// Refusal is set if the statement may not run.
	Refusal error
	// Tables has its tables, views and routines, and Written the tables that it may change.
	Tables, Written []string
	// Variables and Traits are as in a sketch. Settings has only those that stored code may set.
	Variables, Settings []string
	Traits              events.Traits
	// Stored says that it may run stored code, and DrawsIDs that it inserts where there is an AUTO_INCREMENT.
	Stored, DrawsIDs bool
	// Absent says that it names a table that the schema lacks, which may be a temporary one.
	Absent bool
}

// Plain reports whether the statement neither changes nor locks anything.
func (r *Reach) Plain() bool { return !r.Traits.Has(NeedsTransaction) }

// NeedsTransaction has the traits that a plain read lacks.
const NeedsTransaction = events.Changes | events.LocksRows | events.Temporary | events.Commits

// code is a definition as its tokens tell it.
type code struct {
	events.Sketch
	err error
}

func (p *pinning) readCode(definition, sqlMode string) *code {
	dialect := sqltext.InMode(events.Dialect{Version: math.MaxInt32, MariaDB: p.opts.MariaDB}, sqlMode)
	reading, err := sqltext.Read(definition, dialect)
	c := &code{Sketch: reading.Sketch, err: cmp.Or(err, p.checkCode(&reading, sqlMode))}
	c.Settings = systemVariables(&reading, sqltext.Scan(definition, dialect))
	if len(c.Variables) > 0 {
		c.Traits |= events.Assigns
	}
	if slices.Contains(c.Settings, "autocommit") {
		c.Traits |= events.Commits // as turning it on does
	}
	return c
}

// schemaListings are the tables of information_schema that stored code may read.
var schemaListings = strings.Fields(`SCHEMATA TABLES COLUMNS STATISTICS PARTITIONS VIEWS ROUTINES PARAMETERS TRIGGERS EVENTS
	KEY_COLUMN_USAGE TABLE_CONSTRAINTS REFERENTIAL_CONSTRAINTS CHECK_CONSTRAINTS CHARACTER_SETS COLLATIONS ENGINES`)

func (p *pinning) checkCode(reading *sqltext.Reading, sqlMode string) error {
	for _, ref := range reading.Refs {
		if ref.Kind == sqltext.Table && sqltext.IsInformationSchema(ref.Database) && !slices.Contains(schemaListings, strings.ToUpper(ref.Name)) {
			return fmt.Errorf("it reads information_schema.%s, which concerns the whole server", ref.Name)
		}
		if ref.Kind <= sqltext.Qualifier && !sqltext.IsInformationSchema(ref.Database) {
			if err := p.local("table", ref.Database, ref.Name); err != nil {
				return err
			}
		}
	}
	for _, name := range reading.Settings {
		if why := sqltext.Unsettable(name); why != "" {
			return fmt.Errorf("it sets %s, and %s", name, why)
		}
	}
	switch {
	case reading.Unfit != "":
		return errors.New(reading.Unfit)
	case reading.Traits.Has(events.NamesLocks):
		return errors.New("it uses a named lock, which holds for all shards; take that in a statement of its own")
	case slices.Contains(splitMode(sqlMode), "ORACLE"):
		return errors.New("it is in Oracle's dialect, which Lockstep cannot read")
	}
	return nil
}

// systemVariables leaves the routine's own out of those that it sets. Each of them is declared before that.
func systemVariables(reading *sqltext.Reading, words sqltext.Scanner) []string {
	names, mentioned := slices.Clone(reading.Settings), map[string]bool{}
	for _, a := range reading.Assignments {
		for words.Peek().Start < a.Start {
			mentioned[strings.ToLower(words.Value(words.Next()))] = true
		}
		target := words.Next()
		if target.IsName() && target.End() == a.End && mentioned[a.Name] {
			names = slices.DeleteFunc(names, func(name string) bool { return name == a.Name })
		}
	}
	return names
}

// reacher follows a sketch.
type reacher struct {
	*judge
	Reach
	// changed has what is known to be done to each table.
	changed map[string]events.Traits
}

func (j *judge) reachOf(sketch *events.Sketch) *Reach {
	r := &reacher{judge: j, changed: map[string]events.Traits{}}
	j.replayed = false
	r.Refusal = r.sketch(sketch)
	return &r.Reach
}

func (r *reacher) sketch(s *events.Sketch) error {
	r.Traits |= s.Traits
	r.Variables = appendNew(r.Variables, s.Variables...)
	for _, name := range s.Reads {
		if err := r.relation(name, 0); err != nil {
			return err
		}
	}
	for _, name := range s.Writes {
		if err := r.relation(name, s.Traits&(events.Changes|events.Commits)); err != nil {
			return err
		}
	}
	for _, name := range s.Functions {
		if err := r.routine(kindFunction, "stored function", name); err != nil {
			return err
		}
	}
	for _, name := range s.Procedures {
		if err := r.routine(kindProcedure, "stored procedure", name); err != nil {
			return err
		}
	}
	return nil
}

// absent reports whether there is no such object. The server then says so better than Lockstep could.
func absent(o *object) bool {
	cause, _ := errors.AsType[*mysql.MyError](o.err)
	return errors.Is(o.err, errTemporary) ||
		cause != nil && (cause.Code == mysql.ER_NO_SUCH_TABLE || cause.Code == mysql.ER_SP_DOES_NOT_EXIST)
}

func (r *reacher) relation(name string, change events.Traits) error {
	name = r.opts.NameCase.Fold(name)
	known, met := r.changed[name]
	if met && known&change == change {
		return nil
	}
	r.changed[name] = known | change
	r.Tables = appendNew(r.Tables, name)
	o := r.use(kindRelation, name)
	if o.table == nil || o.table.clocked {
		r.Traits |= events.UsesClock
	}
	switch {
	case absent(o):
		r.Absent = true
	case o.err != nil:
		return within("table or view", name, o.err)
	case o.code != nil:
		return within("view", name, r.view(o.code, change))
	case o.table != nil && change != 0:
		return r.write(o.table, change)
	}
	return nil
}

// view takes a write through one to reach all of its tables.
func (r *reacher) view(c *code, change events.Traits) error {
	query := events.Sketch{Reads: c.Reads, Functions: c.Functions, Traits: c.Traits}
	if change != 0 {
		query.Writes, query.Traits = c.Reads, c.Traits|change
	}
	return cmp.Or(c.err, r.sketch(&query))
}

func (r *reacher) write(t *table, traits events.Traits) error {
	if t.engine != "InnoDB" {
		return errEngine(t)
	}
	c := change{inserts: traits.Has(events.Inserts), updates: traits.Has(events.Updates), deletes: traits.Has(events.Deletes)}
	if c.updates {
		c.assigned = t.names()
	}
	r.Written = appendNew(r.Written, t.name)
	r.DrawsIDs = r.DrawsIDs || c.inserts && t.autoIncrement() != nil
	var reached []step
	if err := r.cascade(t, c, &reached); err != nil {
		return err
	}
	for _, s := range reached {
		if s.deletes || s.updates {
			r.Tables, r.Written = appendNew(r.Tables, s.table), appendNew(r.Written, s.table)
		}
	}
	o := r.use(kindTriggers, t.name)
	for i := range o.triggers {
		if trigger := &o.triggers[i]; c.fires(trigger.event) && !r.fired[trigger] {
			r.fired[trigger] = true
			if err := r.run(trigger.code); err != nil {
				return within("trigger", trigger.name, err)
			}
		}
	}
	return within("the triggers of", t.name, o.err)
}

func (r *reacher) routine(kind kind, what, name string) error {
	o := r.use(kind, name)
	if absent(o) || r.seen[o] {
		return nil
	}
	if o.code == nil || o.err != nil {
		return within(what, name, o.err)
	}
	r.seen[o] = true
	r.Tables = appendNew(r.Tables, name)
	return within(what, name, r.run(o.code))
}

func (r *reacher) run(c *code) error {
	r.Stored, r.Traits = true, r.Traits|events.UsesClock
	r.Settings = appendNew(r.Settings, c.Settings...)
	return cmp.Or(c.err, r.sketch(&c.Sketch))
}

func appendNew(list []string, more ...string) []string {
	for _, s := range more {
		if !slices.Contains(list, s) {
			list = append(list, s)
		}
	}
	return list
}
