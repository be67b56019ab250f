package binlogcheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/spill"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// counts is what a vote says of the rows that a group changed on a shard.
type counts struct {
	tables []voted
	// updated is how many rows the UPDATE statements changed, in all tables.
	updated uint64
	traits  trait
}

// trait is something about a group's statements that blurs their counts.
type trait uint8

const (
	// joined statements write several tables, and have one count for them all.
	joined trait = 1 << iota
	callsFunction
	unparsed
)

// voted sums the counts of one table's statements, by the kind of statement.
type voted struct {
	table                                          string
	inserted, matched, deleted, upserted, replaced int
}

// logged counts the changes to one table in a binlog.
type logged struct{ inserts, updates, deletes int }

func (c *counts) of(table string) *voted {
	i := slices.IndexFunc(c.tables, func(v voted) bool { return v.table == table })
	if i < 0 {
		i, c.tables = len(c.tables), append(c.tables, voted{table: table})
	}
	return &c.tables[i]
}

func (c *counts) add(sql string, rows uint64) {
	if statement, err := admit.Parse(sql); err != nil {
		c.traits |= unparsed
	} else {
		c.addParsed(statement, rows)
	}
}

// addSteps counts an interactive transaction's writes.
func (c *counts) addSteps(redo string) error {
	for step, err := range events.Steps(redo) {
		if err != nil {
			return err
		}
		sql := step.SQL
		if step.Protocol != events.ViaLiterals {
			sql = sqltext.Shape(sql, step.Dialect)
		}
		switch statement, err := admit.ParseInteractive(sql); {
		case err != nil || step.Partial:
			c.traits |= unparsed
		case statement.Verb == admit.Update:
			c.updated += step.Affected
			c.addParsed(statement, step.Matched)
		case statement.Verb == admit.Insert && len(statement.Write.Sets) > 0 && step.FoundRows:
			// It counts 1 for a row that it leaves as it was, just as REPLACE does.
			like := *statement
			like.Verb = admit.Replace
			c.addParsed(&like, step.Affected)
		default:
			c.addParsed(statement, step.Affected)
		}
	}
	return nil
}

func (c *counts) addParsed(statement *admit.Statement, rows uint64) {
	if len(statement.Functions) > 0 {
		c.traits |= callsFunction
	}
	write := statement.Write
	if write == nil {
		return
	}
	var v *voted
	for i, target := range write.Targets {
		if v = c.of(write.Scan.Sources[target].Table.Name); i > 0 {
			c.traits |= joined
		}
	}
	switch n := int(rows); {
	case statement.Verb == admit.Update:
		v.matched += n
	case statement.Verb == admit.Delete:
		v.deleted += n
	case statement.Verb == admit.Replace:
		v.replaced += n
	case len(write.Sets) > 0:
		v.upserted += n
	default:
		v.inserted += n
	}
}

// any reports whether a row was changed for certain.
func (c *counts) any() bool {
	return c.updated > 0 || slices.ContainsFunc(c.tables, func(v voted) bool { return v.inserted+v.deleted+v.upserted > 0 })
}

func (v *voted) fields() [5]*int {
	return [...]*int{&v.inserted, &v.matched, &v.deleted, &v.upserted, &v.replaced}
}

func (v *voted) merge(other voted) {
	for i, n := range other.fields() {
		*v.fields()[i] += *n
	}
}

func (c *counts) appendTo(record []byte) []byte {
	record = spill.AppendUint(spill.AppendUint(record, c.updated), c.traits)
	for _, v := range c.tables {
		record = spill.AppendBytes(record, v.table)
		for _, n := range v.fields() {
			record = spill.AppendUint(record, *n)
		}
	}
	return record
}

func (c *counts) readFrom(f *spill.Fields) {
	for c.updated, c.traits = f.Uint(), trait(f.Uint()); len(*f) > 0; {
		for _, n := range c.of(f.Text()).fields() {
			*n = int(f.Uint())
		}
	}
}

// fit is how a binlog's counts relate to a vote's.
type fit uint8

const (
	exact fit = iota
	// surplus is more changes than voted, which a trigger or a cascade could explain.
	surplus
	deficit
)

// compare holds a vote against the changes to each table. canonical spells a name as the binlog does.
func (c *counts) compare(changes map[string]*logged, canonical func(string) string) fit {
	var pooled counts
	pool := func(table string) string {
		if c.traits&joined != 0 {
			return ""
		}
		return table
	}
	written := map[string]bool{}
	for _, v := range c.tables {
		written[canonical(v.table)] = true
		pooled.of(pool(canonical(v.table))).merge(v)
	}
	result, sums := exact, map[string]logged{}
	for table, l := range changes {
		if !written[table] {
			result = surplus
			continue
		}
		sum := sums[pool(table)]
		sums[pool(table)] = logged{sum.inserts + l.inserts, sum.updates + l.updates, sum.deletes + l.deletes}
	}
	var least, most int
	for _, v := range pooled.tables {
		low, high, f := v.compare(sums[v.table])
		least, most, result = least+low, most+high, max(result, f)
	}
	switch updated := int(c.updated); {
	case updated > most:
		return deficit
	case updated < least:
		return max(result, surplus)
	}
	return result
}

// compare also bounds how many of the updates are those of UPDATE statements.
//
// An upsert or a REPLACE counts 1 for an insert or a delete, and 2 for what is
// logged as an update. A REPLACE of a row by itself counts 1, and is not logged.
func (v voted) compare(l logged) (least, most int, f fit) {
	inserts, deletes := l.inserts-v.inserted, l.deletes-v.deleted
	rest := v.upserted + v.replaced - inserts - deletes
	least = max(0, l.updates-max(0, rest)/2)
	most = l.updates - (max(0, rest-v.replaced)+1)/2
	switch {
	case inserts < 0 || deletes < 0 || most < 0:
		return 0, 0, deficit
	case rest < 0 || deletes > v.replaced || least > min(most, v.matched):
		f = surplus
	}
	return least, min(most, v.matched), f
}

func (c *counts) String() string {
	var parts []string
	for _, v := range c.tables {
		verbs := [...]string{"inserted", "matched by UPDATE", "deleted", "affected by upserts", "affected by REPLACE"}
		for i, n := range v.fields() {
			if *n > 0 {
				parts = append(parts, fmt.Sprintf("%s of %s %s", plural(*n, "row"), v.table, verbs[i]))
			}
		}
	}
	return strings.Join(append(parts, plural(int(c.updated), "row")+" changed by UPDATE"), ", ")
}
