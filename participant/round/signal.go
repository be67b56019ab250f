package round

import (
	"strconv"
	"time"

	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
)

// signalled reports whether stored code raised the error that a session has just met.
//
// A trigger or routine can SIGNAL any number, state and text, so the error itself cannot tell.
// But a real deadlock ends the transaction, a real read-only server says that it is one, a
// real outage answers nothing, and the server counts each connection's SIGNAL statements.
// before is that count from before the statement, or else zero.
func signalled(session *shard.Session, err error, before uint64) bool {
	if wire.Errno(err) == 0 {
		return false
	}
	session.Limit(0, time.Time{})
	wasOpen := session.InTransaction()
	lost := session.Ping()
	if lost != nil || wasOpen && !session.InTransaction() {
		return false
	}
	if readOnly, lost := isReadOnly(session); lost != nil || readOnly {
		return false
	}
	count, lost := countSignals(session)
	return lost == nil && count > before
}

func isReadOnly(session *shard.Session) (bool, error) {
	rows, err := session.Rows("SELECT " + sqltext.ReadOnlyServer + " LIMIT 1")
	return err == nil && rows[0][0].Text != "0", err
}

func countSignals(session *shard.Session) (count uint64, err error) {
	rows, err := session.Rows("SHOW SESSION STATUS WHERE Variable_name IN ('Com_signal', 'Com_resignal')")
	for _, row := range rows {
		n, _ := strconv.ParseUint(row[1].Text, 10, 64) // a counter is a whole number
		count += n
	}
	return count, err
}
