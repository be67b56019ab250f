package gateway

import (
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"

	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/timing"
)

// The handshake is written out here because the library's gives each user one way to log in.
// The gateway knows the password, so it checks whichever proof the client's own plugin makes.

const (
	// maxPacket is the most that a command may have, and maxLoginPacket the same for a stranger.
	maxPacket      = admit.MaxInteractiveBytes
	maxLoginPacket = 128 << 10
	saltSize       = 20
	// helloSize is that of the fixed part of a client's first packet, which alone asks for TLS.
	helloSize = 32

	readBuffer, writeBuffer = 4 << 10, 16 << 10

	errnoTLSRequired = 3159

	capabilities = mysql.CLIENT_LONG_PASSWORD | mysql.CLIENT_FOUND_ROWS | mysql.CLIENT_LONG_FLAG | mysql.CLIENT_CONNECT_WITH_DB |
		mysql.CLIENT_LOCAL_FILES | mysql.CLIENT_PROTOCOL_41 | mysql.CLIENT_INTERACTIVE | mysql.CLIENT_TRANSACTIONS |
		mysql.CLIENT_SECURE_CONNECTION | mysql.CLIENT_MULTI_STATEMENTS | mysql.CLIENT_MULTI_RESULTS | mysql.CLIENT_PS_MULTI_RESULTS |
		mysql.CLIENT_PLUGIN_AUTH | mysql.CLIENT_CONNECT_ATTRS | mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA
)

var errHandshake = failure(mysql.ER_HANDSHAKE_ERROR, "Bad handshake")

// claim is who a client says that it is.
type claim struct {
	user, database, plugin string
	// proof answers salt, unless it is empty.
	proof, salt []byte
}

func (s *session) has(capability uint32) bool { return s.capabilities&capability != 0 }

func (s *session) logIn() error {
	defer time.AfterFunc(timing.Handshake, func() { s.socket.Close() }).Stop()
	s.conn = packet.NewTLSConn(s.socket) // which reads nothing ahead
	s.conn.MaxAllowedPacket = maxLoginPacket
	c := claim{salt: mysql.RandomBuf(saltSize)}
	s.greet(c.salt)
	err := s.readHello(&c)
	if err == nil {
		err = s.admit(&c)
	}
	if s.acknowledge(err); err != nil {
		s.logger.Debug("the gateway refused a login", "client", s.socket.RemoteAddr())
		return err
	}
	s.conn.MaxAllowedPacket = maxPacket
	s.conn.EnableReadBuffering(readBuffer)
	s.conn.EnableWriteBuffering(writeBuffer)
	s.multiStatements = s.has(mysql.CLIENT_MULTI_STATEMENTS)
	return nil
}

func (s *session) greet(salt []byte) {
	const protocol, saltHead = 10, 8
	offered := capabilities
	if s.tls != nil {
		offered |= mysql.CLIENT_SSL
	}
	facts := s.anyFacts(s.life, "")
	s.variables = variables{autocommit: true, dialect: facts.dialect}
	p := append(append(s.packet(), protocol), facts.greeting()+"\x00"...)
	p = append(append(binary.LittleEndian.AppendUint32(p, s.id), salt[:saltHead]...), 0)
	p = append(binary.LittleEndian.AppendUint16(p, uint16(offered)), facts.collation)
	p = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(p, s.status()), uint16(offered>>16))
	p = append(append(p, saltSize+1), make([]byte, 10)...)
	s.send(append(append(p, salt[saltHead:]...), "\x00"+mysql.AUTH_CACHING_SHA2_PASSWORD+"\x00"...))
}

