package setup

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

var (
	noRestart   = dispatch.UpdateRequest{Mode: events.UpdateInPlace, NoRestart: true}
	busyInPlace = dispatch.UpdateRequest{Mode: events.UpdateInPlace, InUse: func() bool { return true }}
)

// inPlaceBusyAfter is an update of a node that is in use once the step has run.
func (b *bench) inPlaceBusyAfter(step string) dispatch.UpdateRequest {
	inUse := func() bool { return slices.Contains(b.story, step) }
	return dispatch.UpdateRequest{Mode: events.UpdateInPlace, InUse: inUse}
}

func TestWorkThatArrivesDuringAnUpdateKeepsRayRunning(t *testing.T) {
	b := newBench(t)
	b.expect(t, b.inPlaceBusyAfter("setup"), strings.Replace(whole, " start", "", 1))
	if b.tags[raytags.RuntimeHash] != unfinished {
		t.Errorf("the node passes for updated: %v", b.tags)
	}
	b.expect(t, b.inPlaceBusyAfter("start"), whole)
	recovery := busyInPlace
	recovery.Mode = events.UpdateRecover
	b.expect(t, recovery, "[waiting-for-ssh] [up-to-date]")
}

func TestASetUpCommandDoesNotStopARayThatIsKept(t *testing.T) {
	b := newBench(t, "[do-shared]", "[ray stop; do-shared]")
	for _, request := range []dispatch.UpdateRequest{noRestart, busyInPlace} {
		b.expect(t, request, strings.Replace(whole, "shared setup start", "setup", 1))
	}
	b.expect(t, b.inPlaceBusyAfter("shared"), whole)
}

func TestAContainerIsReplacedOnlyIfRayMayEnd(t *testing.T) {
	b := newBench(t, "head_node_type", "docker: {container_name: ray, image: new}\nhead_node_type")
	story := func(middle string) string {
		return "[waiting-for-ssh] [syncing-files] /tmp/ray_tmp_mount/c/~/data [setting-up] init " +
			middle + " [up-to-date]"
	}
	outdated := `[{"Id": "1", "State": {"Running": true}, "Config": {"Image": "old"}}]`
	b.answers = map[string]string{"container inspect": outdated, "image inspect": "[]", "raylet": "found"}
	b.expect(t, noRestart, story("shared setup"))
	b.expect(t, busyInPlace, story("shared setup"))
	b.expect(t, dispatch.UpdateRequest{Mode: events.UpdateSync}, "/tmp/ray_tmp_mount/c/~/data")
	b.expect(t, b.inPlaceBusyAfter("rm"), story("rm run shared setup start"))

	t.Log("under no_restart, Ray is started in a new container only if it runs nowhere else")
	b.answers["container inspect"] = "[]"
	b.expect(t, noRestart, story("run shared setup"))
	b.answers["raylet"] = ""
	b.expect(t, noRestart, story("run shared setup start"))
}

func TestACutOffCommandThatHoldsRayCanBeSpared(t *testing.T) {
	// Under nohup the session would inherit a deafness to hang-ups.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	if runtime.GOOS != "linux" {
		t.Skip("sessions are read from /proc")
	}
	dir := t.TempDir()
	raylet, mark := filepath.Join(dir, "raylet"), digest(dir)
	if err := os.WriteFile(raylet, []byte("#!/bin/sh\ntouch \"$0.up\"; read -r line"), 0o700); err != nil {
		t.Fatal(err)
	}
	leader := exec.Command("sh", "-c", markVariable+"="+mark+` "$0"; exit`, raylet)
	leader.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if _, err := leader.StdinPipe(); err != nil || leader.Start() != nil {
		t.Fatal("the command did not start")
	}
	testbed.Wait(t, "the raylet", func() bool { _, err := os.Stat(raylet + ".up"); return err == nil })
	ended := make(chan error, 1)
	go func() { ended <- leader.Wait() }()
	for _, name := range []string{"raylet", ""} {
		patience := testbed.Patience
		if name != "" {
			patience = 200 * time.Millisecond
		}
		if err := exec.Command("sh", "-c", hangUpMarked, markVariable, mark, name).Run(); err != nil {
			t.Fatal(err)
		}
		select {
		case <-ended:
			if name != "" {
				t.Fatal("Ray's session was ended")
			}
		case <-time.After(patience):
			if name == "" {
				t.Fatal("the session was not ended")
			}
		}
	}
}
