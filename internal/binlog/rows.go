package binlog

import (
	"context"
	"fmt"

	"github.com/go-mysql-org/go-mysql/replication"
)

// rowDecoder decodes the rows of the server's schema, and skips all others.
type rowDecoder struct {
	server *Server
	// tables is emptied at each change of a definition.
	tables map[string]*Table
	// undecoded has the rows of the events that were parsed but not yet handled,
	// which are many in a compressed transaction.
	undecoded map[*replication.RowsEvent][]byte
	// targets has the first and the last table that the current statement has mapped.
	// A server maps all that a statement may write before its first row.
	targets [2]*replication.TableMapEvent

	packer
	before, after Image
	scratch       []byte
}

// postpone takes the place of go-mysql's own decoding of an event.
func (d *rowDecoder) postpone(e *replication.RowsEvent, data []byte) error {
	n, err := e.DecodeHeader(data)
	if err == nil && d.server.isSchema(string(e.Table.Schema)) {
		d.undecoded[e] = data[n:]
	}
	return err
}

func (d *rowDecoder) decode(ctx context.Context, e *replication.RowsEvent, into *Transaction) error {
	targets := d.targets
	if e.Flags&replication.STMT_END_F != 0 {
		clear(d.targets[:])
	}
	data, ours := d.undecoded[e]
	if !ours {
		return nil
	}
	delete(d.undecoded, e)
	t, err := d.table(ctx, e.Table)
	if err != nil {
		return err
	}
	// The packer applies the sign, since MariaDB need not log it.
	e.Table.SignednessBitmap = nil
	if err := e.DecodeData(0, data); err != nil {
		return fmt.Errorf("%w: rows of table %s: %w", errUnreadable, t.Name, err)
	}
	from := origin{table: t, keysUnchecked: e.Flags&replication.NO_FOREIGN_KEY_CHECKS_F != 0}
	for i, target := range targets {
		if target == e.Table {
			from.targets[i] = t.Name
		} else if target != nil && d.server.isSchema(string(target.Schema)) {
			from.targets[i] = d.server.Canonical(string(target.Table))
		}
	}
	kind := e.Type()
	for i := 0; i < len(e.Rows); {
		d.before, d.after = d.before[:0], d.after[:0]
		if kind != replication.EnumRowsEventTypeInsert {
			d.before = d.pack(d.before, t, e.Rows[i], e.SkippedColumns[i])
			i++
		}
		if kind != replication.EnumRowsEventTypeDelete {
			d.after = d.pack(d.after, t, e.Rows[i], e.SkippedColumns[i])
			i++
		}
		d.scratch = into.add(d.scratch, from, d.before, d.after)
	}
	e.Rows, e.SkippedColumns = nil, nil
	return nil
}

func (d *rowDecoder) table(ctx context.Context, m *replication.TableMapEvent) (*Table, error) {
	if t := d.tables[string(m.Table)]; t != nil && t.fits(m) {
		return t, nil
	}
	name := d.server.Canonical(string(m.Table))
	current, err := d.server.definition(ctx, name)
	if err != nil {
		return nil, err
	}
	t := newTable(name, m, current)
	d.tables[string(m.Table)] = t
	return t, nil
}
