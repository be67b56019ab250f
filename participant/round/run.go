// Package round runs a shard's share of a round in one MySQL transaction, and
// runs it again when a crash has lost it.
package round

import (
	"context"
	"errors"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/admit"
	"github.com/lockstep/lockstep/participant/catalog"
	"github.com/lockstep/lockstep/participant/fuse"
	"github.com/lockstep/lockstep/participant/shard"
	"github.com/lockstep/lockstep/participant/wire"
	"github.com/lockstep/lockstep/projector"
)

// run is one pass over a round.
type run struct {
	server  *shard.Server
	session *shard.Session
	attempt projector.Attempt
	limits  limits
	// redo is the vote that a replay repeats, or nil.
	redo *events.Vote

	shares []share
	wrote  bool
	tally
	reversal
	// current is the step whose reply is awaited, or nil before the first.
	current *step

	fusing fusing
	// first is the first intent with tasks that runs.
	first *share
	// stride is the distance between the ids that one INSERT draws.
	stride uint64
	rows   [][]events.Value

	// window has the shares that are run together, and before what came of earlier ones.
	window []share
	before tally
	ids    *IDs
	debts  []debt
	// borrows says that some statement waits for an id, and lent that one has been sent.
	borrows, lent bool
	// sluggish is the statement that has been slow the last slowRuns times.
	sluggish *admit.Statement
	slowRuns int
}

// tally sums up the statements that have run.
type tally struct {
	// updated counts the rows that UPDATE statements changed, and size the bytes of all results.
	updated uint64
	size    int
	// doomed says that an intent has failed, so that the round cannot commit.
	doomed bool
}

// share is what a round does of one intent on this shard.
type share struct {
	projector.Member
	// home says that the shard writes the intent's outcome row.
	home bool
	// takenBack says that a savepoint undoes the tasks.
	takenBack bool
	// borrows and lends say that it needs, or generates, an id for an insert_id argument.
	borrows, lends bool
	tasks          []task
	report         events.Report
	size           int
}

// task is one statement of an intent.
type task struct {
	*events.Statement
	share *share
	// index counts in the intent, and place in the share.
	index, place int
	parsed       *admit.Statement
	// args has the statement's arguments, or the values that it has inline.
	args []events.Value
	// prepared says that the server binds args. Otherwise they are written as literals.
	prepared bool
	traits   catalog.Traits
	shape    *fuse.Shape
	progress
}

// progress is what has come of a task, which may run before earlier ones of its intent.
type progress struct {
	// fused says that a fused statement is to do the task.
	fused bool
	// needless says that a doomed round can do without the task's write.
	needless     bool
	done, drewID bool
	result       events.Result
	failure      *events.Error
}

// stopped reports whether no more of the intent is to run.
func (s *share) stopped() bool { return s.report.Failure != nil || s.report.Stored != nil }

func newRun(server *shard.Server, attempt projector.Attempt, redo *events.Vote) *run {
	r := &run{server: server, attempt: attempt, redo: redo, shares: make([]share, 0, len(attempt.Spec.Transactions))}
	count := countStatements(attempt.Spec, server.Name)
	tasks, results := make([]task, count), make([]events.Result, count)
	for m := range attempt.Members() {
		s := share{Member: m, home: m.Ends() && m.Transaction.Home == server.Name, tasks: tasks[:0], report: events.Report{Intent: m.Intent}}
		// A witness left nothing behind, so a replay has no need of it.
		if m.Runs() || redo == nil {
			s.gather(server.Name)
		}
		if n := len(s.tasks); n > 0 {
			s.report.Results, tasks, results = results[:0:n], tasks[n:], results[n:]
		}
		if s.home || len(s.tasks) > 0 {
			r.shares = append(r.shares, s)
			r.wrote = r.wrote || s.writes()
			r.noteLoans(&r.shares[len(r.shares)-1])
		}
	}
	return r
}

func countStatements(group *events.Group, shard string) (count int) {
	for i := range group.Transactions {
		for _, statement := range group.Transactions[i].Statements {
			if statement.Shard == shard {
				count++
			}
		}
	}
	return count
}

func (s *share) gather(shard string) {
	statements := s.Statements()
	for i := range statements {
		if statements[i].Shard != shard {
			continue
		}
		t := task{Statement: &statements[i], index: i, place: len(s.tasks)}
		var err error
		if t.parsed, t.args, err = admit.Lift(t.Statement); err != nil {
			s.refuse(&t, &events.Error{Code: events.CodeInvalid, Message: err.Error()})
		}
		s.tasks = append(s.tasks, t)
	}
}

