package wire

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
)

// Reply is the server's answer to one statement.
type Reply struct {
	// Columns is set if rows follow. They must be read before the next reply.
	Columns            []mysql.Field
	Affected, InsertID uint64
	// info lasts until the connection's next read.
	info []byte
}

// Matched is how many rows an UPDATE found. It needs lc_messages=en_US.
func (r *Reply) Matched() uint64 { return r.count("Rows matched: ") }

// Changed is how many of those it changed, whichever the connection counts as affected.
func (r *Reply) Changed() uint64 { return r.count("Changed: ") }

func (r *Reply) count(label string) uint64 {
	_, rest, _ := bytes.Cut(r.info, []byte(label))
	digits, _, _ := bytes.Cut(rest, []byte(" "))
	if n, err := strconv.ParseUint(string(digits), 10, 64); err == nil {
		return n
	}
	return r.Affected
}

// Next reads the reply to the batch's next statement.
func (c *Conn) Next() (Reply, error) {
	data, err := c.read()
	if err != nil {
		return Reply{}, err
	}
	if data[0] == mysql.OK_HEADER {
		return c.ok(data[1:]), nil
	}
	count, _, _ := mysql.LengthEncodedInt(data)
	columns, err := c.columns(int(count))
	return Reply{Columns: columns}, err
}

func (c *Conn) columns(count int) ([]mysql.Field, error) {
	if count == 0 {
		return nil, nil
	}
	columns := make([]mysql.Field, count)
	for i := range columns {
		data, err := c.read()
		if err == nil {
			err = columns[i].Parse(slices.Clone(data))
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := c.read() // their end
	return columns, err
}

func (c *Conn) ok(data []byte) (r Reply) {
	var n, m int
	r.Affected, _, n = mysql.LengthEncodedInt(data)
	r.InsertID, _, m = mysql.LengthEncodedInt(data[n:])
	data = data[n+m:]
	c.status, c.warnings, r.info = binary.LittleEndian.Uint16(data), binary.LittleEndian.Uint16(data[2:]), data[4:]
	return r
}

// Row reads the next row of a reply, or gives nil after the last.
func (c *Conn) Row(columns []mysql.Field) ([]events.Value, error) {
	data, err := c.Packet()
	if data == nil {
		return nil, err
	}
	row := make([]events.Value, len(columns))
	for i := range row {
		cell, null, n, err := mysql.LengthEncodedString(data)
		if err != nil {
			return nil, err
		}
		if data = data[n:]; !null {
			row[i] = value(&columns[i], string(cell))
		}
	}
	return row, nil
}

// Query runs a batch, and gives the rows of each statement.
func (c *Conn) Query(sql string) (results [][][]events.Value, err error) {
	if err := c.Send([]byte(sql)); err != nil {
		return nil, err
	}
	for more := true; more; more = c.More() {
		reply, err := c.Next()
		if err != nil {
			return results, err
		}
		rows, err := c.rows(reply.Columns)
		if err != nil {
			return results, err
		}
		results = append(results, rows)
	}
	return results, nil
}

// Rows runs a batch, and gives the rows of its last statement.
func (c *Conn) Rows(sql string) ([][]events.Value, error) {
	results, err := c.Query(sql)
	if err != nil {
		return nil, err
	}
	return results[len(results)-1], nil
}

// Exec runs a batch for its effect.
func (c *Conn) Exec(sql string) error {
	_, err := c.Query(sql)
	return err
}

func (c *Conn) rows(columns []mysql.Field) (rows [][]events.Value, err error) {
	for columns != nil {
		row, err := c.Row(columns)
		if row == nil {
			return rows, err
		}
		rows = append(rows, row)
	}
	return nil, nil
}
