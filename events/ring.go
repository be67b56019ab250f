package events

import (
	"slices"

	"github.com/cespare/xxhash/v2"
)

// keepers is how many shards know each id, so that one of them can be down.
const keepers = 2

// Ring is the sorted names of the shards among which ids are shared out.
type Ring []string

// Keeps reports whether a shard is one of an id's two keepers: the members that
// give it the highest weights. A new member then only takes ids away from the
// others. Shards store ids by this rule, so it may never change.
func (r Ring) Keeps(shard, id string) bool {
	if !slices.Contains(r, shard) {
		return false
	}
	if len(r) <= keepers {
		return true
	}
	own, heavier := weight(shard, id), 0
	for _, member := range r {
		if weight(member, id) > own {
			heavier++
		}
		if heavier == keepers {
			return false
		}
	}
	return true
}

func weight(shard, id string) uint64 {
	var room [256]byte
	return xxhash.Sum64(append(append(append(room[:0], shard...), ' '), id...))
}

// Within reports whether another ring has all of this one's members.
func (r Ring) Within(other Ring) bool {
	return !slices.ContainsFunc(r, func(member string) bool { return !slices.Contains(other, member) })
}

// OutcomeRow is an id with its outcome.
type OutcomeRow struct {
	ID string
	Stored
}

// PageRequest asks a shard for those of its outcome rows that another keeps.
type PageRequest struct {
	Keeper string
	Ring   Ring
	// Through is a message of the log. The shard must have all that was committed up to it.
	Through uint64
	// After is the id behind which the page starts.
	After string
}

// Page is the answer to a PageRequest.
type Page struct {
	Rows []OutcomeRow
	// Next is the following page's After, or empty at the end.
	Next string
}

// Pages takes a PageRequest, which the shard's owner answers with a Page.
func (n Name) Pages(shard string) string { return string(n) + ".shard." + shard + ".pages" }

func (r *OutcomeRow) code(c *codec) {
	c.text(&r.ID)
	r.Stored.code(c)
}

func (r *PageRequest) code(c *codec) {
	symbol(c, &r.Keeper)
	list(c, &r.Ring, symbolOf)
	number(c, &r.Through)
	c.text(&r.After)
}

func (p *Page) code(c *codec) {
	list(c, &p.Rows, (*OutcomeRow).code)
	c.text(&p.Next)
}
