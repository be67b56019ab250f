package shard

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/timing"
)

// innoTrx is one of InnoDB's open transactions.
type innoTrx struct {
	// id is 0 on MariaDB until it writes, and connection for a prepared XA branch that has lost its own.
	id, connection uint64
	// locksRows says that it may hold a row lock.
	locksRows bool
	// wants is set if it waits.
	wants *wanted
	// at is set if this was read earlier than the rest.
	at time.Time
}

// wanted is a lock that a transaction waits for. What is not known is zero.
type wanted struct {
	queue
	schema, table string
	// writer is the transaction that last changed the row. If that is still open, it holds the lock.
	writer uint64
}

// queue is equal for transactions that wait for the same holders.
type queue struct {
	// place is a row, as space:page:heap, or else a table.
	place, mode string
}

// inserts reports whether the wait is for the gap before the row, which the row's writer need not hold.
func (q queue) inserts() bool { return strings.Contains(q.mode, "insert intention") }

// firstReaderID is where the ids begin that MySQL shows for transactions that have only read.
const firstReaderID = 1 << 48

// reader reports whether it has never asked for more than a shared lock.
func (t *innoTrx) reader() bool { return t.id >= firstReaderID }

// census lists InnoDB's transactions. It reads the monitor's text, which needs no performance_schema,
// is never stale, and has one entry a transaction. But that is cut at 1 MiB, and MySQL's lacks
// the readers. INNODB_TRX, which tells less and later, makes up for the first, and if asked for the second.
func (w *WaitWatcher) census(ctx context.Context, withReaders bool) ([]innoTrx, error) {
	rows, err := w.Server.chore(ctx, "SHOW ENGINE INNODB STATUS")
	if err != nil {
		return nil, err
	}
	var text string
	if len(rows) > 0 {
		text = rows[0][len(rows[0])-1].Text
	}
	all, whole := parseMonitor(text)
	if whole && (w.Server.MariaDB || !withReaders) {
		return all, nil
	}
	rows, err = w.transactions.read(ctx, w.Server, `SELECT trx_id, trx_mysql_thread_id, COALESCE(trx_requested_lock_id, '')
FROM information_schema.INNODB_TRX`)
	listed := make(map[uint64]bool, len(all))
	for _, trx := range all {
		listed[trx.connection] = true
	}
	for _, row := range rows {
		trx := innoTrx{id: number(row[0]), connection: number(row[1]), locksRows: true, at: w.transactions.at}
		if row[2].Text != "" {
			trx.wants = &wanted{place: w.Server.placeOf(row[2].Text)}
		}
		if (trx.reader() || !whole) && (trx.connection == 0 || !listed[trx.connection]) {
			all = append(all, trx)
		}
	}
	return all, err
}

// cachedTable is the last answer from one of those tables.
type cachedTable struct {
	rows [][]events.Value
	at   time.Time
	// missedAt is when it was first wanted since, outside a window.
	missedAt time.Time
}

// read asks the server if a window is open, and waits for the next if it has missed one. Otherwise
// it gives the last answer, or nothing if that is long out of date.
func (c *cachedTable) read(ctx context.Context, s *Server, query string) (_ [][]events.Value, err error) {
	now := time.Now()
	start := now.Truncate(timing.CachePeriod)
	if now.Sub(c.at) > timing.Silence {
		c.rows = nil
	}
	switch {
	case c.at.Truncate(timing.CachePeriod).Equal(start):
		return c.rows, nil
	case now.Sub(start) < timing.CacheWindow:
	case c.missedAt.IsZero() || c.missedAt.Truncate(timing.CachePeriod).Equal(start):
		c.missedAt = cmp.Or(c.missedAt, now)
		return c.rows, nil
	default:
		time.Sleep(timing.CachePeriod - now.Sub(start))
	}
	c.at, c.missedAt = time.Now(), time.Time{}
	c.rows, err = s.chore(ctx, query)
	return c.rows, err
}

// placeOf finds the row in a lock's id. That ends with space:page:heap, and on MySQL with one more number.
func (s *Server) placeOf(lock string) string {
	parts := strings.Split(lock, ":")
	if !s.MariaDB {
		parts = parts[:len(parts)-1]
	}
	return strings.Join(parts[max(len(parts)-3, 0):], ":")
}

// parseMonitor reads the list of transactions, and reports whether none was cut out.
// A statement's text can pass for an entry. That can cost somebody a retry, and no more.
func parseMonitor(text string) (all []innoTrx, whole bool) {
	entries := strings.Split(text, "\n---TRANSACTION ")
	for _, entry := range entries[1:] {
		if trx, open := parseEntry(entry); open {
			all = append(all, trx)
		}
	}
	return all, strings.Contains(text, "END OF INNODB MONITOR OUTPUT") && !strings.Contains(entries[0], "... truncated...")
}

func parseEntry(entry string) (trx innoTrx, open bool) {
	head, rest, _ := strings.Cut(entry, "\n")
	if !strings.Contains(head, ", ACTIVE") {
		return trx, false
	}
	trx.id = leadingNumber(head)
	for line := range strings.Lines(rest) {
		if strings.Contains(line, " lock struct(s), ") {
			trx.locksRows = !strings.Contains(line, ", 0 row lock(s)")
		}
		if strings.HasPrefix(line, "LOCK WAIT ") {
			trx.wants = parseWanted(rest)
		}
		if _, id, found := strings.Cut(line, " thread id "); found {
			trx.connection = leadingNumber(id)
			break // the statement follows
		}
	}
	return trx, true
}

func parseWanted(entry string) *wanted {
	_, lock, _ := strings.CutLast(entry, " FOR THIS LOCK TO BE GRANTED:\n")
	lock, _, _ = strings.Cut(lock, "\n------------------\n")
	head, record, _ := strings.Cut(lock, "\n")
	w := new(wanted)
	space, name, _ := strings.Cut(head, " table `")
	w.schema, name = cutName(name)
	w.table, name = cutName(strings.TrimPrefix(name, ".`"))
	_, w.mode, _ = strings.CutLast(name, "mode ")
	space, isRow := strings.CutPrefix(space, "RECORD LOCKS space id ")
	if !isRow {
		w.place = w.schema + "." + w.table
		return w
	}
	_, page, _ := strings.Cut(space, " page no ")
	heap := strings.TrimPrefix(record, "Record lock, heap no ")
	w.place = fmt.Sprintf("%d:%d:%d", leadingNumber(space), leadingNumber(page), leadingNumber(heap))
	w.writer = writerOf(record)
	return w
}

// cutName reads a quoted name from after its first backtick.
func cutName(text string) (name, rest string) {
	name, rest, _ = strings.Cut(text, "`")
	for strings.HasPrefix(rest, "`") {
		var more string
		more, rest, _ = strings.Cut(rest[1:], "`")
		name += "`" + more
	}
	return name, rest
}

// writerOf finds DB_TRX_ID in the dump of a clustered record: six bytes, before the seven of DB_ROLL_PTR.
func writerOf(record string) (id uint64) {
	var last string
	for line := range strings.Lines(record) {
		_, field, _ := strings.Cut(line, ": ")
		if hex, found := strings.CutPrefix(last, "len 6; hex "); found && strings.HasPrefix(field, "len 7; ") {
			hex, _, _ = strings.Cut(hex, ";")
			id, _ = strconv.ParseUint(hex, 16, 64) // 0 is nobody
			return id
		}
		last = field
	}
	return 0
}

func leadingNumber(text string) uint64 {
	digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
	n, _ := strconv.ParseUint(text[:digits], 10, 64) // 0 if there is none
	return n
}
