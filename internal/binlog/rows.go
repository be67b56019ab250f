package binlog

import (
	"context"
	"fmt"
	"slices"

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
	// mapped has the tables of the current statement. A server maps all that one may write before its first row.
	mapped []*replication.TableMapEvent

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

func (d *rowDecoder) addMap(m *replication.TableMapEvent) {
	// A MariaDB replica maps the children of foreign keys once more, after the statement's own table.
	again := func(other *replication.TableMapEvent) bool { return other.TableID == m.TableID }
	if !d.server.mariaDB() || !slices.ContainsFunc(d.mapped, again) {
		d.mapped = append(d.mapped, m)
	}
}

// nameOf is empty for a table of another schema.
func (d *rowDecoder) nameOf(m *replication.TableMapEvent) string {
	if !d.server.isSchema(string(m.Schema)) {
		return ""
	}
	return d.server.Canonical(string(m.Table))
}

func (d *rowDecoder) decode(ctx context.Context, e *replication.RowsEvent, into *Transaction) error {
	mapped := d.mapped
	if e.Flags&replication.STMT_END_F != 0 {
		d.mapped = d.mapped[:0]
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
	if len(mapped) > 1 {
		from.targets = [...]string{d.nameOf(mapped[0]), d.nameOf(mapped[len(mapped)-1])}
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
