package testenv

import "github.com/go-sql-driver/mysql"

// GatewayDSN reaches the gateway as AppUser, with a shard as the database, or none for "". It needs Options.Gateway.
func (c *Cluster) GatewayDSN(shard string) string {
	dsn := mysql.NewConfig()
	dsn.User, dsn.Passwd = AppUser, c.Config.Users[AppUser].Password
	dsn.Net, dsn.Addr, dsn.DBName = "tcp", c.Config.Gateway.Listen, shard
	return dsn.FormatDSN()
}
