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
		Long: `Account for every node-hour by reason and type, and rank the waste. Money is shown for the node
types that have a price_per_hour under provider.tidelog.`,
		Example: `  tidelog audit --since 7d
  tidelog audit --csv > audit.csv`,
		Args: arguments(),
	}
	var period projections.Range
	source := addSourceFlags(command)
	addRangeFlags(command, &period)
	asCSV := command.Flags().Bool("csv", false, "print CSV")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *asCSV && wantsJSON(command) {
			return usageError{errors.New("give either --csv or --json")}
		}
		return source.ask(command, func(history *projections.History, _ *locate.Log) error {
			audit, err := history.Audit(command.Context(), period)
			switch {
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
