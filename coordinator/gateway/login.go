package gateway

import (
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/server"

	"github.com/lockstep/lockstep/coordinator/gateway/sqltext"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/internal/config"
)

const (
	version = sqltext.Version + "-Lockstep"
	// maxPacket is max_allowed_packet, and maxLoginPacket the same for a stranger.
	maxPacket      = admit.MaxInteractiveBytes
	maxLoginPacket = 128 << 10
	loginTime      = 10 * time.Second
	saltSize       = 20

	errnoTLSRequired = 3159
)

func newServer(files config.TLS) (_ *server.Server, err error) {
	var secure *tls.Config
	if files.Enabled() {
		if secure, err = files.Load(); err != nil {
			return nil, err
		}
	}
	s := server.NewServer(version, textCollation, mysql.AUTH_NATIVE_PASSWORD, nil, secure)
	s.MaxAllowedPacket = maxLoginPacket
	return s, errors.Join(
		s.SetCapability(mysql.CLIENT_FOUND_ROWS|mysql.CLIENT_MULTI_STATEMENTS),
		s.UnsetCapability(mysql.CLIENT_DEPRECATE_EOF),
		s.SetInitialStatus(mysql.SERVER_STATUS_AUTOCOMMIT),
	)
}

// doorman answers the library's questions during the handshake. Commands are the
// session's own to read, as the library cannot pass a server's rows through.
type doorman struct {
	server.EmptyHandler
	session *session
}

func (d doorman) GetCredential(name string) (server.Credential, bool, error) {
	user, found := d.session.config.Users[name]
	return server.Credential{Passwords: []string{user.Password}, AuthPluginName: mysql.AUTH_NATIVE_PASSWORD}, found, nil
}

func (d doorman) UseDB(name string) error { return libraryError(d.session.use(name)) }

func (d doorman) OnAuthSuccess(conn *server.Conn) error {
	if _, secure := conn.Conn.Conn.(*tls.Conn); !secure && d.session.config.Gateway.TLS.Enabled() {
		return mysql.NewError(errnoTLSRequired, "the gateway has a certificate, and takes only connections that use TLS")
	}
	d.session.collation = conn.CollationID()
	return libraryError(d.session.reset())
}

func (d doorman) OnAuthFailure(conn *server.Conn, _ error) {
	d.session.logger.Debug("the gateway refused a login", "client", conn.RemoteAddr())
}

func libraryError(err error) error {
	if err == nil {
		return nil
	}
	c := condition(err)
	return &mysql.MyError{Code: c.Errno, State: c.State, Message: c.Message}
}

func (s *session) logIn() (err error) {
	defer time.AfterFunc(loginTime, func() { s.socket.Close() }).Stop()
	d := doorman{session: s}
	if s.conn, err = s.server.NewCustomizedConn(s.socket, d, d); err != nil {
		return err
	}
	s.conn.MaxAllowedPacket = maxPacket
	s.user, s.multiStatements = s.conn.GetUser(), s.conn.HasCapability(mysql.CLIENT_MULTI_STATEMENTS)
	return nil
}

// changeUser serves COM_CHANGE_USER. It sets a new challenge, so the proof in the request is of no use.
func (s *session) changeUser(request reader) error {
	name := request.terminated()
	request.bytes(request.integer(1))
	database := request.terminated()
	if len(request.data) >= 2 {
		s.collation = binary.LittleEndian.Uint16(request.data)
	}
	if request.short {
		return errMalformed
	}
	s.rollBack("the user changed")
	if err := s.challenge(name); err != nil {
		return err
	}
	s.with(func() { s.user = name })
	if s.database = ""; database != "" {
		if err := s.use(database); err != nil {
			return err
		}
	}
	return s.reset()
}

func (s *session) challenge(name string) error {
	salt := mysql.RandomBuf(saltSize)
	s.send(append(append(append(s.packet(), "\xfe"+mysql.AUTH_NATIVE_PASSWORD+"\x00"...), salt...), 0))
	proof, err := s.conn.ReadPacket()
	if err != nil {
		return err
	}
	user, found := s.config.Users[name]
	if !found || subtle.ConstantTimeCompare(proof, mysql.CalcNativePassword(salt, []byte(user.Password))) != 1 {
		return failure(mysql.ER_ACCESS_DENIED_ERROR, "Access denied for user '%.64s'", name)
	}
	return nil
}
