package gateway

import (
	"cmp"
	"context"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/relay"
)

// output is the relay.Client of one call. Rows reach the client as the server sent them.
type output struct {
	*session
	routed  *routed
	request *request
	// uploading says that the client is sending a file.
	uploading bool
}

func (o *output) Write(kind relay.Kind, packet []byte) error {
	switch kind {
	case relay.Warning:
		o.takeWarning(reader{data: packet})
		return nil
	case relay.Assigned:
		r := reader{data: packet}
		name, _ := r.text()
		value, _ := r.text()
		o.request.assigned = append(o.request.assigned, events.Setting{Name: string(name), Value: string(value)})
		return nil
	}
	p := o.packet()
	if kind == relay.Column {
		p = o.appendColumn(p, packet)
	} else {
		p = append(p, packet...)
	}
	if o.request.into != nil {
		return o.request.into.Write(kind, p[headerSize:])
	}
	switch kind {
	case relay.EOF:
		o.mendStatus(p[headerSize+3:])
	case relay.OK:
		r := reader{data: p[headerSize+1:]}
		r.size() // the rows affected
		r.size() // the insert id
		o.mendStatus(r.data)
	case relay.File:
		o.uploading = true
	}
	if !o.send(p) {
		return context.Cause(o.life)
	}
	return nil
}

// mendStatus replaces what a server says of its own transaction.
func (o *output) mendStatus(status []byte) {
	binary.LittleEndian.PutUint16(status, o.status()|binary.LittleEndian.Uint16(status)&(resultFlags|mysql.SERVER_MORE_RESULTS_EXISTS))
}

func (o *output) takeWarning(row reader) {
	level, _ := row.text()
	code, _ := row.text()
	message, _ := row.text()
	errno, _ := strconv.ParseUint(string(code), 10, 16) // it is a whole number
	o.warnings = append(o.warnings, events.Condition{
		Level: string(level), Errno: uint16(errno), Message: o.routed.shard.restoreName(string(message)),
	})
}

// appendColumn gives a column its shard's name in place of the schema's, and the name that the client's own text would.
func (o *output) appendColumn(p, definition []byte) []byte {
	const schemaField, nameField, lastField = 1, 4, 5
	ro, r := o.routed, reader{data: definition}
	for field := range lastField + 1 {
		text, _ := r.text()
		switch {
		case field == schemaField && ro.shard.isSchema(string(text)):
			p = appendText(p, ro.shard.name)
		case field >= nameField && len(ro.edits) > 0:
			p = appendText(p, ro.restore(string(text)))
		default:
			p = append(mysql.AppendLengthEncodedInteger(p, uint64(len(text))), text...)
		}
	}
	fixed := len(p) + 1 // past their size come the fields of fixed length, and first the collation
	p = append(p, r.data...)
	if collation := p[fixed:]; o.resultCollation != 0 && binary.LittleEndian.Uint16(collation) != binaryCollation {
		binary.LittleEndian.PutUint16(collation, o.resultCollation)
	}
	return p
}

func (ro *routed) restore(name string) string {
	if heading, found := ro.headings[name]; found {
		return heading
	}
	for _, edit := range ro.edits {
		if edit.With != "" && strings.Contains(name, edit.With) {
			name = strings.ReplaceAll(name, edit.With, ro.text[edit.Start:edit.End])
		}
	}
	return name
}

func (o *output) Variable(name string) (string, error) {
	return cmp.Or(o.userVariables[name], relay.Unset), nil
}

func (o *output) Upload() ([]byte, error) {
	o.socket.unwatch()
	if err := o.socket.SetReadDeadline(o.socket.patience()); err != nil {
		return nil, err
	}
	piece, err := o.conn.ReadPacket()
	if err != nil {
		o.hangUp(errGone)
	}
	o.uploading = len(piece) > 0
	return piece, cmp.Or(err, o.socket.SetReadDeadline(noDeadline))
}

// endUpload takes the rest of a file that the shard no longer wants, as the client reads nothing before that.
func (o *output) endUpload() {
	for o.uploading {
		_, _ = o.Upload() // an error ends the upload and the session
	}
}

const errnoNoLocalFiles = 3948

func (s *session) checkUpload(st *statement) error {
	words := st.words()
	if !words.Accept("LOAD") || !words.AcceptAny("DATA", "XML") {
		return refuse("the gateway runs only LOAD DATA and LOAD XML")
	}
	words.AcceptAny("LOW_PRIORITY", "CONCURRENT")
	switch {
	case !words.Accept("LOCAL"):
		return refuse("LOAD DATA without LOCAL reads the server's files; say LOAD DATA LOCAL")
	case !s.has(mysql.CLIENT_LOCAL_FILES):
		return failure(errnoNoLocalFiles, "Loading local data is disabled; this must be enabled on both the client and server sides")
	}
	return nil
}
