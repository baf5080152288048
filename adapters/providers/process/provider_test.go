package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const configText = `
provider: {type: process}
cluster_name: test
max_workers: 8
available_node_types:
  small:
    node_config: {}
    resources: {"it's $(odd)": 2, memory: 1000000000, object_store_memory: 90000000}
    labels: {zone: a}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// standIn puts a shell script on PATH as ray.
func standIn(t *testing.T, script string) {
	t.Helper()
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "ray"), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func open(t *testing.T, dataDir string) *Provider {
	t.Helper()
	config, err := clusteryaml.Parse("test.yaml", []byte(configText), clusteryaml.Options{Offline: true})
	must(t, err)
	p, err := New(Options{Config: func() *clusteryaml.Config { return config }, DataDir: dataDir, RayAddress: "127.0.0.1:6379"})
	must(t, err)
	t.Cleanup(func() {
		listed, err := p.List(context.Background())
		must(t, err)
		for _, instance := range listed {
			must(t, p.Terminate(context.Background(), []string{instance.ID}))
		}
	})
	return p
}

func request(count int) dispatch.LaunchRequest {
	return dispatch.LaunchRequest{ID: events.UUID(uuid.New()), Type: "small", Count: count}
}

func list(t *testing.T, p *Provider) []events.Instance {
	t.Helper()
	listed, err := p.List(t.Context())
	must(t, err)
	return listed
}

// launchAndRead starts a worker and returns its output once that has a line "ready".
func launchAndRead(t *testing.T, p *Provider) (worker, string) {
	t.Helper()
	granted, err := p.Launch(t.Context(), request(1))
	must(t, err)
	w := p.worker(granted[0].ID)
	var output []byte
	testbed.Wait(t, "the worker's output", func() bool {
		output, _ = os.ReadFile(w.file(outputFile))
		return strings.Contains(string(output), "ready\n")
	})
	return w, string(output)
}

func TestContract(t *testing.T) {
	standIn(t, "exec sleep 300")
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		ours, theirs := t.TempDir(), t.TempDir()
		return providertest.Fixture{
			New: func() dispatch.Provider { return open(t, ours) }, Other: func() dispatch.Provider { return open(t, theirs) },
			Type: "small", UnknownID: "w-000000000000",
		}
	})
}

func TestTheCommandOfAWorker(t *testing.T) {
	standIn(t, `echo "$@"; env; echo ready`)
	t.Setenv("RAY_OVERRIDE_RESOURCES", "the head's")
	w, output := launchAndRead(t, open(t, filepath.Join(t.TempDir(), "a b'$c")))
	for _, want := range []string{
		"--address=0.0.0.0:6379 --object-store-memory=90000000 ", "RAY_CLOUD_INSTANCE_ID=" + w.id, "RAY_NODE_TYPE_NAME=small",
		`RAY_OVERRIDE_RESOURCES={"CPU":0,"GPU":0,"it's $(odd)":2,"memory":1000000000}`, `"zone":"a"`,
	} {
		if !strings.Contains(output, want) {
			t.Errorf("the worker did not get %s", want)
		}
	}
}

func TestAWorkerThatExitsHasFailedAndLeavesNothing(t *testing.T) {
	// The child holds the lock too, so the worker fails only once the child has been ended.
	standIn(t, "sleep 300 & echo ready; exit 3")
	p := open(t, t.TempDir())
	w, _ := launchAndRead(t, p)
	testbed.Wait(t, "the failure", func() bool { return list(t, p)[0].State == events.InstanceFailed })
	if problem := list(t, p)[0].Problem; !strings.Contains(problem.Message, "status 3") || !strings.Contains(problem.Fix, w.file(outputFile)) {
		t.Errorf("the problem is %+v", problem)
	}
	exited := time.Now().Add(time.Minute).Truncate(time.Second)
	must(t, os.Chtimes(w.file(statusFile), exited, exited))
	if got := list(t, p)[0].EndedMS; got != exited.UnixMilli() {
		t.Errorf("it ended at %d, and its status was written at %d", got, exited.UnixMilli())
	}
}

func TestAWorkerThatIgnoresSIGTERMIsKilled(t *testing.T) {
	standIn(t, "trap '' TERM; echo ready; sleep 300")
	p := open(t, t.TempDir())
	w, _ := launchAndRead(t, p)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Terminate(ctx, []string{w.id}); !errors.Is(err, context.Canceled) || w.has(endedFile) {
		t.Fatalf("a termination that was called off in time gave %v and left %+v", err, list(t, p))
	}

	// One that is called off after the signal goes on.
	p.grace = time.Second
	ctx, cancel = context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- p.Terminate(ctx, []string{w.id}) }()
	testbed.Wait(t, "the termination to begin", func() bool { return w.has(endedFile) })
	cancel()
	must(t, <-done)
	if left := list(t, p); len(left) > 0 {
		t.Errorf("%+v is left", left)
	}
}

func TestAReusedPIDIsLeftAlone(t *testing.T) {
	p, bystander := open(t, t.TempDir()), testbed.Start(t, exec.Command("sleep", "300"))
	w := p.worker(idOf(events.UUID{1}, 0))
	must(t, os.Mkdir(w.dir, 0o700))
	must(t, os.WriteFile(w.file(birthFile), nil, 0o600))
	must(t, os.WriteFile(w.file(pidFile), fmt.Appendln(nil, bystander.PID()), 0o600))
	if state := list(t, p)[0].State; state != events.InstanceFailed {
		t.Errorf("a worker from before a reboot is %s", state)
	}
	must(t, p.Terminate(t.Context(), []string{w.id, "..", "../workers/" + w.id}))
	must(t, syscall.Kill(bystander.PID(), 0))

	longAgo := time.Now().Add(-2 * keepEndedFor)
	must(t, os.Chtimes(w.file(endedFile), longAgo, longAgo))
	if listed := list(t, p); len(listed) > 0 || w.has(birthFile) || bystander.Exited() {
		t.Errorf("listed: %v; folder kept: %t; bystander ended: %t", listed, w.has(birthFile), bystander.Exited())
	}
}

func TestARepeatNeverRestartsAWorker(t *testing.T) {
	standIn(t, "exec sleep 300")
	p, launch := open(t, t.TempDir()), request(1)
	granted, err := p.Launch(t.Context(), launch)
	must(t, err)
	must(t, p.Terminate(t.Context(), []string{granted[0].ID}))
	again, err := p.Launch(t.Context(), launch)
	if must(t, err); again[0].State != events.InstanceGone || len(list(t, p)) > 0 {
		t.Errorf("the repeat gave %+v", again)
	}
}

func TestWorkersStartOneAtATime(t *testing.T) {
	// The folder can be made only if no other worker is between these two commands.
	t.Setenv("GATE", filepath.Join(t.TempDir(), "gate"))
	standIn(t, `mkdir "$GATE" || exit; sleep 0.1; rmdir "$GATE"; echo Ray runtime started; exec sleep 300`)
	dir := t.TempDir()
	first, err := open(t, dir).Launch(t.Context(), request(3))
	must(t, err)
	p := open(t, dir)
	_, err = p.Launch(t.Context(), request(2))
	must(t, err)
	must(t, p.Terminate(t.Context(), []string{first[2].ID}))
	testbed.Wait(t, "all but the ended worker to start", func() bool {
		started := 0
		for _, instance := range list(t, p) {
			output, _ := os.ReadFile(p.worker(instance.ID).file(outputFile))
			if instance.State != events.InstanceRunning {
				t.Fatalf("%+v printed %s", instance, output)
			}
			started += strings.Count(string(output), "started")
		}
		return started == 4
	})
}

func TestNoRayOnPath(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := open(t, t.TempDir()).Launch(t.Context(), request(1))
	if problem, is := errors.AsType[*events.Problem](err); !is || problem.Class != events.ProblemConfig || problem.Fix == "" {
		t.Errorf("the error is %#v", err)
	}
}

func TestALockThatOutlastsAKilledDaemonIsNoWorker(t *testing.T) {
	dir := t.TempDir()
	w := open(t, dir).worker(idOf(events.UUID{1}, 0))
	must(t, os.Mkdir(w.dir, 0o700))
	lock, err := os.Create(w.file(birthFile))
	must(t, err)
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	time.AfterFunc(500*time.Millisecond, func() { _ = lock.Close() })
	if listed := list(t, open(t, dir)); len(listed) > 0 {
		t.Errorf("%+v is listed", listed)
	}
}

// The test binary plays the daemon, and is killed further into its launch each time.
func TestKillingTheDaemonDoublesAndLeaksNothing(t *testing.T) {
	launch := dispatch.LaunchRequest{ID: events.UUID{7}, Type: "small", Count: 16}
	if dir := os.Getenv("LAUNCH_INTO"); dir != "" {
		_, err := open(t, dir).Launch(t.Context(), launch)
		must(t, err)
		time.Sleep(testbed.Patience)
	}
	dir := t.TempDir()
	starts := filepath.Join(dir, "starts")
	t.Setenv("STARTS", starts)
	standIn(t, `echo "$RAY_CLOUD_INSTANCE_ID $$" >>"$STARTS"; echo Ray runtime started; exec sleep 300`)
	for index := 0; index < launch.Count; index += 2 {
		command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		command.Env = append(os.Environ(), "LAUNCH_INTO="+dir)
		daemon := testbed.Start(t, command)
		for w := (worker{dir: filepath.Join(dir, "workers", idOf(launch.ID, index))}); !w.has(birthFile) && !daemon.Exited(); {
			time.Sleep(50 * time.Microsecond)
		}
		daemon.Kill()
	}
	p := open(t, dir)
	_, err := p.Launch(t.Context(), launch)
	must(t, err)
	var ids []string
	for _, instance := range list(t, p) {
		ids = append(ids, instance.ID)
	}
	var lines []string
	testbed.Wait(t, "every worker to run", func() bool {
		text, _ := os.ReadFile(starts)
		lines = strings.Split(strings.TrimSpace(string(text)), "\n")
		return len(lines) >= launch.Count
	})
	must(t, p.Terminate(t.Context(), ids))
	if len(ids) != launch.Count || len(lines) != launch.Count {
		t.Errorf("%d workers were listed and %d started, of %d", len(ids), len(lines), launch.Count)
	}
	for _, line := range lines {
		if pid, _ := strconv.Atoi(strings.Fields(line)[1]); syscall.Kill(pid, 0) == nil {
			t.Errorf("%s still runs", line)
		}
	}
}
