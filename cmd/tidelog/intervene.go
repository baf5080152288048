package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/control"
	"github.com/tidelog/tidelog/projections"
)

// intervene makes a command send an operator's request to the daemon. done words what has happened to the node.
func intervene(command *cobra.Command, request *control.Intervention, done func(node string) string) *cobra.Command {
	source, author := addDirFlags(command), addAuthorFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		dir, err := source.dir()
		if err != nil {
			return err
		}
		request.Node, request.By = strings.Join(args, ""), *author
		outcome, err := control.NewClient(dir).Intervene(command.Context(), *request)
		if errors.Is(err, control.ErrNoDaemon) {
			return fmt.Errorf("%w in %s, and only a daemon can %s: start one with `tidelog run`", err, dir, request.Action)
		}
		if err != nil {
			return err
		}
		return show(command, outcome, func() string { return projections.Safe(fmt.Sprintf("%s (@%d)", done(outcome.Node), outcome.Seq)) })
	}
	return command
}

// addForFlag adds --for, and returns words for how long the request lasts.
func addForFlag(command *cobra.Command, request *control.Intervention, undo string) func() string {
	addParsedFlag(command, &request.For, projections.ParseSpan, "for", "duration", "end by itself after this long, such as 30m or 2h")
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
