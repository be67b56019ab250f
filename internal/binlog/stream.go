package binlog

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// stream is one connection as a replica.
type stream struct {
	// transactions is closed, with err set, when the connection ends.
	transactions chan *Transaction
	err          error
	cancel       context.CancelFunc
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
		syncer := replication.NewBinlogSyncer(s.replicaConfig(a))
		defer syncer.Close()
		defer cancel()
		streamer, err := syncer.StartSync(mysql.Position{Name: from.File, Pos: from.Offset})
		if err == nil {
			// The events go to the assembler, so this only waits for the end.
			_, err = streamer.GetEvent(context.Background())
		}
		st.err = err
	}()
	return st
}

func (st *stream) close() {
	st.cancel()
	for t := range st.transactions {
		t.Close()
	}
}

func (s *Server) replicaConfig(a *assembler) replication.BinlogSyncerConfig {
	config := replication.BinlogSyncerConfig{
		// A server drops a replica when another arrives with its id.
		ServerID: math.MaxInt32 + 1 + rand.Uint32N(math.MaxInt32),
		Flavor:   mysql.MySQLFlavor,
		Host:     s.config.Addr, User: s.config.User, Password: s.config.Passwd,
		Dialer: s.dialOnce(a.ctx), Logger: slog.New(slog.DiscardHandler),
		HeartbeatPeriod: time.Second, ReadTimeout: silence / 3,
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
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(life, s.config.Net, s.config.Addr)
		if err == nil {
			context.AfterFunc(life, func() { conn.Close() })
		}
		return conn, err
	}
}
