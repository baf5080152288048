package main

import "github.com/spf13/cobra"

func init() { register(groupAsk, newTimelineCommand) }

func newTimelineCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "timeline [NODE]",
		Short: "List what happened to the cluster, or to one node",
		Long: "Tell in words what happened, leaving out routine events such as heartbeats. " +
			"`tidelog log` has them all.",
		Example: `  tidelog timeline --since 02:00 --until 04:00
  tidelog timeline i-0a1f`,
		Args: arguments("[NODE]"),
	}
	listEntries(command).Story = true
	return command
}
