package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events/admit"
)

// load locks and reads an object.
func (p *pinning) load(k key) *object {
	o := p.describe(k)
	results, err := p.show(o)
	if err == nil {
		if o.version = o.digest(results); o.tripwire != "" {
			o.locks = nil
			if table := p.held[key{kindRelation, k.name}]; k.kind == kindTriggers && table != nil && table.err == nil {
				o.vouchesFor, o.version = table, o.version+table.version
			}
		}
		err = p.parse(o, results)
	}
	o.err = err
	return p.keepObject(o)
}

func (p *pinning) show(o *object) ([]resultSet, error) {
	if p.aside == nil || !o.isOfWrite() {
		results, err := p.q.Query(strings.Join(slices.Concat(o.locks, o.shows), ";"))
		return results[min(len(o.locks), len(results)):], err
	}
	if _, err := p.q.Query(strings.Join(o.locks, ";")); err != nil {
		return nil, err
	}
	// USE makes the connection see privileges that were granted since it began.
	results, err := p.aside.Query("USE " + quoteName(p.opts.Schema) + ";" + strings.Join(o.shows, ";"))
	return results[min(1, len(results)):], err
}

// describe says how to lock and show an object.
func (p *pinning) describe(k key) *object {
	o, name := &object{key: k}, quoteName(k.name)
	// The server opens a table that stands behind "0 AND", but runs
	// nothing of it. A bare WHERE 0 would not keep it from filling a view.
	opens := "0 AND EXISTS (SELECT 1 FROM " + name + " FOR UPDATE)"
	switch k.kind {
	case kindTriggers:
		o.shows = []string{"SHOW GRANTS", p.showTriggers(k.name)}
	case kindChildren:
		o.shows = []string{p.showChildren(k.name)}
	case kindRelation:
		o.shows, opens = []string{"SHOW CREATE TABLE " + name}, "0 AND EXISTS (SELECT 1 FROM "+name+")"
	case kindFunction:
		o.shows = []string{"SHOW CREATE FUNCTION " + name}
		return o
	case kindProcedure:
		o.shows = []string{"SHOW CREATE PROCEDURE " + name}
		return o
	}
	o.locks = []string{"SELECT 1 FROM DUAL WHERE " + opens}
	if !p.opts.MariaDB {
		o.tripwire = opens
	}
	return o
}

func (p *pinning) showTriggers(table string) string {
	return "SELECT trigger_name, event_manipulation, created, sql_mode, action_statement FROM information_schema.triggers" +
		" WHERE event_object_schema = " + quoteString(p.opts.Schema) + " AND event_object_table = " + quoteString(table) + " ORDER BY 1"
}

// showChildren asks InnoDB, which also lists the schemas that the account cannot see.
func (p *pinning) showChildren(table string) string {
	source, part := "innodb_foreign", "SUBSTRING_INDEX(%s, '/', %d)"
	if p.opts.MariaDB {
		source, part = "innodb_sys_foreign", "CONVERT(CONVERT(BINARY "+part+" USING filename) USING utf8mb4)"
	}
	schema, name := fmt.Sprintf(part, "for_name", 1), fmt.Sprintf(part, "for_name", -1)
	return fmt.Sprintf("SELECT %s, %s, type FROM information_schema.%s WHERE CONCAT(%s, '/', %s) = %s ORDER BY 1, 2, 3",
		schema, name, source, fmt.Sprintf(part, "ref_name", 1), fmt.Sprintf(part, "ref_name", -1), quoteString(p.opts.Schema+"/"+table))
}

// lockReach gives statements that lock all that a write to a held table can reach.
func (p *pinning) lockReach(table string) []string {
	name, column := quoteName(table), quoteName(p.held[key{kindRelation, table}].table.plainColumn())
	return []string{
		"EXPLAIN INSERT IGNORE INTO " + name + " () VALUES ()",
		"EXPLAIN UPDATE " + name + " SET " + column + " = " + column + " WHERE 0",
		"EXPLAIN DELETE FROM " + name + " WHERE 0",
	}
}

func (p *pinning) parse(o *object, results []resultSet) error {
	switch o.kind {
	case kindTriggers:
		return p.parseTriggers(o, results[0], results[1])
	case kindChildren:
		for _, row := range results[0] {
			flags, err := row[2].Uint64()
			if err != nil {
				return err
			}
			o.children = append(o.children, child{row[0].Text, row[1].Text, rules(flags)})
		}
		return nil
	case kindRelation:
		return p.parseRelation(o, results[0])
	default:
		return p.parseRoutine(o, results[0])
	}
}

// errTemporary keeps one client's table out of the cache. To all but that client, it does not exist.
var errTemporary = refusal{errors.New("it is a temporary table")}

func (p *pinning) parseRelation(o *object, shown resultSet) error {
	switch definition := shown[0][1].Text; {
	case strings.HasPrefix(definition, "CREATE TEMPORARY "):
		return errTemporary
	case len(shown[0]) == 2:
		o.table = parseTable(o.name, definition)
	default:
		o.code = p.readCode(definition, "")
		o.view, o.unparsed = admit.ParseView(definition)
	}
	return nil
}

func (p *pinning) parseTriggers(o *object, grants, shown resultSet) error {
	if !(Grants{grants, p.opts.NameCase}).Give("TRIGGER", p.opts.Schema, o.name) { // the server would then list none
		return refusal{fmt.Errorf("they are hidden from Lockstep's account; GRANT TRIGGER ON %s.* to it", quoteName(p.opts.Schema))}
	}
	calls := false
	for _, row := range shown {
		// information_schema garbles the escapes in a trigger's body.
		results, err := p.q.Query("SHOW CREATE TRIGGER " + quoteName(row[0].Text))
		if err != nil {
			return err
		}
		t := trigger{name: row[0].Text, event: row[1].Text}
		mode, definition := results[0][0][1].Text, results[0][0][2].Text
		t.code = p.readCode(definition, mode)
		t.program, t.err = admit.ParseProgram(definition, mode)
		o.triggers, calls = append(o.triggers, t), calls || len(t.code.Procedures) > 0
	}
	if calls {
		o.locks = append(o.locks, p.lockReach(o.name)...)
	}
	return nil
}

func (p *pinning) parseRoutine(o *object, shown resultSet) error {
	mode, definition := shown[0][1].Text, shown[0][2].Text
	if definition == "" {
		return refusal{errors.New("its body is hidden from Lockstep's account; make that its DEFINER, " +
			"or grant it SHOW_ROUTINE or SELECT ON *.* (on MariaDB, SELECT on mysql.proc)")}
	}
	o.code = p.readCode(definition, mode)
	o.program, o.unparsed = admit.ParseProgram(definition, mode)
	if o.unparsed != nil || o.kind == kindProcedure {
		return nil
	}
	// Only the definition tells how to call the function, so it is read again under the lock.
	args := strings.TrimPrefix(strings.Repeat(",NULL", o.program.Params), ",")
	o.locks = []string{fmt.Sprintf("SELECT %s.%s(%s) FROM DUAL WHERE 0", quoteName(p.opts.Schema), quoteName(o.name), args)}
	results, err := p.q.Query(strings.Join(o.appendProbe(nil), ";"))
	if err != nil {
		return err
	}
	if current, _ := o.readProbe(results); !current {
		return refusal{errors.New("it is being replaced; try again")}
	}
	return nil
}
