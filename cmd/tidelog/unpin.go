package main

import (
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
)

func init() { register(groupOperate, newUnpinCommand) }

func newUnpinCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "unpin NODE", Short: "Let a pinned worker be removed again", Args: arguments("NODE"),
	}
	return intervene(command, &control.Intervention{Action: control.Unpin}, func(node string) string {
		return node + " is unpinned, and follows the rules again"
	})
}
