package testbed

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

var built struct {
	sync.Mutex
	path string
}

// Root is the repository's top folder.
func Root(t testing.TB) string {
	t.Helper()
	return filepath.Dir(GoEnv(t, "GOMOD"))
}

// Binary returns the path of tidelog: TIDELOG_BIN, or else a build that all tests of this clone share.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("TIDELOG_BIN"); path != "" {
		return path
	}
	built.Lock()
	defer built.Unlock()
	if built.path == "" {
		root := Root(t)
		path := filepath.Join(root, "bin", "testbed", "tidelog")
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		lock := flock.New(path + ".lock")
		must(t, lock.Lock())
		defer lock.Close()
		build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/tidelog")
		build.Dir = root
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building tidelog: %v\n%s", err, output)
		}
		built.path = path
	}
	return built.path
}

// Try runs tidelog to its end and returns its standard output. The error holds its standard error.
func Try(t testing.TB, args ...string) (string, error) {
	t.Helper()
	var complaint bytes.Buffer
	command := exec.CommandContext(t.Context(), Binary(t), args...)
	command.Stderr = &complaint
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("tidelog %s: %w: %s", strings.Join(args, " "), err, complaint.Bytes())
	}
	return string(output), err
}

// Tidelog is Try for a command that must succeed.
func Tidelog(t testing.TB, args ...string) string {
	t.Helper()
	output, err := Try(t, args...)
	must(t, err)
	return output
}

// Query runs a command with --json and decodes its answer into result.
func Query(t testing.TB, result any, args ...string) {
	t.Helper()
	output := Tidelog(t, slices.Concat(args, []string{"--json"})...)
	if err := json.Unmarshal([]byte(output), result); err != nil {
		t.Fatalf("tidelog %s: %v in:\n%s", strings.Join(args, " "), err, output)
	}
}

// DaemonOptions describe a `tidelog run`.
type DaemonOptions struct {
	// DataDir defaults to a new folder.
	DataDir string
	// Args follow `run`, and include the config. Env is added to the environment.
	Args, Env []string
}

// Daemon is a running `tidelog run`.
type Daemon struct {
	*Process
	// Options has DataDir filled in, so that StartDaemon with it is a restart.
	Options DaemonOptions
}

// StartDaemon starts the daemon and waits until `status` answers.
func StartDaemon(t testing.TB, options DaemonOptions) *Daemon {
	t.Helper()
	if options.DataDir == "" {
		options.DataDir = filepath.Join(t.TempDir(), "data")
	}
	command := exec.Command(Binary(t), append([]string{"run", "--data-dir", options.DataDir}, options.Args...)...)
	command.Env = append(os.Environ(), options.Env...)
	daemon := &Daemon{Process: Start(t, command), Options: options}
	Wait(t, "the daemon to answer", func() bool {
		if daemon.Exited() {
			t.Fatal("the daemon ended as it started")
		}
		_, err := Try(t, "status", "--from", options.DataDir)
		return err == nil
	})
	return daemon
}

// Query runs a query on the daemon's data directory and decodes its --json into result.
func (d *Daemon) Query(t testing.TB, result any, args ...string) {
	t.Helper()
	Query(t, result, slices.Concat(args, []string{"--from", d.Options.DataDir})...)
}

// Node is what `status` and `why` say of a node.
type Node struct {
	Node, Type, State, Reason string
	Holders                   []struct{ Kind, Name, Job string }
}

// Status is the answer of `status`.
type Status struct {
	Nodes   []Node
	Demands []struct {
		Resources map[string]float64
		Count     int
		Reason    string
	}
}

// Status asks for the daemon's status.
func (d *Daemon) Status(t testing.TB) Status {
	t.Helper()
	var status Status
	d.Query(t, &status, "status")
	return status
}
