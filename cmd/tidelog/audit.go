package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupAsk, newAuditCommand) }

func newAuditCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "audit",
		Short: "Show where the node-hours and the money went",
		Long: `Account for every node-hour by reason and type, or with --by for each job, team, Serve application
or day. Each hour costs the price that was in force then: the type's price_per_hour, or the list price
that was looked up. Disks, traffic and discounts are left out.`,
		Example: `  tidelog audit --since 7d
  tidelog audit --by team --csv > audit.csv`,
		Args: arguments(),
	}
	var period projections.Range
	source := addSourceFlags(command)
	addRangeFlags(command, &period)
	asCSV := command.Flags().Bool("csv", false, "print CSV, whose rows add up to the total")
	by := command.Flags().String("by", "", "group by job, app, type, day or a `key` of the jobs' metadata")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *asCSV && wantsJSON(command) {
			return usageError{errors.New("give either --csv or --json")}
		}
		return source.ask(command, func(history *projections.History, _ *locate.Log) error {
			audit, err := history.Audit(command.Context(), period, *by)
			switch {
			case errors.Is(err, projections.ErrBadGrouping):
				return usageError{err}
			case err != nil:
				return err
			case *asCSV:
				return audit.WriteCSV(command.OutOrStdout())
			}
			return show(command, audit, audit.String)
		})
	}
	return command
}
