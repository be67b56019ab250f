package config_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/config"
)

func TestBeyondLoopbackNeedsTLSOrPlainWords(t *testing.T) {
	for _, key := range []string{"nats", "gateway", "http"} {
		load := func(host, more string) error {
			_, err := config.Load(save(t, users+shards+fmt.Sprintf("%s:\n  listen: \"%s:4000\"\n  %s", key, host, more)))
			return err
		}
		for _, host := range []string{"127.0.0.1", "127.0.0.2", "[::1]", "localhost"} {
			require.NoError(t, load(host, ""))
		}
		for _, host := range []string{"", "0.0.0.0", "[::]", "192.0.2.1", "db.example", "localhost.example"} {
			require.ErrorContains(t, load(host, ""), ":4: "+key+".listen: "+host+":4000 is beyond loopback")
			require.ErrorContains(t, load(host, "allow_unencrypted: false"), "allow_unencrypted: true")
			require.NoError(t, load(host, "allow_unencrypted: true"))
			require.NoError(t, load(host, "tls: {cert: c.pem, key: k.pem}"))
		}
	}
}

func TestAListenerThatAFlagMovesIsCheckedAgain(t *testing.T) {
	c := config.Default()
	c.HTTP.Listen, c.Gateway.AllowUnencrypted = ":8080", true
	require.ErrorContains(t, c.CheckListeners(), "http.listen: :8080 is beyond loopback")
	c.HTTP.AllowUnencrypted = true
	require.NoError(t, c.CheckListeners())
}
