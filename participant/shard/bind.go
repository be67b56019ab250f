package shard

import (
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/participant/wire"
)

// tableFormat is the version of the tables below. A new one only adds tables, as
// the account need not have the privilege to alter any.
const tableFormat = 2

const createTables = `
CREATE TABLE IF NOT EXISTS ` + events.TableMarkers + ` (
	gtid BIGINT UNSIGNED NOT NULL PRIMARY KEY,
	round INT UNSIGNED NOT NULL,
	undone BOOL NOT NULL DEFAULT FALSE,
	binlog VARBINARY(600)
) ENGINE = InnoDB;
CREATE TABLE IF NOT EXISTS ` + events.TableOutcomes + ` (
	id VARBINARY(128) NOT NULL PRIMARY KEY,
	digest BINARY(16) NOT NULL,
	gtid BIGINT UNSIGNED NOT NULL,
	round INT UNSIGNED NOT NULL,
	intent INT UNSIGNED NOT NULL,
	clock BIGINT NOT NULL,
	error BLOB
) ENGINE = InnoDB;
CREATE TABLE IF NOT EXISTS ` + events.TableRing + ` (
	one TINYINT NOT NULL PRIMARY KEY,
	shards BLOB NOT NULL
) ENGINE = InnoDB;
CREATE TABLE IF NOT EXISTS ` + events.TableTallies + ` (
	epoch BIGINT UNSIGNED NOT NULL,
	slot SMALLINT UNSIGNED NOT NULL,
	number BIGINT UNSIGNED NOT NULL,
	PRIMARY KEY (epoch, slot)
) ENGINE = InnoDB;
CREATE TABLE IF NOT EXISTS ` + events.TableShard + ` (
	one TINYINT NOT NULL PRIMARY KEY,
	cluster VARBINARY(255) NOT NULL,
	shard VARBINARY(255) NOT NULL,
	log_id BIGINT UNSIGNED NOT NULL,
	format INT NOT NULL,
	epoch BIGINT UNSIGNED NOT NULL,
	floor BIGINT UNSIGNED NOT NULL,
	direct BIGINT UNSIGNED NOT NULL
) ENGINE = InnoDB`

// binding is the row that ties a schema to one shard of one log.
type binding struct {
	cluster      events.Name
	shard        string
	log          events.LogID
	format       uint64
	epoch, floor events.Position
	direct       uint64
}

// binding gives nil for a schema that Lockstep has never used.
func (s *Server) binding() (*binding, error) {
	rows, err := s.askAnchor("SELECT cluster, shard, log_id, format, epoch, floor, direct FROM " + events.TableShard)
	if wire.Errno(err) == mysql.ER_NO_SUCH_TABLE {
		return nil, nil
	}
	if len(rows) == 0 {
		return nil, s.needsOwnTables(err)
	}
	row := rows[0]
	return &binding{
		cluster: events.Name(row[0].Text), shard: row[1].Text, log: events.LogID(number(row[2])), format: number(row[3]),
		epoch: events.Position(number(row[4])), floor: events.Position(number(row[5])), direct: number(row[6]),
	}, nil
}

// bind makes the tables of a new schema, and brings those of an earlier format up to date.
func (s *Server) bind() error {
	bound, err := s.binding()
	if err != nil {
		return err
	}
	if bound != nil {
		if err := s.checkBinding(bound); err != nil || bound.format == tableFormat {
			return err
		}
	}
	if err := s.create(); err != nil {
		return err
	}
	bound, err = s.binding()
	if err != nil {
		return err
	}
	return s.checkBinding(bound)
}

// create writes the binding last, so a schema has all the tables of the format that it names.
func (s *Server) create() error {
	_, err := s.askAnchor(fmt.Sprintf(`%s; REPLACE INTO %s VALUES (1, '');
INSERT INTO %s VALUES (1, %s, %s, %d, %d, 0, 0, 0) ON DUPLICATE KEY UPDATE format = GREATEST(format, %[7]d)`,
		createTables, events.TableRing, events.TableShard, quote(string(s.Cluster)), quote(s.Name), uint64(s.Log), tableFormat))
	return s.needsOwnTables(err)
}

// ring gives nil for a shard that vouches for no id.
func (s *Server) ring() (events.Ring, error) {
	rows, err := s.askAnchor("SELECT shards FROM " + events.TableRing)
	if wire.Errno(err) == mysql.ER_NO_SUCH_TABLE || err == nil && len(rows) == 0 {
		return nil, s.create() // it was left out of a backup, and can be collected again
	}
	if err != nil || rows[0][0].Text == "" {
		return nil, err
	}
	return strings.Fields(rows[0][0].Text), nil
}

func (s *Server) needsOwnTables(err error) error {
	schema := "`" + strings.ReplaceAll(s.Schema, "`", "``") + "`"
	return s.needsGrant(err, "SELECT, INSERT, UPDATE, DELETE, CREATE ON "+schema+".*", "keep Lockstep's own tables")
}

func (s *Server) checkBinding(b *binding) error {
	switch {
	case b == nil:
		return fmt.Errorf("table %s was emptied", events.TableShard)
	case b.format > tableFormat:
		return refuse("schema %s has tables of format %d, and this Lockstep knows %d; upgrade it", s.Schema, b.format, tableFormat)
	case b.cluster != s.Cluster:
		return refuse("schema %s belongs to cluster %q, not %q; give each shard a schema of its own", s.Schema, b.cluster, s.Cluster)
	case b.shard != s.Name:
		return refuse("schema %s is shard %q, so it cannot be shard %q too; give each shard a schema of its own", s.Schema, b.shard, s.Name)
	case b.log != s.Log:
		return refuse("schema %s belongs to log %s, but stream %s is log %s: the schema is another cluster's, or the stream was replaced; "+
			"point nats at the schema's own log, or restore that", s.Schema, b.log, s.Cluster.LogStream(), s.Log)
	}
	return nil
}
