package gateway

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/relay"
	"github.com/lockstep/lockstep/internal/sqltext"
)

// Limits on a connection's prepared statements. The bytes include long data.
const (
	maxPrepared      = 16382
	maxPreparedBytes = 2 * maxPacket
	// maxKnownWrites bounds the gateway's knownWrites, and maxKnownWrite each of them.
	maxKnownWrites = 4096
	maxKnownWrite  = 4 << 10
)

var (
	errArguments    = failure(mysql.ER_WRONG_ARGUMENTS, "Incorrect arguments to mysqld_stmt_execute")
	paramDefinition = (&mysql.Field{Name: []byte("?"), Type: mysql.MYSQL_TYPE_VAR_STRING, Charset: binaryCollation}).Dump()
)

// prepared is a client's prepared statement. Each server connection that comes to run it prepares it too.
type prepared struct {
	*statement
	// types has two bytes for each parameter, as last sent.
	types string
	long  []string
	// longError waits for the execution, as long data gets no answer.
	longError error
}

// description is a server's reply to a prepare.
type description struct {
	relay.Discard
	packets []byte
}

func (d *description) Write(kind relay.Kind, packet []byte) error {
	d.packets = relay.AppendPacket(d.packets, kind, packet)
	return nil
}

// write names one that a server has prepared.
type write struct {
	text, database string
	dialect        events.Dialect
}

// readWhole reads a text that must hold one statement, for a session that has room to keep it.
func (s *session) readWhole(sql string) (*statement, error) {
	sent, rest := sqltext.Cut(sql, s.dialect)
	st, err := read(sent, s.database, s.dialect)
	switch {
	case err != nil:
		return nil, err
	case rest != "":
		return nil, sqltext.SyntaxError(strings.TrimSpace(rest))
	case st.Params > math.MaxUint16:
		return nil, failure(mysql.ER_PS_MANY_PARAM, "Prepared statement contains too many placeholders")
	case len(s.prepared)+len(s.named) >= maxPrepared || s.preparedBytes+len(sql) > maxPreparedBytes:
		return nil, failure(mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED,
			"a connection may have %d prepared statements, of %d MiB in all; close some", maxPrepared, maxPreparedBytes>>20)
	}
	return st, nil
}

// prepare serves COM_STMT_PREPARE.
func (s *session) prepare(sql string) (err error) {
	s.warnings = nil
	defer func() {
		if err != nil {
			s.rowCount = -1
			s.noteError(condition(err))
		}
	}()
	st, err := s.readWhole(sql)
	if err != nil {
		return err
	}
	reply, err := s.describe(st)
	if err != nil {
		return err
	}
	s.lastPrepared++
	s.prepared[s.lastPrepared] = &prepared{statement: st}
	s.preparedBytes += len(st.sent)
	_, err = relay.Deliver(reply, preparing{session: s})
	return err
}

// preparing gives the client a description, under the id that the gateway has for its statement.
type preparing struct {
	relay.Discard
	*session
}

func (p preparing) Write(kind relay.Kind, packet []byte) error {
	if kind == relay.EOF {
		p.sendEOF(0)
		return nil
	}
	out := append(p.packet(), packet...)
	if kind == relay.Head {
		binary.LittleEndian.PutUint32(out[headerSize+1:], p.lastPrepared)
		binary.LittleEndian.PutUint16(out[headerSize+10:], 0) // warnings come again with each execution
	}
	p.send(out)
	return nil
}

// describe has a server prepare a statement, and gives its reply.
func (s *session) describe(st *statement) ([]byte, error) {
	if verb := st.words().Peek(); !isData(verb) {
		return describeParams(st.Params), nil
	}
	// Many drivers prepare anew for each execution, and what a server says of a write does not change.
	key := write{st.sent, st.database, st.dialect}
	var reply description
	s.with(func() { reply.packets = s.knownWrites[key] })
	if reply.packets != nil {
		return reply.packets, nil
	}
	r := &request{query: events.Query{Protocol: events.ViaPrepared}, describes: true, into: &reply}
	ro, err := s.route(st, r)
	if err == nil {
		err = s.call(events.CallDescribe, ro, r)
	}
	// MariaDB's writes can return columns.
	if err == nil && st.Traits.Has(events.Changes) && len(st.sent) <= maxKnownWrite && !ro.dialect.MariaDB {
		s.with(func() {
			if len(s.knownWrites) >= maxKnownWrites {
				clear(s.knownWrites)
			}
			s.knownWrites[key] = reply.packets
		})
	}
	return reply.packets, err
}

