package main

import (
	"fmt"
	"net"
	"path/filepath"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/testenv"
)

// devAccount has every privilege on a shard's own server.
type devAccount struct {
	shard string
	dsn   *mysql.Config
	// file is a MySQL option file that has the password, which is never printed.
	file string
}

// optionFilePath gives lockstep.a.cnf for lockstep.yaml and shard a.
func optionFilePath(configPath, shard string) string {
	return strings.TrimSuffix(configPath, filepath.Ext(configPath)) + "." + shard + ".cnf"
}

func devAccounts(cluster *testenv.Cluster, configPath string) (accounts []devAccount, _ error) {
	for _, name := range cluster.Config.ShardNames() {
		shard := cluster.Shard(name)
		dsn, err := mysql.ParseDSN(shard.Server.AdminDSN(shard.Schema))
		if err != nil {
			return nil, fmt.Errorf("the admin account of shard %s: %w", name, err)
		}
		accounts = append(accounts, devAccount{shard: name, dsn: dsn, file: optionFilePath(configPath, name)})
	}
	return accounts, nil
}

// options keeps the schema out of [client], where mysqldump would misread it.
func (a devAccount) options() []byte {
	host, port, _ := net.SplitHostPort(a.dsn.Addr) // the driver has checked it
	return fmt.Appendf(nil, "[client]\nhost=%s\nport=%s\nuser=%s\npassword=%s\n\n[mysql]\ndatabase=%s\n",
		host, port, a.dsn.User, a.dsn.Passwd, a.dsn.DBName)
}

// command does not use --defaults-extra-file, since ~/.my.cnf overrides that, and could lead to another server.
func (a devAccount) command() string { return fmt.Sprintf("mysql --defaults-file=%q", a.file) }
