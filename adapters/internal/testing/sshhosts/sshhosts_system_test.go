//go:build system

package sshhosts

import (
	"os"
	"os/exec"
	"testing"
)

func TestHostsAreSeparateMachines(t *testing.T) {
	if !Isolate(t) {
		return
	}
	network := NewNetwork(t)
	one := network.Start(t, Options{IP: "172.31.0.11", Name: "one"})
	two := network.Start(t, Options{IP: "172.31.0.12"})
	login := func(script string) (string, error) {
		output, err := exec.Command("ssh", "-i", network.Key, "-o", "StrictHostKeyChecking=accept-new", "-o", "ConnectTimeout=2", "one", script).Output()
		return string(output), err
	}

	if got, err := login("touch /tmp/mark ~/mark; sleep 600 >/dev/null 2>&1 & uname -n"); err != nil || got != "one\n" {
		t.Fatalf("got %q, %v", got, err)
	}
	if _, err := os.Stat(one.File("/tmp/mark")); err != nil || len(one.PIDs(t, "sleep")) != 1 {
		t.Errorf("the host lacks its own file or process: %v", err)
	}
	if _, err := os.Stat(two.File("/tmp/mark")); err == nil || len(two.PIDs(t, "sleep")) != 0 {
		t.Error("one host sees another's file or process")
	}

	one.Disconnect(t)
	if _, err := login("true"); err == nil {
		t.Error("a disconnected host answered")
	}
	one.PowerCut(t)
	one.Boot(t)
	if _, err := login("test -e ~/mark -a ! -e /tmp/mark"); err != nil || len(one.PIDs(t, "sleep")) != 0 {
		t.Errorf("a reboot should keep the home and nothing else: %v", err)
	}
}
