package bench

import (
	"context"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/testenv/mysqld"
)

const (
	sysbenchInsert = "oltp_insert"
	// tokenRun is too short to measure. sysbench counts whole seconds, so it then runs one event a thread.
	tokenRun = 100 * time.Millisecond
)

// sysbenchTables are made and used by sysbench itself.
type sysbenchTables struct{}

func (sysbenchTables) script() string     { return "" }
func (sysbenchTables) tallyQuery() string { return "SELECT 0, COUNT(*) FROM sbtest1" }
func (sysbenchTables) fill(*transaction)  {}

// prepareSysbench fills the first shard directly. The others get an empty table.
func (s *site) prepareSysbench(ctx context.Context) error {
	for i, dsn := range s.dsns {
		// This login fills the server's password cache, without which MariaDB's client library may need TLS.
		if err := s.pools[i].PingContext(ctx); err != nil {
			return err
		}
		options := s.workload.sysbenchOptions()
		if i > 0 {
			options = []string{"--table-size=0"}
		}
		if _, err := sysbench(ctx, s.workload.Sysbench, dsn, append(options, "prepare")...); err != nil {
			return err
		}
	}
	return nil
}

// sysbenchOptions gives all that differs from sysbench's defaults, but for the threads and the time.
func (w *Workload) sysbenchOptions() []string {
	if !w.Uniform {
		return nil
	}
	return []string{fmt.Sprint("--table-size=", w.Accounts), "--rand-type=uniform"}
}

func (l *load) runSysbench(ctx context.Context, threads int, duration time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, duration+patience)
	defer cancel()
	limit := fmt.Sprint("--time=", math.Ceil(duration.Seconds()))
	if duration < tokenRun {
		limit = fmt.Sprint("--events=", threads)
	}
	script := l.site.workload.Sysbench
	args := append(l.site.workload.sysbenchOptions(), fmt.Sprint("--threads=", threads), limit, "--histogram", "run")
	output, err := sysbench(ctx, script, l.site.entrance, args...)
	if err != nil {
		return err
	}
	if err := l.readSysbench(output); err != nil {
		return err
	}
	if script == sysbenchInsert {
		l.want[0].rows += int64(l.sample.Commits)
	}
	return nil
}

var (
	sysbenchTotals = regexp.MustCompile(`(?s)transactions: +(\d+) +\(([\d.]+) per sec.*ignored errors: +(\d+)`)
	sysbenchBucket = regexp.MustCompile(`(?m)^ *([\d.]+) \|[* ]*(\d+)$`)
)

func (l *load) readSysbench(output string) error {
	totals := sysbenchTotals.FindStringSubmatch(output)
	if totals == nil {
		return fmt.Errorf("sysbench printed no totals:\n%s", output)
	}
	number := func(text string) float64 {
		n, _ := strconv.ParseFloat(text, 64) // the patterns match only numbers
		return n
	}
	l.sample.Commits, l.sample.Rate, l.sample.Aborts = int(number(totals[1])), number(totals[2]), int(number(totals[3]))
	for _, bucket := range sysbenchBucket.FindAllStringSubmatch(output, -1) {
		l.latencies.addMany(time.Duration(number(bucket[1])*float64(time.Millisecond)), int(number(bucket[2])))
	}
	return nil
}

// sysbench runs one of the program's own scripts against a database, and gives its output.
func sysbench(ctx context.Context, script, dsn string, args ...string) (string, error) {
	target, err := mysql.ParseDSN(dsn)
	if err != nil {
		return "", err
	}
	host, port, err := net.SplitHostPort(target.Addr)
	if err != nil {
		return "", err
	}
	cmd, err := sysbenchCommand(ctx, script)
	if err != nil {
		return "", err
	}
	cmd.Args = append(cmd.Args, "--mysql-host="+host, "--mysql-port="+port, "--mysql-db="+target.DBName,
		"--mysql-user="+target.User, "--mysql-password="+target.Passwd)
	cmd.Args = append(cmd.Args, args...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("sysbench %s: %w\n%s", script, err, output)
	}
	return string(output), nil
}

// sysbenchCommand takes the program from PATH, or else unpacks Debian's package.
func sysbenchCommand(ctx context.Context, script string) (*exec.Cmd, error) {
	if program, err := exec.LookPath("sysbench"); err == nil {
		return exec.CommandContext(ctx, program, script), nil
	}
	root, err := mysqld.UnpackDebian(ctx, "sysbench")
	if err != nil {
		return nil, fmt.Errorf("%w; install sysbench, so that it is on PATH", err)
	}
	find := func(pattern string) []string {
		found, _ := filepath.Glob(filepath.Join(root, pattern)) // it fails only for a bad pattern
		return found
	}
	scripts := filepath.Join(root, "usr/share/sysbench")
	libraries := append(find("usr/lib/*-linux-*"), find("lib/*-linux-*")...)
	cmd := exec.CommandContext(ctx, filepath.Join(root, "usr/bin/sysbench"), filepath.Join(scripts, script+".lua"))
	cmd.Env = append(os.Environ(), "LUA_PATH="+scripts+"/?.lua", "LD_LIBRARY_PATH="+strings.Join(libraries, ":"))
	for _, plugins := range find("usr/lib/*-linux-*/libmariadb3/plugin") {
		cmd.Env = append(cmd.Env, "MARIADB_PLUGIN_DIR="+plugins)
	}
	return cmd, nil
}
