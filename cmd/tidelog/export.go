package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupAsk, newExportCommand) }

func newExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export -o FILE",
		Short: "Write the log, or a time range of it, as one .tlog file",
		Long: `Write a self-contained .tlog file, which every query reads with --from, on any machine.

It holds no node_config, credential or command. It does hold the names of nodes, actors and tasks,
and the ids of cloud resources that a provider's error has named.
With --since it begins with the state at that time, and leaves out the nodes, work, pins and pauses
that had ended by then.`,
		Example: "  tidelog export --since 02:00 --until 04:00 -o incident.tlog",
		Args:    arguments(),
	}
	var period projections.Range
	source := addSourceFlags(command)
	addRangeFlags(command, &period)
	output := addOutputFlag(command)
	withOutput := command.Flags().Bool("with-output", false,
		"include what set-up commands printed, which may hold secrets")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if output.isStdout() && terminal.IsTerminal(os.Stdout) {
			return usageError{errors.New("a .tlog file is not text: redirect standard output, or name a file")}
		}
		return source.ask(command, func(history *projections.History, log *locate.Log) error {
			ctx := command.Context()
			export, err := log.PlanExport(ctx, history, period, *withOutput)
			if err != nil {
				return err
			}
			content := func(w io.Writer) error { return archive.Write(ctx, w, export.WriteOptions) }
			if err := output.write(command, cmp.Or(source.From, log.DataDir), content); err != nil {
				return err
			}
			written := map[string]any{"file": output.path, "first": export.First, "last": export.To}
			return show(command, written, func() string {
				return projections.Safe(fmt.Sprintf("Wrote @%d to @%d to %s.", export.First, export.To, output.path))
			})
		})
	}
	return command
}
