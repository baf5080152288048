//go:build system

package process_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func startDemo(t *testing.T) (demo *testbed.Process, before []string) {
	t.Helper()
	addOutwardAddress(t)
	command := exec.Command(filepath.Join(testbed.Root(t), "scripts", "demo.sh"))
	command.Env = append(os.Environ(), "TIDELOG_BIN="+testbed.Binary(t))
	before = processes("")
	return testbed.Start(t, command), before
}

func expectNothingLeft(t *testing.T, before []string) {
	t.Helper()
	if left := slices.DeleteFunc(processes(""), func(line string) bool { return slices.Contains(before, line) }); len(left) > 0 {
		t.Errorf("the demo left %q", left)
	}
}

func TestTheDemo(t *testing.T) {
	testbed.Need(t, "ray", "bash", "ss")
	if !testbed.Isolate(t) {
		return
	}
	demo, before := startDemo(t)
	demo.WaitFor(t, "$ tidelog why")
	expectOnlyLoopback(t)
	if status := demo.Wait(t); status != 0 {
		t.Fatalf("the demo exited with status %d", status)
	}
	t.Log(demo.Output())
	expectText(t, demo.Output(), "crunch", "4 tasks done", "back at zero")
	expectNothingLeft(t, before)
}

func TestCtrlCInTheDemoLeavesNothing(t *testing.T) {
	testbed.Need(t, "ray", "bash")
	if !testbed.Isolate(t) {
		return
	}
	demo, before := startDemo(t)
	testbed.Wait(t, "a worker's raylet", func() bool { return demo.Exited() || len(processes("--raylet_socket_name")) > 1 })
	_ = syscall.Kill(-demo.PID(), syscall.SIGINT)
	if status := demo.Wait(t); status != 130 {
		t.Errorf("the demo exited with status %d", status)
	}
	expectNothingLeft(t, before)
}
