package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events/admit"
)

// judge follows a statement through every table, view and stored program that it can reach.
type judge struct {
	*Catalog
	verdict
	find       func(key) *object
	trustsText bool
	// replayed says that a replay must be able to repeat the statement.
	replayed bool

	top *admit.Statement
	// tables has every table reached so far.
	tables []*table
	// seen has the views and routines that have been visited.
	seen  map[*object]bool
	fired map[*trigger]bool
}

func (c *Catalog) newJudge(find func(key) *object, trustsText bool) *judge {
	return &judge{Catalog: c, find: find, trustsText: trustsText, replayed: c.opts.SoleWriter, seen: map[*object]bool{}, fired: map[*trigger]bool{}}
}

func (j *judge) decide(st *admit.Statement) *verdict {
	j.top = st
	if st.Sketch != nil {
		j.reach = j.reachOf(st.Sketch)
		return new(j.verdict)
	}
	if j.err = checkSpelling(st.Spelling, j.modes); j.err == nil {
		j.err = j.statement(st)
	}
	if j.err == nil && len(j.missing) == 0 {
		j.shape, j.slots = j.shapeOf(st), j.slotsOf(st)
	}
	return new(j.verdict)
}

// use gives an object. If that is missing, it gives an empty one so that the search can go on.
func (j *judge) use(kind kind, name string) *object {
	k := key{kind, j.opts.NameCase.Fold(name)}
	o := j.find(k)
	if o == nil {
		j.missing = append(j.missing, k)
		return &object{key: k}
	}
	if !slices.Contains(j.uses, o) {
		j.uses = append(j.uses, o)
	}
	return o
}

func (j *judge) statement(st *admit.Statement) error {
	j.traits.SeesLastInsertID = j.traits.SeesLastInsertID || st.UsesLastInsertID
	for _, name := range st.Tables {
		if err := j.relation(name); err != nil {
			return err
		}
	}
	for _, f := range st.Functions {
		if f.Stored || f.Schema != "" || !admit.Builtin(f.Name, j.opts.MariaDB) {
			if err := j.routine(kindFunction, "function", f); err != nil {
				return err
			}
		}
	}
	if err := j.namedDefaults(st.Defaults); err != nil {
		return err
	}
	if st.Write != nil {
		if err := j.write(st); err != nil {
			return err
		}
	}
	return j.repeatable(st)
}

func (j *judge) relation(name admit.Table) error {
	if err := j.local("table", name.Schema, name.Name); err != nil {
		return err
	}
	o := j.use(kindRelation, name.Name)
	switch {
	case o.err != nil || o.unparsed != nil:
		return within("table or view", o.name, cmp.Or(o.err, o.unparsed))
	case o.view != nil && !j.seen[o]:
		j.seen[o] = true
		return within("view", o.name, j.statement(o.view))
	case o.table == nil || slices.Contains(j.tables, o.table):
		return nil
	case o.table.engine != "InnoDB":
		return errEngine(o.table)
	}
	j.tables = append(j.tables, o.table)
	return within("a generated column or CHECK constraint of", o.name, j.calls(o.table.calls))
}

func errEngine(t *table) error {
	return fmt.Errorf("table %q uses %s, which cannot roll back; ALTER TABLE … ENGINE=InnoDB", t.name, t.engine)
}

// local refuses what is not the shard's own, or is Lockstep's.
func (c *Catalog) local(what, schema, name string) error {
	switch {
	case schema != "" && !c.opts.NameCase.Same(schema, c.opts.Schema):
		return fmt.Errorf("%s %.64q is in another schema, %.64q; a statement stays within its shard's, %q", what, name, schema, c.opts.Schema)
	case what == "table" && admit.IsOwnTable(name):
		return fmt.Errorf("table %.64q is Lockstep's own", name)
	}
	return nil
}

func (j *judge) routine(kind kind, what string, r admit.Routine) error {
	if err := j.local(what, r.Schema, r.Name); err != nil {
		return err
	}
	o := j.use(kind, r.Name)
	if o.program == nil || o.err != nil || j.seen[o] {
		return within("stored "+what, r.Name, cmp.Or(o.err, o.unparsed))
	}
	j.seen[o] = true
	return within("stored "+what, r.Name, j.program(o.program))
}

func (j *judge) program(p *admit.Program) error {
	for _, st := range p.Statements {
		if err := j.statement(st); err != nil {
			return err
		}
	}
	for _, procedure := range p.Calls {
		if err := j.routine(kindProcedure, "procedure", procedure); err != nil {
			return err
		}
	}
	return nil
}

// calls judges the functions in a table's definition.
func (j *judge) calls(names []string) error {
	for _, name := range names {
		call := strings.ToUpper(name) + "()"
		switch why := admit.Forbidden(name); {
		case name == "@":
			return errors.New("variables are not allowed, since intents share a connection")
		case why != "":
			return fmt.Errorf("%s is not allowed: %s", call, why)
		case name == "last_insert_id":
			j.traits.SeesLastInsertID = true
		case j.replayed && (admit.Volatile(name) || name == "rand"):
			return unrepeatable(call, passValue)
		}
	}
	return nil
}

// within says where err, if there is one, was met.
func within(what, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %.64q: %w", what, name, err)
}

const passValue = "pass the value as an argument"

func unrepeatable(what, wayRound string) error {
	return fmt.Errorf("a replay after a crash could not repeat %s; %s, or turn sole_writer off", what, wayRound)
}
