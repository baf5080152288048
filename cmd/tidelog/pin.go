package main

import (
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
)

func init() { register(groupOperate, newPinCommand) }

func newPinCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pin NODE",
		Short: "Keep a worker from being removed",
		Long: `Keep a worker from being removed, or restarted for an update, until it is unpinned or --for has passed.
It also cancels a removal that has not begun. It cannot keep an instance that is gone or has failed.`,
		Example: `  tidelog pin i-0a1f --for 2h --why "looking at a core dump"`,
		Args:    arguments("NODE"),
	}
	request := &control.Intervention{Action: control.Pin}
	howLong := addForFlag(command, request, "unpin")
	return intervene(command, request, func(node string) string { return node + " is pinned " + howLong() })
}
