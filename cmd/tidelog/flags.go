package main

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tidelog/tidelog/adapters/locate"
	"github.com/tidelog/tidelog/cmd/tidelog/internal/terminal"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay/timetext"
)

func wantsJSON(command *cobra.Command) bool {
	wanted, _ := command.Flags().GetBool("json")
	return wanted
}

// show prints a result: as JSON if asked to, and else as its text, which must be safe for a terminal.
func show(command *cobra.Command, result any, text func() string) error {
	if wantsJSON(command) {
		return terminal.JSON(command.OutOrStdout(), result, true)
	}
	_, err := fmt.Fprintln(command.OutOrStdout(), strings.TrimSuffix(text(), "\n"))
	return err
}

// restOfTime is a word that the shell has split from a time, and that would otherwise be taken for a node.
var restOfTime = regexp.MustCompile(`^(\+?\d\d?:\d\d(:\d\d)?|ago|UTC)$`)

// arguments accepts the named arguments. Those in brackets may be left out.
func arguments(names ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		stray := slices.IndexFunc(args, restOfTime.MatchString)
		if stray >= 0 && slices.ContainsFunc([]string{"at", "since", "until"}, command.Flags().Changed) {
			return fmt.Errorf("unexpected argument %q: put quotes around a time that has spaces", args[stray])
		}
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return errors.New("missing " + names[len(args)])
		}
		return nil
	}
}

// sourceFlags are how a command finds its cluster.
type sourceFlags struct{ locate.Options }

// addDirFlags is for the commands that need a data directory.
func addDirFlags(command *cobra.Command) *sourceFlags {
	f := &sourceFlags{}
	command.Flags().StringVar(&f.From, "from", "", "the data `directory` (default: the only cluster on this machine)")
	command.Flags().StringVar(&f.Cluster, "cluster", "", "the cluster's `name`, where there are several")
	return f
}

// dir returns the data directory that the flags name.
func (f *sourceFlags) dir() (string, error) {
	if strings.Contains(f.From, "://") || strings.HasSuffix(f.From, ".tlog") {
		return "", usageError{errors.New("--from must be the data directory of the daemon, on its own machine")}
	}
	return f.Spec()
}

// addSourceFlags is for the commands that read any log.
func addSourceFlags(command *cobra.Command) *sourceFlags {
	f := addDirFlags(command)
	command.Flag("from").Usage = "the `source`: a data directory, .tlog file, archive or NATS URL " +
		"(default: the only cluster on this machine)"
	command.Flags().StringVar(&f.NATSCreds, "nats-creds", "", "credentials `file` for a NATS URL")
	return f
}

// again returns the flags that make another command read the same log. A URL with credentials is replaced by "URL".
func (f *sourceFlags) again() (flags []string) {
	if strings.Contains(f.From, "://") && strings.ContainsAny(f.From, "@?") {
		flags = append(flags, "--from", "URL")
	} else if f.From != "" {
		flags = append(flags, "--from", f.From)
	}
	if f.NATSCreds != "" {
		flags = append(flags, "--nats-creds", f.NATSCreds)
	}
	if f.Cluster != "" {
		flags = append(flags, "--cluster", f.Cluster)
	}
	return flags
}

// ask opens the source, runs a query on it, and closes it.
func (f *sourceFlags) ask(command *cobra.Command, query func(*projections.History, *locate.Log) error) error {
	f.Logger = terminal.Logger(command.ErrOrStderr(), false)
	log, err := locate.Open(command.Context(), f.Options)
	if err != nil {
		return err
	}
	defer log.Close()
	log.Source = watchReads(command, log.Source)
	options := projections.Options{
		Abandoned: log.DataDir != "" && log.Daemon == nil,
		Source:    log, Live: log.Live, CacheDir: locate.CacheDir(), Output: log.Output,
	}
	if !terminal.IsTerminal(command.ErrOrStderr()) {
		// Without a terminal, progress is printed only while the cache is filled, which comes before any output.
		options.Progress, _ = terminal.Progress(command.ErrOrStderr(), readingTheLog)
	}
	err = query(projections.New(options), log)
	if err != nil && f.From == "" && f.Cluster == "" && locate.Others(log.DataDir) != "" {
		return fmt.Errorf("%w\nthat is of %s; --cluster picks another: %s",
			err, filepath.Base(log.DataDir), locate.Others(log.DataDir))
	}
	return err
}

// parsedFlag is a flag whose text a function checks and stores.
type parsedFlag struct {
	kind  string
	parse func(string) error
}

func (f parsedFlag) Set(text string) error { return f.parse(text) }
func (f parsedFlag) Type() string          { return f.kind }
func (parsedFlag) String() string          { return "" }

func addParsedFlag[T any](command *cobra.Command, into *T, parse func(string) (T, error), name, kind, usage string) {
	command.Flags().Var(parsedFlag{kind: kind, parse: func(text string) (err error) {
		*into, err = parse(text)
		return err
	}}, name, usage)
}

func addAtFlag(command *cobra.Command) *projections.When {
	at := new(projections.When)
	addParsedFlag(command, at, projections.ParseWhen, "at", "time", "the moment to ask about: "+timetext.Forms)
	return at
}

func addSinceFlag(command *cobra.Command, into *projections.When) {
	addParsedFlag(command, into, projections.ParseWhen, "since", "time", "where to begin: "+timetext.Forms)
}

func addRangeFlags(command *cobra.Command, into *projections.Range) {
	addSinceFlag(command, &into.Since)
	addParsedFlag(command, &into.Until, projections.ParseWhen, "until", "time", "where to end, in the same forms")
}

// addAuthorFlag returns who runs the command, and with --why for what reason.
func addAuthorFlag(command *cobra.Command) *events.Author {
	author := &events.Author{User: os.Getenv("SUDO_USER")}
	if current, err := user.Current(); author.User == "" && err == nil {
		author.User = current.Username
	}
	command.Flags().StringVar(&author.Why, "why", "", "the `reason`, for the log")
	return author
}
