//go:build system

package aws_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/switchover"
)

// TestTheAdvisedRoute switches a running cluster to tidelog and back, with only the commands that the manual gives.
// With FIRST_AUTOSCALER=1 it starts from Ray's first autoscaler and returns to it.
func TestTheAdvisedRoute(t *testing.T) {
	testbed.Need(t, "ray", "moto_server")
	if !sshhosts.Isolate(t) {
		return
	}
	if os.Getenv("FIRST_AUTOSCALER") != "" {
		t.Setenv("RAY_UP_enable_autoscaler_v2", "0")
	}
	s := newSite(t, clusterFile{MinWorkers: 1, IdleMinutes: 60})
	s.head.AddVirtualEnvironment(t)
	installed := testbed.InstallWheel(t, testbed.Wheel(t))
	plain := read(t, s.file)

	t.Log("Ray's own autoscaler builds a worker, and a job runs on it.")
	s.launcher("up")
	job := s.startDriver(`
@ray.remote(num_cpus=1, max_retries=0)
def hold():
    (pathlib.Path.home() / "holding").touch()
    while not (pathlib.Path.home() / "let-go").exists():
        time.sleep(0.1)

ray.get(hold.remote())
print("the job has ended well")`)
	testbed.Wait(t, "the task to run", func() bool { return s.first.Command("rm holding").Run() == nil })
	first := s.waitForSetup(s.first).ID

	t.Log("An observer joins, and the job goes on.")
	s.follow(s.runInit(installed, "--observe").Steps)
	// Only interactive shells, such as that of the last step, read what the install adds to PATH.
	s.head.Run(t, "ln -s ~/.tidelog/bin/tidelog /run/host/bin/")
	s.waitForNode(s.first.IP, "running", "busy")

	t.Log("tidelog takes over without a restart, and the job still goes on.")
	switched := s.runInit(installed)
	s.follow(switched.WithoutRestart)
	s.waitForNode(first, "running", "busy")
	s.expectTidelogs(2)
	if monitors := s.head.Run(t, `pgrep -af "[a]utoscaler/.*monitor" || true`); monitors != "" {
		t.Errorf("Ray's autoscaler still runs: %s", monitors)
	}
	s.first.Run(t, "touch let-go")
	job.WaitFor(t, "the job has ended well")

	t.Log("After `ray up`, tidelog keeps the worker, and launches another for new work.")
	s.follow(switched.Steps)
	s.runTasksOn("first")
	s.waitForNode(first, "running", "min_workers")
	s.runTasksOn("second")
	second := s.waitForSetup(s.second).ID
	s.waitForNode(second, "running", "")
	s.expectOnlyWorkers(first, second)
	s.expectTidelogs(2)

	t.Log("A second `ray up` replaces the daemon and brings the workers a changed file. The log carries on.")
	before := s.tidelog("log --json")
	must(t, os.WriteFile(filepath.Join(s.cluster.Data, "greeting"), []byte("edited\n"), 0o644))
	s.launcher("up")
	s.runTasksOn("first", "second")
	for _, worker := range []*sshhosts.Host{s.first, s.second} {
		worker.Run(t, "grep edited data/greeting && tail -n 1 setup-runs | grep edited")
	}
	s.expectOnlyWorkers(first, second)
	after := s.tidelog("log --json")
	if !strings.HasPrefix(after, before) || strings.Count(after, `"daemon_started"`) != 3 {
		t.Errorf("the log does not go on from its earlier self, with one more start:\n%s", after)
	}

	t.Log("The way back leaves the workers to Ray's autoscaler, and nothing of tidelog running.")
	s.follow(s.runInit(installed, "--undo").Steps)
	restored := read(t, s.file)
	if restored != plain {
		t.Errorf("the file is not as it was:\n%s", restored)
	}
	s.runTasksOn("first", "second")
	s.waitForRayStatus("head", "first", "second")
	s.waitForListings(8)
	s.expectOnlyWorkers(first, second)
	s.expectTidelogs(0)
	t.Log(s.head.Run(t, "grep 'no longer start this daemon' .local/state/tidelog/fleet/daemon.log"))
	listener := s.head.Run(t, "ss --listening --tcp --processes sport = :44217")
	if !strings.Contains(listener, "python") {
		t.Errorf("Ray's autoscaler did not get the metrics port:\n%s", listener)
	}
	s.tidelog("replay --verify --cluster fleet")
}

// runInit rewrites the cluster file.
func (s *site) runInit(tidelog string, flags ...string) (result switchover.Result) {
	s.t.Helper()
	s.decode(exec.Command(tidelog, append([]string{"init", s.file, "--write", "--json"}, flags...)...), &result)
	return result
}

// follow runs steps as they are printed.
func (s *site) follow(steps []switchover.Step) {
	s.t.Helper()
	if len(steps) == 0 {
		s.t.Fatal("init names no step")
	}
	for _, step := range steps {
		for _, command := range step.Commands {
			command = strings.Replace(command, "ray up ", "ray up --yes ", 1)
			status := testbed.Start(s.t, exec.Command("bash", "-c", command)).Wait(s.t)
			if status != 0 {
				s.t.Fatalf("%s exited with status %d", command, status)
			}
		}
	}
}

// runTasksOn returns once a task has run on a worker of each type.
func (s *site) runTasksOn(nodeTypes ...string) {
	s.t.Helper()
	driver := s.startDriver(fmt.Sprintf(`
task = ray.remote(num_cpus=0, max_retries=-1)(lambda: 1)
ray.get([task.options(resources={name: 1}).remote() for name in %q.split()])
print("served")`, strings.Join(nodeTypes, " ")))
	driver.WaitFor(s.t, "served")
	driver.Wait(s.t)
}

// expectOnlyWorkers requires that these are all the workers there have ever been, and that each has run throughout.
func (s *site) expectOnlyWorkers(want ...string) {
	s.t.Helper()
	var workers []string
	for _, instance := range s.Instances() {
		if instance.Tag("ray-node-type") == "worker" {
			workers = append(workers, instance.ID)
		}
	}
	if !slices.Equal(workers, want) || s.changes() != len(want) {
		s.t.Fatalf("the workers are %v after %d launches, stops and terminations; want %v", workers, s.changes(), want)
	}
}

// expectTidelogs counts the head's processes. A daemon and its supervisor are two.
func (s *site) expectTidelogs(want int) {
	s.t.Helper()
	running := s.head.PIDs(s.t, "tidelog")
	if len(running) != want {
		s.t.Errorf("tidelog runs as %v, want %d processes", running, want)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}
