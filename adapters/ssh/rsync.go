package ssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/tidelog/tidelog/adapters/internal/setup"
)

// Exit statuses of rsync.
const (
	rsyncNoProtocol   = 2
	rsyncBrokenStream = 12
	rsyncFilesGone    = 24
	rsyncNotFound     = 127
)

func (s *session) Copy(ctx context.Context, transfer setup.Transfer) error {
	if _, err := exec.LookPath("rsync"); err != nil {
		return errors.New("rsync is not on PATH: install it on the head")
	}
	if err := s.connect(ctx, transfer.Output); err != nil {
		return err
	}
	rsync := exec.Command("rsync", s.rsyncArgs(transfer)...)
	// Releases differ in what they let the remote shell expand. These settings make them all pass the path on
	// untouched, so that quoting it is right.
	rsync.Env = append(os.Environ(), "RSYNC_OLD_ARGS=1", "RSYNC_PROTECT_ARGS=0")
	rsync.Stdout, rsync.Stderr = transfer.Output, transfer.Output
	err := s.runClient(ctx, rsync)
	exit, ran := errors.AsType[*setup.ExitError](err)
	if !ran {
		return err
	}
	switch exit.Status {
	case rsyncFilesGone:
		// Files come and go in a directory that is in use, and all that remain were copied.
		return nil
	case rsyncNoProtocol:
		return fmt.Errorf("rsync: %w: "+
			"check that the node's .bashrc prints nothing in a shell that is not interactive", err)
	case rsyncBrokenStream, rsyncNotFound:
		return fmt.Errorf("rsync: %w: check that the node has rsync, and room for the files", err)
	}
	return fmt.Errorf("rsync: %w", err)
}

func (s *session) rsyncArgs(transfer setup.Transfer) []string {
	// rsync splits this itself. It knows both kinds of quote and no backslash, which is all that Quote needs.
	shell := "ssh"
	for _, arg := range s.clientArgs("-T") {
		shell += " " + setup.Quote(arg)
	}
	args := []string{"-avz", "--rsh", shell}
	if transfer.InPlace {
		args = append(args, "--inplace")
	}
	for _, pattern := range transfer.Exclude {
		args = append(args, "--exclude", pattern)
	}
	for _, name := range transfer.IgnoreFiles {
		args = append(args, "--filter", "dir-merge,- "+name)
	}
	host := s.host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	source, target := transfer.Source, host+":"+setup.Quote(transfer.Target)
	if transfer.Directory {
		source, target = source+"/", target+"/"
	}
	return append(args, source, target)
}
