package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/config"
)

const (
	users  = "users: {app: {password: s3cret}}\n"
	shards = "shards: {a: {dsn: \"u:s3cret@tcp(127.0.0.1:3306)/bank\"}}\n"
)

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "lockstep.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestPath(t *testing.T) {
	t.Setenv("LOCKSTEP_CONFIG", "")
	require.Equal(t, "lockstep.yaml", config.Path(""))
	t.Setenv("LOCKSTEP_CONFIG", "env.yaml")
	require.Equal(t, "env.yaml", config.Path(""))
	require.Equal(t, "flag.yaml", config.Path("flag.yaml"))
}

func TestDefaults(t *testing.T) {
	path := save(t, users+shards)
	c, err := config.Load(path)
	require.NoError(t, err)
	want := config.Default()
	want.Users, want.Shards = c.Users, c.Shards
	want.NATS.Store = filepath.Join(filepath.Dir(path), "lockstep-data")
	require.Equal(t, want, c)
	require.Equal(t, "127.0.0.1:4222", c.NATS.Listen)
}

func TestLoadAsPeopleSaveIt(t *testing.T) {
	const password = `p$a@s#s: "w'o/r${D}(`
	t.Setenv("PASSWORD", password)
	t.Setenv("SOLE", "true")
	text := `---
name: bank

users:
  ops: {password: "${PASSWORD}", admin: yes}
  app: {password: 007}
nats:
  url: nats://127.0.0.1:4222, tls://127.0.0.1:4223
  monitor: http://127.0.0.1:8222
  replicas: 3
  max_log_size: 10GiB
shards:
  b: &shard
    dsn: lockstep:${PASSWORD}@tcp(127.0.0.1:3307)/bank # a comment
    sole_writer: ${SOLE}
  a:
    <<: *shard
    dsn: lockstep:pa$$word$${x}@tcp(127.0.0.1:3306)/bank
    failover: [127.0.0.1:3308]
http:
retention: {log: 1h30m}
limits: {intent_time: 5s}
`
	c, err := config.Load(save(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")))
	require.NoError(t, err)
	require.Equal(t, map[string]config.User{"ops": {Password: password, Admin: true}, "app": {Password: "007"}}, c.Users)
	require.Equal(t, []string{"http://127.0.0.1:8222"}, c.NATS.Monitor)
	require.EqualValues(t, 10<<30, c.NATS.MaxLogBytes)
	require.Equal(t, []string{"a", "b"}, c.ShardNames())
	require.Equal(t, config.Retention{Log: 90 * time.Minute, Outcomes: 168 * time.Hour}, c.Retention)
	for name, want := range map[string]string{"a": "pa$$word${x}", "b": password} {
		dsn, err := c.Shards[name].MySQL()
		require.NoError(t, err)
		require.Equal(t, want, dsn.Passwd)
		require.True(t, c.Shards[name].SoleWriter)
	}

	saved, err := c.Marshal()
	require.NoError(t, err)
	again, err := config.Load(save(t, string(saved)))
	require.NoError(t, err)
	require.Equal(t, c, again)
}

func TestFaultsGiveTheLineAndNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"":     ": the file is empty",
		shards: ": users: the embedded NATS server needs a user",
		users:  ": shards: there are none",

		shards + "users:\n  app:\n    pasword: s3cret":      `:4: users.app: unknown key "pasword": the keys here are password, admin`,
		shards + "users: {app: {password:s3cret}}":          ":2: users.app: expected a key, a colon, a space",
		shards + "users: {app: {password: a,s3cret}}":       ":2: users.app: an unknown key with no value",
		shards + "users: {app: s3cret}":                     ":2: users.app: expected keys",
		shards + "users: {app: {password: *s3cret}}":        "bad YAML",
		shards + "users: {app: {password: !s3cret x}}":      ":2: users.app.password: put quotes",
		shards + "users:\n  app:\n    password: #s3cret":    ":4: users.app.password: every user needs a password",
		shards + `users: {app: {password: "${NOT_SET_X}"}}`: ":2: users.app.password: the environment variable NOT_SET_X is not set",
		shards + `users: {app: {password: "${A:-s3cret}"}}`: ":2: users.app.password: write a variable as",

		shards + "users:\n  app:\n    password: p\n    isolation: s3cret": ":5: users.app.isolation: must be serializable, repeatable-read,",

		users + `shards: {a: {dsn: "u:s3cret@tcp(h:1)/"}}`:              ":2: shards.a.dsn: the DSN names no schema",
		users + `shards: {a: {dsn: "u:s3cret/x@tcp(h:1)"}}`:             ":2: shards.a.dsn: the DSN or one",
		users + `shards: {a: {dsn: "mysql://u:s3cret@h/db"}}`:           ":2: shards.a.dsn: the DSN or one",
		users + `shards: {a: {dsn: "/db?strict=true"}}`:                 ":2: shards.a.dsn: the DSN has the parameter strict",
		users + `shards: {a.b: {dsn: /db}}`:                             ":2: shards.a.b: a name is",
		users + `shards: {a: {dsn: /db, sole_writer: s3cret}}`:          ":2: shards.a.sole_writer: must be true or false",
		users + `shards: {a: {dsn: /db, failover: [h]}}`:                ":2: shards.a.failover: write each",
		users + "shards:\n  a: {dsn: /db}\n  b: {dsn: /db}":             ":4: shards.b.dsn: shard a has the same",
		users + shards + "name: a b":                                    ":3: name: a name is",
		users + shards + shards:                                         `:3: bad YAML: mapping key "shards" already defined`,
		users + shards + "---\nname: x":                                 ":3: a second YAML document",
		users + shards + "retention: {log: 7d}":                         ":3: retention.log: must be a time",
		users + shards + "retention: {outcomes: 0s}":                    ":3: retention.outcomes: must be a time",
		users + shards + "http: {listen: 8080}":                         ":3: http.listen: write it as host:port",
		users + shards + "gateway: {tls: {cert: c.pem}}":                ":3: gateway.tls: needs both",
		users + shards + "nats: {replicas: 3}":                          ":3: nats.replicas: the embedded server keeps one",
		users + shards + "nats: {max_log_size: 10}":                     ":3: nats.max_log_size: must be at least",
		users + shards + `nats: {url: ""}`:                              ":3: nats.url: is empty",
		users + shards + `nats: {url: "nats://h", store: d}`:            ":3: nats.url: listen, store, tls",
		users + shards + `nats: {url: "nats://u:1#s3cret@h"}`:           ":3: nats.url: write it as",
		users + shards + `nats: {url: "nats://h", monitor: ["h:8222"]}`: ":3: nats.monitor: write each",
	} {
		path := save(t, text)
		_, err := config.Load(path)
		require.ErrorContains(t, err, path, text)
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "s3cret", text)
	}
}

