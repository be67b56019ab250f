package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"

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
	conn   *packet.Conn
	id     uint32
	// key names the session to shards, and lockKey does for its named locks.
	key, lockKey events.Key
	activity     activity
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
	// request holds the command, and buffer a packet of the reply.
	request, buffer []byte
	out             output

	database        string
	capabilities    uint32
	collation       uint16
	salt            []byte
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
	named         map[string]*statement
	preparedBytes int
	lastPrepared  uint32

	// temporary has the shard and name of each such table.
	pins      map[pin]pinning
	temporary map[[2]string]bool
	locks     tableLocks

	lastInsertID, foundRows uint64
	rowCount                int64
	// warnings are this statement's, and earlier the last one's.
	warnings, earlier []events.Condition
	// keepWarnings says that this statement only reads them.
	keepWarnings bool
}

func newSession(life context.Context, g *Gateway, conn net.Conn) *session {
	s := &session{Gateway: g, gatewayLife: life, id: g.lastID.Add(1)}
	s.activity.since = time.Now()
	s.life, s.hangUp = context.WithCancelCause(life)
	s.socket = newSocket(conn, g.config.Gateway.IdleTime, func() { s.hangUp(errGone) })
	context.AfterFunc(s.life, func() { conn.Close() })
	s.ctx, s.interrupt = context.WithCancelCause(s.life)
	s.idle = time.AfterFunc(g.config.Gateway.IdleTime, s.expire)
	return s
}

// forget ends all that the session has on shards.
func (s *session) forget(why string) {
	s.rollBack(why)
	s.leave()
}

func (s *session) reset() error {
	s.forget("the connection was reset")
	rand.Read(s.key[:])
	s.lockKey = s.key.Twin()
	s.state = state{
		variables: s.standard(), prepared: map[uint32]*prepared{}, named: map[string]*statement{}, lastPrepared: s.lastPrepared,
		pins: map[pin]pinning{}, temporary: map[[2]string]bool{}, rowCount: -1,
	}
	s.dialect, s.userVariables = s.anyFacts(s.life, s.database).dialect, map[string]string{}
	s.note("")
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
	s.forget(context.Cause(s.life).Error())
}

func (s *session) serve() {
	for s.life.Err() == nil && !s.draining.Load() {
		s.conn.ResetSequence()
		request, err := s.conn.ReadPacketReuseMem(s.request[:0])
		if cap(request) <= maxKeptBuffer {
			s.request = request
		}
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
		s.socket.watch()
		s.dispatch(code, request)
		s.socket.unwatch()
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
		s.acknowledge(s.use(string(request.data)))
	case mysql.COM_PING:
		s.acknowledge(nil)
	case mysql.COM_RESET_CONNECTION:
		s.acknowledge(s.reset())
	case mysql.COM_FIELD_LIST:
		s.sendError(s.listFields(request.terminated()))
	case mysql.COM_SET_OPTION:
		s.multiStatements = request.integer(2) == mysql.MYSQL_OPTION_MULTI_STATEMENTS_ON
		s.sendEOF(0)
	case mysql.COM_STATISTICS:
		s.send(append(s.packet(), "Uptime: 0  Lockstep's figures are at /metrics"...))
	default:
		s.sendError(failure(mysql.ER_UNKNOWN_COM_ERROR, "Unknown command"))
	}
}
