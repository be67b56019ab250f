package follow

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/projector"
)

// Transaction is one that committed.
type Transaction struct {
	ID string
	// Statements has all of an intent's, in order. Of an interactive
	// transaction it has those that wrote, shard by shard.
	Statements []Statement
	Publish    []events.Publication
}

// Statement is a statement and what it did.
type Statement struct {
	Shard string
	SQL   string
	// Args has each insert_id argument as the number that it stood for.
	Args []events.Value
	// Partial says that SQL and Args do not tell all that a gateway's statement did, as for CALL and
	// LOAD DATA. With no SQL, it stands for all past the first 128 MiB of statements on its shard.
	Partial bool
	// Variables has SQL for the value of each user variable that it could read, by its quoted name.
	Variables map[string]string
	// Now is what NOW() gave. For a gateway's statement that no replay could repeat, it is when that was sent.
	Now    time.Time
	Result events.Result
}

// committed gives the transactions of a group, which may be nil.
func committed(g *projector.Group) (transactions []Transaction, err error) {
	if g == nil {
		return nil, nil
	}
	for m := range g.Members() {
		if !m.Runs() {
			continue
		}
		txn := Transaction{ID: m.Transaction.ID, Publish: m.Transaction.Publish}
		if g.Spec.Lane != events.SessionLane {
			txn.Statements = intentStatements(g, m)
		} else if txn.Statements, err = redoStatements(g); err != nil {
			return nil, err
		}
		transactions = append(transactions, txn)
	}
	return transactions, nil
}

func intentStatements(g *projector.Group, m projector.Member) []Statement {
	results := g.Results(m.Intent)
	statements := make([]Statement, len(results))
	for i, result := range results {
		st := &m.Transaction.Statements[i]
		args := slices.Clone(st.Args)
		for arg, source := range st.InsertIDs() {
			args[arg] = events.Value{Kind: events.KindNumber, Text: strconv.FormatUint(results[source].LastInsertID, 10)}
		}
		statements[i] = Statement{Shard: st.Shard, SQL: st.SQL, Args: args, Now: time.UnixMicro(g.Spec.Clock), Result: result}
	}
	return statements
}

func redoStatements(g *projector.Group) (statements []Statement, err error) {
	for _, part := range g.Parts {
		for step, err := range part.Vote.Steps() {
			if err != nil {
				return nil, fmt.Errorf("the redo log of group %s on shard %s: %w", g.GTID(), part.Shard, err)
			}
			statements = append(statements, Statement{
				Shard: part.Shard, SQL: step.SQL, Args: step.Args, Now: time.UnixMicro(step.Clock),
				Partial: step.Partial, Variables: userVariables(step),
				Result: events.Result{RowsAffected: step.Matched, LastInsertID: step.InsertID},
			})
		}
	}
	return statements, nil
}

func userVariables(step *events.Step) (variables map[string]string) {
	for _, setting := range step.Settings {
		if !strings.HasPrefix(setting.Name, "@") {
			continue
		}
		if variables == nil {
			variables = map[string]string{}
		}
		variables[setting.Name] = setting.Value
	}
	return variables
}
