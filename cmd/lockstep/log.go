package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/events"
	"github.com/lockstep/lockstep/events/eventlog"
	"github.com/lockstep/lockstep/projector/readable"
)

type logOptions struct {
	from                 string
	follow, json, values bool
}

func logCommand(a *app) *cobra.Command {
	var opts logOptions
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print the log's events",
		Long: `Print the log's events, one a line. Arguments, rows, literals, published data and servers'
error messages are hidden unless --values is given.`,
		Example: `  lockstep log --from 1042.0
  lockstep log --follow --from end --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.loadConfig()
			if err != nil {
				return err
			}
			nc, release, err := reachLog(a, cfg, opts.follow)
			if err != nil {
				return err
			}
			defer release()
			log, err := eventlog.Open(cmd.Context(), nc, cfg.Name)
			if err != nil {
				return err
			}
			if err = opts.print(cmd.Context(), cmd.OutOrStdout(), log); opts.follow && cmd.Context().Err() != nil {
				return nil
			}
			return err
		},
	}
	cmd.Flags().StringVar(&opts.from, "from", "", "start at this `POSITION` or message number, or at \"end\" (default: the oldest event)")
	cmd.Flags().BoolVar(&opts.follow, "follow", false, "go on printing new events")
	cmd.Flags().BoolVar(&opts.values, "values", false, "show users' values")
	cmd.Flags().BoolVar(&opts.json, "json", false, "print JSON Lines")
	return cmd
}

func (o logOptions) start(extent eventlog.Extent) (from events.Position, err error) {
	switch text := o.from; {
	case text == "":
		return events.At(extent.First, 0), nil
	case text == "end":
		return events.At(extent.Last+1, 0), nil
	case !strings.Contains(text, "."):
		err = from.UnmarshalText([]byte(text + ".0"))
	default:
		err = from.UnmarshalText([]byte(text))
	}
	if err != nil {
		return 0, fmt.Errorf("--from takes a position such as 1042.0, a message number or \"end\", not %q", o.from)
	}
	if from.Seq() < extent.First || from.Seq() > extent.Last+1 {
		return 0, fmt.Errorf("--from %s: the log has messages %d to %d", from, extent.First, extent.Last)
	}
	return from, nil
}

func (o logOptions) print(ctx context.Context, out io.Writer, log *eventlog.Log) error {
	extent, err := log.Extent(ctx)
	if err != nil {
		return err
	}
	from, err := o.start(extent)
	if err != nil {
		return err
	}
	through, format := extent.Last, readable.Entry.Text
	if o.follow {
		through = eventlog.Forever
	}
	if o.json {
		format = readable.Entry.JSON
	}
	var writers events.Writers
	// A survey also passes a skipped message that is a hole to those who fold the log.
	for m, err := range log.Survey().Read(ctx, from.Seq(), through) {
		if err != nil {
			return err
		}
		if m.Damage != nil && m.Skip == nil {
			return log.Unreadable(m)
		}
		if len(m.Events) > 0 && !writers.Admit(m) {
			continue
		}
		for _, entry := range readable.Values(o.values).Entries(m) {
			if entry.Position < from {
				continue
			}
			line, err := format(entry)
			if err == nil {
				_, err = fmt.Fprintln(out, line)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
