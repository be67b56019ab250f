package gateway

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
)

const (
	// headerSize is the room that the library wants before a packet.
	headerSize = 4
	// maxKeptBuffer keeps one wide row from costing memory for a connection's life.
	maxKeptBuffer = 64 << 10
)

var errMalformed = failure(mysql.ER_MALFORMED_PACKET, "Malformed communication packet")

// failure makes one of MySQL's errors.
func failure(errno uint16, format string, args ...any) *events.Condition {
	return &events.Condition{Level: "Error", Errno: errno, State: mysql.NewError(errno, "").State, Message: fmt.Sprintf(format, args...)}
}

func refuse(format string, args ...any) error { return events.Refuse(fmt.Sprintf(format, args...)) }

func condition(err error) *events.Condition {
	if c, ok := errors.AsType[*events.Condition](err); ok {
		return c
	}
	return events.Refuse(err.Error())
}

func asError(c *events.Condition) error {
	if c == nil {
		return nil
	}
	return c
}

// packet starts a packet, which lasts until the next.
func (s *session) packet() []byte { return append(s.buffer[:0], make([]byte, headerSize)...) }

// send buffers a packet. A client that cannot be written to is hung up on, which ends its statement.
func (s *session) send(packet []byte) (sent bool) {
	if cap(packet) <= maxKeptBuffer {
		s.buffer = packet
	}
	if s.conn.WritePacket(packet) != nil {
		s.hangUp(errGone)
		return false
	}
	return true
}

func (s *session) flush() {
	if s.conn.Flush() != nil {
		s.hangUp(errGone)
	}
}

// resultFlags are those of a server's status that concern a result, not its session.
const resultFlags = mysql.SERVER_STATUS_NO_GOOD_INDEX_USED | mysql.SERVER_STATUS_NO_INDEX_USED |
	mysql.SERVER_QUERY_WAS_SLOW | mysql.SERVER_PS_OUT_PARAMS

func (s *session) status() (status uint16) {
	set := func(flag uint16, on bool) {
		if on {
			status |= flag
		}
	}
	set(mysql.SERVER_STATUS_AUTOCOMMIT, s.autocommit)
	// Drivers skip a COMMIT that seems needless, and would then miss that it fails.
	set(mysql.SERVER_STATUS_IN_TRANS, s.txn != nil || s.aborted != nil)
	set(mysql.SERVER_STATUS_IN_TRANS_READONLY, s.txn != nil && s.txn.readOnly)
	set(mysql.SERVER_STATUS_NO_BACKSLASH_ESCAPED, s.dialect.NoBackslashEscapes)
	set(mysql.SERVER_MORE_RESULTS_EXISTS, s.more)
	return status
}

func (s *session) warningCount() uint16 { return uint16(min(len(s.warnings), math.MaxUint16)) }

func (s *session) sendOK(done *events.Done) {
	p := append(s.packet(), mysql.OK_HEADER)
	p = mysql.AppendLengthEncodedInteger(mysql.AppendLengthEncodedInteger(p, done.Affected), done.InsertID)
	p = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(p, s.status()|done.Status&resultFlags), s.warningCount())
	if done.Info != "" {
		p = appendText(p, done.Info)
	}
	s.send(p)
}

func (s *session) sendEOF(serverStatus uint16) {
	p := binary.LittleEndian.AppendUint16(append(s.packet(), mysql.EOF_HEADER), s.warningCount())
	s.send(binary.LittleEndian.AppendUint16(p, s.status()|serverStatus&resultFlags))
}

// sendError does nothing for nil.
func (s *session) sendError(err error) {
	if err != nil {
		s.send(appendError(s.packet(), condition(err)))
	}
}

// acknowledge answers a command that has no result.
func (s *session) acknowledge(err error) {
	if s.sendError(err); err == nil {
		s.sendOK(new(events.Done))
	}
}

func appendError(p []byte, c *events.Condition) []byte {
	return fmt.Appendf(binary.LittleEndian.AppendUint16(append(p, mysql.ERR_HEADER), c.Errno), "#%-5.5s%s", c.State, c.Message)
}

func appendText(p []byte, text string) []byte {
	return append(mysql.AppendLengthEncodedInteger(p, uint64(len(text))), text...)
}

// reader takes a packet apart. Past its end it gives zeros, and sets short.
type reader struct {
	data  []byte
	short bool
}

func (r *reader) bytes(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.data, r.short = nil, true
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) integer(size uint64) uint64 { return mysql.FixedLengthInt(r.bytes(size)) }

// size reads a number that has as many bytes as it needs.
func (r *reader) size() uint64 {
	switch first := r.integer(1); first {
	case 0xfc, 0xfd:
		return r.integer(first - 0xfa)
	case 0xfe:
		return r.integer(8)
	default:
		return first
	}
}

// text reads a string that follows its size.
func (r *reader) text() (text []byte, null bool) {
	if len(r.data) > 0 && r.data[0] == 0xfb {
		r.data = r.data[1:]
		return nil, true
	}
	return r.bytes(r.size()), false
}

func (r *reader) terminated() string {
	text, rest, found := bytes.Cut(r.data, []byte{0})
	r.data, r.short = rest, r.short || !found
	return string(text)
}
