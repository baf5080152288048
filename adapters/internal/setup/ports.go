// Package setup takes a machine through Ray's set-up sequence: files, initialization, container, setup and start
// commands. It is the same sequence over SSH and over a pod's exec; only the [Transport] differs. A provider that has a
// command runner of its own gives a [Runner] instead.
//
// A run that is cut off begins again from the top, so the user's commands must be safe to repeat.
//
// Containers have been tested only with podman, which also stands in for Docker. Docker itself, GPUs, SELinux and macOS
// have not been tried.
package setup

import (
	"context"
	"fmt"
	"io"
)

// Transport reaches one machine for the length of one update. Its methods are called one at a time,
// and return soon after their context ends. Its errors are logged, so they hold no command or output.
type Transport interface {
	// Run returns an *ExitError if the command ran and failed. While the machine is being waited for,
	// every error is tried again, except a *RefusedError.
	Run(ctx context.Context, command Command) error
	// Copy sends a file, or the contents of a directory. The target's parent exists. Nothing is deleted.
	Copy(ctx context.Context, transfer Transfer) error
	Close() error
}

// Command is one command for a machine.
type Command struct {
	// Script is a line for a POSIX shell, as in `sh -c Script`. It is already wrapped and quoted.
	Script string
	// Terminal asks for a pseudo-terminal. Over SSH, that also ends the command when its connection ends.
	Terminal bool
	// NewLogin asks for a connection of its own, and new ones after it, so that changes to the
	// user's groups and limits take effect. A transport that has no logins ignores it.
	NewLogin bool
	// Stdout and Stderr are never nil, and are safe to write to at the same time.
	Stdout, Stderr io.Writer
}

// Transfer is one file or directory to copy.
type Transfer struct {
	// Source is a local absolute path, and Target an absolute path on the machine. Neither ends in a slash.
	Source, Target string
	// Directory means that the contents of Source go into Target.
	Directory bool
	// InPlace overwrites a file instead of replacing it, so that a container's mount of it sees the change.
	InPlace bool
	// Exclude holds rsync patterns. IgnoreFiles names files, such as .gitignore, that hold more
	// of them for their own directory.
	Exclude, IgnoreFiles []string
	Output               io.Writer
}

// ExitError is the exit status of a command that failed.
type ExitError struct{ Status int }

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d", e.Status) }

// RefusedError is a failure to connect that waiting will not cure.
type RefusedError struct {
	Reason string
	// Cause may be nil.
	Cause error
}

func (e *RefusedError) Error() string { return e.Reason }
func (e *RefusedError) Unwrap() error { return e.Cause }

// Tags keeps Ray's tags for a provider's instances.
type Tags interface {
	// Tags returns an instance's tags, under the names of package raytags.
	Tags(ctx context.Context, instanceID string) (map[string]string, error)
	// SetTags lays tags over those that the instance has. A value may be empty.
	SetTags(ctx context.Context, instanceID string, tags map[string]string) error
}
