package binlog

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
)

// assembler gathers one connection's events into transactions. Between them it
// sends idle ones, so that the reader always learns how far the binlog goes.
type assembler struct {
	ctx    context.Context
	server *Server
	out    chan<- *Transaction
	rows   rowDecoder

	at       Position
	fileBorn uint32
	// heard is when the last event of a transaction came.
	heard time.Time

	open *Transaction
	// begun says that the open transaction goes on after its next statement.
	begun      bool
	savepoints map[string]int64
}

// HandleEvent implements replication.EventHandler.
func (a *assembler) HandleEvent(e *replication.BinlogEvent) error {
	return a.handle(e, e.Header.LogPos)
}

func (a *assembler) handle(e *replication.BinlogEvent, end uint32) error {
	switch event := e.Event.(type) {
	case *replication.HeartbeatEvent:
		return nil
	case *replication.RotateEvent:
		return a.rotate(Position{string(event.NextLogName), uint32(event.Position)})
	case *replication.FormatDescriptionEvent:
		if a.fileBorn != 0 && a.fileBorn != e.Header.Timestamp {
			return fmt.Errorf("%w: %s is another file than before", ErrGone, a.at.File)
		}
		a.fileBorn = e.Header.Timestamp
	case *replication.GTIDEvent, *replication.GtidTaggedLogEvent:
		a.begin(false)
	case *replication.MariadbGTIDEvent:
		a.begin(!event.IsStandalone())
	}
	if a.open != nil {
		a.heard = time.Now()
		return a.add(e, end)
	}
	if end <= a.at.Offset || e.Header.Flags&replication.LOG_EVENT_ARTIFICIAL_F != 0 {
		return nil
	}
	a.begin(false)
	a.open.AllAltered = e.Header.EventType == replication.INCIDENT_EVENT
	return a.finish(end)
}

func (a *assembler) rotate(next Position) error {
	if next.File == a.at.File {
		return nil
	}
	a.at, a.fileBorn = next, 0
	a.begin(false)
	return a.finish(next.Offset)
}

// begin drops a transaction that a crash left without its end.
func (a *assembler) begin(begun bool) {
	a.discard()
	a.open, a.begun, a.savepoints = &Transaction{Start: a.at}, begun, nil
	a.rows.mapped = a.rows.mapped[:0]
}

func (a *assembler) discard() {
	if a.open != nil {
		a.open.Close()
		a.open = nil
	}
}

func (a *assembler) finish(end uint32) error {
	a.at.Offset = end
	a.open.End, a.open.fileBorn = a.at, a.fileBorn
	select {
	case a.out <- a.open:
		a.open = nil
		return nil
	case <-a.ctx.Done():
		return a.ctx.Err()
	}
}

func (a *assembler) add(e *replication.BinlogEvent, end uint32) error {
	switch event := e.Event.(type) {
	case *replication.TransactionPayloadEvent:
		for _, inner := range event.Events {
			if err := a.handle(inner, end); err != nil {
				return err
			}
		}
	case *replication.TableMapEvent:
		a.rows.addMap(event)
	case *replication.RowsEvent:
		return a.rows.decode(a.ctx, event, a.open)
	case *replication.QueryEvent:
		r := ddlReader{a.server, string(event.Schema), time.Unix(int64(e.Header.Timestamp), 0)}
		if a.query(r, string(event.Query)) {
			return a.finish(end)
		}
	case *replication.ExecuteLoadQueryEvent:
		a.open.AsText = true
	case *replication.XIDEvent:
		return a.finish(end)
	case *replication.GenericEvent:
		if e.Header.EventType == replication.XA_PREPARE_LOG_EVENT {
			return a.prepare(event.Data, end)
		}
	}
	return nil
}

var xaEnding = regexp.MustCompile(`^XA (COMMIT|ROLLBACK) X'([0-9a-fA-F]*)',X'([0-9a-fA-F]*)'`)

// query reports whether the statement ends the transaction. Servers write the
// statements that control transactions in one spelling, whatever clients sent.
func (a *assembler) query(r ddlReader, text string) (ends bool) {
	t := a.open
	if name, ok := strings.CutPrefix(text, "SAVEPOINT "); ok {
		if a.savepoints == nil {
			a.savepoints = map[string]int64{}
		}
		a.savepoints[savepointName(name)] = t.changes.Size()
	} else if name, ok := strings.CutPrefix(text, "ROLLBACK TO "); ok {
		t.changes.Truncate(min(a.savepoints[savepointName(name)], t.changes.Size()))
	} else if match := xaEnding.FindStringSubmatch(text); match != nil {
		global, _ := hex.DecodeString(match[2])
		branch, _ := hex.DecodeString(match[3])
		t.XID, t.Ending = XID{string(global), string(branch)}, RollBackPrepared
		if match[1] == "COMMIT" {
			t.Ending = CommitPrepared
		}
		return true
	} else {
		return a.plainQuery(r, text)
	}
	return false
}

func savepointName(quoted string) string { return strings.ToLower(strings.Trim(quoted, "`\"")) }

func (a *assembler) plainQuery(r ddlReader, text string) (ends bool) {
	switch {
	case text == "BEGIN" || strings.HasPrefix(text, "XA "):
		a.begun = true
	case text == "ROLLBACK":
		a.open.changes.Truncate(0)
		return true
	case text == "COMMIT":
		return true
	default:
		a.open.note(r, text, a.begun)
		if !a.open.None() {
			clear(a.rows.tables)
		}
		// MySQL logs CREATE TABLE … SELECT in this way, and then its rows.
		a.begun = a.begun || strings.HasSuffix(text, " START TRANSACTION")
	}
	return !a.begun
}

// prepare reads an XA_prepare event, which go-mysql does not: a flag for one
// phase, the format, the lengths of the two names, and the names.
func (a *assembler) prepare(data []byte, end uint32) error {
	const header = 1 + 3*4
	if len(data) < header {
		return errMalformedPrepare
	}
	global, branch := int(binary.LittleEndian.Uint32(data[5:])), int(binary.LittleEndian.Uint32(data[9:]))
	names := data[header:]
	if global+branch > len(names) {
		return errMalformedPrepare
	}
	if onePhase := data[0] != 0; !onePhase {
		a.open.Ending, a.open.XID = Prepare, XID{string(names[:global]), string(names[global:][:branch])}
	}
	return a.finish(end)
}

var errMalformedPrepare = errors.Join(errUnreadable, errors.New("an XA_prepare event is cut short"))
