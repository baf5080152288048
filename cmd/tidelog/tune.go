package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/timetext"
)

func init() { register(groupAsk, newTuneCommand) }

func newTuneCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "tune",
		Short: "Try settings on this cluster's history, and recommend the best",
		Long: `Simulate the work that the log shows under other idle timeouts, consolidation, headroom and minimums.
Print what each would have cost and how long work would have waited, and the lines to paste.

It recommends the cheapest settings that end no work, leave none unserved, and keep the mean wait within
--max-wait. It changes nothing itself. It uses all cores; GOMAXPROCS sets fewer.`,
		Example: `  tidelog tune --since 7d
  tidelog tune --max-wait 2s --from week.tlog`,
		Args: arguments(),
	}
	var options projections.TuneOptions
	source := addSourceFlags(command)
	addSinceFlag(command, &options.Since)
	addParsedFlag(command, &options.MaxWait, parseMaxWait, "max-wait", "duration",
		"the longest mean wait of a task to accept (default: today's plus 10%, or plus 5s if that is more)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		return source.ask(command, func(history *projections.History, _ *locate.Log) error {
			defer collectSeldom()()
			progress, finish := terminal.Progress(command.ErrOrStderr(), "trying settings")
			options.Progress = progress
			tuning, err := history.Tune(command.Context(), options)
			finish()
			if err != nil {
				return err
			}
			return show(command, tuning, tuning.String)
		})
	}
	return command
}

func parseMaxWait(text string) (*time.Duration, error) {
	wait, err := timetext.ParseSpan(text)
	return &wait, err
}
