package undo

import (
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/binlog"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

// Bounds on a batch. The server copies the rest of a batch for each statement.
const (
	batchRows  = 500
	batchBytes = 256 << 10
)

// batch has changes, last first, whose rows can all be checked before any is restored.
type batch struct {
	session *shard.Session
	changes []change
	size    int
	// restored has the rows that the batch brings back.
	restored map[rowKey]bool
}

func (b *batch) add(c change) error {
	if len(b.changes) >= batchRows || b.size+c.size > batchBytes || c.after != nil && b.restored[c.keyOf(c.after)] {
		if err := b.flush(); err != nil {
			return err
		}
	}
	if b.changes, b.size = append(b.changes, c), b.size+c.size; c.before != nil {
		b.restored[c.keyOf(c.before)] = true
	}
	return nil
}

func (b *batch) flush() error {
	err := b.check()
	if err == nil && len(b.changes) > 0 {
		err = b.restore()
	}
	b.changes, b.size = b.changes[:0], 0
	clear(b.restored)
	return err
}

// check locks the rows that the commit left, and compares them with their
// after-images. A row that it deleted shows itself when its key is put back.
func (b *batch) check() error {
	// An outcome row may have been pruned, and is nobody else's to change.
	left := slices.DeleteFunc(slices.Clone(b.changes), func(c change) bool { return c.after == nil || c.name == events.TableOutcomes })
	for len(left) > 0 {
		t := left[0].table
		ours := slices.DeleteFunc(slices.Clone(left), func(c change) bool { return c.table != t })
		live, err := b.read(t, images(ours, afterImage))
		if err != nil {
			return err
		}
		for _, c := range ours {
			now := live[t.keyOf(c.after)]
			if now == nil || slices.ContainsFunc(t.columns, func(col column) bool { return !col.same(c.after[col.at], now[col.at]) }) {
				return b.conflict(c, c.after, "has changed since")
			}
		}
		left = slices.DeleteFunc(left, func(c change) bool { return c.table == t })
	}
	return nil
}

func beforeImage(c change) row { return c.before }

func afterImage(c change) row { return c.after }

func images(changes []change, image func(change) row) []row {
	rows := make([]row, len(changes))
	for i, c := range changes {
		rows[i] = image(c)
	}
	return rows
}

// read gives the live rows that have the keys of some images.
func (b *batch) read(t *table, like []row) (map[rowKey]row, error) {
	found, err := b.session.Rows(t.selectSQL(like))
	live, columns := make(map[rowKey]row, len(found)), slices.Concat(t.key, t.columns)
	for _, values := range found {
		r := make(row, len(like[0]))
		for i, v := range values {
			if !v.IsNull() {
				r[columns[i].at] = binlog.Cell{State: binlog.Known, Text: []byte(v.Text)}
			}
		}
		live[t.keyOf(r)] = r
	}
	return live, err
}

// conflict shows a change beside the live row that has an image's key.
func (b *batch) conflict(c change, image row, what string) error {
	live, err := b.read(c.table, []row{image})
	if err != nil {
		return err
	}
	var now row
	for _, r := range live {
		now = r
	}
	return conflict("a row of table %q %s; before the commit: %s; after it: %s; now: %s", c.name, what, c.show(c.before), c.show(c.after), c.show(now))
}

// restore keeps the changes' order, which unique keys need. Neighbouring inserts, or deletes, share a statement.
func (b *batch) restore() error {
	var sql []byte
	var runs [][]change
	for rest := b.changes; len(rest) > 0; {
		run := rest[:runLength(rest)]
		sql = append(appendReverse(sql, run), ';')
		runs, rest = append(runs, run), rest[len(run):]
	}
	done, err := b.session.Query(string(sql[:len(sql)-1]))
	if wire.Errno(err) == mysql.ER_DUP_ENTRY {
		return b.blame(runs[len(done)])
	}
	return err
}

func runLength(changes []change) int {
	first := changes[0]
	n := slices.IndexFunc(changes, func(c change) bool {
		return c.table != first.table || c.before != nil && first.before == nil || c.after != nil && first.after == nil
	})
	switch {
	case first.before != nil && first.after != nil:
		return 1
	case n < 0:
		return len(changes)
	}
	return n
}

func appendReverse(sql []byte, run []change) []byte {
	switch c := &run[0]; {
	case c.before == nil:
		return c.appendDelete(sql, images(run, afterImage))
	case c.after == nil:
		return c.appendInsert(sql, images(run, beforeImage))
	default:
		return c.appendUpdate(sql)
	}
}

// blame finds the row of a statement whose key another row has taken.
func (b *batch) blame(run []change) error {
	for i, c := range run {
		err := b.session.Exec(string(appendReverse(nil, run[i:i+1])))
		if wire.Errno(err) == mysql.ER_DUP_ENTRY {
			return b.conflict(c, c.before, "cannot be put back ("+err.Error()+")")
		}
		if err != nil {
			return err
		}
	}
	return conflict("a row of table %q cannot be put back, as another had its key", run[0].name)
}
