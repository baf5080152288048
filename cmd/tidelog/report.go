package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/adapters/web"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupAsk, newReportCommand) }

func newReportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report -o FILE",
		Short: "Write the history, or a time range of it, as one HTML file",
		Long: `Write the page of ` + "`tidelog ui`" + ` as one file, which opens in a browser with no server
and no network.

It holds no node_config, credential, command or updater output. It does hold the names of nodes, jobs,
actors and tasks, and what --from says.`,
		Example: "  tidelog report --since 02:00 --until 04:00 -o incident.html",
		Args:    arguments(),
	}
	var period projections.Range
	source := addSourceFlags(command)
	addRangeFlags(command, &period)
	output := addOutputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return source.ask(command, func(history *projections.History, log *locate.Log) error {
			fixed, read, err := history.ReportRanges(command.Context(), period)
			if err != nil {
				return err
			}
			options := web.Options{History: history, Range: fixed, SourceFlags: source.again()}
			export, err := log.PlanExport(command.Context(), history, read, false)
			if err != nil {
				return err
			}
			// Like an export, a report must not name anything that had ended before its start.
			if export.Cut != nil {
				excerpt, err := archive.Excerpt(command.Context(), export.WriteOptions)
				if err != nil {
					return err
				}
				defer excerpt.Close()
				options.History = projections.New(projections.Options{Source: watchReads(command, excerpt)})
			}
			content := func(w io.Writer) error { return web.WriteReport(command.Context(), w, options) }
			if err := output.write(command, cmp.Or(source.From, log.DataDir), content); err != nil {
				return err
			}
			return show(command, map[string]string{"file": output.path}, func() string {
				return projections.Safe("Wrote " + output.path + ".")
			})
		})
	}
	return command
}
