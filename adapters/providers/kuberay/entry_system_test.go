//go:build system

package kuberay

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// startEntry runs a line as the operator does, with the entry script installed as in the image and
// a tidelog that prints its arguments and then runs the given script.
func startEntry(t *testing.T, daemon, line string, env ...string) *testbed.Process {
	testbed.Need(t, "bash")
	bin, entry := t.TempDir(), filepath.Join(testbed.Root(t), "scripts", "tidelog-entry")
	for _, err := range []error{
		os.Symlink(entry, filepath.Join(bin, "ray")), os.Symlink(entry, filepath.Join(bin, "tidelog-entry")),
		os.WriteFile(filepath.Join(bin, "tidelog"), []byte("#!/bin/bash\nprintf '<%s>' \"$@\"; echo\n"+daemon), 0o755),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	command := exec.Command("bash", "-c", "--", line)
	command.Dir, command.Env = bin, append(env, "PATH="+bin+":/usr/bin:/bin")
	return testbed.Start(t, command)
}

func TestTheEntryScriptTakesEveryWayOfCallingIt(t *testing.T) {
	const operator, scaled = "ray kuberay-autoscaler --cluster-name demo --cluster-namespace ml", "<run><--kuberay><ml/demo>"
	for _, c := range []struct {
		line, want string
		env        []string
		status     int
	}{
		{line: operator, want: scaled + "\n"},
		{line: "tidelog-entry '" + operator + "'", want: scaled + "\n"},
		{line: "tidelog-entry", env: []string{"RAY_CLUSTER_NAME=demo", "RAY_CLUSTER_NAMESPACE=ml"}, want: scaled + "\n"},
		{line: operator, env: []string{"TIDELOG_FLAGS=--nats  * $(false)"}, want: scaled + "<--nats><*><$(false)>\n"},
		{line: "tidelog-entry 'my cluster.yaml' --observe", want: "<run><my cluster.yaml><--observe>\n"},
		{line: "tidelog-entry", want: "no RayCluster is named", status: 2},
		{line: "ray kuberay-autoscaler --cluster-name", want: "no RayCluster is named", status: 2},
		{line: operator + " --observe", want: "unknown argument --observe", status: 2},
		{line: "ray status", want: "this image has no Ray", status: 2},
	} {
		entry := startEntry(t, "", c.line, c.env...)
		if status := entry.Wait(t); status != c.status || !strings.Contains(entry.Output(), c.want) {
			t.Errorf("%s: status %d and %q, want %d and %q", c.line, status, entry.Output(), c.status, c.want)
		}
	}
}

func TestTheEntryScriptRestartsACrashedDaemonAndPassesOnAStop(t *testing.T) {
	entry := startEntry(t, `[ -e killed ] || { touch killed; kill -9 $$; }
[ -e panicked ] || { touch panicked; exit 2; }
trap 'sleep 0.2; echo stopped in good order; exit 0' TERM
echo serving; while :; do sleep 0.05; done`, "tidelog-entry cluster.yaml")
	entry.WaitFor(t, "serving")
	if status := entry.Stop(t); status != 0 {
		t.Errorf("the status is %d", status)
	}
	for _, want := range []string{"status 137; starting it again in 1s", "status 2; starting it again in 2s", "stopped in good order"} {
		if !strings.Contains(entry.Output(), want) {
			t.Errorf("%q is missing from:\n%s", want, entry.Output())
		}
	}
}

func TestTheEntryScriptStopsWhileItPauses(t *testing.T) {
	entry := startEntry(t, "exit 1", "tidelog-entry cluster.yaml")
	entry.WaitFor(t, "starting it again")
	if status := entry.Stop(t); status != 0 {
		t.Errorf("the status is %d", status)
	}
}
