package main

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/lockstep/lockstep/internal/config"
)

func saveAs(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestDevServesUntilStopped(t *testing.T) {
	path := saveAs(t, "lockstep.yaml", string(stampDevFile([]byte("left by a dev that was killed"))))
	leavesNoFiles(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	waiting, ready := context.WithCancel(t.Context())
	stdout, status := &stopOnWrite{phrase: "Try", stop: ready}, make(chan int, 1)
	go func() {
		defer ready()
		status <- execute(ctx, []string{"dev", "--config", path}, nil, stdout, t.Output())
	}()
	<-waiting.Done()

	cfg, err := config.Load(path)
	require.NoError(t, err)
	health, err := http.Get("http://" + cfg.HTTP.Listen + "/healthz")
	require.NoError(t, err)
	health.Body.Close()
	require.Equal(t, http.StatusOK, health.StatusCode)
	require.Contains(t, requireStatus(t, exitOK, "submit", "--config", path, "../../examples/transfer.json"), `"committed"`)
	require.ErrorContains(t, checkDevFile(path), "still running")
	optionFile := filepath.Join(filepath.Dir(path), "lockstep.b.cnf")
	adminPassword := requireAdmin(t, optionFile, "b")

	stop()
	require.Equal(t, exitOK, <-status)
	left, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Empty(t, left)
	require.Contains(t, stdout.text.String(), "console http://"+cfg.HTTP.Listen+"/")
	require.Contains(t, stdout.text.String(), fmt.Sprintf("mysql --defaults-file=%q", optionFile))
	dsn, err := cfg.Shards["a"].MySQL()
	require.NoError(t, err)
	for _, password := range []string{adminPassword, dsn.Passwd, cfg.Users["app"].Password, cfg.Users["admin"].Password} {
		require.NotContains(t, stdout.text.String(), password)
	}
}

// requireAdmin logs in with a private option file, and does what only an admin may.
func requireAdmin(t *testing.T, path, schema string) (password string) {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	options := map[string]string{}
	for line := range strings.SplitSeq(string(text), "\n") {
		name, value, _ := strings.Cut(line, "=")
		options[name] = value
	}
	require.Equal(t, schema, options["database"])
	db, err := sql.Open("mysql", os.Expand("${user}:${password}@tcp(${host}:${port})/${database}", func(name string) string { return options[name] }))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "SET GLOBAL max_connections = 1000")
	require.NoError(t, err)
	return options["password"]
}

func TestDevRunsACommand(t *testing.T) {
	schema := saveAs(t, "my,shop.sql", "\ufeff-- saved on Windows\r\nCREATE TABLE item (id INT PRIMARY KEY);\r\nINSERT INTO item VALUES (1);\r\n")
	leavesNoFiles(t)
	stdout := requireStatus(t, 7, "dev", "--shard", "shop="+schema, "--", "sh", "-c",
		`cat "$LOCKSTEP_CONFIG" "${LOCKSTEP_CONFIG%.yaml}.shop.cnf"; echo "as $NATS_USER"; exit 7`)
	require.Contains(t, stdout, "database=shop\n")
	require.Contains(t, stdout, "  shop:\n")
	require.Contains(t, stdout, "as app")
}

func TestDevNamesTheFileAndLineOfABadSchema(t *testing.T) {
	schema := saveAs(t, "shop.sql", "CREATE TABLE item (id INT);\nCREATE TABEL other (id INT);")
	var stderr strings.Builder
	require.Equal(t, exitUnknown, execute(t.Context(), []string{"dev", "--shard", "shop=" + schema, "--", "true"}, nil, io.Discard, &stderr))
	require.Regexp(t, `shop\.sql: .*line 2: .*TABEL`, stderr.String())
}

func TestDevPassesASignalOn(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	args := []string{"dev", "--shard", "a=" + os.DevNull, "--", "sh", "-c", "echo started; exec sleep 600"}
	require.Equal(t, 128+int(syscall.SIGTERM), execute(ctx, args, strings.NewReader(""), &stopOnWrite{phrase: "started", stop: stop}, io.Discard))
}

func TestDevKeepsFilesThatItDidNotWrite(t *testing.T) {
	for _, text := range []string{"", "name: mine\n", string(stampDevFile([]byte("name: dev\n"))) + "# edited\n"} {
		path := saveAs(t, "lockstep.yaml", text)
		requireStatus(t, exitUnknown, "dev", "--config", path)
		kept, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, text, string(kept))
	}
}

func TestDevKeepsAnOptionFileThatItDidNotWrite(t *testing.T) {
	mine := saveAs(t, "lockstep.b.cnf", "[client]\n")
	requireStatus(t, exitUnknown, "dev", "--config", filepath.Join(filepath.Dir(mine), "lockstep.yaml"))
	kept, err := os.ReadFile(mine)
	require.NoError(t, err)
	require.Equal(t, "[client]\n", string(kept))
}
