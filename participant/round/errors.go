package round

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/wire"
)

var (
	errBusy       = errors.New("the shard is busy")
	errOversize   = errors.New("the results do not fit in a vote")
	errMiscount   = errors.New("a fused statement did not match one row for each of its tasks")
	errSluggish   = errors.New("a statement is slow each time")
	errSeveral    = errors.New("the server read one statement as several")
	errRolledBack = errors.New("the server rolled the transaction back")
)

// Errors that the library has no name for.
const (
	errReadOnlyMode     = 1836
	errConnectionKilled = 1927 // MariaDB
	errStatementTimeout = 1969 // MariaDB
	errQueryTimeout     = 3024
	errForcedRollback   = 3101
	errSessionKilled    = 3169
	errCapacityExceeded = 3170
	errLockNoWait       = 3572
	errDiskFullNoWait   = 3675
	errIdleTimeout      = 4031
)

// storage errors come from a server that is out of room or whose disk fails, but also from
// a statement that asks too much of a sound one. Only trying for a while tells which.
var storage = []uint16{
	mysql.ER_DISK_FULL, mysql.ER_RECORD_FILE_FULL, mysql.ER_ERROR_ON_WRITE, mysql.ER_GET_ERRNO, errDiskFullNoWait,
	mysql.ER_MAX_PREPARED_STMT_COUNT_REACHED,
}

// passing errors say nothing of the statement that met them, unless its stored code signalled them.
var passing = append([]uint16{
	mysql.ER_LOCK_DEADLOCK, mysql.ER_QUERY_INTERRUPTED, mysql.ER_SERVER_SHUTDOWN, mysql.ER_FILSORT_ABORT,
	mysql.ER_OPTION_PREVENTS_STATEMENT, mysql.ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION, mysql.ER_OPEN_AS_READONLY,
	mysql.ER_CHECKREAD, mysql.ER_CON_COUNT_ERROR,
	mysql.ER_TABLE_DEF_CHANGED, mysql.ER_NEED_REPREPARE, mysql.ER_TOO_MANY_CONCURRENT_TRXS, mysql.ER_CANT_CREATE_THREAD,
	mysql.ER_XAER_RMFAIL, mysql.ER_XAER_DUPID, mysql.ER_XA_RBROLLBACK, mysql.ER_XA_RBTIMEOUT, mysql.ER_XA_RBDEADLOCK,
	mysql.ER_NET_READ_ERROR, mysql.ER_NET_READ_INTERRUPTED, mysql.ER_NET_ERROR_ON_WRITE, mysql.ER_NET_WRITE_INTERRUPTED,
	errReadOnlyMode, errConnectionKilled, errForcedRollback, errSessionKilled, errIdleTimeout,
}, storage...)

// crowding errors may be a neighbour's doing. They are an outcome only for an intent that ran alone.
var crowding = []uint16{
	mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_TABLE_FULL, mysql.ER_TRANS_CACHE_FULL, mysql.ER_NET_PACKET_TOO_LARGE,
	mysql.ER_OUTOFMEMORY, mysql.ER_OUT_OF_SORTMEMORY, mysql.ER_OUT_OF_RESOURCES,
	errStatementTimeout, errQueryTimeout, errCapacityExceeded, errLockNoWait,
}

// circumstantial reports whether an error may follow from the server's load or room, and so proves nothing in a replay.
func circumstantial(errno uint16) bool {
	return slices.Contains(storage, errno) || slices.Contains(crowding, errno)
}

// lasting reports whether the server would refuse the same work again.
func lasting(err error) bool {
	errno := wire.Errno(err)
	_, own := errors.AsType[ownSignal](err)
	return own || scratchFull(err) || errno != 0 && !slices.Contains(passing, errno)
}

// ownFault reports whether an error follows from the statement and the rows alone.
func ownFault(err error) bool {
	return lasting(err) && !slices.Contains(crowding, wire.Errno(err)) && !scratchFull(err)
}

// scratchFull reports whether a statement has outgrown the room for the server's own
// temporary tables. That counts as crowding, though a full disk gives the same number.
func scratchFull(err error) bool {
	return wire.Errno(err) == mysql.ER_RECORD_FILE_FULL &&
		(strings.Contains(err.Error(), "#sql") || strings.Contains(err.Error(), "(temporary)"))
}

// Incurable gives the answer for an error that has ended an interactive transaction,
// if that would meet it again. It gives nil if another try may pass.
func Incurable(err error) *events.Condition {
	switch {
	case errors.Is(err, errSeveral):
	case !lasting(err), wire.Errno(err) == mysql.ER_LOCK_WAIT_TIMEOUT:
		return nil
	}
	why := refusal(err)
	why.Message += "; the transaction was rolled back"
	return why
}

func sqlFailure(err error) *events.Error {
	refusal, _ := errors.AsType[*mysql.MyError](err)
	return &events.Error{Code: events.CodeSQL, MySQLErrno: refusal.Code, Message: refusal.Message}
}
