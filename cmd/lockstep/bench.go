package main

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/testenv/bench"
	"github.com/lockstep/lockstep/testenv/child"
)

type benchFlags struct {
	bench.Options
	workloads []string
	// change holds what the flags alter in each workload.
	change                 bench.Workload
	cpuProfile, memProfile string
}

func benchCommand(a *app) *cobra.Command {
	var f benchFlags
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure Lockstep beside bare XA, direct connections and Vitess",
		Long: `Start MySQL servers and Lockstep, and run in turn, with every commit synced:

  lockstep  one request a transaction, over TCP, through the Go client; or a MySQL client of the gateway
  onephase  the same in one-phase mode, for modes and gateway
  xa        bare XA on pooled connections, with no coordinator log, at its best number of clients
  plain     one commit on each shard, which is not atomic, at its best number of clients
  direct    sysbench straight to the server
  relay     a direct connection through a bare TCP relay: the limit for any proxy
  vitess    Vitess 24 with TWOPC, only if --only names it; it is built on first use, with Go

The shards are verified after each run. With no flags it runs spread and single, in about a minute.

  spread    a guarded debit on one shard and a credit on another, 100,000 accounts each
  shared    without sole_writer          neworder  like TPC-C's new-order
  ledger    plus an INSERT on each side  wide      8 shards
  hot       10 accounts a shard          long      1,000 statements
  failing   5% of the guards fail        large     100 KB values
  light     16 clients                   inline    values written into the SQL
  slow      plus SELECT SLEEP(0.02)      queued    through lockstep.intents
  single    one client, for latency      distant   1 ms each way on each link
  modes     spread, in both modes        checkout  three shards, a generated id and a message
  apart     each role a process          cluster   the same, on three NATS servers

Through the gateway:

  gateway   spread, in both modes        read      one row, with autocommit
  oneshard  a transfer within a shard    snapshot  one row on each of two shards, read-only
  deadlock  two that deadlock, whole     scan      a result of a million rows

  transfer         spread, with 64 clients    transfer-apart  each role a process
  transfer-shared  without sole_writer        read-apart      read, each role a process
  transfer-hot     10 accounts a shard        bulk            100 MB in one transaction
  transfer-single  one client, for latency    bulk-shared     the same, without sole_writer

Through the gateway without sole_writer, by the sysbench program with 16 threads (sysbench names all five):

  oltp_point_select  one row by its key  oltp_read_write          reads and writes of 100 hot rows
  oltp_read_only     rows and ranges     oltp_read_write-uniform  the same over 100,000 rows
  oltp_insert        one new row`,
		Example: `  lockstep bench
  lockstep bench --workload hot,ledger --json
  lockstep bench --workload sysbench --duration 10s
  lockstep bench --only lockstep --clients 1024 --duration 10s --pairs 1 --cpuprofile cpu.pprof`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	f.declare(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("workload") && !cmd.Flags().Changed("clients") {
			f.workloads = append(f.workloads, "single")
		}
		f.Progress, f.Logger = cmd.ErrOrStderr(), a.clusterLogger()
		report, err := f.run(cmd)
		if errors.Is(err, bench.ErrWrong) {
			return &exitError{status: exitNo, err: err}
		} else if err != nil {
			return err
		}
		return printReport(cmd, report, *asJSON)
	}
	return cmd
}

func (f *benchFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.workloads, "workload", []string{"spread"}, "the workloads' `NAMES`, sysbench or all")
	flags.StringSliceVar(&f.Only, "only", nil, "run only these `CONTESTANTS`: "+strings.Join(bench.Contestants(), ", "))
	flags.DurationVar(&f.Duration, "duration", 2*time.Second, "the length of one run")
	flags.IntVar(&f.Pairs, "pairs", 3, "how many turns each contestant takes")
	flags.IntSliceVar(&f.change.Clients, "clients", nil, "measure Lockstep with these `NUMBERS` of clients")
	flags.IntVar(&f.change.Shards, "shards", 0, "spread the transactions over `N` servers, 2 to 8")
	flags.IntVar(&f.change.Accounts, "accounts", 0, "give each shard `N` accounts")
	flags.IntVar(&f.change.Statements, "statements", 0, "put `N` debits and credits in a transfer, 1 to 1000")
	flags.IntVar(&f.change.ValueBytes, "value-bytes", 0, "insert a text of `N` bytes on each side of a transfer")
	flags.BoolVar(&f.change.Inline, "inline", false, "write the values into the SQL")
	flags.BoolVar(&f.change.Queued, "queued", false, "publish to lockstep.intents instead of making requests")
	flags.DurationVar(&f.change.Delay, "delay", 0, "add this delay in each direction of each link")
	flags.StringVar(&f.cpuProfile, "cpuprofile", "", "write a CPU profile to `FILE`")
	flags.StringVar(&f.memProfile, "memprofile", "", "write a heap profile to `FILE`, as of Lockstep's last run")
	cobra.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("workload", cobra.FixedCompletions(append(bench.Names(), "sysbench", "all"), cobra.ShellCompDirectiveNoFileComp)),
		cmd.RegisterFlagCompletionFunc("only", cobra.FixedCompletions(bench.Contestants(), cobra.ShellCompDirectiveNoFileComp)),
	))
}

func (f *benchFlags) run(cmd *cobra.Command) (_ *bench.Report, err error) {
	if f.Workloads, err = bench.Find(f.workloads...); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	f.Program = child.Program(self)
	for i := range f.Workloads {
		f.alter(&f.Workloads[i])
	}
	if f.cpuProfile != "" {
		file, err := os.Create(f.cpuProfile)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return nil, err
		}
		defer pprof.StopCPUProfile()
	}
	f.AfterRun = f.profileHeap
	return bench.Run(cmd.Context(), f.Options)
}

func (f *benchFlags) alter(w *bench.Workload) {
	c := &f.change
	if len(c.Clients) > 0 {
		w.Clients = c.Clients
	}
	w.Shards, w.Statements, w.ValueBytes = cmp.Or(c.Shards, w.Shards), cmp.Or(c.Statements, w.Statements), cmp.Or(c.ValueBytes, w.ValueBytes)
	w.Accounts = cmp.Or(c.Accounts, w.Accounts)
	w.Inline, w.Queued, w.Delay = c.Inline || w.Inline, c.Queued || w.Queued, cmp.Or(c.Delay, w.Delay)
}

func (f *benchFlags) profileHeap(contestant string) error {
	if f.memProfile == "" || contestant != bench.Lockstep {
		return nil
	}
	file, err := os.Create(f.memProfile)
	if err != nil {
		return err
	}
	runtime.GC() // the profile is as of the last collection
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}
