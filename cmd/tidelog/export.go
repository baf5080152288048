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
With --since it begins with the state at that time, and names nothing that was over by then.`,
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
			options, first, err := planExport(ctx, history, log, period)
			if err != nil {
				return err
			}
			if *withOutput {
				if options.Attachments, err = collectOutput(ctx, log, options.From, options.To); err != nil {
					return err
				}
			}
			content := func(w io.Writer) error { return archive.Write(ctx, w, options) }
			if err := output.write(command, cmp.Or(source.From, log.DataDir), content); err != nil {
				return err
			}
			written := map[string]any{"file": output.path, "first": first, "last": options.To}
			return show(command, written, func() string {
				return projections.Safe(fmt.Sprintf("Wrote @%d to @%d to %s.", first, options.To, output.path))
			})
		})
	}
	return command
}

// planExport returns what to write, and the file's first record. Its first state is the one after options.From.
func planExport(
	ctx context.Context, history *projections.History, log *locate.Log, period projections.Range,
) (options archive.WriteOptions, first events.Seq, err error) {
	cut, err := history.Cut(ctx, period)
	if err != nil {
		return options, 0, err
	}
	if cut != nil {
		return archive.WriteOptions{Source: log, From: cut.From - 1, To: cut.To, Cut: cut}, cut.First, nil
	}
	_, to, err := history.Resolve(ctx, period)
	if err != nil {
		return options, 0, err
	}
	span, err := replay.SpanOf(ctx, log)
	return archive.WriteOptions{Source: log, From: span.First.Seq, To: to}, span.First.Base, err
}

// collectOutput gathers the output of the nodes that lived after one commit and up to another.
func collectOutput(ctx context.Context, log *locate.Log, from, to events.Seq) (map[string][]byte, error) {
	attachments := map[string][]byte{}
	add := func(node events.NodeID) {
		if output := log.Output(node); len(output) > 0 {
			attachments[outputs.Name(node)] = output
		}
	}
	var known *aggregate.State
	visit := func(state *aggregate.State, commit events.Commit) error {
		next := state.NextNodeID()
		state.Fold(commit)
		// The state is another one at the first commit, and after a hole.
		if state != known {
			known, next = state, state.NextNodeID()
			for _, node := range state.Nodes() {
				add(node.ID)
			}
		}
		for ; next < state.NextNodeID(); next++ {
			if state.Node(next) != nil {
				add(next)
			}
		}
		return nil
	}
	_, err := replay.Scan(ctx, log, replay.ScanOptions{From: from, To: to, Visit: visit})
	return attachments, err
}
