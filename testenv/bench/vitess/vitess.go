// Package vitess runs Vitess on loopback, as a peer to measure: etcd, a vtgate
// that commits with TWOPC, and for each keyspace one MySQL server and one tablet.
// Vitess is built from its Go module, and is no dependency of this one.
package vitess

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/testenv/child/guard"
	"github.com/lockstep/lockstep/testenv/mysqld"
	"github.com/lockstep/lockstep/testenv/port"
)

const (
	cell      = "local"
	user      = "bench"
	startTime = 3 * time.Minute
	// poolSize replaces Vitess's 16 readers and 20 transactions, behind which clients would queue.
	poolSize = "300"
)

// Cluster is Vitess and its servers.
type Cluster struct {
	// Servers has the server of each keyspace.
	Servers []*mysqld.Server

	keyspaces     []string
	programs, dir string
	etcd, gate    string // addresses
	password      string
	processes     map[string]*guard.Process
	ports         []*port.Port
}

// Start builds Vitess if need be, and starts the MySQL servers. Give each a schema, and then call Serve.
func Start(ctx context.Context, keyspaces []string, progress io.Writer) (*Cluster, error) {
	programs, err := install(ctx, progress)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "lockstep-vitess-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{keyspaces: keyspaces, programs: programs, dir: dir, password: rand.Text(), processes: map[string]*guard.Process{}}
	if err := c.startMySQL(ctx, progress); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// startMySQL gives TWOPC the socket and the semi-sync plugins that it asks for, with no replica to wait for.
func (c *Cluster) startMySQL(ctx context.Context, progress io.Writer) error {
	if err := handOver(c.dir); err != nil {
		return err
	}
	for _, keyspace := range c.keyspaces {
		server, err := mysqld.Start(ctx, mysqld.Options{Progress: progress, Flags: append(mysqld.Tuned(),
			"--socket="+c.socket(keyspace),
			"--plugin-load-add=semisync_source.so",
			"--plugin-load-add=semisync_replica.so",
			"--loose-rpl-semi-sync-source-wait-no-replica=OFF",
		)})
		if err != nil {
			return err
		}
		c.Servers = append(c.Servers, server)
		if server.MariaDB() {
			return errors.New("the server is MariaDB, and Vitess needs MySQL: set LOCKSTEP_MYSQL_VERSION=8.4")
		}
	}
	return nil
}

func (c *Cluster) socket(keyspace string) string { return c.path(keyspace + ".sock") }

// Serve shows each server's schema as its keyspace, and waits until all of them answer.
func (c *Cluster) Serve(ctx context.Context, schema string) error {
	ctx, cancel := context.WithTimeout(ctx, startTime)
	defer cancel()
	if err := c.startTopology(ctx); err != nil {
		return err
	}
	for i := range c.keyspaces {
		if err := c.startTablet(ctx, i, schema); err != nil {
			return err
		}
	}
	for i := range c.keyspaces {
		if err := c.control(ctx, "TabletExternallyReparented", tabletAlias(i)); err != nil {
			return err
		}
	}
	if err := c.startGate(); err != nil {
		return err
	}
	return c.awaitKeyspaces(ctx)
}

func (c *Cluster) startTopology(ctx context.Context) error {
	program, err := findEtcd(ctx)
	if err != nil {
		return err
	}
	ports, err := c.reservePorts(2)
	if err != nil {
		return err
	}
	c.etcd = net.JoinHostPort(loopback, ports[0])
	clients, peers := "http://"+c.etcd, "http://"+net.JoinHostPort(loopback, ports[1])
	err = c.spawn("etcd", program, "--data-dir", c.path("etcd"), "--initial-cluster", "default="+peers,
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers)
	if err != nil {
		return err
	}
	return c.control(ctx, "AddCellInfo", "--root", "/vitess/"+cell, "--server-address", c.etcd, cell)
}

func (c *Cluster) topologyFlags() []string {
	return []string{"--topo-implementation", "etcd2", "--topo-global-server-address", c.etcd, "--topo-global-root", "/vitess/global"}
}

func tabletAlias(i int) string { return fmt.Sprintf("%s-%d", cell, 100+i) }

func (c *Cluster) startTablet(ctx context.Context, i int, schema string) error {
	keyspace := c.keyspaces[i]
	if err := c.control(ctx, "CreateKeyspace", "--durability-policy", "semi_sync", keyspace); err != nil {
		return err
	}
	admin, err := mysql.ParseDSN(c.Servers[i].AdminDSN(""))
	if err != nil {
		return err
	}
	credentials, err := c.writeJSON(keyspace+".json", map[string][]string{admin.User: {admin.Passwd}})
	if err != nil {
		return err
	}
	flags := []string{
		"--tablet-path", tabletAlias(i), "--tablet-hostname", loopback, "--unmanaged",
		"--init-keyspace", keyspace, "--init-shard", "0", "--init-tablet-type", "replica", "--init-db-name-override", schema,
		"--db-socket", c.socket(keyspace), "--db-credentials-file", credentials,
		"--service-map", "grpc-queryservice,grpc-tabletmanager",
		"--queryserver-config-pool-size", poolSize, "--queryserver-config-transaction-cap", poolSize,
	}
	for _, role := range []string{"app", "appdebug", "allprivs", "dba", "filtered", "repl"} {
		flags = append(flags, "--db-"+role+"-user", admin.User)
	}
	return c.startServer("vttablet-"+keyspace, "vttablet", flags...)
}

func (c *Cluster) startGate() error {
	users, err := c.writeJSON("users.json", map[string][]map[string]string{user: {{"Password": c.password}}})
	if err != nil {
		return err
	}
	ports, err := c.reservePorts(1)
	if err != nil {
		return err
	}
	c.gate = net.JoinHostPort(loopback, ports[0])
	return c.startServer("vtgate", "vtgate",
		"--cell", cell, "--cells-to-watch", cell, "--tablet-types-to-wait", "PRIMARY", "--transaction-mode", "TWOPC",
		"--mysql-server-bind-address", loopback, "--mysql-server-port", ports[0], "--mysql-auth-server-static-file", users)
}

func (c *Cluster) awaitKeyspaces(ctx context.Context) error {
	for _, keyspace := range c.keyspaces {
		db, err := sql.Open("mysql", c.DSN(keyspace))
		if err != nil {
			return err
		}
		defer db.Close()
		err = c.await(ctx, "keyspace "+keyspace+" answers", func() error {
			_, err := db.ExecContext(ctx, "SHOW TABLES")
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// DSN reaches the vtgate, with a keyspace as the database.
func (c *Cluster) DSN(keyspace string) string {
	dsn := mysql.NewConfig()
	dsn.User, dsn.Passwd = user, c.password
	dsn.Net, dsn.Addr, dsn.DBName = "tcp", c.gate, keyspace
	return dsn.FormatDSN()
}

// Close stops everything, and removes its files.
func (c *Cluster) Close() (err error) {
	for _, process := range c.processes {
		process.Kill()
	}
	for _, server := range c.Servers {
		err = errors.Join(err, server.Close())
	}
	for _, p := range c.ports {
		p.Release()
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
