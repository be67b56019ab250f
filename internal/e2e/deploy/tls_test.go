package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/internal/config"
	"github.com/lockstep/lockstep/testenv"
	"github.com/lockstep/lockstep/testenv/cert"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

const password = `p$a@s#s:w/o?r&d`

// secureConfig has the password both as it is and through a variable.
const secureConfig = `users:
  app: {password: "${PASSWORD}"}
  ops: {password: '%[1]s', admin: true}
nats: {listen: "%[2]s", tls: &tls {cert: "%[4]s", key: "%[5]s"}}
http: {listen: "%[3]s", tls: *tls}
gateway: {listen: "%[9]s", tls: *tls}
shards:
  a:
    dsn: secure:%[1]s@tcp(%[6]s)/%[7]s?tls=true
  b:
    dsn: secure:${PASSWORD}@tcp(%[6]s)/%[8]s?tls=true
`

// site is a cluster with TLS on every connection, used through the binary.
type site struct {
	*testenv.Cluster
	t       *testing.T
	program child.Program
	files   config.TLS
	http    string
}

func newSite(t *testing.T) *site {
	s := &site{t: t, files: cert.SelfSigned(t)}
	var err error
	s.program, err = child.Build(t.Context(), t.TempDir())
	require.NoError(t, err)
	server, err := mysqld.Start(t.Context(), mysqld.Options{Flags: []string{"--ssl-cert=" + s.files.Cert, "--ssl-key=" + s.files.Key}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	s.Cluster = testenv.New(t, testenv.Options{Shards: bank(server), Idle: true, HTTP: true, Gateway: true})
	_, err = s.DB("a").Exec("RENAME USER lockstep TO secure; ALTER USER secure IDENTIFIED BY '" + password + "' REQUIRE SSL")
	require.NoError(t, err)

	s.ConfigFile, s.http = filepath.Join(t.TempDir(), "lockstep.yaml"), s.Config.HTTP.Listen
	text := fmt.Sprintf(secureConfig, password, s.Config.NATS.Listen, s.http, s.files.Cert, s.files.Key, server.Addr(), s.Shard("a").Schema, s.Shard("b").Schema,
		s.Config.Gateway.Listen)
	require.NoError(t, os.WriteFile(s.ConfigFile, []byte(text), 0o600))
	return s
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(patiently(s.t), string(s.program), args...)
	cmd.Env = append(os.Environ(), "LOCKSTEP_CONFIG="+s.ConfigFile, "PASSWORD="+password, "SSL_CERT_FILE="+s.files.Cert)
	return cmd
}

func (s *site) run(stdin string, args ...string) string {
	s.t.Helper()
	cmd := s.command(args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	require.NoError(s.t, err, "%s", out)
	require.NotContains(s.t, string(out), password)
	return string(out)
}

func (s *site) start(args ...string) {
	role := s.command(args...)
	role.Stderr, role.Cancel = s.t.Output(), func() error { return role.Process.Signal(syscall.SIGTERM) }
	require.NoError(s.t, role.Start())
	s.t.Cleanup(func() { _ = role.Wait() })
}

func (s *site) trust() *tls.Config {
	pem, err := os.ReadFile(s.files.Cert)
	require.NoError(s.t, err)
	roots := x509.NewCertPool()
	require.True(s.t, roots.AppendCertsFromPEM(pem))
	return &tls.Config{RootCAs: roots, ServerName: "localhost"}
}

// health is the status of /healthz, or 0 if there is no answer.
func (s *site) health(scheme string) int {
	client := http.Client{Transport: &http.Transport{TLSClientConfig: s.trust(), DisableKeepAlives: true}}
	response, err := client.Get(scheme + "://" + s.http + "/healthz")
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestTLSEverywhere(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.start("serve")
	require.NoError(t, child.Until(patiently(t), "it serves", func() (bool, error) { return s.health("https") == http.StatusOK, nil }))
	assert.Equal(t, http.StatusBadRequest, s.health("http"))

	intent, err := events.EncodeIntent(new(transfer("t", 7)))
	require.NoError(t, err)
	assert.Contains(t, s.run(string(intent), "submit"), `"committed"`)
	requireMoved(t, s.Cluster, 7)
	require.NoError(t, transferBySQL(t, s.Config.Gateway.Listen, password, s.trust()))
	requireMoved(t, s.Cluster, 8)
	assert.ErrorContains(t, transferBySQL(t, s.Config.Gateway.Listen, password, nil), "only connections that use TLS")
	assert.Contains(t, s.run("", "status", "t"), "committed")
	s.run("", "binlogcheck")

	_, err = s.Connect()
	assert.ErrorContains(t, err, "certificate", "NATS lets no client in without TLS")

	doubting := s.command("binlogcheck")
	doubting.Env = append(doubting.Env, "SSL_CERT_FILE="+cert.SelfSigned(t).Cert)
	out, err := doubting.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "unknown authority", "a shard's certificate is checked")

	out, err = s.command("coordinator", "--http", "8080").CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "http.listen: write it as host:port", "--http meets the checks of http.listen")
}
