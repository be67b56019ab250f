package gateway

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"
	"github.com/go-mysql-org/go-mysql/server"

	"github.com/lockstep/lockstep/events"
)

var (
	errGone        = errors.New("the client left")
	errInterrupted = errors.New("the statement was interrupted by KILL")
)

// session is one client's connection.
type session struct {
	*Gateway
	socket *socket
	conn   *server.Conn
	// life ends with the connection, and gatewayLife once the gateway has drained.
	gatewayLife context.Context
	life        context.Context
	hangUp      context.CancelCauseFunc
	draining    atomic.Bool
	// The gateway's lock guards changes to user, and interrupt, which ends ctx.
	user      string
	interrupt context.CancelCauseFunc

	// busy is held during a command, and guards all that follows.
	busy sync.Mutex
	idle *time.Timer
	// idleSince is when the last command ended.
	idleSince time.Time
	ctx       context.Context
	buffer    []byte

	database        string
	collation       uint16
	multiStatements bool
	// more says that another statement of the same command follows.
	more bool
	state
}

// state is what COM_RESET_CONNECTION resets.
type state struct {
	variables
	transactions
	prepared      map[uint32]*prepared
	preparedBytes int
	lastPrepared  uint32

	lastInsertID, foundRows uint64
	rowCount                int64
	// warnings are this statement's, and earlier the last one's.
	warnings, earlier []events.Condition
	// keepWarnings says that this statement only reads them.
	keepWarnings bool
}

func newSession(life context.Context, g *Gateway, conn net.Conn) *session {
	s := &session{Gateway: g, gatewayLife: life}
	s.life, s.hangUp = context.WithCancelCause(life)
	s.socket = newSocket(conn, g.config.Gateway.IdleTime, func() { s.hangUp(errGone) })
	context.AfterFunc(s.life, func() { conn.Close() })
	s.ctx, s.interrupt = context.WithCancelCause(s.life)
	s.idle = time.AfterFunc(g.config.Gateway.IdleTime, s.expire)
	return s
}

func (s *session) reset() error {
	s.rollBack("the connection was reset")
	s.state = state{variables: newVariables(), prepared: map[uint32]*prepared{}, lastPrepared: s.lastPrepared}
	return s.adoptCollation(s.collation)
}

// drain closes the connection once no command is running.
func (s *session) drain() {
	s.draining.Store(true)
	s.busy.Lock()
	defer s.busy.Unlock()
	s.hangUp(errStopping)
}

func (s *session) close() {
	s.hangUp(errGone)
	s.busy.Lock()
	defer s.busy.Unlock()
	s.idle.Stop()
	s.rollBack(context.Cause(s.life).Error())
}

func (s *session) serve() {
	for s.life.Err() == nil && !s.draining.Load() {
		s.conn.ResetSequence()
		request, err := s.conn.ReadPacket()
		if errors.Is(err, packet.ErrPacketTooLarge) {
			s.sendError(failure(mysql.ER_NET_PACKET_TOO_LARGE, "Got a packet bigger than 'max_allowed_packet' bytes (%d)", maxPacket))
			s.flush()
		}
		if err != nil || len(request) == 0 || request[0] == mysql.COM_QUIT {
			return
		}
		s.command(request[0], reader{data: request[1:]})
	}
}

func (s *session) command(code byte, request reader) {
	s.busy.Lock()
	defer s.busy.Unlock()
	if s.life.Err() != nil {
		return
	}
	if s.ctx.Err() != nil { // a KILL QUERY is over once its statement is
		s.with(func() { s.ctx, s.interrupt = context.WithCancelCause(s.life) })
	}
	if code == mysql.COM_CHANGE_USER {
		err := s.changeUser(request)
		if s.acknowledge(err); err != nil {
			defer s.hangUp(err)
		}
	} else {
		s.socket.watch(func() { s.dispatch(code, request) })
	}
	if s.flush(); s.txn != nil {
		s.idleSince = time.Now()
		s.idle.Reset(s.config.Gateway.IdleTime)
	}
}

func (s *session) dispatch(code byte, request reader) {
	switch code {
	case mysql.COM_QUERY:
		s.query(string(request.data))
	case mysql.COM_STMT_PREPARE:
		s.sendError(s.prepare(string(request.data)))
	case mysql.COM_STMT_EXECUTE:
		s.sendError(s.execute(request))
	case mysql.COM_STMT_SEND_LONG_DATA:
		s.takeLongData(request)
	case mysql.COM_STMT_RESET:
		s.acknowledge(s.resetPrepared(request))
	case mysql.COM_STMT_CLOSE:
		s.closePrepared(request)
	case mysql.COM_INIT_DB:
		s.acknowledge(s.use(s.mode.Decode(string(request.data))))
	case mysql.COM_PING:
		s.acknowledge(nil)
	case mysql.COM_RESET_CONNECTION:
		s.acknowledge(s.reset())
	case mysql.COM_FIELD_LIST:
		s.sendError(s.listFields(s.mode.Decode(request.terminated())))
	case mysql.COM_SET_OPTION:
		s.multiStatements = request.integer(2) == mysql.MYSQL_OPTION_MULTI_STATEMENTS_ON
		s.sendEOF()
	case mysql.COM_STATISTICS:
		s.send(append(s.packet(), "Uptime: 0  Lockstep's figures are at /metrics"...))
	default:
		s.sendError(failure(mysql.ER_UNKNOWN_COM_ERROR, "Unknown command"))
	}
}

// kill ends the statement or the connection of another session of the same user.
func (s *session) kill(id uint32, queryOnly bool) (err error) {
	s.with(func() {
		switch other := s.sessions[id]; {
		case other == nil:
			err = failure(mysql.ER_NO_SUCH_THREAD, "Unknown thread id: %d", id)
		case other.user != s.user:
			err = failure(mysql.ER_KILL_DENIED_ERROR, "You are not owner of thread %d", id)
		case queryOnly:
			other.interrupt(errInterrupted)
		default:
			other.hangUp(errors.New("the connection was killed"))
		}
	})
	return err
}
