package wire

import (
	"encoding/binary"
	"errors"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/internal/relay"
)

var errUnasked = errors.New("the server asked for a file, though the statement names none")

// Turn is a queued command's place in the exchange.
type Turn uint8

// Queue buffers a command, so that several take one trip. Each runs whether or not
// the one before it fails. Their replies must be read in order, each after Await.
func (c *Conn) Queue(command byte, parts ...string) (Turn, error) {
	packet := append(c.packet(), command)
	for _, part := range parts {
		packet = append(packet, part...)
	}
	c.conn.ResetSequence()
	err := c.write(packet)
	return Turn(c.conn.Sequence), err
}

// Await turns to a queued command's reply.
func (c *Conn) Await(turn Turn) { c.conn.Sequence = uint8(turn) }

// StatementID spells a prepared statement's id as commands take it.
func StatementID(id uint32) string { return string(binary.LittleEndian.AppendUint32(nil, id)) }

// AllowSeveral says whether a text may hold several statements.
func (c *Conn) AllowSeveral(allow bool) error {
	option := []byte{mysql.MYSQL_OPTION_MULTI_STATEMENTS_OFF, 0}
	if allow {
		option[0] = mysql.MYSQL_OPTION_MULTI_STATEMENTS_ON
	}
	if err := c.command(mysql.COM_SET_OPTION, option); err != nil {
		return err
	}
	_, err := c.read()
	return err
}

// Prepare prepares a statement, and passes the reply on.
func (c *Conn) Prepare(sql string, to relay.Client) (id uint32, err error) {
	if _, err := c.Queue(mysql.COM_STMT_PREPARE, sql); err != nil {
		return 0, err
	}
	head, err := c.read()
	if err != nil {
		return 0, err
	}
	id = binary.LittleEndian.Uint32(head[1:])
	columns, params := binary.LittleEndian.Uint16(head[5:]), binary.LittleEndian.Uint16(head[7:])
	if err := to.Write(relay.Head, head); err != nil {
		return 0, err
	}
	if err := c.relayColumns(uint64(params), to); err != nil {
		return 0, err
	}
	return id, c.relayColumns(uint64(columns), to)
}

// Result is how the last result of a statement ended.
type Result struct {
	Reply
	// Rows says that it had rows, and Count how many.
	Rows  bool
	Count uint64
}

// Relay passes a result on as it comes. It keeps back the packet that ends a statement's
// last, as that must wait for the commit. With uploads, the server may ask for a file.
func (c *Conn) Relay(to relay.Client, uploads bool) (result Result, err error) {
	data, err := c.read()
	if err == nil && data[0] == mysql.LocalInFile_HEADER {
		if !uploads {
			return result, errUnasked
		}
		data, err = c.upload(data, to)
	}
	if err != nil {
		return result, err
	}
	if data[0] != mysql.OK_HEADER {
		return c.relayRows(data, to)
	}
	result.Reply = c.ok(data[1:])
	if c.More() {
		err = to.Write(relay.OK, data)
	}
	return result, err
}

func (c *Conn) relayRows(head []byte, to relay.Client) (Result, error) {
	result := Result{Rows: true}
	columns, _, _ := mysql.LengthEncodedInt(head)
	if err := to.Write(relay.Head, head); err != nil {
		return result, err
	}
	if err := c.relayColumns(columns, to); err != nil {
		return result, err
	}
	outParams := c.status&mysql.SERVER_PS_OUT_PARAMS != 0
	for {
		data, err := c.read()
		if err != nil {
			return result, err
		}
		if c.endsRows(data) {
			if outParams { // an OK follows them, though MySQL says so only after their columns
				c.status |= mysql.SERVER_MORE_RESULTS_EXISTS
			}
			if c.More() {
				err = to.Write(relay.EOF, data)
			}
			return result, err
		}
		result.Count++
		if err := to.Write(relay.Row, data); err != nil {
			return result, err
		}
	}
}

func (c *Conn) relayColumns(count uint64, to relay.Client) error {
	for i := uint64(0); count > 0 && i <= count; i++ {
		kind := relay.Column
		if i == count {
			kind = relay.EOF
		}
		data, err := c.read()
		if err != nil {
			return err
		}
		if kind == relay.EOF {
			c.endsRows(data)
		}
		if err := to.Write(kind, data); err != nil {
			return err
		}
	}
	return nil
}

// upload gives the server's reply to the file.
func (c *Conn) upload(request []byte, from relay.Client) ([]byte, error) {
	if err := from.Write(relay.File, request); err != nil {
		return nil, err
	}
	for {
		piece, err := from.Upload()
		if err != nil {
			return nil, err
		}
		if err := c.write(append(c.packet(), piece...)); err != nil {
			return nil, err
		}
		if len(piece) == 0 {
			return c.read()
		}
	}
}

// RelayWarnings passes the last statement's warnings on. It also brings InTransaction up to date after an error.
func (c *Conn) RelayWarnings(to relay.Client) error {
	if err := c.Send([]byte("SHOW WARNINGS LIMIT 65535")); err != nil {
		return err
	}
	_, err := c.Next()
	for err == nil {
		var row []byte
		if row, err = c.Packet(); row == nil {
			break
		}
		err = to.Write(relay.Warning, row)
	}
	return err
}