// describeParams gives no columns, as MySQL does for SHOW and its kind: clients then take those of the result.
func describeParams(params int) []byte {
	head := make([]byte, 12)
	binary.LittleEndian.PutUint16(head[7:], uint16(params))
	reply := relay.AppendPacket(nil, relay.Head, head)
	if params == 0 {
		return reply
	}
	reply = append(reply, slices.Repeat(relay.AppendPacket(nil, relay.Column, paramDefinition), params)...)
	return relay.AppendPacket(reply, relay.EOF, nil)
}

// describeRows is describe for all of a table, whose name is spelled as SQL.
func (s *session) describeRows(table string) ([]byte, error) {
	st, err := read("SELECT * FROM "+table, s.database, s.dialect)
	if err != nil {
		return nil, err
	}
	return s.describe(st)
}

// listFields serves COM_FIELD_LIST.
func (s *session) listFields(name string) error {
	reply, err := s.describeRows(sqltext.QuoteName(name))
	if err != nil {
		return err
	}
	var t table
	if _, err := relay.Deliver(reply, &t); err != nil {
		return err
	}
	for _, column := range t.columns {
		s.send(append(append(s.packet(), column.Dump()...), 0xfb)) // no default value
	}
	s.sendEOF(0)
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
	r := &request{query: events.Query{Protocol: events.ViaPrepared, Params: p.Params, LongData: p.long}, binary: true}
	r.query.Bound, err = p.readParams(&packet)
	if p.longError != nil {
		err = p.longError
	}
	s.respond(p.statement, r, cmp.Or(err, s.checkDialect(p.statement)))
	return nil
}

// checkDialect fails if a server, which prepares a statement anew, would not read it as the gateway did.
func (s *session) checkDialect(st *statement) error {
	if st.dialect == s.dialect || sqltext.ReadsAlike(st.sent, st.dialect, s.dialect) {
		return nil
	}
	return failure(mysql.ER_NEED_REPREPARE, "Prepared statement needs to be re-prepared, as sql_mode or the character set has changed")
}

// readParams puts back the types that a client may leave out, as another connection may have had them.
func (p *prepared) readParams(r *reader) (string, error) {
	if p.Params == 0 {
		return "", nil
	}
	nulls := r.bytes(uint64(p.Params+7) / 8)
	if r.integer(1) != 0 {
		if types := r.bytes(2 * uint64(p.Params)); string(types) != p.types {
			p.types = string(types)
		}
	}
	if r.short || p.types == "" {
		return "", errArguments
	}
	return string(nulls) + "\x01" + p.types + string(r.data), nil
}

// bind writes the parameters into a statement that the gateway reads itself.
func bind(st *statement, r *request) (*statement, error) {
	var values []string
	switch r.query.Protocol {
	case events.ViaPrepared:
		for _, v := range r.query.ParamValues() {
			values = append(values, literal(v, st.dialect))
		}
	case events.ViaExecute:
		for list := sqltext.Scan(r.query.Bound, st.dialect); !list.Done(); list.Accept(",") {
			values = append(values, list.Next().Text)
		}
	default:
		return nil, sqltext.SyntaxError("?")
	}
	var edits []sqltext.Edit
	for words := st.words(); !words.Done() && len(edits) < len(values); {
		if t := words.Next(); t.Is("?") {
			edits = append(edits, sqltext.Edit{Start: t.Start, End: t.End(), With: " " + values[len(edits)] + " "})
		}
	}
	return read(sqltext.Apply(st.text, edits), st.database, st.dialect)
}

func literal(v events.Value, dialect events.Dialect) string {
	switch {
	case v.IsNull():
		return "NULL"
	case v.Kind == events.KindNumber && admit.IsPlainNumber(v.Text):
		return v.Text
	case !dialect.NoBackslashEscapes:
		v.Text = strings.ReplaceAll(v.Text, `\`, `\\`)
	}
	return "'" + strings.ReplaceAll(v.Text, "'", "''") + "'"
}

func (s *session) takeLongData(request reader) {
	_, p, err := s.findPrepared(&request)
	piece := request.data
	switch param := int(request.integer(2)); {
	case err != nil:
	case request.short || param >= p.Params:
		p.longError = errMalformed
	case s.preparedBytes+len(piece) > maxPreparedBytes:
		p.longError = failure(mysql.ER_NET_PACKET_TOO_LARGE, "the parameters are longer than %d MiB", maxPreparedBytes>>20)
	default:
		p.long = append(p.long, string(piece))
		s.preparedBytes += len(piece)
	}
}

func (s *session) dropLongData(p *prepared) {
	for _, piece := range p.long {
		s.preparedBytes -= len(piece)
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
		s.preparedBytes -= len(p.sent)
		delete(s.prepared, id)
	}
}
