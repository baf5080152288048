package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers"
	"github.com/tidelog/tidelog/adapters/switchover"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
)

func init() { register(groupRun, newInitCommand) }

type initFlags struct {
	switchover.Options
	observe, undo, diff, write bool
}

func newInitCommand() *cobra.Command {
	var f initFlags
	command := &cobra.Command{
		Use:   "init FILE",
		Short: "Switch a cluster's file to tidelog, or back",
		Long: `Print FILE, which is a file for ray up or a KubeRay manifest, with tidelog in place of Ray's autoscaler:
how it is installed, how it is started, and a lasting place for its log. Comments and layout stay.
The next steps go to standard error. Only --write changes FILE, and nothing touches the cluster.

--observe keeps Ray's autoscaler in charge and has tidelog watch it. --undo takes tidelog out again,
and keeps your own edits. Repeating a command changes nothing, unless there is a newer tidelog to install
or Ray's port has changed.

Without --wheel, the head installs the wheel that this tidelog came from, or else this program itself.
--wheel, --image and --archive are remembered in the file until --undo.`,
		Example: `  tidelog init cluster.yaml --diff              see what would change
  tidelog init cluster.yaml --observe --write   watch first
  tidelog init cluster.yaml --write --wheel dist --archive s3://logs/ray
  tidelog init raycluster.yaml --write --image registry.example.com/tidelog:1.0
  tidelog init cluster.yaml --undo --write      go back`,
		Args: arguments("FILE"),
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.complete(); err != nil {
				return err
			}
			return f.run(command, args[0])
		},
	}
	flags := command.Flags()
	flags.BoolVar(&f.observe, "observe", false, "only watch, beside Ray's autoscaler")
	flags.BoolVar(&f.undo, "undo", false, "take tidelog out, and bring Ray's autoscaler back")
	flags.BoolVar(&f.diff, "diff", false, "print a unified diff in place of the file")
	flags.BoolVar(&f.write, "write", false, "change FILE in place of printing it")
	flags.StringVar(&f.Wheel, "wheel", "",
		"for ray up: the `source` that the head installs with pip: a wheel, a directory of wheels, or a URL")
	flags.StringVar(&f.Image, "image", "", "for KubeRay: tidelog's `image` (default: the local name tidelog:VERSION)")
	flags.StringVar(&f.Archive, "archive", "", "keep the history at this s3:// `URL`, or in this directory of the head")
	return command
}

// complete checks the flags, and fills in the options that follow from them.
func (f *initFlags) complete() error {
	switch {
	case f.undo && (f.observe || f.Wheel+f.Image+f.Archive != ""):
		return usageError{errors.New("--undo takes tidelog out: leave out --observe, --wheel, --image and --archive")}
	case strings.ContainsAny(f.Image, " \t\n"):
		return usageError{fmt.Errorf("--image %q: the name of an image has no spaces", f.Image)}
	case f.undo:
		f.Mode = switchover.Off
	case f.observe:
		f.Mode = switchover.Observe
	default:
		f.Mode = switchover.Scale
	}
	if err := new(clusteryaml.LogSettings).Set(clusteryaml.ArchiveKey, f.Archive); err != nil && f.Archive != "" {
		return usageError{fmt.Errorf("--archive %w", err)}
	}
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	f.Self = switchover.Program{Path: program, Version: version(), OS: runtime.GOOS}
	return err
}

func (f *initFlags) run(command *cobra.Command, path string) error {
	info, err := os.Stat(path)
	isStream := err == nil && !info.Mode().IsRegular()
	if f.write && isStream {
		return usageError{fmt.Errorf("--write needs an ordinary file, and %s is none", path)}
	}
	before, err := clusteryaml.ReadFile(path)
	if err != nil {
		return err
	}
	rewritten, err := switchover.Rewrite(path, before, f.Options)
	if err == nil && f.Mode == switchover.Scale && !isStream {
		// With a file that `tidelog check` refuses, the cluster would be left with no autoscaler.
		_, err = providers.ReadOffline(path)
	}
	if err != nil {
		return err
	}
	result := initResult{File: path, Mode: f.Mode, Result: rewritten, Changed: !bytes.Equal(before, rewritten.Text)}
	result.Written = f.write && result.Changed
	if result.Written {
		err = overwrite(command.Context(), path, rewritten.Text)
		if err != nil {
			return err
		}
	}
	result.Content, result.Diff = string(rewritten.Text), unifiedDiff(path, before, rewritten.Text)
	switch {
	case wantsJSON(command):
		return terminal.JSON(command.OutOrStdout(), result, true)
	case f.diff:
		_, err = io.WriteString(command.OutOrStdout(), result.Diff)
	case !f.write:
		_, err = io.WriteString(command.OutOrStdout(), result.Content)
	}
	command.PrintErr(result.advice())
	return err
}
