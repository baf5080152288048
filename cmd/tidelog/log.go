package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupAsk, newLogCommand) }

func newLogCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "log",
		Short: "Print the log's events, one per line",
		Example: `  tidelog log --node i-0a1f --since 1h
  tidelog log --kind launch,launch_failed --json
  tidelog log --kind command --since 0s --follow`,
		Args: arguments(),
	}
	filter := listEntries(command)
	command.Flags().StringVar(&filter.Node, "node", "", "only the events of this `node`")
	return command
}

// listEntries makes a command print the entries that pass a filter, and adds the flags that `log` and `timeline` share.
func listEntries(command *cobra.Command) *projections.Filter {
	source, filter := addSourceFlags(command), &projections.Filter{}
	addRangeFlags(command, &filter.Range)
	command.Flags().StringSliceVar(&filter.Kinds, "kind", nil,
		"only these `kinds` of event, or the classes fact, command and verdict")
	command.Flags().BoolVarP(&filter.Follow, "follow", "f", false, "keep printing as the log grows")
	command.MarkFlagsMutuallyExclusive("follow", "until")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := projections.CheckKinds(filter.Kinds); err != nil {
			return usageError{err}
		}
		if len(args) > 0 {
			filter.Node = args[0]
		}
		out := newEntryWriter(command, filter.Follow)
		defer out.Flush()
		filter.Silent = func(silence projections.Silence) {
			_ = out.Flush() // the writer keeps its error for the next entry
			command.PrintErrln("note:", silence)
		}
		return source.ask(command, func(history *projections.History, log *locate.Log) error {
			if filter.Follow && !log.Live {
				return errors.New("no daemon is writing this log, so there is nothing to follow")
			}
			if filter.Follow {
				terminal.StatusLineOf(command.ErrOrStderr()).Rest()
			}
			return history.Entries(command.Context(), *filter, out.write)
		})
	}
	return filter
}

// An entryWriter writes only whole lines, so that the status line is never drawn in the middle of one.
type entryWriter struct {
	*bufio.Writer
	line           bytes.Buffer
	asJSON, atOnce bool
}

func newEntryWriter(command *cobra.Command, follow bool) *entryWriter {
	out := command.OutOrStdout()
	return &entryWriter{
		Writer: bufio.NewWriter(out), asJSON: wantsJSON(command), atOnce: follow || terminal.IsTerminal(out),
	}
}

func (w *entryWriter) write(entry projections.Entry) error {
	w.line.Reset()
	if !w.asJSON {
		fmt.Fprintln(&w.line, entry)
	} else if err := terminal.JSON(&w.line, entry, false); err != nil {
		return err
	}
	if w.line.Len() > w.Available() {
		_ = w.Flush() // the writer keeps its error
	}
	_, err := w.Write(w.line.Bytes())
	if err == nil && w.atOnce {
		return w.Flush()
	}
	return err
}
