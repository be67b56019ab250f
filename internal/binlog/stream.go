package binlog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/lockstep/lockstep/internal/timing"
)

// stream reads as a replica until its connection is lost.
type stream struct {
	// transactions is closed, with err set, when the connection ends.
	transactions chan *Transaction
	err          error
	cancel       context.CancelFunc
	// heard is when the server last sent an event. Read it once transactions is closed.
	heard time.Time
}

// startStream connects in the background. The stream lasts until close.
func (s *Server) startStream(from Position, fileBorn uint32) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	st := &stream{transactions: make(chan *Transaction, 4), cancel: cancel}
	a := &assembler{ctx: ctx, server: s, out: st.transactions, at: from, fileBorn: fileBorn}
	a.rows = rowDecoder{server: s, tables: map[string]*Table{}, undecoded: map[*replication.RowsEvent][]byte{}}
	go func() {
		defer close(st.transactions)
		defer a.discard()
		defer cancel()
		st.err = s.replicate(a)
		st.heard = a.heard
	}()
	return st
}

// replicate feeds the assembler until that fails.
//
// MySQL refuses to send a GTID event that its gtid_mode of today would not have
// written, and hangs up: an anonymous one once GTIDs are on, and a numbered one
// once they are off. That event only opens a transaction, and a replica may
// start at any event. So each such transaction is read over a connection of its
// own, which starts just after the GTID event.
func (s *Server) replicate(a *assembler) error {
	for from := a.at; ; {
		err := s.dump(a, from)
		refusal, ok := errors.AsType[*mysql.MyError](err)
		if !ok || refusal.Code != mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG || !strings.Contains(refusal.Message, "GTID_MODE") {
			return err
		}
		next, err := s.eventEnd(a.ctx, a.at)
		if err != nil {
			return err
		}
		if next == from {
			return fmt.Errorf("%w: %s", errUnreadable, refusal.Message)
		}
		from = next
		a.begin(false)
	}
}

// dump is one connection as a replica.
func (s *Server) dump(a *assembler, from Position) error {
	life, hangUp := context.WithCancel(a.ctx)
	syncer := replication.NewBinlogSyncer(s.replicaConfig(life, a))
	defer syncer.Close()
	defer hangUp()
	streamer, err := syncer.StartSync(mysql.Position{Name: from.File, Pos: from.Offset})
	if err == nil {
		// The events go to the assembler, so this only waits for the end.
		_, err = streamer.GetEvent(context.Background())
	}
	return err
}

// eventEnd gives the end of the event that starts at a position.
func (s *Server) eventEnd(ctx context.Context, start Position) (Position, error) {
	file := strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(start.File)
	query := fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %d LIMIT 1", file, start.Offset)
	var end Position
	var other any
	err := s.DB.QueryRowContext(ctx, query).Scan(&end.File, &other, &other, &other, &end.Offset, &other)
	if err != nil {
		return end, fmt.Errorf("%s: %w", query, err)
	}
	return end, nil
}

func (st *stream) close() {
	st.cancel()
	for t := range st.transactions {
		t.Close()
	}
}

func (s *Server) replicaConfig(life context.Context, a *assembler) replication.BinlogSyncerConfig {
	config := replication.BinlogSyncerConfig{
		// A server drops a replica when another arrives with its id.
		ServerID: math.MaxInt32 + 1 + rand.Uint32N(math.MaxInt32),
		Flavor:   mysql.MySQLFlavor,
		Host:     s.config.Addr, User: s.config.User, Password: s.config.Passwd,
		Dialer: s.dialOnce(life), Logger: slog.New(slog.DiscardHandler),
		HeartbeatPeriod: timing.Fresh,
		// go-mysql would resume in the middle of a transaction.
		DisableRetrySync: true, DiscardGTIDSet: true, VerifyChecksum: true, EventCacheCount: 1,
		TimestampStringLocation: time.UTC, RenderJSONAsMySQLText: true, PayloadDecoderConcurrency: 1,
		RowsEventDecodeFunc: a.rows.postpone, SynchronousEventHandler: a,
	}
	if s.mariaDB() {
		config.Flavor, config.FillZeroLogPos = mysql.MariaDBFlavor, true
	}
	if s.encrypted {
		config.TLSConfig = s.config.TLS
	}
	return config
}

// dialOnce makes one connection, which ends with life. go-mysql would make a
// second to KILL the first by its id, which after a restart is someone else's.
func (s *Server) dialOnce(life context.Context) func(context.Context, string, string) (net.Conn, error) {
	var used atomic.Bool
	return func(context.Context, string, string) (net.Conn, error) {
		if used.Swap(true) {
			return nil, errors.New("the stream has had its connection")
		}
		conn, err := s.dialer.dial(life, s.config.Net, s.config.Addr)
		if err == nil {
			context.AfterFunc(life, func() { conn.Close() })
		}
		return conn, err
	}
}
