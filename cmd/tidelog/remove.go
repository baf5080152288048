package main

import (
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/control"
)

func init() { register(groupOperate, newRemoveCommand) }

func newRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove NODE",
		Short: "Remove a worker",
		Long: `Remove a worker as soon as it is idle, without waiting for its timeout. With --force it goes at once,
with whatever runs on it, even while it is pinned, removals are paused or a view is stale.
If it is still needed, another is launched.`,
		Example: `  tidelog remove i-0a1f --force --why "left over from last night's job"`,
		Args:    arguments("NODE"),
	}
	request := &control.Intervention{Action: control.Remove}
	command.Flags().BoolVar(&request.Force, "force", false, "remove it now, even if it is in use")
	return intervene(command, request, func(node string) string {
		if request.Force {
			return node + " is being removed"
		}
		return node + " goes as soon as it is idle"
	})
}
