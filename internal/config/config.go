// Package config reads, checks and writes Lockstep's config file.
package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/events"
)

// Config describes one cluster.
type Config struct {
	Name      events.Name      `yaml:"name,omitempty"`
	Users     map[string]User  `yaml:"users,omitempty"`
	NATS      NATS             `yaml:"nats,omitempty"`
	Shards    map[string]Shard `yaml:"shards,omitempty"`
	Gateway   Gateway          `yaml:"gateway,omitempty"`
	HTTP      HTTP             `yaml:"http,omitempty"`
	Retention Retention        `yaml:"retention,omitempty"`
	Limits    Limits           `yaml:"limits,omitempty"`
}

// User may connect to the embedded NATS server, the gateway and the console.
type User struct {
	Password string `yaml:"password"`
	Admin    bool   `yaml:"admin,omitempty"`
	// Isolation is the level at which the user's gateway sessions start, or empty for the default.
	// Load and Validate give it MySQL's spelling, such as READ-COMMITTED.
	Isolation string `yaml:"isolation,omitempty"`
}

// NATS describes the embedded server or, if URL is set, the user's own.
type NATS struct {
	Listen string `yaml:"listen,omitempty"`
	Store  string `yaml:"store,omitempty"`
	TLS    TLS    `yaml:"tls,omitempty"`
	// AllowUnencrypted lets it listen beyond loopback without TLS.
	AllowUnencrypted bool `yaml:"allow_unencrypted,omitempty"`

	// URL is one URL, or several with commas between them.
	URL      string   `yaml:"url,omitempty"`
	Monitor  []string `yaml:"monitor,omitempty"`
	Replicas int      `yaml:"replicas,omitempty"`
	// MaxLogBytes limits the log's size; 0 leaves that to JetStream.
	MaxLogBytes int64 `yaml:"max_log_size,omitempty"`

	// These are named after the flags of the nats CLI.
	User     string `yaml:"user,omitempty"`
	Password string `yaml:"password,omitempty"`
	Token    string `yaml:"token,omitempty"`
	Creds    string `yaml:"creds,omitempty"`
	NKey     string `yaml:"nkey,omitempty"`
	TLSCert  string `yaml:"tlscert,omitempty"`
	TLSKey   string `yaml:"tlskey,omitempty"`
	TLSCA    string `yaml:"tlsca,omitempty"`
}

// Embedded reports whether Lockstep runs the NATS server itself.
func (n *NATS) Embedded() bool { return n.URL == "" }

// Shard is one MySQL schema.
type Shard struct {
	DSN string `yaml:"dsn"`
	// SoleWriter states that only Lockstep writes to the schema.
	SoleWriter bool `yaml:"sole_writer,omitempty"`
	// Failover lists, as host:port, other servers that may become the primary.
	Failover []string `yaml:"failover,omitempty"`
	// MaxConnections, if set, replaces the shard's part of what its server allows.
	MaxConnections int `yaml:"max_connections,omitempty"`
}

// The bounds on a shard's budget of connections. The least has one or two for each kind of
// work. The most leaves room, among the 1,024 that a fence looks for, for some that are dying.
const (
	MinConnections = 10
	MaxConnections = 1000
)

// The driver panics on this parameter.
var strictParameter = regexp.MustCompile(`[?&]strict=[^/]*$`)

// MySQL parses the DSN, which must name a schema.
func (s Shard) MySQL() (*mysql.Config, error) {
	const form = "write it as user:password@tcp(host:3306)/schema"
	if strictParameter.MatchString(s.DSN) {
		return nil, errors.New("the DSN has the parameter strict, which the driver has dropped: remove it")
	}
	parsed, err := mysql.ParseDSN(s.DSN)
	switch {
	case err != nil, !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, parsed.Net), strings.HasPrefix(s.DSN, "mysql://"):
		// The driver's own message can quote a part of the password.
		return nil, errors.New("the DSN or one of its parameters is malformed: " + form)
	case parsed.DBName == "":
		return nil, errors.New("the DSN names no schema: " + form)
	}
	return parsed, nil
}

// HTTP is the listener for the console, metrics and health checks; it is off if Listen is empty.
type HTTP struct {
	Listen string `yaml:"listen,omitempty"`
	TLS    TLS    `yaml:"tls,omitempty"`
	// AllowUnencrypted lets it listen beyond loopback without TLS.
	AllowUnencrypted bool `yaml:"allow_unencrypted,omitempty"`
}

// Gateway is the listener for MySQL clients.
type Gateway struct {
	Listen string `yaml:"listen,omitempty"`
	TLS    TLS    `yaml:"tls,omitempty"`
	// IdleTime is how long a client may hold locks while it neither sends nor reads.
	IdleTime       time.Duration `yaml:"idle_time,omitempty"`
	MaxConnections int           `yaml:"max_connections,omitempty"`
	// AllowUnencrypted lets it listen beyond loopback without TLS.
	AllowUnencrypted bool `yaml:"allow_unencrypted,omitempty"`
}

// TLS names a listener's PEM files. The zero value is no TLS.
type TLS struct {
	Cert string `yaml:"cert,omitempty"`
	Key  string `yaml:"key,omitempty"`
}

// Enabled reports whether the listener uses TLS.
func (t TLS) Enabled() bool { return t != TLS{} }

// Load reads the files of a listener whose TLS is enabled.
func (t TLS) Load() (*tls.Config, error) {
	pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		return nil, fmt.Errorf("load the certificate %s and its key: %w", t.Cert, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// Retention says how long finished work is remembered.
type Retention struct {
	Log      time.Duration `yaml:"log,omitempty"`
	Outcomes time.Duration `yaml:"outcomes,omitempty"`
}

// Limits bounds what one intent may use.
type Limits struct {
	IntentTime time.Duration `yaml:"intent_time,omitempty"`
}

// Default returns a config with every default filled in, and no users or shards yet.
func Default() *Config {
	c := &Config{Users: map[string]User{}, Shards: map[string]Shard{}}
	c.fillDefaults()
	return c
}

func (c *Config) fillDefaults() {
	c.Name = cmp.Or(c.Name, events.DefaultName)
	if c.NATS.Embedded() {
		c.NATS.Listen = cmp.Or(c.NATS.Listen, "127.0.0.1:4222")
		c.NATS.Store = cmp.Or(c.NATS.Store, "./lockstep-data")
	}
	c.NATS.Replicas = cmp.Or(c.NATS.Replicas, 1)
	c.Gateway.IdleTime = cmp.Or(c.Gateway.IdleTime, 30*time.Second)
	c.Gateway.MaxConnections = cmp.Or(c.Gateway.MaxConnections, 10_000)
	c.Retention.Log = cmp.Or(c.Retention.Log, 24*time.Hour)
	c.Retention.Outcomes = cmp.Or(c.Retention.Outcomes, 168*time.Hour)
	c.Limits.IntentTime = cmp.Or(c.Limits.IntentTime, 30*time.Second)
}

// ShardNames lists the shards, sorted.
func (c *Config) ShardNames() []string { return slices.Sorted(maps.Keys(c.Shards)) }

// UserNames lists the users, sorted.
func (c *Config) UserNames() []string { return slices.Sorted(maps.Keys(c.Users)) }
