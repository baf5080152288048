package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/logstore"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupOperate, newRepairCommand) }

func newRepairCommand() *cobra.Command {
	var options logstore.RepairOptions
	command := &cobra.Command{
		Use:   "repair",
		Short: "Repair a damaged log",
		Long: `Read the whole log of a stopped daemon. It is stored twice, in the stream and in the archive, and each
is repaired from the other. If both have lost a record, the log continues from the last state that can
be rebuilt. The loss is logged, and the damaged stream is kept under damaged/ in the data directory.
The next daemon finds the nodes again through Ray and the provider. After a loss, removals are paused
until "tidelog resume". An undamaged log is left as it is.`,
		Example: `  tidelog repair --why "bad sector on the head"
  tidelog repair --nats tls://nats1:4222 --nats-assume-sync`,
		Args:        arguments(),
		Annotations: map[string]string{endsInOwnTime: ""},
	}
	where, author := addDirFlags(command), addAuthorFlag(command)
	flags := command.Flags()
	flags.StringVar(&options.Archive, "archive", "",
		"the archive's `directory` or s3:// URL (default: the last daemon's)")
	flags.StringVar(&options.NATSURL, "nats", "",
		"the NATS `URL`, for a log that is kept there (default: the last daemon's)")
	flags.StringVar(&options.NATSCreds, "nats-creds", "", "credentials `file` for --nats")
	flags.BoolVar(&options.NATSAssumeSync, "nats-assume-sync", false,
		"trust that the NATS servers have sync_interval: always")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		options.DataDir, err = where.dir()
		if err != nil {
			return err
		}
		options.Cluster, options.By = where.Cluster, *author
		options.Logger = terminal.Logger(command.ErrOrStderr(), wantsJSON(command))
		if terminal.IsTerminal(command.ErrOrStderr()) {
			options.Progress, _ = terminal.Progress(command.ErrOrStderr(), "checking the log")
		}
		repairs, err := logstore.Repair(command.Context(), options)
		if errors.Is(err, logstore.ErrLocked) {
			return fmt.Errorf("%w; run `tidelog stop` first", err)
		} else if err != nil {
			return err
		}
		return show(command, repairs, func() string { return describeRepairs(repairs) })
	}
	return command
}

func describeRepairs(repairs logstore.Repairs) string {
	if len(repairs.Damage) == 0 {
		return fmt.Sprintf("The log is sound, up to @%d", repairs.Head)
	}
	lines := []string{fmt.Sprintf("The log is repaired and ends at @%d; `tidelog run` carries it on", repairs.Head)}
	for _, lost := range repairs.Lost {
		lines = append(lines, fmt.Sprintf("  lost   @%d to @%d", lost.From, lost.To))
	}
	if len(repairs.Lost) == 0 {
		lines = append(lines, "  lost   nothing that is known")
	}
	for _, damage := range repairs.Damage {
		lines = append(lines, "  found  "+projections.Safe(damage))
	}
	if repairs.Kept != "" {
		lines = append(lines, "  kept   "+projections.Safe(repairs.Kept))
	}
	if len(repairs.Lost) > 0 {
		lines = append(lines,
			"Removals are paused, as pins may have been lost: check `tidelog status`, then `tidelog resume`")
	}
	return strings.Join(lines, "\n")
}
