// Tidelog autoscales a Ray cluster from an event log, and explains every decision.
package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // schedules name zones, and a container may have no database of them

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
)

// Exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2
)

// usageError is a mistake on the command line that only the command itself can find.
type usageError struct{ error }

// errReported is a failure that the command's own output has already explained.
var errReported = errors.New("already reported")

// subcommands has each command's constructor under its group. Each file adds its own.
var subcommands = map[string][]func() *cobra.Command{}

// The groups of the help page.
const (
	groupRun     = "run"
	groupAsk     = "ask"
	groupOperate = "operate"
)

func register(group string, constructors ...func() *cobra.Command) {
	subcommands[group] = append(subcommands[group], constructors...)
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "tidelog",
		Short: "A Ray autoscaler that can explain itself",
		Long: `tidelog replaces Ray's cluster autoscaler. All that it sees and decides goes into a log,
so every kept, stuck or missing node has an explanation, now or weeks later.`,
		Example: `  tidelog simulate stuck-nodes    try it, with no Ray
  tidelog run cluster.yaml        autoscale the Ray head on this machine
  tidelog why                     what is or went wrong?
  tidelog why i-0a1f              why is this node still here?`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().Bool("json", false, "print JSON")
	groups := []*cobra.Group{
		{ID: groupRun, Title: "Run:"}, {ID: groupAsk, Title: "Ask:"}, {ID: groupOperate, Title: "Intervene:"},
	}
	for _, group := range groups {
		root.AddGroup(group)
		for _, construct := range subcommands[group.ID] {
			command := construct()
			command.GroupID = group.ID
			root.AddCommand(command)
		}
	}
	root.AddCommand(newVersionCommand(), newSuperviseCommand())
	return root
}

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the program at once.
	context.AfterFunc(ctx, stop)

	// Whatever fails before a command has begun is wrong usage.
	began := false
	root := newRoot()
	var status *terminal.StatusLine
	root.PersistentPreRunE = func(command *cobra.Command, args []string) error {
		status = showStatus(command, args)
		_, patient := command.Annotations[endsInOwnTime]
		keepWithinContainer(command, patient)
		if !patient {
			endSoonAfterSignal(command)
			context.AfterFunc(command.Context(), status.End)
		}
		err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		began = err == nil
		return err
	}
	command, err := root.ExecuteContextC(ctx)
	status.End()
	if buffered, ok := command.ErrOrStderr().(terminal.Unblocked); ok {
		defer buffered.Flush()
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, context.Canceled):
		command.PrintErrln("tidelog: interrupted")
	case !errors.Is(err, errReported):
		command.PrintErrln("tidelog:", terminal.Lines(err.Error()))
	}
	if _, wrongUsage := errors.AsType[usageError](err); wrongUsage || !began {
		command.PrintErrf("See `%s --help`.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailed
}
