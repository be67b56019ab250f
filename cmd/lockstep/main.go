// Command lockstep runs, drives and inspects a Lockstep cluster.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// ballast spaces garbage collections out while the heap is small, where they took
// a sixth of the CPU. It is never touched, so it costs only as much more garbage.
// A higher GOGC would multiply a large heap too.
var ballast = make([]byte, 48<<20)

func main() {
	runtime.KeepAlive(ballast)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	// The first signal asks for an orderly end; a second one kills.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
