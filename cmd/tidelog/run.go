package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/detach"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/daemon"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/projections"
)

func init() { register(groupRun, newRunCommand) }

func newRunCommand() *cobra.Command {
	var (
		options  daemon.Options
		detached bool
	)
	command := &cobra.Command{
		Use:   "run [CONFIG]",
		Short: "Autoscale the cluster",
		Long: `Run the autoscaler beside a Ray head that was started with --no-monitor. Ray may start later.

CONFIG is Ray's cluster YAML, by default ~/ray_bootstrap_config.yaml. Edits are picked up while the
daemon runs. Stopping it, in any way, leaves the nodes as they are.

A detached daemon that is taken out of head_start_ray_commands stops by itself, once Ray stops or
restarts, or Ray's own autoscaler is running.

The data directory remembers --archive, --max-log-size and the --nats flags until they are given again.`,
		Example: `  tidelog run cluster.yaml
  tidelog run --detach                  in head_start_ray_commands, after ray start
  tidelog run --kuberay default/train   as the autoscaler container of a RayCluster
  tidelog run --observe                 beside Ray's own autoscaler, changing nothing`,
		Args:        arguments("[CONFIG]"),
		Annotations: map[string]string{endsInOwnTime: ""},
		RunE: func(command *cobra.Command, args []string) error {
			options.ConfigPath = strings.Join(args, "")
			if err := checkRunFlags(options); err != nil {
				return usageError{err}
			}
			command.SetErr(terminal.Unblock(command.ErrOrStderr()))
			options.Version, options.Logger = version(), terminal.Logger(command.ErrOrStderr(), wantsJSON(command))
			outliveTerminal(options.Logger)
			d, err := daemon.New(command.Context(), options)
			if err != nil {
				return err
			}
			if detached {
				return runDetached(command, d)
			}
			return d.Run(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.RayAddress, "ray-address", "127.0.0.1:6379", "the `address` of Ray's head")
	flags.StringVar(&options.KubeRay, "kuberay", "", "use the RayCluster `NAMESPACE/NAME` in place of a CONFIG")
	flags.StringVar(&options.Store.DataDir, "data-dir", "",
		"the `directory` of the log (default $XDG_STATE_HOME/tidelog/<cluster>)")
	flags.StringVar(&options.MetricsListen, "metrics-listen", "",
		"the `address` for metrics and health, or off (default: Ray's port, 44217)")
	flags.StringVar(&options.Store.Archive, "archive", "",
		"keep the whole history in this `directory` or s3:// URL; off for the data directory")
	addParsedFlag(command, &options.Store.MaxLogSize, parseSize, "max-log-size", "size",
		"the most history to keep in the data directory (default 2GiB)")
	flags.StringVar(&options.Store.NATSURL, "nats", "",
		"keep the log on the NATS cluster at this `URL`, or off; a second daemon then stands by")
	flags.StringVar(&options.Store.NATSCreds, "nats-creds", "", "credentials `file` for --nats")
	flags.BoolVar(&options.Store.NATSAssumeSync, "nats-assume-sync", false,
		"trust that the NATS servers have sync_interval: always")
	flags.BoolVar(&options.Observe, "observe", false, "only watch and explain: write nothing to Ray or the provider")
	flags.BoolVar(&detached, "detach", false,
		"replace the daemon that holds the data directory, and return once the new one is ready")
	return command
}

func checkRunFlags(options daemon.Options) error {
	namespace, name, _ := strings.Cut(options.KubeRay, "/")
	switch {
	case options.KubeRay != "" && options.ConfigPath != "":
		return errors.New("give either CONFIG or --kuberay, not both")
	case options.KubeRay != "" && (namespace == "" || name == ""):
		return fmt.Errorf("--kuberay %q: write NAMESPACE/NAME", options.KubeRay)
	}
	return nil
}

func parseSize(text string) (int64, error) {
	// The stream's files alone may take 8 MB.
	const least = 10 * humanize.MByte
	size, err := humanize.ParseBytes(text)
	switch {
	case err != nil || size > 1<<62 || strings.Contains(text, ",") || !strings.ContainsFunc(text, unicode.IsLetter):
		return 0, errors.New("write a size with its unit, such as 500MB or 2GiB")
	case size < least:
		return 0, fmt.Errorf("the least size is %s, as the oldest history is deleted beyond it", humanize.Bytes(least))
	}
	return int64(size), nil
}

func runDetached(command *cobra.Command, d *daemon.Daemon) error {
	if err := d.CheckSuccession(command.Context()); err != nil {
		return err
	}
	args := slices.DeleteFunc(slices.Clone(os.Args[1:]), func(arg string) bool {
		return arg == "--detach" || strings.HasPrefix(arg, "--detach=")
	})
	health, err := detach.Start(command.Context(), d.DataDir(), append([]string{"supervise", d.DataDir()}, args...))
	if err != nil {
		return err
	}
	result := struct {
		PID     int    `json:"pid"`
		Standby bool   `json:"standby"`
		DataDir string `json:"data_dir"`
		Output  string `json:"output"`
	}{health.PID, health.Standby, d.DataDir(), detach.OutputPath(d.DataDir())}
	return show(command, result, func() string {
		doing := "running"
		if result.Standby {
			doing = "standing by"
		}
		return projections.Safe(fmt.Sprintf("tidelog is %s as pid %d, and prints to %s",
			doing, result.PID, result.Output))
	})
}
