package crash

import (
	"context"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep/internal/leak"
	"github.com/lockstep/lockstep/testenv/child"
	"github.com/lockstep/lockstep/testenv/mysqld"
)

// All tests share these. Each has its own cluster name and schemas.
var (
	program    child.Program
	sharedNATS *child.NATS
	server     *mysqld.Server
)

func TestMain(m *testing.M) {
	var status int
	err := withServers(func() { status = leak.Check(m).Run() })
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func withServers(run func()) error {
	dir, err := os.MkdirTemp("", "lockstep-crash-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	ctx := context.Background()
	var starting errgroup.Group
	starting.Go(func() (err error) {
		server, err = mysqld.Start(ctx, mysqld.Options{})
		return err
	})
	starting.Go(func() (err error) {
		if program, err = child.Build(ctx, dir); err == nil {
			sharedNATS, err = program.StartNATS(dir, child.NATSOptions{Nodes: 1})
		}
		return err
	})
	err = starting.Wait()
	if server != nil {
		defer server.Close()
	}
	if sharedNATS != nil {
		defer sharedNATS.Close()
	}
	if err == nil {
		err = sharedNATS.WaitHealthy(ctx)
	}
	if err == nil {
		run()
	}
	return err
}
