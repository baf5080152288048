package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tidelog/tidelog/cmd/tidelog/internal/control"
)

// OutputFile is where a detached daemon prints, within its data directory.
const OutputFile = "daemon.log"

// Detach replaces the daemon that holds the data directory with this program, run in the background
// with the given arguments. It returns that daemon's health once it is ready or standing by.
func (d *Daemon) Detach(ctx context.Context, args []string) (control.Health, error) {
	client := control.NewClient(d.DataDir())
	defer client.Close()
	if err := d.checkSuccession(ctx, client); err != nil {
		return control.Health{}, err
	}
	stopErr := client.Stop(ctx)
	if stopErr != nil && !errors.Is(stopErr, control.ErrNoDaemon) {
		return control.Health{}, stopErr
	}
	health, err := d.spawn(ctx, client, args)
	if errors.Is(err, errNotStarted) && stopErr == nil {
		err = fmt.Errorf("%w\nthe earlier daemon was stopped, so none is running: the nodes stay as they are until one is", err)
	}
	return health, err
}

// checkSuccession finds what it can of the faults that would keep a new daemon from starting, while the old one still runs.
func (d *Daemon) checkSuccession(ctx context.Context, client *control.Client) error {
	if err := d.options.Store.Check(); err != nil {
		return err
	}
	address := d.options.MetricsListen
	if address == "" || address == "off" {
		return nil
	}
	listener, err := net.Listen("tcp", address)
	if err == nil {
		return listener.Close()
	}
	health, _ := client.Health(ctx)
	if _, held, _ := net.SplitHostPort(health.Metrics); held != "" && strings.HasSuffix(address, ":"+held) {
		return nil
	}
	return metricsError(err)
}

var errNotStarted = errors.New("the daemon did not start")

func (d *Daemon) spawn(ctx context.Context, client *control.Client, args []string) (control.Health, error) {
	output, err := openOutput(d.DataDir())
	if err != nil {
		return control.Health{}, err
	}
	defer output.Close()
	before, err := output.Stat()
	if err != nil {
		return control.Health{}, err
	}
	program, err := os.Executable()
	if err != nil {
		return control.Health{}, err
	}
	child := exec.Command(program, args...)
	child.Stdout, child.Stderr, child.SysProcAttr = output, output, &syscall.SysProcAttr{Setsid: true}
	if err := child.Start(); err != nil {
		return control.Health{}, err
	}
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }()
	const patience, pause = 2 * time.Minute, 25 * time.Millisecond
	for timeout := time.After(patience); ; {
		select {
		case <-exited:
			printed, _ := os.ReadFile(output.Name())
			lines := strings.Split(strings.TrimSpace(string(printed[min(int64(len(printed)), before.Size()):])), "\n")
			return control.Health{}, fmt.Errorf("%w: %s", errNotStarted, strings.TrimPrefix(lines[len(lines)-1], "tidelog: "))
		case <-timeout:
			return control.Health{}, fmt.Errorf("the daemon, pid %d, is not ready after %s; see %s", child.Process.Pid, patience, output.Name())
		case <-ctx.Done():
			return control.Health{}, ctx.Err()
		case <-time.After(pause):
		}
		if health, err := client.Health(ctx); err == nil && health.PID == child.Process.Pid && (health.Ready || health.Standby) {
			return health, nil
		}
	}
}

// openOutput opens the output file for appending. A large one is set aside first.
func openOutput(dataDir string) (*os.File, error) {
	const largest = 16 << 20
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, err
	}
	path := filepath.Join(dataDir, OutputFile)
	if info, err := os.Stat(path); err == nil && info.Size() > largest {
		_ = os.Rename(path, path+".1")
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
