package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/release"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

func version() string { return release.Current() }

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version, and those of the log's format and of the rules",
		Args:  arguments(),
		RunE: func(command *cobra.Command, _ []string) error {
			result := struct {
				Version string `json:"version"`
				Format  int    `json:"format_version"`
				Policy  int    `json:"policy_version"`
				Go      string `json:"go"`
			}{version(), events.FormatVersion, commands.PolicyVersion, runtime.Version()}
			return show(command, result, func() string {
				return fmt.Sprintf("tidelog %s (log format %d, policy %d, %s)",
					result.Version, result.Format, result.Policy, result.Go)
			})
		},
	}
}
