package mysqld

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"math"
	mathrand "math/rand/v2"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/internal/grants"
)

const (
	ordinaryUser    = "lockstep"
	ordinaryAccount = "'" + ordinaryUser + "'@'%'"
	adminUser       = "root"
)

// identity is what tells one server from another, and is kept with its data.
// Passwords are random, since any local user can reach a loopback port.
type identity struct {
	ServerID      uint32 `json:"server_id"`
	MariaDB       bool   `json:"mariadb"`
	Password      string `json:"password"`
	AdminPassword string `json:"admin_password"`
}

func newIdentity() identity {
	return identity{ServerID: 1 + mathrand.Uint32N(math.MaxInt32), Password: rand.Text(), AdminPassword: rand.Text()}
}

// accountsSQL runs at a server's first start, and again if that was cut short.
func (id identity) accountsSQL() string {
	return fmt.Sprintf(`SET sql_log_bin = 0;
DROP USER IF EXISTS '%[1]s'@'127.0.0.1', '%[1]s'@'::1';
ALTER USER '%[1]s'@'localhost' IDENTIFIED BY '%[2]s';
CREATE USER IF NOT EXISTS '%[1]s'@'%%' IDENTIFIED BY '%[2]s';
GRANT ALL ON *.* TO '%[1]s'@'%%' WITH GRANT OPTION;
CREATE USER IF NOT EXISTS '%[3]s'@'%%' IDENTIFIED BY '%[4]s';
%[5]s`, adminUser, id.AdminPassword, ordinaryUser, id.Password, grants.Script(grants.OnServer(grants.Use{MariaDB: id.MariaDB}), ordinaryAccount))
}

// DSN returns a go-sql-driver/mysql DSN for the account 'lockstep'@'%'. It has
// just the grants that `lockstep doctor` prints, for the schemas made by CreateSchema.
func (s *Server) DSN(schema string) string {
	return s.config(ordinaryUser, s.identity.Password, schema).FormatDSN()
}

// AdminDSN is like DSN, for an account with every privilege.
func (s *Server) AdminDSN(schema string) string {
	return s.config(adminUser, s.identity.AdminPassword, schema).FormatDSN()
}

func (s *Server) config(user, password, schema string) *mysql.Config {
	config := mysql.NewConfig()
	config.User, config.Passwd = user, password
	config.Net, config.Addr, config.DBName = "tcp", s.Addr(), schema
	return config
}

// OpenAdmin is like Admin, with a default schema. The caller closes it.
func (s *Server) OpenAdmin(schema string) (*sql.DB, error) {
	config := s.config(adminUser, s.identity.AdminPassword, schema)
	config.MultiStatements = true
	config.Logger = &mysql.NopLogger{} // Broken connections are expected here.
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
