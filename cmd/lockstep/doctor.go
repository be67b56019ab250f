package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/lockstep/lockstep/participant/doctor"
)

func doctorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check settings and grants, naming each fix",
		Long: `Check NATS and every server of every shard. It changes nothing, and Lockstep need not be running.
A line of advice names what only some uses need, and does not change the exit status.

Exit status: 0 all is fit; 1 something needs fixing; 2 something could not be reached.`,
		Example: `  lockstep doctor
  lockstep doctor --print-grants`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	printGrants := cmd.Flags().Bool("print-grants", false, "print the GRANT statements that each shard's account needs")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := a.loadConfig()
		if err != nil {
			return err
		}
		report := doctor.Run(cmd.Context(), cfg)
		if *printGrants && !*asJSON {
			return report.WriteGrants(cmd.OutOrStdout())
		}
		switch err := printReport(cmd, report, *asJSON); {
		case err != nil || *printGrants:
			return err
		case slices.ContainsFunc(report.Subjects, func(s doctor.Subject) bool { return len(s.Problems) > 0 }):
			return &exitError{status: exitNo}
		case slices.ContainsFunc(report.Subjects, func(s doctor.Subject) bool { return s.Unreachable != "" }):
			return &exitError{status: exitUnknown}
		}
		return nil
	}
	return cmd
}
