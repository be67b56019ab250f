package sim

import (
	"maps"
	"slices"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/protocol"
)

// pageRows is small, so that a collection takes several pages.
const pageRows = 3

func (t *tenure) lookUp(k *task, ids []string) (found map[string]*events.Stored, err error) {
	found = map[string]*events.Stored{}
	return found, t.chore(k, func() error {
		for _, id := range ids {
			found[id] = t.server.outcomes[id]
		}
		return nil
	})
}

// store waits for a round that holds one of the rows, but not for long.
func (t *tenure) store(k *task, rows []*events.OutcomeRow) error {
	if t.serving && t.strikes(copiesLate, t.name) {
		if err := k.sleep(t.outage()); err != nil {
			return err
		}
	}
	return t.chore(k, func() error {
		for _, row := range rows {
			t.oracle.copied(t.shard.name, row)
			if slices.ContainsFunc(t.server.open, func(txn *transaction) bool { return txn.outcomes[row.ID] != nil }) {
				return errLate
			}
		}
		t.server.write(func(d *disk) {
			for _, row := range rows {
				d.outcomes[row.ID] = &row.Stored
			}
		})
		return nil
	})
}

func (t *tenure) collect(k *task, job protocol.Job) (next string, err error) {
	if err := k.sleep(t.latency()); err != nil {
		return "", err
	}
	source := t.ownerOf(job.Source)
	if source == nil || !source.machine.Holds(job.Page.Through) {
		return "", errGone
	}
	var rows []*events.OutcomeRow
	outcomes := source.server.outcomes
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(outcomes)), func(id string) bool { return id <= job.Page.After })
	if len(ids) >= pageRows {
		ids, next = ids[:pageRows], ids[pageRows-1]
	}
	for _, id := range ids {
		// A shard withholds what may yet be undone.
		if t.oracle.committed[outcomes[id].Round.GTID] == nil {
			return "", errLate
		}
		if job.Page.Ring.Keeps(t.shard.name, id) {
			t.took(idCollected, t.name)
			rows = append(rows, &events.OutcomeRow{ID: id, Stored: *outcomes[id]})
		}
	}
	return next, t.store(k, rows)
}

// ownerOf gives a tenure that answers for a shard, if any does. It may have been deposed.
func (c *cluster) ownerOf(shard string) *tenure {
	for _, p := range c.processes {
		owner, ok := p.role.(*participant)
		if !ok || p.dead || p.pausedUntil > c.now || owner.shard.name != shard {
			continue
		}
		if t := owner.tenure; t != nil && t.serving && !t.dropped && t.check() == nil {
			return t
		}
	}
	return nil
}

// copied is told of each copy of an outcome row, just before it is stored.
func (o *oracle) copied(shard string, row *events.OutcomeRow) {
	o.c.took(idCopied, shard)
	end, ended := o.ends[row.ID]
	if !ended || end.group.Round != row.Round || end.Transaction.Digest != row.Digest {
		o.c.violate(SameOutcome, "shard %s copies an outcome of %s that the log does not have", shard, row.ID)
	}
}

// unkept names an id that does not have two keepers with its row, or gives "".
func (c *cluster) unkept() string {
	for _, id := range slices.Sorted(maps.Keys(c.oracle.ends)) {
		keepers := 0
		for _, s := range c.shards {
			if c.oracle.state.Shard(s.name).Ring.Keeps(s.name, id) && s.primary.outcomes[id] != nil {
				keepers++
			}
		}
		if keepers < 2 {
			return id
		}
	}
	return ""
}
