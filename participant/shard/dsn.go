package shard

import (
	"net"

	driver "github.com/go-sql-driver/mysql"
)

// DSN reaches this server, which may be one of the shard's failover hosts.
func (s *Server) DSN() *driver.Config {
	dsn := s.dsn.Clone()
	if dsn.Addr = s.Addr; dsn.TLS != nil && s.Addr != s.dsn.Addr {
		dsn.TLS.ServerName, _, _ = net.SplitHostPort(s.Addr)
	}
	return dsn
}
