package mysqld

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/lockstep/lockstep/testenv/port"
)

const (
	portAttempts = 5
	pollInterval = 10 * time.Millisecond
	pingTimeout  = 2 * time.Second
	// startTimeout leaves room for crash recovery on a busy machine.
	startTimeout = 3 * time.Minute

	errnoAccessDenied = 1045
)

var errPortTaken = errors.New("another program took the port")

func (s *Server) launchOnFreePort(ctx context.Context) (err error) {
	for range portAttempts {
		s.release()
		if s.port, err = port.Reserve(); err != nil {
			return err
		}
		if s.admin, err = s.OpenAdmin(""); err != nil {
			return err
		}
		if err = s.launch(ctx); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

// launch starts the process and waits until it answers, or else kills it.
func (s *Server) launch(ctx context.Context) error {
	command := append([]string{s.build.binary}, s.arguments()...)
	if s.zone != "" {
		command = append([]string{"env", "TZ=" + s.zone}, command...)
	}
	p, err := spawn(s.home.path(logFile), command[0], command[1:]...)
	if err != nil {
		return err
	}
	s.process = p
	if err := s.awaitReady(ctx); err != nil {
		p.Kill()
		output := p.Output()
		if strings.Contains(output, "Address already in use") {
			err = errPortTaken
		}
		return fmt.Errorf("start %s on %s: %w\n%s", s.build.binary, s.Addr(), err, output)
	}
	if err := os.Remove(s.home.path(accountsFile)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return poll(ctx, func() (bool, error) {
		if s.process.Exited() {
			return false, errors.New("the server exited")
		}
		ping, cancel := context.WithTimeout(ctx, pingTimeout)
		defer cancel()
		err := s.admin.PingContext(ping)
		if errors.Is(err, &mysql.MySQLError{Number: errnoAccessDenied}) {
			return false, err
		}
		return err == nil, nil
	})
}

// poll calls done until it reports true or fails, or the context ends.
func poll(ctx context.Context, done func() (bool, error)) error {
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}

func (s *Server) arguments() []string {
	args := append(s.build.arguments(s.home.path(dataDir)),
		"--bind-address=127.0.0.1",
		fmt.Sprint("--port=", s.port.Number),
		fmt.Sprint("--server-id=", s.identity.ServerID),
		// Relative to the data, since a socket's path is limited to about 100 bytes.
		"--socket=mysqld.sock",
		"--pid-file=mysqld.pid",
		"--tmpdir="+s.home.path(tmpDir),
	)
	if exists(s.home.path(accountsFile)) {
		args = append(args, "--init-file="+s.home.path(accountsFile))
	}
	args = slices.Concat(args, commonFlags, byFlavor(s, mySQLFlags, mariaDBFlags), s.flags)
	for name, value := range s.settings {
		args = append(args, "--loose-"+name+"="+value)
	}
	return args
}

func byFlavor[T any](s *Server, mySQL, mariaDB T) T {
	if s.MariaDB() {
		return mariaDB
	}
	return mySQL
}

// commonFlags, like those of each flavor, raise no limit: a test must meet the ones that users do.
var commonFlags = []string{
	"--skip-name-resolve",
	"--character-set-server=utf8mb4",
	"--log-bin=binlog",
	"--relay-log=relay",
	"--binlog-row-image=FULL",
	"--binlog-row-metadata=FULL",
	"--loose-binlog-format=ROW",
	"--sync-binlog=1",
	"--innodb-flush-log-at-trx-commit=1",
	"--innodb-buffer-pool-load-at-startup=OFF",
}

var mySQLFlags = []string{
	"--gtid-mode=ON",
	"--enforce-gtid-consistency=ON",
	"--loose-mysqlx=OFF",
}

var mariaDBFlags = []string{
	"--log-slave-updates",
	"--performance-schema=ON",
}
