package main

import (
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
)

func init() { register(groupOperate, newPauseCommand) }

func newPauseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pause",
		Short: "Stop launches, removals or both",
		Long: `Stop launches and removals until "tidelog resume" or until --for has passed. Restarts for an update
count as removals. Set-up, recovery, logging and removals that have already begun continue.`,
		Example: `  tidelog pause --removals --for 1h --why "network maintenance"`,
		Args:    arguments(),
	}
	request := &control.Intervention{Action: control.Pause}
	command.Flags().BoolVar(&request.Launches, "launches", false, "pause only launches")
	command.Flags().BoolVar(&request.Removals, "removals", false, "pause only removals")
	howLong := addForFlag(command, request, "resume")
	pause := intervene(command, request, func(string) string {
		switch {
		case !request.Removals:
			return "Launches are paused " + howLong()
		case !request.Launches:
			return "Removals are paused " + howLong()
		}
		return "Launches and removals are paused " + howLong()
	}).RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if !request.Launches && !request.Removals {
			request.Launches, request.Removals = true, true
		}
		return pause(command, args)
	}
	return command
}
