package upgrade

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"
)

// querier is a pool, or one transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// query gives each cell as text, with its column's type.
func (r *rig) query(db querier, query string) (cells [][]sql.NullString, types []*sql.ColumnType) {
	rows, err := db.QueryContext(r.ctx, query)
	require.NoError(r.t, err)
	defer rows.Close()
	types, err = rows.ColumnTypes()
	require.NoError(r.t, err)
	for rows.Next() {
		row := make([]sql.NullString, len(types))
		var targets []any
		for i := range row {
			targets = append(targets, &row[i])
		}
		require.NoError(r.t, rows.Scan(targets...))
		cells = append(cells, row)
	}
	require.NoError(r.t, rows.Err())
	return cells, types
}

func (r *rig) tables(shard string) (names []string) {
	rows, _ := r.query(r.DB(shard), "SHOW TABLES")
	for _, row := range rows {
		names = append(names, row[0].String)
	}
	return names
}

// tuples spells a table's rows as SQL, sorted.
func (r *rig) tuples(db querier, table string) (tuples []string) {
	rows, types := r.query(db, "SELECT * FROM "+table)
	for _, row := range rows {
		var literals []string
		for i, cell := range row {
			literals = append(literals, literal(cell, types[i].DatabaseTypeName()))
		}
		tuples = append(tuples, "("+strings.Join(literals, ", ")+")")
	}
	slices.Sort(tuples)
	return tuples
}

func literal(cell sql.NullString, columnType string) string {
	awkward := func(c rune) bool { return c < ' ' || c > '~' || c == '\'' || c == '\\' }
	switch {
	case !cell.Valid:
		return "NULL"
	case strings.HasSuffix(columnType, "INT"), columnType == "DECIMAL":
		return cell.String
	case strings.ContainsFunc(cell.String, awkward):
		return fmt.Sprintf("x'%x'", cell.String)
	}
	return "'" + cell.String + "'"
}

// rows reads the application's tables that are not empty.
func (r *rig) rows() map[string][]string {
	all := map[string][]string{}
	for _, shard := range r.Config.ShardNames() {
		for _, table := range r.tables(shard) {
			tuples := r.tuples(r.DB(shard), table)
			if len(tuples) > 0 && !strings.HasPrefix(table, "_lockstep_") {
				all[shard+"."+table] = tuples
			}
		}
	}
	return all
}

// branches gives the global part of the xid of each of a shard's prepared XA branches. The part has the log's id.
func (r *rig) branches(shard string) (names []string) {
	bound, _ := r.query(r.DB(shard), "SELECT LOWER(LPAD(HEX(log_id), 16, '0')) FROM _lockstep_shard")
	rows, _ := r.query(r.DB(shard), "XA RECOVER")
	for _, row := range rows {
		xid := row[3].String
		if strings.HasPrefix(xid, "lockstep-"+bound[0][0].String) && row[2].String == fmt.Sprint(len(shard)) &&
			strings.HasSuffix(xid, shard) {
			names = append(names, strings.TrimSuffix(xid, shard))
		}
	}
	return names
}

func (r *rig) stream(name string) jetstream.Stream {
	stream, err := r.js.Stream(r.ctx, name)
	require.NoError(r.t, err)
	return stream
}

func (r *rig) messages(name string) (messages []message) {
	stream := r.stream(name)
	for seq := range stream.CachedInfo().State.LastSeq {
		m, err := stream.GetMsg(r.ctx, seq+1)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		require.NoError(r.t, err)
		messages = append(messages, message{Subject: m.Subject, Header: m.Header, Data: m.Data})
	}
	return messages
}

// published makes room in the application's stream, which was full, and waits until it has so many messages.
func (r *rig) published(count int) (all []publication) {
	config := r.stream(orders).CachedInfo().Config
	config.MaxMsgs = -1
	_, err := r.js.UpdateStream(r.ctx, config)
	require.NoError(r.t, err)
	r.until("the messages are sent", func() bool { return len(r.messages(orders)) >= count })
	for _, m := range r.messages(orders) {
		all = append(all, publication{ID: m.Header.Get(jetstream.MsgIDHeader), Subject: m.Subject, Data: string(m.Data)})
	}
	slices.SortFunc(all, func(a, b publication) int { return strings.Compare(a.ID, b.ID) })
	return all
}
