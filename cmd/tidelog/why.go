package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/timetext"
)

func init() { register(groupAsk, newWhyCommand) }

func newWhyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "why {NODE | --pending}",
		Short: "Say why a node is kept or was removed, or why demand waits",
		Long: `Say why a node is kept, or why it was launched and removed: the reason, what holds it, what it has
cost, what would release it, and the places in the log that prove it.

NODE is an instance id, an IP or a Ray node id, or the start of one. It may be long gone.`,
		Example: `  tidelog why i-0a1f
  tidelog why 172.31.30.7 --at 2h
  tidelog why --pending`,
		Args: arguments("[NODE]"),
	}
	source, at := addSourceFlags(command), addAtFlag(command)
	pending := command.Flags().Bool("pending", false, "say why each waiting demand has no node, type by type")
	command.RunE = func(command *cobra.Command, args []string) error {
		if *pending == (len(args) == 1) {
			return usageError{errors.New("give either a NODE, as `tidelog status` lists them, or --pending")}
		}
		return source.ask(command, func(history *projections.History, log *locate.Log) error {
			if *at == (projections.When{}) {
				warnIfUnattended(command, log)
			}
			if *pending {
				demands, err := history.Pending(command.Context(), *at)
				if err != nil {
					return err
				}
				return show(command, demands, demands.String)
			}
			node, err := history.Why(command.Context(), args[0], *at)
			if err != nil {
				return err
			}
			return show(command, node, node.String)
		})
	}
	return command
}

// warnIfUnattended keeps an answer about a stopped daemon's last moment from passing for the present.
func warnIfUnattended(command *cobra.Command, log *locate.Log) {
	if log.DataDir == "" || log.Daemon != nil {
		return
	}
	if span, err := replay.SpanOf(command.Context(), log); err == nil && !locate.IsSimulation(log.DataDir) {
		command.PrintErrf("No daemon is running, so nothing is launched or removed. This is as of %s.\n",
			timetext.Format(span.Last.Wall()))
	}
}
