package tools

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	commandTimeout = 3 * time.Minute
	shownLines     = 80
)

// app is a folder in which a tool runs against one database.
type app struct {
	t   *testing.T
	dir string
	env []string
}

// newApp copies a folder of testdata, since tools write beside their sources.
// The programs there find the database in the MYSQL_ variables.
func newApp(t *testing.T, db database, folder string) *app {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", folder))))
	host, port := db.hostAndPort(t)
	return &app{t: t, dir: dir, env: []string{
		"MYSQL_HOST=" + host,
		"MYSQL_TCP_PORT=" + port,
		"MYSQL_USER=" + db.login.User,
		"MYSQL_PWD=" + db.login.Passwd,
		"MYSQL_DATABASE=" + db.login.DBName,
	}}
}

// run gives a program's standard output. If the program fails, so does the test, with the end of all that it printed.
func (a *app) run(program string, args ...string) string {
	a.t.Helper()
	return a.feed("", program, args...)
}

// feed is run with a standard input.
func (a *app) feed(input, program string, args ...string) string {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), commandTimeout)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = a.dir
	cmd.Env = append(cmd.Environ(), a.env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	cmd.WaitDelay = time.Second

	err := cmd.Run()
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	if err != nil {
		a.t.Fatalf("%s %s: %v\n--- standard output\n%s\n--- standard error\n%s\n%s", filepath.Base(program), strings.Join(args, " "), err,
			lastLines(stdout.String()), lastLines(stderr.String()), blamedLine(input, stderr.String()))
	}
	return stdout.String()
}

// step is run for later.
func (a *app) step(program string, args ...string) func() string {
	return func() string {
		a.t.Helper()
		return a.run(program, args...)
	}
}

func lastLines(text string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	if len(lines) > shownLines {
		lines = append([]string{"…"}, lines[len(lines)-shownLines:]...)
	}
	return strings.Join(lines, "\n")
}

var blame = regexp.MustCompile(`ERROR .*? at line (\d+)`)

// blamedLine quotes the line of its input that the mysql client gave only the number of.
func blamedLine(input, stderr string) string {
	match := blame.FindStringSubmatch(stderr)
	if match == nil {
		return ""
	}
	lines := strings.Split(input, "\n")
	number, err := strconv.Atoi(match[1])
	if err != nil || number < 1 || number > len(lines) {
		return ""
	}
	return "--- that line\n" + lines[number-1]
}
