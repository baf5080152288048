package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/replay/timetext"
)

func init() { register(groupOperate, newRemoveCommand) }

func newRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove NODE",
		Short: "Remove a worker",
		Long: `Remove a worker as soon as it is idle, without waiting for its timeout. With --force it goes at once,
with whatever runs on it, even while it is pinned, removals are paused or a view is stale.
With --within it is closed to new work now, and what is left on it after that time is evicted. A task
that is pinned to a closed node fails, and closing needs Ray 2.50 or later. A pause of removals delays
the eviction, but not the closing.
If it is still needed, another is launched. --cancel takes back a removal that has not begun, and
reopens the node.

NODE may be the start of a name. A whole address, or the name of a node that has ended, must match exactly.`,
		Example: `  tidelog remove i-0a1f --within 30m --why "kernel update"
  tidelog remove i-0a1f --force --why "left over from last night's job"`,
		Args: arguments("NODE"),
	}
	request := &control.Intervention{Action: control.Remove}
	command.Flags().BoolVar(&request.Force, "force", false, "remove it now, even if it is in use")
	cancel := command.Flags().Bool("cancel", false, "take back a removal that is waiting")
	addParsedFlag(command, &request.Within, timetext.ParseSpan, "within", "duration",
		"close it now, and evict its work after this long, such as 30m or 2h")
	command.MarkFlagsMutuallyExclusive("force", "cancel")
	command.MarkFlagsMutuallyExclusive("within", "cancel")
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		switch within := command.Flags().Changed("within"); {
		case *cancel:
			request.Action = control.CancelRemoval
		case within && request.Force:
			return usageError{errors.New("--force removes it now, and --within gives its work time: use one of them")}
		case within && request.Within == 0:
			return usageError{errors.New("--within must be above zero; --force removes it now")}
		case within:
			request.Action = control.RemoveWithin
		}
		return nil
	}
	return intervene(command, request, func(node string) string {
		switch {
		case *cancel:
			return node + " is no longer to be removed, and follows the rules again"
		case request.Force:
			return node + " is being removed"
		case request.Within > 0:
			return node + " goes as soon as it is idle, and what is left on it in " + request.Within.String() +
				" is evicted"
		}
		return node + " goes as soon as it is idle"
	})
}
