package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/locate"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
)

func init() { register(groupAsk, newReplayCommand) }

func newReplayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay",
		Short: "Verify the log, or ask what another policy would have done",
		Args:  arguments(),
	}
	source := addSourceFlags(command)
	command.Flags().Bool("verify", false, "check the hash chain and make every decision again")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return source.ask(command, func(_ *projections.History, log *locate.Log) error { return verify(command, log) })
	}
	return command
}

func verify(command *cobra.Command, log *locate.Log) error {
	checked, err := replay.Verify(command.Context(), log)
	if err == nil {
		err = log.Check(command.Context())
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
		lines := []string{"The log is whole, and every decision comes out the same."}
		if len(checked.Lost) > 0 {
			lines[0] = "Apart from what a repair has logged as lost, the log is whole, and every decision comes out the same."
		}
		if err != nil {
			lines[0] = "FAILED: " + projections.Safe(result.Error)
		}
		if checked.Commits > 0 {
			lines = append(lines, fmt.Sprintf("Checked @%d to @%d: %d events, %d decisions, %d checkpoints.",
				checked.First, checked.Last, checked.Events, checked.Decisions, checked.Checkpoints))
		}
		if checked.OtherPolicy > 0 {
			lines = append(lines, fmt.Sprintf("%d decisions were made by other versions of the rules, and only their chain was checked.", checked.OtherPolicy))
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
