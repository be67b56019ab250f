package config

import (
	"cmp"
	"net"
	"strings"
)

// CheckListeners checks the listeners again, for when a flag has moved one.
func (c *Config) CheckListeners() error {
	if err := c.validateListeners(); err != nil {
		return err
	}
	return nil
}

func (c *Config) validateListeners() *Error {
	var embedded *Error
	if c.NATS.Embedded() {
		embedded = validateListener("nats", c.NATS.Listen, c.NATS.TLS, c.NATS.AllowUnencrypted)
	}
	return cmp.Or(embedded,
		validateListener("gateway", c.Gateway.Listen, c.Gateway.TLS, c.Gateway.AllowUnencrypted),
		validateListener("http", c.HTTP.Listen, c.HTTP.TLS, c.HTTP.AllowUnencrypted),
	)
}

func validateListener(key, listen string, t TLS, allowUnencrypted bool) *Error {
	switch {
	case (t.Cert == "") != (t.Key == ""):
		return fault(key+".tls", "needs both cert and key")
	case listen == "":
		return nil
	case !isHostPort(listen):
		return fault(key+".listen", "write it as host:port, such as 127.0.0.1:8080")
	case !isLoopback(listen) && !t.Enabled() && !allowUnencrypted:
		return fault(key+".listen", "%s is beyond loopback, where passwords and data would travel unencrypted: "+
			"under %s, add tls: {cert: FILE, key: FILE}, or accept that with allow_unencrypted: true", listen, key)
	}
	return nil
}

// isLoopback looks no name up, since the answer could change before the listener opens.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
