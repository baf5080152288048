package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/archive"
	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/adapters/outputs"
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
)

func init() { register(groupAsk, newExportCommand) }

func newExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export -o FILE",
		Short: "Write a stretch of history as one .tlog file",
		Long: `Write a self-contained .tlog file, which every query reads with --from, on any machine.

It holds no node_config, credential or command. It does hold the names of nodes, actors and tasks,
and the ids of cloud resources that a provider's error has named.
It begins at the last checkpoint before --since, so it may start somewhat earlier.`,
		Example: "  tidelog export --since 02:00 --until 04:00 -o incident.tlog",
		Args:    arguments(),
	}
	var period projections.Range
	source := addSourceFlags(command)
	addRangeFlags(command, &period)
	output := addOutputFlag(command)
	withOutput := command.Flags().Bool("with-output", false, "include what set-up commands printed, which may hold secrets")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if output.isStdout() && terminal.IsTerminal(os.Stdout) {
			return usageError{errors.New("a .tlog file is not text: redirect standard output, or name a file")}
		}
		return source.ask(command, func(history *projections.History, log *locate.Log) (err error) {
			ctx, options := command.Context(), archive.WriteOptions{Source: log}
			if options.From, options.To, err = history.Resolve(ctx, period); err != nil {
				return err
			}
			if *withOutput {
				if options.Attachments, err = collectOutput(ctx, log, options.From, options.To); err != nil {
					return err
				}
			}
			first, err := replay.HeaderAt(ctx, log, options.From)
			if err != nil {
				return err
			}
			content := func(w io.Writer) error { return archive.Write(ctx, w, options) }
			if err := output.write(command, cmp.Or(source.From, log.DataDir), content); err != nil {
				return err
			}
			return show(command, map[string]any{"file": output.path, "first": first.Base, "last": options.To}, func() string {
				return projections.Safe(fmt.Sprintf("Wrote @%d to @%d to %s.", first.Base, options.To, output.path))
			})
		})
	}
	return command
}

// collectOutput gathers the output of the nodes that lived within a range.
func collectOutput(ctx context.Context, log *locate.Log, from, to events.Seq) (map[string][]byte, error) {
	attachments := map[string][]byte{}
	add := func(node events.NodeID) {
		if output := log.Output(node); len(output) > 0 {
			attachments[outputs.Name(node)] = output
		}
	}
	_, err := replay.Scan(ctx, log, replay.ScanOptions{From: from, To: to, Visit: func(state *aggregate.State, commit events.Commit) error {
		next := state.NextNodeID()
		if commit.Seq == from {
			for _, node := range state.Nodes() {
				add(node.ID)
			}
		}
		for state.Fold(commit); next < state.NextNodeID(); next++ {
			if state.Node(next) != nil {
				add(next)
			}
		}
		return nil
	}})
	return attachments, err
}
