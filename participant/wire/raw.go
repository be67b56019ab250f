package wire

import (
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Packet reads the next row of a reply as the server sent it, or gives nil
// after the last. It lasts until the next read.
func (c *Conn) Packet() ([]byte, error) {
	data, err := c.read()
	if err != nil || c.endsRows(data) {
		return nil, err
	}
	return data, nil
}

func (c *Conn) endsRows(data []byte) bool {
	if data[0] != mysql.EOF_HEADER || len(data) != 5 {
		return false
	}
	c.warnings, c.status = binary.LittleEndian.Uint16(data[1:]), binary.LittleEndian.Uint16(data[3:])
	return true
}

// Status has the flags that the last statement that passed ended with.
func (c *Conn) Status() uint16 { return c.status }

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
