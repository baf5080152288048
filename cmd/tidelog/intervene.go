package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/timetext"
)

// intervene makes a command send an operator's request to the daemon. done returns the line to print on success.
func intervene(command *cobra.Command, request *control.Intervention, done func(node string) string) *cobra.Command {
	source, author := addDirFlags(command), addAuthorFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		dir, err := source.dir()
		if err != nil {
			return err
		}
		request.Node, request.By = strings.Join(args, ""), *author
		outcome, err := send(command, dir, *request)
		if errors.Is(err, control.ErrNoDaemon) {
			return fmt.Errorf("%w in %s, and only a daemon can %s: start one with `tidelog run`",
				err, dir, command.Name())
		}
		if err != nil {
			return err
		}
		return show(command, outcome, func() string { return describeOutcome(outcome, done) })
	}
	return command
}

// send gives the daemon a request. The daemon takes only whole node names, so a prefix is looked up in the history and
// the request is sent again.
func send(command *cobra.Command, dir string, request control.Intervention) (control.Outcome, error) {
	client := control.NewClient(dir)
	defer client.Close()
	slow := func() {
		command.PrintErrln("The daemon has taken the request, and is waiting for its log. " +
			"It takes effect once that is written.")
	}
	outcome, err := client.Intervene(command.Context(), request, slow)
	if !errors.Is(err, projections.ErrNoSuchNode) {
		return outcome, err
	}
	source := sourceFlags{locate.Options{From: dir}}
	err = source.ask(command, func(history *projections.History, _ *locate.Log) (err error) {
		request.Node, err = history.Complete(command.Context(), request.Node)
		return err
	})
	if err != nil {
		return outcome, err
	}
	return client.Intervene(command.Context(), request, slow)
}

func describeOutcome(outcome control.Outcome, done func(node string) string) string {
	node := fmt.Sprintf("%s (%s, %s)", outcome.Node, outcome.Type, cmp.Or(outcome.IP, "no address yet"))
	text := projections.Safe(fmt.Sprintf("%s (@%d)", done(node), outcome.Seq))
	for _, holder := range outcome.HeldBy {
		text += "\n  held by  " + projections.Safe(holder)
	}
	for _, note := range outcome.Notes {
		text += "\n  note     " + projections.Safe(note)
	}
	return text
}

// addForFlag adds --for, and returns a function that describes how long the request lasts.
func addForFlag(command *cobra.Command, request *control.Intervention, undo string) func() string {
	addParsedFlag(command, &request.For, timetext.ParseSpan, "for", "duration",
		"end after the daemon has run for this long, such as 30m or 2h")
	command.PreRunE = func(command *cobra.Command, _ []string) error {
		if command.Flags().Changed("for") && request.For == 0 {
			return usageError{errors.New("--for must be above zero; leave it out for no end")}
		}
		return nil
	}
	return func() string {
		if request.For > 0 {
			return "for " + request.For.String()
		}
		return "until `tidelog " + undo + "`"
	}
}
