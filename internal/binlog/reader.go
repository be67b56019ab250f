package binlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/lockstep/lockstep/internal/timing"
)

// ErrGone means that the binlog no longer goes on from the reader's position.
var ErrGone = errors.New("the binlog was purged, reset or put back to an older copy")

var errUnreadable = errors.New("cannot decode the binlog")

// maxLosses is how often a connection may be lost in the middle of one transaction.
const maxLosses = 20

// Reader reads transactions whole, each once and in order, across rotations,
// lost connections and restarts of the server.
type Reader struct {
	server   *Server
	at       Position
	fileBorn uint32
	stream   *stream
	// held came from past the end of the last Read.
	held *Transaction
}

// NewReader starts at the start of a file or of a transaction.
func (s *Server) NewReader(from Position) *Reader { return &Reader{server: s, at: from} }

// Position is the end of what was read.
func (r *Reader) Position() Position { return r.at }

// Read gives the next transaction that concerns the schema or XA, or nil if no
// more end by a position that Server.End gave. It fails if the server stays
// away for 30 seconds.
func (r *Reader) Read(ctx context.Context, end Position) (*Transaction, error) {
	limit := end.Ordinal()
	if limit < r.at.Ordinal() {
		return nil, fmt.Errorf("%s: %w: it ends at %s, and was read to %s", r.server.Addr(), ErrGone, end, r.at)
	}
	for r.at != end {
		if err := r.receive(ctx); err != nil {
			return nil, fmt.Errorf("read the binlog of %s at %s: %w", r.server.Addr(), r.at, err)
		}
		t := r.held
		if t.End.Ordinal() > limit {
			break
		}
		if r.held, r.at, r.fileBorn = nil, t.End, t.fileBorn; !t.idle() {
			return t, nil
		}
		t.Close()
	}
	return nil, nil
}

func (r *Reader) receive(ctx context.Context) error {
	for heard, losses := time.Now(), 0; r.held == nil; {
		if r.stream == nil {
			r.stream = r.server.startStream(r.at, r.fileBorn)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case r.held = <-r.stream.transactions:
		}
		if r.held != nil {
			break
		}
		ended := r.stream
		r.stream = nil
		if err := lasting(ended.err); err != nil {
			return err
		}
		if ended.heard.After(heard) {
			heard = ended.heard
			losses++
		}
		if time.Since(heard) > silence || losses > maxLosses {
			return ended.err
		}
		time.Sleep(timing.Beat)
	}
	return nil
}

// lasting explains an error that reconnecting cannot mend, or gives nil.
func lasting(err error) error {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		switch refusal.Code {
		case mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
			return fmt.Errorf("%w: %w", ErrGone, err)
		case mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR:
			return fmt.Errorf("%w; fix: GRANT REPLICATION SLAVE ON *.* to the account", err)
		}
	}
	// Its own text would quote the event, with users' data.
	if bad, ok := errors.AsType[*replication.EventError](err); ok {
		return fmt.Errorf("%w: a %s: %s", errUnreadable, bad.Header.EventType, bad.Err)
	}
	if errors.Is(err, ErrGone) || errors.Is(err, errUnreadable) {
		return err
	}
	return nil
}

// Close disconnects.
func (r *Reader) Close() {
	if r.held != nil {
		r.held.Close()
	}
	if r.stream != nil {
		r.stream.close()
	}
}
