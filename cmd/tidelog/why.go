package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupAsk, newWhyCommand) }

func newWhyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "why [NODE | JOB | --pending]",
		Short: "Say what is or went wrong, or explain a node, a job or what waits",
		Long: `Alone, list what is or went wrong: open findings first, each with its cause, cure and cost.

With NODE, say why it is kept, or why it was launched and removed. NODE is an instance id, an IP or a
Ray node id, or the start of one; or node:IP, IP:port, ip-10-0-0-16 or pod/NAME. It may be long gone.

With JOB, a submission id or Ray's job id, say when it waited and why, where it ran, what it cost and
what it left behind.`,
		Example: `  tidelog why
  tidelog why --since yesterday
  tidelog why 172.31.30.7 --at 2h
  tidelog why raysubmit_7dKq
  tidelog why --pending`,
		Args: arguments("[NODE | JOB]"),
	}
	var period projections.Range
	source, at := addSourceFlags(command), addAtFlag(command)
	addRangeFlags(command, &period)
	command.MarkFlagsMutuallyExclusive("at", "until")
	pending := command.Flags().Bool("pending", false, "say why work waits, and who holds the resources that it needs")
	isJob := command.Flags().Bool("job", false, "treat the argument as a job, even if a node's name begins with it")
	command.RunE = func(command *cobra.Command, args []string) error {
		switch named := len(args) == 1; {
		case named && *pending:
			return usageError{errors.New("give either a NODE or JOB, or --pending")}
		case *isJob && !named:
			return usageError{errors.New("--job needs the job's submission id or Ray's job id")}
		case (named || *pending) && period != projections.Range{}:
			return usageError{errors.New("--since and --until are for `tidelog why` alone: use --at")}
		}
		return source.ask(command, func(history *projections.History, _ *locate.Log) error {
			var answer fmt.Stringer
			var err error
			switch ctx := command.Context(); {
			case *pending:
				answer, err = history.Pending(ctx, *at)
			case *isJob:
				answer, err = history.WhyJob(ctx, args[0], *at)
			case len(args) == 1:
				answer, err = whyNamed(ctx, history, args[0], *at)
			default:
				period.Until = cmp.Or(period.Until, *at)
				answer, err = history.Diagnose(ctx, period)
			}
			if err != nil {
				return err
			}
			return show(command, answer, answer.String)
		})
	}
	return command
}

func whyNamed(
	ctx context.Context, history *projections.History, name string, at projections.When,
) (fmt.Stringer, error) {
	node, nodeErr := history.Why(ctx, name, at)
	if nodeErr == nil {
		return node, nil
	}
	job, err := history.WhyJob(ctx, name, at)
	switch {
	case err == nil:
		return job, nil
	case errors.Is(nodeErr, projections.ErrNoSuchNode) && errors.Is(err, projections.ErrNoSuchJob):
		return nil, errors.Join(nodeErr, err)
	}
	return nil, nodeErr
}
