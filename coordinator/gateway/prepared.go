package gateway

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
)

// Limits on a connection's prepared statements. The bytes include long data.
const (
	maxPrepared      = 16382
	maxPreparedBytes = 2 * maxPacket
)

var paramDefinition = (&mysql.Field{Name: []byte("?"), Type: mysql.MYSQL_TYPE_VAR_STRING, Charset: binaryCollation}).Dump()

// prepared is a prepared statement. It lives in the gateway alone.
type prepared struct {
	text, database string
	params         int
	// types has two bytes for each parameter, as last sent.
	types []byte
	long  map[int][]byte
	// longError waits for the execution, as long data gets no answer.
	longError error
}

func (s *session) prepare(sql string) error {
	text, rest, err := sqltext.Normalize(sql, s.mode)
	p := &prepared{text: text, database: s.database, params: sqltext.CountParams(text)}
	switch {
	case err != nil:
		return err
	case rest != "":
		return sqltext.SyntaxError(rest)
	case p.params > math.MaxUint16:
		return failure(mysql.ER_PS_MANY_PARAM, "Prepared statement contains too many placeholders")
	case len(s.prepared) >= maxPrepared || s.preparedBytes+len(text) > maxPreparedBytes:
		return failure(mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED,
			"a connection may have %d prepared statements, of %d MiB in all; close some", maxPrepared, maxPreparedBytes>>20)
	}
	s.warnings = nil
	columns, err := s.describe(text)
	if err != nil {
		return err
	}
	s.lastPrepared++
	s.prepared[s.lastPrepared], s.preparedBytes = p, s.preparedBytes+len(text)
	reply := binary.LittleEndian.AppendUint32(append(s.packet(), mysql.OK_HEADER), s.lastPrepared)
	reply = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(reply, uint16(len(columns))), uint16(p.params))
	s.send(append(reply, 0, 0, 0))
	s.sendColumns(slices.Repeat([][]byte{paramDefinition}, p.params))
	s.sendColumns(columns)
	return nil
}

// onlooker reads a session's values without naming its transaction.
type onlooker struct{ *session }

func (o onlooker) Value(reference string) (events.Value, error) {
	if _, name := splitScope(reference[min(2, len(reference)):]); name == "lockstep_transaction_id" {
		return text(""), nil
	}
	return o.session.Value(reference)
}

// describe gives a statement's columns. Like MySQL, it gives none for SHOW and its kind: clients then take those of the result.
func (s *session) describe(sql string) ([][]byte, error) {
	t := new(table)
	r := &request{text: sql, database: s.database, sink: t}
	verb := sqltext.Scan(sql).Peek()
	if !isData(verb) {
		return nil, nil
	}
	st, shard, err := route(r, onlooker{s})
	switch {
	case err != nil, shard == informationSchema:
	case verb.Is("SELECT", "WITH", "("):
		err = s.outside(events.CallDescribe, cmp.Or(shard, s.anyShard(s.database)), st.Text, r)
	default:
		// A write has no columns, so it is spared a trip: many drivers prepare anew for each execution.
		_, err = admit.ParseInteractive(st.Text)
	}
	return t.definitions, err
}

// listFields serves COM_FIELD_LIST.
func (s *session) listFields(table string) error {
	columns, err := s.describe("SELECT * FROM " + sqltext.QuoteName(table))
	if err != nil {
		return err
	}
	for _, definition := range columns {
		s.send(append(append(s.packet(), definition...), 0xfb)) // no default value
	}
	s.sendEOF()
	return nil
}

func (s *session) findPrepared(request *reader) (uint32, *prepared, error) {
	id := uint32(request.integer(4))
	if p := s.prepared[id]; p != nil {
		return id, p, nil
	}
	return id, nil, failure(mysql.ER_UNKNOWN_STMT_HANDLER, "Unknown prepared statement handler (%d)", id)
}

// execute opens no cursor even if asked: clients then read the rows as they come.
func (s *session) execute(packet reader) error {
	_, p, err := s.findPrepared(&packet)
	if err != nil {
		return err
	}
	defer s.dropLongData(p)
	packet.bytes(5) // the cursor's flags, and the number of iterations
	args, err := p.readArgs(&packet, s.mode)
	if p.longError != nil {
		err = p.longError
	}
	s.respond(&request{text: p.text, database: p.database, args: args, binary: true}, err)
	return nil
}

func (s *session) takeLongData(request reader) {
	_, p, err := s.findPrepared(&request)
	switch param := int(request.integer(2)); {
	case err != nil:
	case request.short || param >= p.params:
		p.longError = errMalformed
	case len(p.long[param])+len(request.data) > maxPacket || s.preparedBytes+len(request.data) > maxPreparedBytes:
		p.longError = failure(mysql.ER_NET_PACKET_TOO_LARGE, "a parameter is longer than 'max_allowed_packet' bytes (%d)", maxPacket)
	default:
		if p.long == nil {
			p.long = map[int][]byte{}
		}
		p.long[param], s.preparedBytes = append(p.long[param], request.data...), s.preparedBytes+len(request.data)
	}
}

func (s *session) dropLongData(p *prepared) {
	for _, data := range p.long {
		s.preparedBytes -= len(data)
	}
	p.long, p.longError = nil, nil
}

func (s *session) resetPrepared(request reader) error {
	_, p, err := s.findPrepared(&request)
	if err == nil {
		s.dropLongData(p)
	}
	return err
}

func (s *session) closePrepared(request reader) {
	if id, p, err := s.findPrepared(&request); err == nil {
		s.dropLongData(p)
		s.preparedBytes -= len(p.text)
		delete(s.prepared, id)
	}
}
