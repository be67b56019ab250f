package mysqld

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	sharedServer atomic.Pointer[Server]
	schemaCount  atomic.Int64

	startShared = sync.OnceValue(func() error {
		s, err := Start(context.Background(), Options{Flags: sharedFlags()})
		sharedServer.Store(s)
		return err
	})
)

// Shared returns the test binary's one server, starting it on first use. Give
// each test a Schema of its own, and Start another server for faults or for
// stock limits: this one is Permissive, and allows 1,200 connections.
func Shared(t testing.TB) *Server {
	t.Helper()
	if err := startShared(); err != nil {
		t.Fatal(err)
	}
	return sharedServer.Load()
}

// Main runs the tests, closes the Shared server and exits:
//
//	func TestMain(m *testing.M) { mysqld.Main(m) }
func Main(m interface{ Run() int }) {
	code := m.Run()
	if s := sharedServer.Load(); s != nil {
		if err := s.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Schema is CreateSchema with a new name, which it returns. The schema is never
// dropped, since a test may leave it locked by a prepared transaction.
func (s *Server) Schema(t testing.TB, script string) (name string) {
	t.Helper()
	name = fmt.Sprintf("test_%d_%d", os.Getpid(), schemaCount.Add(1))
	if err := s.CreateSchema(t.Context(), name, script); err != nil {
		t.Fatal(err)
	}
	return name
}