func TestIsolationGetsMySQLsSpelling(t *testing.T) {
	for written, want := range map[string]string{
		"":                 "",
		"serializable":     "SERIALIZABLE",
		"repeatable-read":  "REPEATABLE-READ",
		"READ COMMITTED":   "READ-COMMITTED",
		"Read_Uncommitted": "READ-UNCOMMITTED",
	} {
		c, err := config.Load(save(t, shards+"users:\n  app:\n    password: p\n    isolation: "+written))
		require.NoError(t, err, written)
		require.Equal(t, want, c.Users["app"].Isolation)

		c.Users["app"] = config.User{Password: "p", Isolation: written}
		require.NoError(t, c.Validate())
		require.Equal(t, want, c.Users["app"].Isolation)
	}
}

func TestAClientNeedsOnlyAURL(t *testing.T) {
	c, err := config.Load(save(t, "nats: {url: 127.0.0.1:4222}"))
	require.NoError(t, err)
	require.False(t, c.NATS.Embedded())
}

func TestValidateFillsDefaults(t *testing.T) {
	c := &config.Config{Shards: map[string]config.Shard{"a": {DSN: "/bank"}}}
	require.ErrorContains(t, c.Validate(), "needs a user")
	c.Users = map[string]config.User{"app": {Password: "p"}}
	require.NoError(t, c.Validate())
	require.Equal(t, config.Default().Limits, c.Limits)
}
