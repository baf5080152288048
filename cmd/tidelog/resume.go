package main

import (
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
)

func init() { register(groupOperate, newResumeCommand) }

func newResumeCommand() *cobra.Command {
	command := &cobra.Command{Use: "resume", Short: "End every pause", Args: arguments()}
	return intervene(command, &control.Intervention{Action: control.Resume}, func(string) string {
		return "Resumed: launches and removals follow the rules again"
	})
}
