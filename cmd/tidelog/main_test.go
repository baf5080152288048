package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tidelog/tidelog/adapters/detach"
)

// quickExit spares each of some hundred commands the second for which the race detector waits at the end of a process.
const quickExit = "atexit_sleep_ms=0"

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"tidelog": main})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Condition: func(name string) (bool, error) {
			if name != "root" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return os.Geteuid() == 0, nil
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("TZ", "UTC")
			env.Setenv("GORACE", quickExit)
			env.Defer(func() { stopDaemons(env.WorkDir) })
			golden, err := filepath.Abs(filepath.Join("testdata", "golden"))
			env.Setenv("GOLDEN", golden)
			return err
		},
	})
}

// stopDaemons ends the detached daemons that a failed script has left.
func stopDaemons(workDir string) {
	dirs, _ := filepath.Glob(filepath.Join(workDir, "home", ".local", "state", "tidelog", "*"))
	for _, dir := range dirs {
		_ = detach.Stop(context.Background(), dir)
	}
}