func (s *session) readHello(c *claim) error {
	hello, err := s.conn.ReadPacket()
	if secures := len(hello) == helloSize && s.tls != nil; secures {
		s.conn.Conn = tls.Server(s.socket, s.tls)
		hello, err = s.conn.ReadPacket()
	}
	r := reader{data: hello}
	s.capabilities = uint32(r.integer(4)) & capabilities
	if err != nil || !s.has(mysql.CLIENT_PROTOCOL_41) || !s.has(mysql.CLIENT_SECURE_CONNECTION) {
		return errHandshake
	}
	r.bytes(4) // the largest packet that it takes
	s.collation = uint16(r.integer(1))
	r.bytes(23)
	c.user = r.terminated()
	if s.has(mysql.CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) {
		c.proof, _ = r.text()
	} else {
		c.proof = r.bytes(r.integer(1))
	}
	if s.has(mysql.CLIENT_CONNECT_WITH_DB) && len(r.data) > 0 {
		c.database = r.terminated()
	}
	if r.short {
		return errHandshake
	}
	c.plugin = s.readPlugin(&r)
	if _, secure := s.conn.Conn.(*tls.Conn); !secure && s.tls != nil {
		return failure(errnoTLSRequired, "the gateway has a certificate, and takes only connections that use TLS")
	}
	return nil
}

func (s *session) readPlugin(r *reader) string {
	if !s.has(mysql.CLIENT_PLUGIN_AUTH) || len(r.data) == 0 {
		return mysql.AUTH_NATIVE_PASSWORD
	}
	return r.terminated()
}

// changeUser serves COM_CHANGE_USER.
func (s *session) changeUser(request reader) error {
	c := claim{user: request.terminated(), salt: s.salt}
	c.proof = request.bytes(request.integer(1))
	c.database = request.terminated()
	if request.short {
		return errMalformed
	}
	if len(request.data) >= 2 {
		s.collation = uint16(request.integer(2))
	}
	c.plugin = s.readPlugin(&request)
	if s.has(mysql.CLIENT_PLUGIN_AUTH) && !s.proves(&c) {
		c.proof = nil // clients differ on which salt they would answer
	}
	s.forget("the user changed")
	return s.admit(&c)
}

// admit makes the session that of a user who proves its claim.
func (s *session) admit(c *claim) error {
	if err := s.verify(c); err != nil {
		return err
	}
	s.with(func() { s.user = c.user })
	s.salt, s.database = c.salt, ""
	if c.database != "" {
		if err := s.use(c.database); err != nil {
			return err
		}
	}
	return s.reset()
}

func (s *session) verify(c *claim) error {
	sha2 := c.plugin == mysql.AUTH_CACHING_SHA2_PASSWORD
	if (len(c.proof) == 0 || !sha2 && c.plugin != mysql.AUTH_NATIVE_PASSWORD) && s.has(mysql.CLIENT_PLUGIN_AUTH) {
		if err := s.challenge(c, sha2); err != nil {
			return err
		}
	}
	if !s.proves(c) {
		return failure(mysql.ER_ACCESS_DENIED_ERROR, "Access denied for user '%.64s'", c.user)
	}
	if sha2 && len(c.proof) > 0 {
		s.send(append(s.packet(), mysql.MORE_DATE_HEADER, mysql.CACHE_SHA2_FAST_AUTH))
	}
	return nil
}

func (s *session) proves(c *claim) bool {
	user, found := s.config.Users[c.user]
	want := mysql.CalcNativePassword(c.salt, []byte(user.Password))
	if c.plugin == mysql.AUTH_CACHING_SHA2_PASSWORD {
		want = mysql.CalcCachingSha2Password(c.salt, []byte(user.Password))
	}
	if string(c.proof) == "\x00" { // how some spell no password
		c.proof = nil
	}
	return subtle.ConstantTimeCompare(c.proof, want) == 1 && found
}

// challenge asks for a proof anew.
func (s *session) challenge(c *claim, sha2 bool) (err error) {
	plugin := mysql.AUTH_NATIVE_PASSWORD
	if sha2 {
		plugin = mysql.AUTH_CACHING_SHA2_PASSWORD
	}
	c.salt = mysql.RandomBuf(saltSize)
	s.send(append(append(append(s.packet(), "\xfe"+plugin+"\x00"...), c.salt...), 0))
	if c.proof, err = s.conn.ReadPacket(); err != nil {
		return errHandshake
	}
	return nil
}
