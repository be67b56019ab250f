package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
)

var errNoDatabase = failure(mysql.ER_NO_DB_ERROR, "No database selected")

// statement is one of a client's, as its tokens tell it. A prepared one serves many executions.
type statement struct {
	// sent is its text as it came, and text that with its versioned comments settled.
	sent, text string
	// database is what its bare names belong to.
	database string
	dialect  events.Dialect
	sqltext.Reading
}

func read(sent, database string, dialect events.Dialect) (*statement, error) {
	st := &statement{sent: sent, text: sqltext.Settle(sent, dialect), database: database, dialect: dialect}
	var err error
	st.Reading, err = sqltext.Read(st.text, dialect)
	return st, err
}

func (st *statement) words() sqltext.Scanner { return sqltext.Scan(st.text, st.dialect) }

// routed is a statement as a shard is to get it.
type routed struct {
	*statement
	shard *shard
	// joins says that it needs that very shard, which so becomes part of the open transaction.
	joins  bool
	sketch events.Sketch
	// edits are all that Lockstep changes. Names of columns are changed back.
	edits []sqltext.Edit
	// headings has the names that columns of information_schema get, by how the text spells them.
	headings map[string]string
	// head goes before its text.
	head string
}

func (ro *routed) sql() string {
	slices.SortStableFunc(ro.edits, func(a, b sqltext.Edit) int { return a.Start - b.Start })
	return ro.head + sqltext.Apply(ro.text, ro.edits)
}

func (ro *routed) edit(start, end int, with string) {
	ro.edits = append(ro.edits, sqltext.Edit{Start: start, End: end, With: with})
}

// locate finds a statement's shard, and reads it as that shard's server would.
func (s *session) locate(st *statement) (*routed, error) {
	ro, err := s.findShard(st)
	if err != nil {
		return nil, err
	}
	facts, err := s.factsOf(s.ctx, ro.shard)
	if err != nil {
		return nil, err
	}
	dialect := st.dialect
	dialect.Version, dialect.MariaDB = facts.dialect.Version, facts.dialect.MariaDB
	if dialect == st.dialect {
		return ro, nil
	}
	if st, err = read(st.sent, st.database, dialect); err != nil {
		return nil, err
	}
	again, err := s.findShard(st)
	if err != nil {
		return nil, err
	}
	if again.joins && again.shard != ro.shard {
		return nil, errTwoShards(ro.shard, again.shard)
	}
	again.shard = ro.shard
	return again, nil
}

func errTwoShards(one, other *shard) error {
	return refuse("one statement stays within one shard, and this one uses both %s and %s; "+
		"send a statement for each, in one transaction", one.name, other.name)
}

func (s *session) findShard(st *statement) (*routed, error) {
	ro := &routed{statement: st, sketch: st.Sketch}
	for i := range st.Refs {
		ref := &st.Refs[i]
		database := cmp.Or(ref.Database, st.database)
		if ref.Kind > sqltext.Qualifier {
			continue
		}
		if sqltext.IsInformationSchema(database) {
			if ref.Written || ref.Kind == sqltext.Object {
				return nil, errInformationSchema
			}
			ro.sketch.Traits |= events.Inspects
			continue
		}
		sh, err := s.shardOf(database)
		if err != nil {
			return nil, err
		}
		if ro.shard != nil && sh != ro.shard {
			return nil, errTwoShards(ro.shard, sh)
		}
		ro.shard = sh
	}
	ro.joins = ro.shard != nil || len(st.Functions) > 0
	switch {
	case st.Traits.Has(events.NamesLocks) && ro.joins:
		return nil, refuse("a named lock holds for all shards, so it needs a statement of its own, with no table")
	case st.Traits.Has(events.NamesLocks):
		ro.shard = s.shards[s.names[0]]
	case ro.shard == nil && ro.joins && s.shards[st.database] != nil:
		ro.shard = s.shards[st.database]
	case ro.shard == nil:
		ro.shard = s.anyShard(st.database)
	}
	return ro, nil
}

// route locates a statement, and gives it the names and values that its shard cannot know.
func (s *session) route(st *statement, r *request) (*routed, error) {
	ro, err := s.locate(st)
	if err != nil {
		return nil, err
	}
	return ro, s.adapt(ro, r)
}

func (s *session) adapt(ro *routed, r *request) error {
	if ro.sketch.Traits.Has(events.Inspects) {
		if err := s.showShards(ro, r); err != nil {
			return err
		}
	}
	for i := range ro.Refs {
		ref := &ro.Refs[i]
		if ref.Kind != sqltext.Function && ref.Kind != sqltext.Variable {
			ro.rename(ref)
			continue
		}
		value, own, err := s.valueOf(ref, ro, r)
		if err != nil {
			return err
		}
		if own {
			// The condition makes each edit's text its own, so that a column's name can be restored.
			ro.edit(ref.Start, ref.End, fmt.Sprintf("IF(%d,%s,NULL)", i+1, value))
		}
	}
	return nil
}

// rename puts a shard's schema in place of its name.
func (ro *routed) rename(ref *sqltext.Ref) {
	switch {
	case ref.Kind > sqltext.Qualifier || !strings.EqualFold(ref.Database, ro.shard.name) || ref.Database == ro.shard.schema():
	case ro.text[ref.NameStart] >= '0' && ro.text[ref.NameStart] <= '9': // after a quote and a dot, it would be a number
		ro.edit(ref.Start, ref.End, ro.shard.qualifier()+"`"+ro.text[ref.NameStart:ref.End]+"`")
	default:
		ro.edit(ref.Start, ref.NameStart, ro.shard.qualifier())
	}
}
