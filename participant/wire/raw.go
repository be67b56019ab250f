package wire

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Packet reads the next row of a reply as the server sent it, or gives nil
// after the last. It lasts until the next read.
func (c *Conn) Packet() ([]byte, error) {
	data, err := c.read()
	if err != nil || data[0] != mysql.EOF_HEADER || len(data) != 5 {
		return data, err
	}
	c.warnings, c.status = binary.LittleEndian.Uint16(data[1:]), binary.LittleEndian.Uint16(data[3:])
	return nil, nil
}

// Warned reports whether the last statement that passed left warnings.
func (c *Conn) Warned() bool { return c.warnings > 0 }

// Info is the server's summary of a statement. It lasts until the next read.
func (r *Reply) Info() []byte {
	if len(r.info) == 0 {
		return nil
	}
	info, _, _, _ := mysql.LengthEncodedString(r.info) // it is only for people
	return info
}

// Prepare prepares a statement, and gives its columns.
func (c *Conn) Prepare(sql []byte) (id uint32, columns []mysql.Field, err error) {
	if err := c.command(mysql.COM_STMT_PREPARE, sql); err != nil {
		return 0, nil, err
	}
	data, err := c.read()
	if err != nil {
		return 0, nil, err
	}
	id = binary.LittleEndian.Uint32(data[1:])
	count, params := binary.LittleEndian.Uint16(data[5:]), binary.LittleEndian.Uint16(data[7:])
	if _, err = c.columns(int(params)); err == nil {
		columns, err = c.columns(int(count))
	}
	return id, columns, err
}

// Execute is Send for a prepared statement with no parameters. Its rows are binary.
func (c *Conn) Execute(id uint32) error {
	const noCursor, once = 0, 1
	return c.command(mysql.COM_STMT_EXECUTE, append(binary.LittleEndian.AppendUint32(nil, id), noCursor, once, 0, 0, 0))
}

// Deallocate drops a prepared statement. The server does not reply.
func (c *Conn) Deallocate(id uint32) error {
	return c.command(mysql.COM_STMT_CLOSE, binary.LittleEndian.AppendUint32(nil, id))
}
