package repair

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector"
)

// Case is what the log says of a transaction or a shard that may be stuck.
type Case struct {
	// Undecided is the transaction's group that can still be aborted, and Committed one that is not applied everywhere.
	Undecided events.Position `json:"undecided,omitzero"`
	Committed events.Position `json:"committed,omitzero"`
	// Awaited has the shards that have yet to do their part.
	Awaited  []string  `json:"awaited,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
	// Done says what the operator has just done about it.
	Done string `json:"done,omitempty"`
}

// Failure is why a shard needs an operator.
type Failure struct {
	Event    *events.Failed `json:"-"`
	Shard    string         `json:"shard"`
	Code     events.Code    `json:"code"`
	Evidence string         `json:"evidence"`
	// IDs has the transactions of the group at fault that ran on the shard.
	IDs []string `json:"ids,omitempty"`
	// Accepting says what that would mean.
	Accepting string `json:"accepting"`
}

// Explain looks at a transaction, at a shard, or at a transaction on one shard.
func Explain(ctx context.Context, log *eventlog.Log, id, shard string) (*Case, error) {
	state, err := Current(ctx, log)
	if err != nil {
		return nil, err
	}
	c := new(Case)
	for _, g := range state.Groups() {
		c.noteGroup(g, id)
	}
	for _, s := range state.Shards() {
		if shard != "" && s.Name != shard {
			continue
		}
		if id == "" {
			c.Awaited = append(c.Awaited, s.Name)
		}
		if s.Failure != nil {
			if err := c.noteFailure(ctx, log, s.Failure, id); err != nil {
				return nil, err
			}
		}
	}
	return c, nil
}

func (c *Case) noteGroup(g *projector.Group, id string) {
	for m := range g.Members() {
		if m.Transaction.ID != id || !m.Ends() || g.Applied() {
			continue
		}
		if g.Committed() {
			c.Committed = g.GTID()
		} else {
			c.Undecided = g.GTID()
		}
		for i := range g.Parts {
			if p := &g.Parts[i]; !p.Applied && (g.Committed() || !p.Ready()) {
				c.Awaited = append(c.Awaited, p.Shard)
			}
		}
	}
}

func (c *Case) noteFailure(ctx context.Context, log *eventlog.Log, f *events.Failed, id string) error {
	failure := Failure{Event: f, Shard: f.Shard, Code: f.Code, Evidence: f.Evidence, Accepting: accepting(f)}
	if f.GTID != 0 {
		record, err := log.Record(ctx, f.GTID)
		if err != nil && !errors.Is(err, events.ErrHole) {
			return err
		}
		if g := projector.Recall(record, events.Round{GTID: f.GTID}); g != nil {
			for m := range g.Members() {
				if g.Touches(m.Intent, f.Shard) {
					failure.IDs = append(failure.IDs, m.Transaction.ID)
				}
			}
		}
	}
	if slices.Contains(failure.IDs, id) && !slices.Contains(c.Awaited, f.Shard) {
		c.Awaited = append(c.Awaited, f.Shard)
	}
	if slices.Contains(c.Awaited, f.Shard) {
		c.Failures = append(c.Failures, failure)
	}
	return nil
}

func accepting(f *events.Failed) string {
	switch {
	case f.Loss == events.LossDirect:
		return "gives up the direct commits that the server lacks, and replays what the log has"
	case f.Loss == events.LossHistory:
		return "goes on from the oldest checkpoint that the log has; earlier commits that the shard lacks stay lost"
	case f.Loss == events.LossDecisions:
		return "keeps the rows that the log does not explain; other shards may lack their halves"
	case f.Code == events.CodeReplayMismatch, f.Loss == events.LossCommits:
		return "records the group as applied and writes none of its rows here, so apply by hand each of its transactions that committed"
	case f.Code == events.CodeDataLost:
		return "is not possible; restore a later copy of the log, or start a new one"
	}
	return "records the group as undone and restores none of its rows here, so take its changes back by hand"
}

// WriteText writes the case for people.
func (c *Case) WriteText(w io.Writer) error {
	var text strings.Builder
	switch awaited := strings.Join(c.Awaited, ", "); {
	case c.Done != "":
		text.WriteString(c.Done + "\n")
	case c.Undecided != 0:
		fmt.Fprintf(&text, "Its group %s is undecided. Shards awaited: %s.\n--abort rolls the group back; its intents then run again.\n", c.Undecided, awaited)
	case c.Committed != 0:
		fmt.Fprintf(&text, "Its group %s is committed, which is final. Shards that have yet to apply it: %s.\n", c.Committed, awaited)
	case len(c.Failures) == 0:
		text.WriteString("The log has nothing unresolved or failed for it; `lockstep status` says more.\n")
	}
	for _, f := range c.Failures {
		if c.Done != "" {
			break
		}
		fmt.Fprintf(&text, "Shard %s has failed with %s: %s\n", f.Shard, f.Code, f.Evidence)
		if len(f.IDs) > 0 {
			fmt.Fprintf(&text, "Transactions of group %s there: %s\n", f.Event.GTID, strings.Join(f.IDs, " "))
		}
		fmt.Fprintf(&text, "--retry tries again, once you have mended the cause.\n--accept %s.\n", f.Accepting)
	}
	_, err := io.WriteString(w, text.String())
	return err
}
