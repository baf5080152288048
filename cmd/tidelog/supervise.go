package main

import (
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/detach"
)

// newSuperviseCommand is the process that `run --detach` leaves behind.
func newSuperviseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "supervise DATA_DIR ARGUMENT...", Hidden: true, DisableFlagParsing: true, Args: cobra.MinimumNArgs(2),
		Annotations: map[string]string{endsInOwnTime: ""},
		RunE: func(command *cobra.Command, args []string) error {
			outliveTerminal(zerolog.Nop())
			return detach.Supervise(command.Context(), args[0], args[1:], command.OutOrStdout())
		},
	}
}
