//go:build system

package process_test

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// logged returns every event of a daemon's log, as JSON lines.
func logged(t *testing.T, daemon *testbed.Daemon) string {
	t.Helper()
	return testbed.Tidelog(t, "log", "--json", "--from", daemon.Options.DataDir)
}

func TestAnObserverNoticesThatRaysAutoscalerDied(t *testing.T) {
	testbed.Need(t, "ray", "ps")
	for version, flag := range map[string]string{"v1": "0", "v2": "1"} {
		t.Run(version, func(t *testing.T) {
			if !testbed.Isolate(t) {
				return
			}
			daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{"--observe"}})
			from := []string{"--from", daemon.Options.DataDir}
			daemon.WaitFor(t, "nothing listens")
			head := testbed.StartHead(t, testbed.HeadOptions{Monitor: true, Env: []string{"RAY_enable_autoscaler_v2=" + flag}})
			// `ray start --block` ends the whole head when one of its children dies.
			if err := syscall.Kill(head.PID(), syscall.SIGSTOP); err != nil {
				t.Fatal(err)
			}
			head.StartDriver(t, "ray.get(ray.remote(lambda: 1).remote())")
			testbed.Wait(t, "Ray's autoscaler, and the waiting task", func() bool {
				return strings.Contains(logged(t, daemon), `"rival":"Ray's own autoscaler"`) && len(daemon.Status(t).Demands) == 1
			})
			said := testbed.Tidelog(t, append([]string{"status"}, from...)...) +
				testbed.Tidelog(t, append([]string{"why", "--pending"}, from...)...) + logged(t, daemon) + daemon.Output()
			if strings.Contains(said, "--no-monitor") || strings.Contains(said, "does not act") {
				t.Errorf("an observer objects to Ray's autoscaler:\n%s", said)
			}

			testbed.Wait(t, "ten views", func() bool { return strings.Count(logged(t, daemon), `"view_seen"`) >= 10 })
			if strings.Contains(logged(t, daemon), `"rival":""`) {
				t.Fatal("a living autoscaler was logged as gone")
			}
			if err := syscall.Kill(childOf(t, head.PID(), "autoscaler/"), syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			testbed.Wait(t, "its death", func() bool { return strings.Contains(logged(t, daemon), `"rival":""`) })
		})
	}
}

func childOf(t *testing.T, parent int, script string) int {
	t.Helper()
	children, err := exec.Command("ps", "-ww", "-o", "pid=,args=", "--ppid", strconv.Itoa(parent)).Output()
	for line := range strings.Lines(string(children)) {
		if fields := strings.Fields(line); len(fields) > 3 && strings.Contains(fields[3], script) {
			pid, _ := strconv.Atoi(fields[0])
			return pid
		}
	}
	t.Fatalf("no child runs %s (%v):\n%s", script, err, children)
	return 0
}

func TestAJobsSecretsStayOutOfTheLog(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	head := testbed.StartHead(t, testbed.HeadOptions{JobServer: true, CPUs: 2})
	job := testbed.Submission{
		ID: "before", Metadata: map[string]string{"team": "search", "token": "hunter2"}, ScriptArgs: []string{"--password=hunter2"},
		Args:   []string{"--entrypoint-num-cpus=1", "--runtime-env-json", `{"env_vars": {"KEY": "hunter2"}}`},
		Script: "import ray; ray.init(); print('hunter2')",
	}
	head.RunJob(t, job)
	daemon := testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{"--observe"}})
	testbed.Wait(t, "the ended job", func() bool { return strings.Contains(logged(t, daemon), `"id":"before"`) })
	daemon.Stop(t)

	daemon = testbed.StartDaemon(t, daemon.Options)
	job.ID, job.Script = "during", job.Script+"; ray.get(ray.remote(num_cpus=9)(lambda: 1).remote())"
	head.Submit(t, job)
	testbed.Wait(t, "the supervisor on the head, and the waiting task", func() bool {
		log := logged(t, daemon)
		return strings.Contains(log, `"class":"JobSupervisor","job":"during"`) && strings.Contains(log, `"waiters":[{"kind":"task"`)
	})
	head.StopJob(t, "during")
	testbed.Wait(t, "the job's end", func() bool { return strings.Contains(logged(t, daemon), `"during"]`) })

	log := logged(t, daemon)
	expectText(t, log, `"submission_id":"during","metadata":{"team":"search"}`)
	if times := strings.Count(log, `"id":"before"`); times != 1 {
		t.Errorf("the earlier job was logged %d times", times)
	}
	if strings.Contains(log, `"id":"01000000"`) {
		t.Error("the dashboard's own job was logged")
	}
	if strings.Contains(log+daemon.Output(), "hunter2") {
		t.Error("a secret was logged")
	}
}
