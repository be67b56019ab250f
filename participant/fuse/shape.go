// Package fuse finds which of a round's statements may run as one, and writes
// that statement. docs/fusing.md has the rules and why they are exact.
package fuse

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/lockstep/lockstep/events/admit"
)

// Reach is all that a statement can touch, through views, stored code and cascades.
type Reach struct {
	// Parents has the tables that foreign keys of Tables refer to.
	Tables, Parents []string
	Writes          bool
}

// Type is what is known of a column's values.
type Type uint8

// The types.
const (
	Other Type = iota
	Integer
	Decimal
	Bytes
	// Text has a collation under which strings of KeyLetters differ unless only in case.
	Text
)

// Target is the table of an admit.Point that fires no trigger or cascade,
// and, unless it inserts or deletes, changes no unique key.
type Target struct {
	Types map[string]Type
	// Visible has the columns of an INSERT that names none, and Key those of the primary key.
	Visible, Key []string
	// Payload is a column outside the primary key, if there is one.
	AutoIncrement, Payload string
	OtherUniqueKeys        bool
	// ChecksParents is set if the statement may add or remove a reference to a parent.
	ChecksParents bool
}

// Shape is what a statement's text and the schema say of it.
type Shape struct {
	// Doubt is the caller's count of how far to distrust that the statement finds its row.
	Doubt atomic.Int32

	st    *admit.Statement
	reach Reach
	// target is nil unless the statement may fuse.
	target *Target
	// key gives the whole primary key, or is nil. guards has the rest of the WHERE clause.
	key    []keyPart
	guards []expression
	sets   []expression
	// id is what an INSERT gives the auto-increment column, if anything.
	id *admit.Fragment
}

type keyPart struct {
	*admit.Pair
	Type
}

// expression is a guard or an assigned value.
type expression struct {
	*admit.Fragment
	// exact says that it computes with integers and decimals only, if its arguments are such.
	exact bool
}

// NewShape sums a statement up. target is nil unless the schema lets it fuse.
func NewShape(st *admit.Statement, reach Reach, target *Target) *Shape {
	// Some servers ignore case in the names of tables.
	s := &Shape{st: st, reach: Reach{lower(reach.Tables), lower(reach.Parents), reach.Writes}, target: target}
	switch {
	case target == nil:
	case st.Verb == admit.Insert:
		s.readInsert()
	default:
		s.readSearch()
	}
	return s
}

func (s *Shape) readInsert() {
	columns, values := s.st.Write.Columns, s.st.Point.Values
	if len(columns) == 0 {
		columns = s.target.Visible
	}
	if len(columns) != len(values) || slices.ContainsFunc(columns, func(name string) bool { _, known := s.target.Types[name]; return !known }) {
		s.target = nil
		return
	}
	if i := slices.Index(columns, s.target.AutoIncrement); i >= 0 {
		s.id = &values[i]
	}
	for _, name := range s.target.Key {
		i := slices.Index(columns, name)
		if i < 0 || s.target.OtherUniqueKeys {
			s.key = nil
			return
		}
		s.key = append(s.key, keyPart{&admit.Pair{Value: values[i]}, s.target.Types[name]})
	}
}

func (s *Shape) readSearch() {
	terms := slices.Clone(s.st.Point.Terms)
	for _, name := range s.target.Key {
		i := slices.IndexFunc(terms, func(t admit.Term) bool { return t.Name == name })
		if i < 0 {
			s.key = nil
			return
		}
		s.key = append(s.key, keyPart{new(terms[i].Pair), s.target.Types[name]})
		terms = slices.Delete(terms, i, i+1)
	}
	for i := range terms {
		s.guards = append(s.guards, s.expression(&terms[i].Fragment, true))
	}
	for i := range s.st.Point.Sets {
		set := &s.st.Point.Sets[i]
		s.sets = append(s.sets, s.expression(&set.Value, s.isExact(set.Name)))
	}
}

func (s *Shape) expression(f *admit.Fragment, exact bool) expression {
	return expression{f, exact && f.Arithmetic && !slices.ContainsFunc(f.Reads, func(name string) bool { return !s.isExact(name) })}
}

func (s *Shape) isExact(column string) bool {
	return s.target.Types[column] == Integer || s.target.Types[column] == Decimal
}

func lower(names []string) []string {
	lowered := make([]string, len(names))
	for i, name := range names {
		lowered[i] = strings.ToLower(name)
	}
	return lowered
}
