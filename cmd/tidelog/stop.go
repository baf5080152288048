package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/detach"
	"github.com/tidelog/tidelog/adapters/locate"
)

func init() { register(groupRun, newStopCommand) }

func newStopCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "stop",
		Short: "Stop the daemon and leave the nodes",
		Long:  "Stop the daemon, and wait until it has ended. The nodes stay. It succeeds too when no daemon runs.",
		Args:  arguments(),
	}
	source := addDirFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		dir, err := source.dir()
		if err == nil {
			err = detach.Stop(command.Context(), dir)
		}
		if err != nil && !errors.Is(err, control.ErrNoDaemon) && !errors.Is(err, locate.ErrNoCluster) {
			return err
		}
		return show(command, map[string]bool{"stopped": err == nil}, func() string {
			if err != nil {
				return "No daemon was running."
			}
			return "The daemon has stopped. The nodes stay as they are."
		})
	}
	return command
}
