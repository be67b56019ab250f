package round

import (
	"bytes"
	"encoding/hex"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// fit makes a statement fit in one packet, or refuses it as the server would. The
// server would also hang up, whereas here the transaction goes on.
func (t *Interactive) fit(sql []byte) ([]byte, error) {
	const header = 16 // the command, and more than enough for what a server adds
	room := t.session.MaxPacket - header
	size := len(sql)
	for _, ahead := range t.pending {
		size += len(ahead) + 1
	}
	if size <= room {
		return sql, nil
	}
	if err := t.flush(); err != nil {
		return nil, err
	}
	if sql = compact(sql); len(sql) <= room {
		return sql, nil
	}
	return nil, refusal(mysql.NewError(mysql.ER_NET_PACKET_TOO_LARGE, fmt.Sprintf(
		"Got a packet bigger than 'max_allowed_packet' bytes: with its values the statement has %d, "+
			"and shard %s takes %d; send less at once, or raise that setting",
		len(sql), t.server.Name, t.session.MaxPacket)))
}

// compact spells the values in admitted SQL in fewer bytes. Hexadecimal and \0 keep the SQL
// readable in a server's logs, but double a value's size. Only a quote or a backslash needs that.
func compact(sql []byte) []byte {
	const binary = "_binary X'"
	out := make([]byte, 0, len(sql))
	for len(sql) > 0 {
		n := 1
		switch c := sql[0]; {
		case c == '_' && bytes.HasPrefix(sql, []byte(binary)) && !endsInName(out):
			n = len(binary) + bytes.IndexByte(sql[len(binary):], '\'') + 1
			out = appendBinary(out, sql[:n], sql[len(binary):n-1], sql[n:])
		case c == '\'' || c == '"':
			out, n = appendString(out, sql)
		case c == '`':
			n = 1 + bytes.IndexByte(sql[1:], '`') + 1
			out = append(out, sql[:n]...)
		case c == '/' && bytes.HasPrefix(sql, []byte("/*")):
			n = 2 + bytes.Index(sql[2:], []byte("*/")) + 2
			out = append(out, sql[:n]...)
		default:
			out = append(out, c)
		}
		sql = sql[n:]
	}
	return out
}

func endsInName(sql []byte) bool {
	if len(sql) == 0 {
		return false
	}
	c := sql[len(sql)-1]
	return c == '_' || c == '$' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// appendBinary appends a hexadecimal literal as a quoted one, unless a string follows, which would join that.
func appendBinary(out, literal, digits, rest []byte) []byte {
	value, err := hex.AppendDecode(nil, digits)
	if next := bytes.TrimLeft(rest, " "); err != nil || len(next) > 0 && (next[0] == '\'' || next[0] == '"') {
		return append(out, literal...)
	}
	out = append(out, "_binary'"...)
	for _, c := range value {
		if c == '\'' || c == '\\' {
			out = append(out, '\\')
		}
		out = append(out, c)
	}
	return append(out, '\'')
}

// appendString appends the string that sql starts with, and gives its length there.
// A doubled quote counts as two strings.
func appendString(out, sql []byte) (_ []byte, n int) {
	out = append(out, sql[0])
	for n = 1; n < len(sql); n++ {
		switch c := sql[n]; {
		case c == sql[0]:
			return append(out, c), n + 1
		case c != '\\' || n+1 == len(sql):
			out = append(out, c)
		case sql[n+1] == '0':
			out, n = append(out, 0), n+1
		default:
			out, n = append(out, c, sql[n+1]), n+1
		}
	}
	return out, n
}
