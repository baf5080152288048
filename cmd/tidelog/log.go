package main

import (
	"bufio"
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
		Short: "Print the events themselves, one a line",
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
	command.Flags().BoolVarP(&filter.Follow, "follow", "f", false, "go on as the log grows")
	command.MarkFlagsMutuallyExclusive("follow", "until")
	command.RunE = func(command *cobra.Command, args []string) error {
		if err := projections.CheckKinds(filter.Kinds); err != nil {
			return usageError{err}
		}
		if len(args) > 0 {
			filter.Node = args[0]
		}
		out, asJSON := bufio.NewWriter(command.OutOrStdout()), wantsJSON(command)
		defer out.Flush()
		filter.Silent = func(silence projections.Silence) {
			_ = out.Flush() // the writer keeps its error for the next entry
			command.PrintErrln("note:", silence)
		}
		return source.ask(command, func(history *projections.History, log *locate.Log) error {
			if filter.Follow && !log.Live {
				return errors.New("no daemon is writing this log, so there is nothing to follow")
			}
			return history.Entries(command.Context(), *filter, func(entry projections.Entry) (err error) {
				if asJSON {
					err = terminal.JSON(out, entry, false)
				} else {
					_, err = fmt.Fprintln(out, entry)
				}
				if err == nil && filter.Follow {
					return out.Flush()
				}
				return err
			})
		})
	}
	return filter
}
