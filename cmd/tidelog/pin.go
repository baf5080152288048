package main

import (
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
)

func init() { register(groupOperate, newPinCommand) }

func newPinCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "pin NODE",
		Short:   "Keep a node, whatever the rules say",
		Long:    "Keep a node until it is unpinned or --for has passed.",
		Example: `  tidelog pin i-0a1f --for 2h --why "looking at a core dump"`,
		Args:    arguments("NODE"),
	}
	request := &control.Intervention{Action: control.Pin}
	howLong := addForFlag(command, request, "unpin")
	return intervene(command, request, func(node string) string { return node + " is pinned " + howLong() })
}
