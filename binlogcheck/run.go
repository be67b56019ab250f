// Package binlogcheck proves from the shards' binlogs that they match the log.
// It shares no decision logic with the engine.
package binlogcheck

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/lockstep/lockstep/internal/config"
)

// Options adjusts Run. The zero value checks all that there is now.
type Options struct {
	// History is the path of a file of Answers, which is read when the check ends.
	History string
	// Follow goes on checking until the context ends, and then reports.
	Follow bool
	// Progress, if set, is called about once a second.
	Progress func(Progress)
	// Found, if set, is called with each listed violation as it is found.
	Found func(Violation)
}

// Progress says how far a check is.
type Progress struct {
	// Message is the last that was read of the log, which ends at LastMessage.
	Message, LastMessage uint64
	// Transactions counts those that were found committed or aborted.
	Transactions int
	Violations   int
}

// Run checks the cluster of cfg; nc must have the right to read the log. It is
// safe beside a running cluster. An error means that it could not tell.
func Run(ctx context.Context, cfg *config.Config, nc *nats.Conn, opts Options) (*Report, error) {
	return nil, errors.ErrUnsupported
}
