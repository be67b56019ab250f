package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Error is a fault in a config. It never quotes a value that could be a password.
type Error struct {
	File string // empty for a config built in code
	Line int    // 0 if no line is at fault
	Key  string // such as shards.a.dsn
	Hint string // what is wrong, and the fix
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	return strings.Join(slices.DeleteFunc([]string{place, e.Key, e.Hint}, func(s string) bool { return s == "" }), ": ")
}

func fault(key, format string, args ...any) *Error {
	return &Error{Key: key, Hint: fmt.Sprintf(format, args...)}
}

// Names become tokens of NATS subjects and parts of stream names.
var safeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

const nameHint = "a name is 1 to 64 letters, digits, _ or -, and starts with a letter or a digit"

// CheckName says why a name will not do for a shard.
func CheckName(name string) error {
	if !safeName.MatchString(name) {
		return errors.New(nameHint)
	}
	return nil
}

// minLogBytes leaves room for several messages of the largest size.
const minLogBytes = 16 << 20

// Validate fills in the defaults of unset fields, then checks the config.
func (c *Config) Validate() error {
	if err := c.validate(); err != nil {
		return err
	}
	return nil
}

func (c *Config) validate() *Error {
	c.fillDefaults()
	if !safeName.MatchString(string(c.Name)) {
		return fault("name", nameHint)
	}
	return cmp.Or(
		c.NATS.validate(),
		c.validateShards(),
		c.validateUsers(),
		c.validateListeners(),
		require(c.Gateway.IdleTime > 0, "gateway.idle_time", durationHint),
		require(c.Gateway.MaxConnections > 0, "gateway.max_connections", "must be 1 or more"),
		require(c.Retention.Log > 0, "retention.log", durationHint),
		require(c.Retention.Outcomes > 0, "retention.outcomes", durationHint),
		require(c.Limits.IntentTime > 0, "limits.intent_time", durationHint),
	)
}

func require(ok bool, key, hint string) *Error {
	if ok {
		return nil
	}
	return &Error{Key: key, Hint: hint}
}

func (c *Config) validateUsers() *Error {
	for _, name := range c.UserNames() {
		if name == "" {
			return fault("users", "a user needs a name")
		}
		user := c.Users[name]
		if user.Password == "" {
			return fault("users."+name+".password", "every user needs a password; put it in quotes if it starts with a symbol")
		}
		level, ok := isolationLevel(user.Isolation)
		if !ok {
			return fault("users."+name+".isolation", isolationHint)
		}
		if level != user.Isolation {
			user.Isolation = level
			c.Users[name] = user
		}
	}
	return require(len(c.Users) > 0 || !c.NATS.Embedded(), "users",
		`the embedded NATS server needs a user: add users: {app: {password: "${APP_PASSWORD}"}}`)
}

func (c *Config) validateShards() *Error {
	// No role starts on a url without a monitor, so such a config is a client's.
	clientOnly := !c.NATS.Embedded() && len(c.NATS.Monitor) == 0
	if len(c.Shards) == 0 && !clientOnly {
		return fault("shards", `there are none: add shards: {a: {dsn: "user:password@tcp(host:3306)/schema"}}`)
	}
	owners := map[[2]string]string{}
	for _, name := range c.ShardNames() {
		key, shard := "shards."+name, c.Shards[name]
		if !safeName.MatchString(name) {
			return fault(key, nameHint)
		}
		dsn, err := shard.MySQL()
		if err != nil {
			return fault(key+".dsn", "%v", err)
		}
		schema := [2]string{dsn.Addr, dsn.DBName}
		if owner, taken := owners[schema]; taken {
			return fault(key+".dsn", "shard %s has the same server and schema: give each shard its own schema", owner)
		}
		owners[schema] = name
		if !all(shard.Failover, isHostPort) {
			return fault(key+".failover", "write each server as host:port")
		}
		if n := shard.MaxConnections; n != 0 && (n < MinConnections || n > MaxConnections) {
			return fault(key+".max_connections", "must be %d to %d, or left out to follow the server's limit", MinConnections, MaxConnections)
		}
	}
	return nil
}

func (n *NATS) validate() *Error {
	common := cmp.Or(
		require(n.MaxLogBytes == 0 || n.MaxLogBytes >= minLogBytes, "nats.max_log_size", "must be at least 16MiB, or 0 for no limit"),
		require((n.TLSCert == "") == (n.TLSKey == ""), "nats.tlscert", "tlscert and tlskey go together"),
	)
	if n.Embedded() {
		return cmp.Or(common,
			require(n.Replicas == 1, "nats.replicas", "the embedded server keeps one copy: for more, set url to your own NATS cluster"),
			require(len(n.Monitor) == 0, "nats.monitor", "is for your own NATS server: set url too, or remove it"),
			require(n.User+n.Password+n.Token+n.Creds+n.NKey == "", "nats",
				"credentials here are for your own NATS server: set url too, or list the embedded server's users under users"),
		)
	}
	return cmp.Or(common,
		require(all(strings.Split(n.URL, ","), isNATSURL), "nats.url",
			"write it as nats://host:4222, with commas between several; a password with symbols goes in nats.password"),
		require(all(n.Monitor, isMonitorURL), "nats.monitor", "write each as http://host:8222"),
		require(1 <= n.Replicas && n.Replicas <= 5, "nats.replicas", "must be 1 to 5"),
	)
}

func all(list []string, ok func(string) bool) bool {
	return !slices.ContainsFunc(list, func(s string) bool { return !ok(s) })
}

func isHostPort(address string) bool {
	_, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil
}

func isNATSURL(text string) bool {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "nats://" + text
	}
	return isURL(text, "nats", "tls", "ws", "wss")
}

func isMonitorURL(text string) bool { return isURL(text, "http", "https") }

func isURL(text string, schemes ...string) bool {
	u, err := url.Parse(text)
	// An @ after the host means that a symbol in the password cut the URL short.
	return err == nil && u.Hostname() != "" && slices.Contains(schemes, u.Scheme) && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@")
}
