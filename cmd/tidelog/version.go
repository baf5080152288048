package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

// release is set by `make dist`.
var release string

func version() string {
	if release != "" {
		return release
	}
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" && build.Main.Version != "(devel)" {
		return build.Main.Version
	}
	return "devel"
}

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