func (s *share) writes() bool {
	return s.home || s.Runs() && !s.stopped() && slices.ContainsFunc(s.tasks, func(t task) bool { return t.parsed.MayWrite() })
}

// perform leaves the transaction open, with the shares' reports filled in.
func (r *run) perform(ctx context.Context, begin string) error {
	if err := r.open(begin); err != nil {
		return err
	}
	return r.finish(ctx)
}

func (r *run) finish(ctx context.Context) error {
	if !r.borrows {
		r.setWindow(r.shares)
	}
	if err := r.playWindow(ctx, r.script()); err != nil || !r.borrows {
		return err
	}
	return r.playBorrowing(ctx)
}

func (r *run) setWindow(shares []share) { r.window, r.before = shares, r.tally }

func (r *run) playWindow(ctx context.Context, steps []step) error {
	for {
		switch err := r.play(steps); {
		case errors.Is(err, errMiscount):
			steps = r.startOver()
		case wire.Errno(err) == mysql.ER_DUP_ENTRY && r.current.kind == outcomeRows:
			// Most ids are new, so the rows are inserted unasked, before all else.
			if err := r.findStored(ctx); err != nil {
				return err
			}
			steps = r.script()
		default:
			return err
		}
	}
}

// open begins the transaction, and admits each statement by the schema as that sees it.
func (r *run) open(begin string) error {
	var statements []*admit.Statement
	for i := range r.shares {
		for j := range r.shares[i].tasks {
			if t := &r.shares[i].tasks[j]; t.parsed != nil && !slices.Contains(statements[max(len(statements)-8, 0):], t.parsed) {
				statements = append(statements, t.parsed)
			}
		}
	}
	r.session.Limit(r.limits.chore, r.limits.deadline)
	// The tables that the text names come first, as pinning one would wait for its DDL.
	statements = r.enter(statements, (*admit.Statement).TableNames)
	view, err := r.server.Catalog.Pin(r.querier(), &r.session.Tripwires, setClock(r.attempt.Spec.Clock)+begin, statements)
	if err != nil {
		return err
	}
	r.enter(statements, view.Tables)
	for i := range r.shares {
		s := &r.shares[i]
		for j := 0; j < len(s.tasks) && !s.stopped(); j++ {
			t := &s.tasks[j]
			refusal := r.admit(view, t)
			if refusal != nil {
				s.refuse(t, refusal)
			}
			t.share, t.shape = s, view.Shape(t.parsed)
			r.noteReversal(view, s, t)
		}
	}
	return nil
}

// admit settles how a task is to run, or refuses it.
func (r *run) admit(view *catalog.View, t *task) (refusal *events.Error) {
	t.traits, refusal = view.Admit(t.parsed, t.args)
	// Values that were lifted out of the text are literals, as are the arguments of a group in format 1.
	if refusal != nil || len(t.Args) == 0 || r.attempt.Spec.LiteralArgs {
		return refusal
	}
	binding, refusal := view.Bind(t.parsed, t.args)
	t.args, t.prepared = binding.Args, binding.Prepared
	return refusal
}

func (r *run) findStored(ctx context.Context) error {
	var ids []string
	for i := range r.shares {
		if s := &r.shares[i]; s.home && s.report.Stored == nil {
			ids = append(ids, s.Transaction.ID)
		}
	}
	stored, err := r.server.Lookup(ctx, ids...)
	if err != nil || len(stored) == 0 {
		return errBusy
	}
	for i := range r.shares {
		if s := &r.shares[i]; stored[s.Transaction.ID] != nil {
			s.report.Stored, s.report.Failure, r.first = stored[s.Transaction.ID], nil, nil
		}
	}
	return nil
}

func (r *run) vote() *events.Vote {
	vote := &events.Vote{
		Suspect: events.NoSuspect, Wrote: r.wrote, SQLMode: r.server.SQLMode, TimeZone: r.server.TimeZone,
		Updated: r.updated, TwoPhase: r.twoPhase(), Reports: make([]events.Report, 0, len(r.shares)),
	}
	for i := range r.shares {
		if s := &r.shares[i]; len(s.tasks) > 0 || s.stopped() {
			s.report.Borrowed = s.borrowed()
			vote.Reports = append(vote.Reports, s.report)
		}
	}
	return vote
}
