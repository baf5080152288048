package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/detach"
	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/sim"
)

func init() { register(groupAsk, newStatusCommand) }

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show each node, why it is kept, and the work that waits",
		Example: `  tidelog status
  tidelog status --at 03:10 --from incident.tlog
  tidelog status --check || page-someone`,
		Args: arguments(),
	}
	source, at := addSourceFlags(command), addAtFlag(command)
	source.Thorough = true
	check := command.Flags().Bool("check", false, "exit 1 if a problem is listed")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return source.ask(command, func(history *projections.History, log *locate.Log) error {
			ctx := command.Context()
			if log.Daemon != nil && len(log.Daemon.Problems) > 0 {
				// If the log's disk has hung the daemon, it may hang this read too.
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, 30*time.Second)
				defer cancel()
			}
			status, err := history.Status(ctx, *at)
			if err != nil && log.Daemon != nil {
				return errors.New(strings.Join(append(log.Daemon.Problems, err.Error()), "\n"))
			} else if err != nil {
				return err
			}
			switch {
			case *at != (projections.When{}):
			case log.Daemon != nil:
				status.Problems = slices.Insert(status.Problems, 0, log.Daemon.Problems...)
			case log.DataDir != "" && detach.Supervised(log.DataDir):
				status.Problems = slices.Insert(status.Problems, 0,
					"no daemon is running: it crashed, and is being restarted; see "+detach.OutputPath(log.DataDir))
			case log.DataDir != "" && status.Provider != sim.Provider:
				status.Problems = slices.Insert(status.Problems, 0,
					"no daemon is running, so this is the last state that was logged; `tidelog run` starts one")
			}
			if err := show(command, status, status.String); err != nil || !*check || len(status.Problems) == 0 {
				return err
			}
			return errReported
		})
	}
	return command
}
