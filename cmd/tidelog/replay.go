package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
)

func init() { register(groupAsk, newReplayCommand) }

func newReplayCommand() *cobra.Command {
	clusterKeys, typeKeys := events.SettingNames()
	command := &cobra.Command{
		Use:   "replay",
		Short: "Verify the log, or ask what another policy would have done",
		Long: `With --verify, check the log's hash chain and make every decision again. It names the first broken
link or differing decision, and exits 1.

Otherwise, play the log to a policy that --set changes. It names the first decision that would differ,
which is exact, and estimates node-hours and waiting time beside the real ones. With --since, the
change begins at that time, from the nodes and the work that stood then. The keys are:

  ` + wrap(clusterKeys) + `

and node_types.TYPE.KEY with ` + strings.Join(typeKeys, ", ") + `.`,
		Example: `  tidelog replay --verify --from incident.tlog
  tidelog replay --set idle_timeout_minutes=1 --set node_types.gpu.max_workers=8
  tidelog replay --set consolidate=true --since 7d`,
		Args: arguments(),
	}
	source := addSourceFlags(command)
	check := command.Flags().Bool("verify", false, "check the hash chain and make every decision again")
	settings := command.Flags().StringArray("set", nil, "change a setting, as `KEY=VALUE`; may be repeated")
	var since projections.When
	addSinceFlag(command, &since)
	command.MarkFlagsMutuallyExclusive("verify", "set")
	command.MarkFlagsMutuallyExclusive("verify", "since")
	command.RunE = func(command *cobra.Command, _ []string) error {
		source.Thorough = *check
		return source.ask(command, func(history *projections.History, log *locate.Log) error {
			if *check {
				return verify(command, log)
			}
			defer collectSeldom()()
			progress, finish := terminal.Progress(command.ErrOrStderr(), "trying the settings")
			answer, err := history.WhatIf(command.Context(), since, *settings, progress)
			finish()
			if errors.Is(err, projections.ErrBadSetting) {
				return usageError{err}
			}
			if err != nil {
				return err
			}
			return show(command, answer, answer.String)
		})
	}
	return command
}

// wrap lists names, four to an indented line.
func wrap(names []string) string {
	var lines []string
	for line := range slices.Chunk(names, 4) {
		lines = append(lines, strings.Join(line, ", "))
	}
	return strings.Join(lines, ",\n  ")
}

func verify(command *cobra.Command, log *locate.Log) error {
	progress, finish := terminal.Progress(command.ErrOrStderr(), "verifying the log")
	checked, err := replay.VerifyWithProgress(command.Context(), log, progress)
	finish()
	if err == nil {
		err = log.Check(command.Context())
	}
	if errors.Is(err, context.Canceled) {
		return err
	}
	result := struct {
		OK    bool   `json:"ok"`
		Error string `json:"error,omitempty"`
		replay.Verification
	}{OK: err == nil, Verification: checked}
	if err != nil {
		result.Error = err.Error()
	}
	printErr := show(command, result, func() string {
		whole, decisions := "The log is whole", "every decision comes out the same"
		if len(checked.Lost) > 0 {
			whole = "Apart from what a repair has logged as lost, the log is whole"
		}
		if checked.OtherPolicy > 0 && checked.Decisions == 0 {
			decisions = "no decision was made again, as all are of other versions of the rules"
		} else if checked.OtherPolicy > 0 {
			decisions = "the decisions of this version of the rules come out the same"
		}
		lines := []string{whole + ", and " + decisions + "."}
		if err != nil {
			lines[0] = "FAILED: " + projections.Safe(result.Error)
		}
		if checked.Commits > 0 {
			lines = append(lines, fmt.Sprintf("Checked @%d to @%d: %s, %s, %s.", checked.First, checked.Last,
				english.Plural(checked.Events, "event", ""), english.Plural(checked.Decisions, "decision", ""),
				english.Plural(checked.Checkpoints, "checkpoint", "")))
		}
		if checked.OtherPolicy > 0 {
			lines = append(lines, fmt.Sprintf("%d decisions were made by other versions of the rules, "+
				"and only their chain was checked.", checked.OtherPolicy))
		}
		for _, lost := range checked.Lost {
			lines = append(lines, fmt.Sprintf("Lost: @%d to @%d.", lost[0], lost[1]))
		}
		return strings.Join(lines, "\n")
	})
	if err != nil {
		return errReported
	}
	return printErr
}
