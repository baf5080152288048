// Package testbed is the harness of the system tests: it isolates a test from the machine, starts a
// real Ray head and the built tidelog binary, and waits for conditions.
//
//	func TestScaling(t *testing.T) {
//		testbed.Need(t, "ray")
//		if !testbed.Isolate(t) {
//			return
//		}
//		head := testbed.StartHead(t, testbed.HeadOptions{})
//		daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{config}})
//		head.Run(t, "ray.get(ray.remote(lambda: 1).remote())")
//		daemon.Query(t, &status, "status")
//	}
package testbed

import (
	"os"
	"os/exec"
	"runtime"
	"testing"
)

// Need ends the test unless all of the programs are on PATH.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Lacks(t, program+" on PATH")
		}
	}
}

// NeedLinux ends the test on any other system.
func NeedLinux(t testing.TB) {
	t.Helper()
	if runtime.GOOS != "linux" {
		Lacks(t, "Linux")
	}
}

// needRoot ends the test unless root runs it.
func needRoot(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Lacks(t, "root")
	}
}

// Lacks skips the test for want of something. In CI it fails instead, so that no test goes unrun unnoticed.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}
