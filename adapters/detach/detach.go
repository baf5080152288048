// Package detach runs a daemon in the background, under a supervisor that keeps its output and starts it again
// after a crash.
package detach

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"github.com/tidelog/tidelog/adapters/control"
	"github.com/tidelog/tidelog/adapters/internal/retry"
	"github.com/tidelog/tidelog/adapters/logstore"
)

// OutputPath returns where a detached daemon prints.
func OutputPath(dataDir string) string { return filepath.Join(dataDir, "daemon.log") }

// ticketPath is the file that a supervisor locks for its life. It starts a daemon only while its pid is in there.
func ticketPath(dataDir string) string { return filepath.Join(dataDir, "supervisor") }

// report is all that a supervisor prints: how the first start went.
type report struct {
	Health control.Health
	Error  string
}

// Start replaces the daemon that holds a data directory. The arguments make this program a supervisor.
// It returns the new daemon's health once that is ready or standing by.
func Start(ctx context.Context, dataDir string, supervisorArgs []string) (control.Health, error) {
	stopErr := Stop(ctx, dataDir)
	if stopErr != nil && !errors.Is(stopErr, control.ErrNoDaemon) {
		return control.Health{}, stopErr
	}
	first, err := spawn(ctx, dataDir, supervisorArgs)
	if err != nil || first.Error == "" {
		return first.Health, err
	}
	message := "the daemon did not start: " + first.Error
	if _, running := logstore.Holder(dataDir); stopErr == nil && !running {
		message += "\nthe earlier daemon was stopped, so none is running: the nodes stay as they are until one is"
	}
	return control.Health{}, errors.New(message)
}

func spawn(ctx context.Context, dataDir string, args []string) (first report, err error) {
	program, err := os.Executable()
	if err != nil {
		return first, err
	}
	supervisor := exec.Command(program, args...)
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	printed, err := supervisor.StdoutPipe()
	if err == nil {
		err = supervisor.Start()
	}
	if err != nil {
		return first, err
	}
	const patience = 2 * time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = printed.Close() })()
	if json.NewDecoder(printed).Decode(&first) != nil {
		// A start that is reported as failed must not succeed later.
		_ = supervisor.Process.Signal(syscall.SIGTERM)
		first.Error = "it was not ready, and is being stopped; see " + OutputPath(dataDir)
	}
	return first, nil
}

// Stop ends a data directory's daemon and its supervisor. It returns control.ErrNoDaemon if neither ran.
func Stop(ctx context.Context, dataDir string) error {
	client := control.NewClient(dataDir)
	defer client.Close()
	dismiss := func() { _ = os.Truncate(ticketPath(dataDir), 0) }
	result := control.ErrNoDaemon
	supervisor, _ := os.ReadFile(ticketPath(dataDir))
	const pause, patience = 50 * time.Millisecond, 15 * time.Second
	// The supervisor may be between two daemons, or just starting one.
	for range patience / pause {
		switch err := client.Stop(ctx, dismiss); {
		case err == nil:
			result = nil
		case !errors.Is(err, control.ErrNoDaemon):
			return err
		}
		if !Supervised(dataDir) {
			return result
		}
		dismiss()
		result = nil
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return fmt.Errorf("no daemon runs now, but its supervisor, pid %s, does not end; `kill -9 %[1]s` is safe",
		supervisor)
}

// Supervised reports whether a supervisor runs in a data directory, with or without a daemon just now.
func Supervised(dataDir string) bool {
	ticket := flock.New(ticketPath(dataDir), flock.SetFlag(os.O_RDONLY))
	defer ticket.Close()
	free, err := ticket.TryRLock()
	return err == nil && !free
}
