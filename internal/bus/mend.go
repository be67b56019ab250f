package bus

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// mended is a role's connection to the embedded server. That passes on a reply
// subject with a carriage return in it, on which nats.go would hang up, so any
// user could keep the roles away. Here it becomes an underscore.
type mended struct {
	net.Conn
	in *bufio.Reader
	// line is what is left of a control line, and payload how many bytes follow it.
	line    []byte
	payload int
}

// mendBuffer holds any control line.
const mendBuffer = 64 << 10

// mend reads first, if not nil, and then conn.
func mend(conn net.Conn, first []byte) *mended {
	return &mended{Conn: conn, in: bufio.NewReaderSize(conn, mendBuffer), line: first}
}

func (m *mended) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil && (n == 0 || m.ready()) {
		var read int
		switch {
		case len(m.line) > 0:
			read = copy(p[n:], m.line)
			m.line = m.line[read:]
		case m.payload > 0:
			read, err = m.in.Read(p[n:min(len(p), n+m.payload)])
			m.payload -= read
		default:
			err = m.nextLine()
		}
		n += read
	}
	return n, err
}

// ready reports whether more can be read without waiting.
func (m *mended) ready() bool {
	buffered, _ := m.in.Peek(m.in.Buffered())
	return len(m.line) > 0 || m.payload > 0 && len(buffered) > 0 || m.payload == 0 && bytes.IndexByte(buffered, '\n') >= 0
}

func (m *mended) nextLine() error {
	line, err := m.in.ReadSlice('\n')
	if err != nil {
		return err
	}
	if m.line = line; !bytes.HasPrefix(line, []byte("MSG ")) && !bytes.HasPrefix(line, []byte("HMSG ")) {
		return nil
	}
	fields := bytes.TrimSuffix(line, []byte("\r\n"))
	for i := bytes.IndexByte(fields, '\r'); i >= 0; i = bytes.IndexByte(fields, '\r') {
		fields[i] = '_'
	}
	size, err := strconv.Atoi(string(fields[bytes.LastIndexByte(fields, ' ')+1:]))
	m.payload = size + len("\r\n")
	return err
}

// mendedPipe connects within the process.
type mendedPipe struct {
	server *atomic.Pointer[server.Server]
}

func (p mendedPipe) InProcessConn() (net.Conn, error) {
	conn, err := p.server.Load().InProcessConn()
	if err != nil {
		return nil, err
	}
	return mend(conn, nil), nil
}

// mendedDialer connects over the network. It starts TLS itself, to see what is inside.
type mendedDialer struct{ trust *tls.Config }

func (mendedDialer) SkipTLSHandshake() bool { return true }

func (d mendedDialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, nats.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	// The server greets in the clear, and then says nothing until the client has.
	_ = conn.SetDeadline(time.Now().Add(nats.DefaultTimeout)) // nats.go sets its own next
	greeting, err := bufio.NewReader(io.LimitReader(conn, mendBuffer)).ReadBytes('\n')
	switch {
	case err != nil:
	case d.trust != nil:
		secure := tls.Client(conn, d.trust)
		conn, err = secure, secure.Handshake()
	case bytes.Contains(greeting, []byte(`"tls_required":true`)):
		err = errors.New("the server wants TLS: give this config the same nats.tls")
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return mend(conn, greeting), nil
}
