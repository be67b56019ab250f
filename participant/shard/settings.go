package shard

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/sqltext"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/wire"
)

// minPacket holds the largest intent, with its binary arguments spelled out.
const minPacket = 4 << 20

var accessErrors = []uint16{
	mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR, mysql.ER_BAD_DB_ERROR,
	mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR,
}

var (
	errReadOnly = errors.New("the server is read-only")
	errReplica  = errors.New("the server is a replica")
)

// Settings are what a server said of itself when it was found.
type Settings struct {
	// Schema is folded as NameCase says.
	Schema   string
	NameCase sqltext.NameCase
	MariaDB  bool
	// SQLMode and TimeZone are those of every session.
	SQLMode, TimeZone string
	// Unusual has their other variables that a result may depend on, unless those have their standard values.
	Unusual []events.Setting
	// ZoneTables says that the server's time zone tables are loaded.
	ZoneTables bool
	// XA says that the account can recover prepared transactions.
	XA bool
	// TemporaryInXA says that an XA branch may use temporary tables, and attaches that each session must ask for that.
	TemporaryInXA bool
	attaches      bool

	// base has the value that each variable has while no client's is set, unless that is DEFAULT.
	base          map[string]string
	variables     []events.Setting
	system        *zone
	serverSQLMode string
	account       string
	id            uint64
}

func (s *Server) readSettings() error {
	rows, err := s.askAnchor("SELECT DATABASE(), VERSION(), @@sql_mode, @@time_zone, CURRENT_USER(), CONNECTION_ID(), " +
		"@@server_id, @@lower_case_table_names")
	if err != nil {
		return err
	}
	row := rows[0]
	at := strings.LastIndexByte(row[4].Text, '@')
	nameCase := sqltext.NameCaseOf(row[7].Text)
	s.Settings = Settings{
		Schema: nameCase.Fold(row[0].Text), NameCase: nameCase, MariaDB: strings.Contains(row[1].Text, "MariaDB"),
		SQLMode: catalog.SessionSQLMode(row[2].Text), TimeZone: row[3].Text, serverSQLMode: row[2].Text,
		account: quote(row[4].Text[:at]) + "@" + quote(row[4].Text[at+1:]), id: number(row[6]),
	}
	s.anchor.ID = number(row[5])
	sum := sha256.Sum256([]byte(s.Schema))
	s.label = fmt.Sprintf("lockstep.%x.", sum[:8])
	_, err = s.askAnchor(s.setup(Chores))
	return err
}

// checkPrimary refuses a replica. Where there is a choice of servers, a writable
// one that still replicates is not yet promoted.
func (s *Server) checkPrimary() error {
	rows, err := s.askAnchor("SELECT " + sqltext.ReadOnlyServer)
	if err != nil {
		return err
	}
	if rows[0][0].Text != "0" {
		return errReadOnly
	}
	if s.Addr == s.dsn.Addr {
		return nil
	}
	query := "SELECT 1 FROM performance_schema.replication_applier_status WHERE SERVICE_STATE = 'ON'"
	if s.MariaDB {
		query = "SELECT 1 FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = 'SLAVES_RUNNING' AND VARIABLE_VALUE > 0"
	}
	if rows, err = s.askAnchor(query); len(rows) > 0 {
		return errReplica
	}
	return s.needsGrant(err, "SELECT ON performance_schema.*", "tell a replica from a primary")
}

// checkDurable runs all through a tenure, as these settings can change at any time.
func (s *Server) checkDurable() error {
	rows, err := s.askAnchor(durableQuery)
	if err != nil {
		return err
	}
	if rows[0][0].Text != "0" {
		return errReadOnly
	}
	return errors.Join(append(s.unfit(rows[0]), s.checkZones())...)
}

const durableQuery = "SELECT " + sqltext.ReadOnlyServer +
	", @@innodb_flush_log_at_trx_commit, @@log_bin, @@sync_binlog, @@global.max_allowed_packet"

func (s *Server) unfit(row []events.Value) (refusals []error) {
	if row[1].Text != "1" && row[1].Text != "3" {
		refusals = append(refusals, s.needsSetting("innodb_flush_log_at_trx_commit", row[1], 1, "a crash could lose commits"))
	}
	if row[2].Text != "0" && row[3].Text != "1" {
		refusals = append(refusals, s.needsSetting("sync_binlog", row[3], 1, "a crash could lose commits"))
	}
	if number(row[4]) < minPacket {
		refusals = append(refusals, s.needsSetting("max_allowed_packet", row[4], minPacket, "a large intent would not fit"))
	}
	return refusals
}

func (s *Server) checkSettings() error {
	if err := s.checkDurable(); err != nil {
		return err
	}
	if err := s.checkXA(); err != nil || s.XA || s.Config.SoleWriter {
		return err
	}
	return s.refuseWithout("XA_RECOVER_ADMIN ON *.*", "list prepared transactions after a crash, as it must without sole_writer")
}

func (s *Server) checkXA() error {
	_, err := s.askAnchor("XA RECOVER")
	if s.XA = err == nil; wire.Errno(err) == mysql.ER_XAER_RMERR {
		return nil
	}
	return err
}

// attachXA keeps a prepared branch with its connection, as MySQL did before 8.0.29 and MariaDB does.
const attachXA = "xa_detach_on_prepare = OFF"

func (s *Server) checkTemporary() error {
	rows, err := s.askAnchor("SHOW VARIABLES WHERE Variable_name = 'xa_detach_on_prepare' AND Value = 'ON'")
	if s.TemporaryInXA = len(rows) == 0; s.TemporaryInXA {
		return err
	}
	_, err = s.askAnchor("SET " + attachXA)
	s.TemporaryInXA, s.attaches = err == nil, err == nil
	if denied(err) {
		return nil
	}
	return err
}

func (s *Server) needsSetting(name string, found events.Value, needed int, risk string) error {
	fix := fmt.Sprintf("SET PERSIST %s = %d", name, needed)
	if s.MariaDB {
		fix = fmt.Sprintf("SET GLOBAL %s = %d, and the same in the server's config file", name, needed)
	}
	return refuse("%s is %s and must be %d, or %s; fix: %s", name, found.Text, needed, risk, fix)
}

// needsGrant turns a denial into a refusal that names the fix.
func (s *Server) needsGrant(err error, grant, purpose string) error {
	if denied(err) {
		return s.refuseWithout(grant, purpose)
	}
	return err
}

func (s *Server) refuseWithout(grant, purpose string) error {
	return refuse("the account may not %s; fix: GRANT %s TO %s", purpose, grant, s.account)
}

// number reads a cell that the query makes a whole number, or NULL as 0.
func number(v events.Value) uint64 {
	n, _ := strconv.ParseUint(v.Text, 10, 64)
	return n
}
