package gateway_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	raw "github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"
	"github.com/stretchr/testify/require"
)

// wire is a client that gives each packet of a reply as a line, so that no driver can smooth over a difference.
type wire struct {
	*raw.Conn
	t *testing.T
	// status is that of the last reply that had one.
	status uint16
}

// param is a parameter as the binary protocol has it.
type param struct {
	kind           byte
	unsigned, long bool
	data           string
}

func (p param) String() string { return fmt.Sprintf("%d:%q", p.kind, p.data) }

const (
	comparedStatus = mysql.SERVER_STATUS_IN_TRANS | mysql.SERVER_STATUS_AUTOCOMMIT | mysql.SERVER_MORE_RESULTS_EXISTS |
		mysql.SERVER_STATUS_NO_BACKSLASH_ESCAPED | mysql.SERVER_PS_OUT_PARAMS
	replyTime = 30 * time.Second
)

func dialWire(t *testing.T, dsn, collation string, capabilities ...uint32) *wire {
	account, err := driver.ParseDSN(dsn)
	require.NoError(t, err)
	conn, err := raw.Connect(account.Addr, account.User, account.Passwd, account.DBName, func(c *raw.Conn) error {
		c.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF | mysql.CLIENT_QUERY_ATTRIBUTES)
		for _, capability := range append(capabilities, mysql.CLIENT_MULTI_STATEMENTS, mysql.CLIENT_MULTI_RESULTS, mysql.CLIENT_PS_MULTI_RESULTS) {
			require.NoError(t, c.SetCapability(capability))
		}
		return c.SetCollation(collation)
	})
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return &wire{Conn: conn, t: t, status: mysql.SERVER_STATUS_AUTOCOMMIT}
}

func (w *wire) send(code byte, parts ...string) {
	command(w.t, w.Conn, append([]byte{code}, strings.Join(parts, "")...)...)
}

func (w *wire) next() []byte {
	require.NoError(w.t, w.SetReadDeadline(time.Now().Add(replyTime)))
	packet, err := w.ReadPacket()
	require.NoError(w.t, err)
	return packet
}

func (w *wire) query(text string) []string {
	w.send(mysql.COM_QUERY, text)
	return w.reply()
}

// execute prepares a statement, and runs it once.
func (w *wire) execute(text string, params []param) []string {
	w.send(mysql.COM_STMT_PREPARE, text)
	head := w.next()
	if head[0] == mysql.ERR_HEADER {
		return []string{errorLine(head)}
	}
	for _, count := range [][]byte{head[7:], head[5:]} {
		if binary.LittleEndian.Uint16(count) > 0 {
			w.untilEOF(columnLine)
		}
	}
	id := string(head[1:5])
	defer w.send(mysql.COM_STMT_CLOSE, id)
	w.send(mysql.COM_STMT_EXECUTE, id, "\x00\x01\x00\x00\x00", w.bind(id, params))
	return w.reply()
}

// bind sends the long data, and gives the rest of the parameters.
func (w *wire) bind(id string, params []param) string {
	if len(params) == 0 {
		return ""
	}
	nulls := make([]byte, (len(params)+7)/8)
	var types, values []byte
	for i, p := range params {
		if types = append(types, p.kind, 0); p.unsigned {
			types[len(types)-1] = mysql.PARAM_UNSIGNED
		}
		switch {
		case p.kind == mysql.MYSQL_TYPE_NULL:
			nulls[i/8] |= 1 << (i % 8)
		case p.long:
			for _, piece := range []string{p.data[:len(p.data)/2], p.data[len(p.data)/2:]} {
				w.send(mysql.COM_STMT_SEND_LONG_DATA, id, string([]byte{byte(i), 0}), piece)
			}
		default:
			values = append(values, p.data...)
		}
	}
	return string(nulls) + "\x01" + string(types) + string(values)
}

func (w *wire) reply() (lines []string) {
	for {
		outParams := false
		switch head := w.next(); head[0] {
		case mysql.ERR_HEADER:
			return append(lines, errorLine(head))
		case mysql.OK_HEADER:
			lines = append(lines, w.okLine(head[1:]))
		default:
			columns := w.untilEOF(columnLine)
			outParams = w.status&mysql.SERVER_PS_OUT_PARAMS != 0 // MySQL ends their row as if no OK were to follow
			lines = append(lines, columns[:len(columns)-1]...)
			lines = append(lines, w.untilEOF(func(row []byte) string { return fmt.Sprintf("row %q", row) })...)
		}
		if failed(lines) || w.status&mysql.SERVER_MORE_RESULTS_EXISTS == 0 && !outParams {
			return lines
		}
	}
}

func failed(reply []string) bool { return strings.HasPrefix(reply[len(reply)-1], "error") }

func (w *wire) untilEOF(spell func([]byte) string) (lines []string) {
	for {
		switch packet := w.next(); {
		case packet[0] == mysql.ERR_HEADER:
			return append(lines, errorLine(packet))
		case packet[0] == mysql.EOF_HEADER && len(packet) == 5:
			return append(lines, "end, "+w.statusLine(packet[3:], packet[1:]))
		default:
			lines = append(lines, spell(packet))
		}
	}
}

func (w *wire) okLine(packet []byte) string {
	affected, _, n := mysql.LengthEncodedInt(packet)
	id, _, m := mysql.LengthEncodedInt(packet[n:])
	rest := packet[n+m:]
	return fmt.Sprintf("ok, affected %d, id %d, %q, %s", affected, id, rest[4:], w.statusLine(rest, rest[2:]))
}

func (w *wire) statusLine(status, warnings []byte) string {
	w.status = binary.LittleEndian.Uint16(status)
	shown := w.status & comparedStatus
	if shown&mysql.SERVER_STATUS_AUTOCOMMIT == 0 {
		shown &^= mysql.SERVER_STATUS_IN_TRANS // MySQL sets it only once a row has been looked for
	}
	return fmt.Sprintf("status %#x, warnings %d", shown, binary.LittleEndian.Uint16(warnings))
}

func errorLine(packet []byte) string {
	return fmt.Sprintf("error %d %s", binary.LittleEndian.Uint16(packet[1:]), packet[3:])
}

func columnLine(packet []byte) string {
	var f mysql.Field
	if err := f.Parse(packet); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("column %q of %q (%s.%s.%s), type %d(%d,%d), collation %d, flags %#x",
		f.Name, f.Table, f.Schema, f.OrgTable, f.OrgName, f.Type, f.ColumnLength, f.Decimal, f.Charset, f.Flag)
}
