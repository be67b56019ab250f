// Package demo runs transfers on a local cluster through a crash, and checks them.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lockstep/lockstep"
	"github.com/lockstep/lockstep/binlogcheck"
	"github.com/lockstep/lockstep/testenv"
)

const (
	clients = 128
	victim  = "b"
	// patience bounds the wait for one transfer, restart included.
	patience = 3 * time.Minute
)

// Demo is one run. Set its fields, then call Run once.
type Demo struct {
	Transfers int
	// Story gets a line for each step.
	Story io.Writer
	// Logger is Lockstep's. The default discards.
	Logger *slog.Logger

	cluster        *testenv.Cluster
	client         *lockstep.Client
	transfers      []transfer
	sent, answered atomic.Int64
	report         Report
}

// Answered counts the transfers that have their outcome. It may be called during Run.
func (d *Demo) Answered() int { return int(d.answered.Load()) }

// Run leaves no process or file behind. An error means that it could not tell.
func (d *Demo) Run(ctx context.Context) (_ *Report, err error) {
	fmt.Fprintln(d.Story, "Starting three MySQL servers (shards a, b and c), NATS and Lockstep.")
	opts := testenv.Options{Logger: d.Logger, Progress: d.Story}
	for _, name := range shards {
		opts.Shards = append(opts.Shards, testenv.Shard{Name: name, Schema: "bank", Script: script(), SoleWriter: true})
	}
	if d.cluster, err = testenv.Start(ctx, opts); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, d.cluster.Close()) }()
	for _, step := range []func(context.Context) error{d.transferAll, d.audit, d.checkBinlogs} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	d.report.conclude()
	return &d.report, nil
}

func (d *Demo) transferAll(ctx context.Context) (err error) {
	if d.client, err = d.cluster.Client(); err != nil {
		return err
	}
	fmt.Fprintf(d.Story, "Running %d transfers between the shards, %d at a time.\n", d.Transfers, clients)
	d.transfers = randomTransfers(d.Transfers)
	began := time.Now()
	running, ctx := errgroup.WithContext(ctx)
	for range clients {
		running.Go(func() error { return d.work(ctx) })
	}
	err = running.Wait()
	d.report.Seconds = time.Since(began).Seconds()
	return err
}

func (d *Demo) work(ctx context.Context) error {
	for {
		next := int(d.sent.Add(1)) - 1
		if next >= len(d.transfers) {
			return nil
		}
		if next == len(d.transfers)/2 {
			if err := d.crash(ctx); err != nil {
				return err
			}
		}
		if err := d.send(ctx, &d.transfers[next]); err != nil {
			return err
		}
	}
}

func (d *Demo) send(ctx context.Context, t *transfer) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := d.client.Submit(ctx, t.intent())
	if t.committed = err == nil; !t.committed && !errors.As(err, new(*lockstep.AbortedError)) {
		return err
	}
	d.answered.Add(1)
	return nil
}

func (d *Demo) crash(ctx context.Context) error {
	server, began := d.cluster.Shard(victim).Server, time.Now()
	server.Kill()
	d.report.Crash = Crash{Shard: victim, After: d.Answered()}
	fmt.Fprintf(d.Story, "Killed shard %s's mysqld with SIGKILL after %d transfers. Starting it again.\n", victim, d.report.Crash.After)
	if err := server.Restart(ctx); err != nil {
		return err
	}
	d.report.Crash.Seconds = time.Since(began).Seconds()
	fmt.Fprintf(d.Story, "It is back after %.1f s. Lockstep recovers the shard from the log, and the transfers go on.\n", d.report.Crash.Seconds)
	return nil
}

func (d *Demo) checkBinlogs(ctx context.Context) error {
	fmt.Fprintln(d.Story, "Comparing each shard's binlog with the log.")
	nc, err := d.cluster.ConnectAdmin()
	if err == nil {
		d.report.Binlogcheck, err = binlogcheck.Run(ctx, d.cluster.Config, nc, binlogcheck.Options{})
	}
	return err
}
