package main

import (
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
)

func init() { register(groupOperate, newRemoveCommand) }

func newRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove NODE",
		Short: "Remove a worker",
		Long: `Remove a worker as soon as it is idle, without waiting for its timeout. With --force it goes at once,
with whatever runs on it, even while it is pinned, removals are paused or a view is stale.
If it is still needed, another is launched. --cancel takes back a removal that has not begun.

NODE may be the start of a name, but a whole address or the name of an ended node means only that node.`,
		Example: `  tidelog remove i-0a1f --force --why "left over from last night's job"`,
		Args:    arguments("NODE"),
	}
	request := &control.Intervention{Action: control.Remove}
	command.Flags().BoolVar(&request.Force, "force", false, "remove it now, even if it is in use")
	cancel := command.Flags().Bool("cancel", false, "take back a removal that is waiting")
	command.MarkFlagsMutuallyExclusive("force", "cancel")
	command.PreRun = func(*cobra.Command, []string) {
		if *cancel {
			request.Action = control.CancelRemoval
		}
	}
	return intervene(command, request, func(node string) string {
		switch {
		case *cancel:
			return node + " is no longer to be removed, and follows the rules again"
		case request.Force:
			return node + " is being removed"
		}
		return node + " goes as soon as it is idle"
	})
}
