//go:build system

package durability

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

const (
	maxWorkers = 8
	config     = `
cluster_name: durability
provider: {type: process}
max_workers: 8
upscaling_speed: 99
idle_timeout_minutes: 0.002
available_node_types:
  worker: {node_config: {}, resources: {CPU: 1}, max_workers: 8}
`
	// standIn is the `ray` that the process provider starts. Its lines are the test's own record of what was launched.
	standIn = "#!/bin/sh\necho \"$RAY_CLOUD_INSTANCE_ID $$\" >>'%s'\necho Ray runtime started\nexec sleep 3600\n"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setting(t *testing.T, name string, short int) int {
	if os.Getenv(name) == "" {
		return short
	}
	value, err := strconv.Atoi(os.Getenv(name))
	must(t, err)
	return value
}

// world is a Ray cluster whose demand never stops changing. Its workers are real processes.
type world struct {
	gcs *fakegcs.Server
	dir string

	mu      sync.Mutex
	workers []*worker
	// quiet takes all demand away. mostAlive is the most workers that ever ran at once.
	quiet     bool
	mostAlive int
	// acknowledged is the --why of each operator's command that a daemon has confirmed.
	acknowledged []string
}

type worker struct {
	instance, rayID string
	pid             int
	busy, gone      bool
}

func newWorld(t *testing.T) *world {
	w := &world{gcs: fakegcs.Start(t), dir: t.TempDir()}
	w.gcs.SetNode(fakegcs.Node{Head: true})
	must(t, os.WriteFile(w.path("cluster.yaml"), []byte(config), 0o600))
	must(t, os.WriteFile(w.path("ray"), fmt.Appendf(nil, standIn, w.path("starts")), 0o700))
	must(t, os.Mkdir(w.path("workers"), 0o700))
	t.Setenv("PATH", w.dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TIDELOG_BIN", testbed.Binary(t))
	background(t, func(ctx context.Context) {
		random, tasks := rand.New(rand.NewPCG(1, 2)), 0
		for tick := 0; ctx.Err() == nil; tick++ {
			// Demand climbs in steps beyond the limit, and then falls. It moves on once the fleet has followed.
			if _, alive := w.count(); tick%8 == 0 && alive == min(tasks, maxWorkers) {
				if tasks += 1 + random.IntN(4); alive == maxWorkers {
					tasks = random.IntN(3)
				}
			}
			w.advance(tasks, random)
			time.Sleep(25 * time.Millisecond)
		}
	})
	return w
}

func background(t *testing.T, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func (w *world) path(name string) string { return filepath.Join(w.dir, name) }

// dataDir makes a data directory in parent. All of them share one set of workers, as daemons share a cloud.
func (w *world) dataDir(t *testing.T, parent string) string {
	dir := filepath.Join(parent, "data")
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.Symlink(w.path("workers"), filepath.Join(dir, "workers")))
	return dir
}

func (w *world) startDaemon(t *testing.T, dataDir string, flags ...string) *testbed.Process {
	args := append([]string{"run", w.path("cluster.yaml"), "--data-dir", dataDir, "--ray-address", w.gcs.Address}, flags...)
	return testbed.Start(t, exec.Command(testbed.Binary(t), args...))
}

// advance joins new workers, buries dead ones, and spreads the tasks over the rest.
func (w *world) advance(tasks int, random *rand.Rand) {
	w.mu.Lock()
	defer w.mu.Unlock()
	starts, _ := os.ReadFile(w.path("starts"))
	lines := strings.SplitAfter(string(starts), "\n")
	for _, line := range lines[len(w.workers) : len(lines)-1] {
		started := &worker{}
		_, _ = fmt.Sscan(line, &started.instance, &started.pid)
		w.workers = append(w.workers, started)
	}
	if w.quiet {
		tasks = 0
	}
	drained := map[string]bool{}
	for _, drain := range w.gcs.Drains() {
		drained[fmt.Sprintf("%x", drain.GetNodeId())] = true
	}
	alive := 0
	for _, each := range w.workers {
		if !each.gone && syscall.Kill(each.pid, 0) != nil {
			if each.gone = true; each.rayID != "" {
				w.gcs.Kill(each.rayID)
			}
		}
		if each.gone {
			continue
		}
		// A drain that Ray refused, because the node was busy, leaves it in the cluster.
		if alive++; drained[each.rayID] && !each.busy {
			continue
		}
		node := fakegcs.Node{ID: each.rayID, InstanceID: each.instance, Type: "worker", Total: map[string]float64{"CPU": 1}}
		if busy := tasks > 0; busy || each.busy || each.rayID == "" {
			if each.busy = busy; busy {
				tasks--
				node.InUse = map[string]float64{"CPU": 1 - float64(random.IntN(4))/8}
			}
			each.rayID = w.gcs.SetNode(node)
		}
	}
	w.mostAlive = max(w.mostAlive, alive)
	if tasks == 0 {
		w.gcs.SetDemands()
	} else {
		w.gcs.SetDemands(events.Demand{Kind: events.DemandTasks, Count: tasks, Shape: events.Shape{Resources: events.ResourcesOf(map[string]float64{"CPU": 1})}})
	}
}

func (w *world) count() (started, alive int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, each := range w.workers {
		if !each.gone {
			alive++
		}
	}
	return len(w.workers), alive
}

func (w *world) started() int {
	started, _ := w.count()
	return started
}

// commit has the daemon in dataDir log a numbered fact, and remembers the fact if the daemon confirms it.
func (w *world) commit(ctx context.Context, dataDir string) bool {
	why := fmt.Sprint("witness ", rand.Uint64())
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if exec.CommandContext(ctx, os.Getenv("TIDELOG_BIN"), "resume", "--from", dataDir, "--why", why).Run() != nil {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.acknowledged = append(w.acknowledged, why)
	return true
}

// witness commits without pause, to whichever daemon will have it.
func (w *world) witness(t *testing.T, dataDir string) (stop func()) {
	return background(t, func(ctx context.Context) {
		for ctx.Err() == nil {
			w.commit(ctx, dataDir)
			time.Sleep(50 * time.Millisecond)
		}
	})
}

func (w *world) awaitCommit(t *testing.T, dataDirs ...string) (active int) {
	t.Helper()
	testbed.Wait(t, "a daemon to commit", func() bool {
		active = slices.IndexFunc(dataDirs, func(dir string) bool { return w.commit(t.Context(), dir) })
		return active >= 0
	})
	return active
}

func (w *world) awaitLaunch(t *testing.T) {
	t.Helper()
	before := w.started()
	testbed.Wait(t, "a launch", func() bool { return w.started() > before })
}

// scaleToZero takes the demand away. A worker that the daemon has forgotten would run on.
func (w *world) scaleToZero(t *testing.T, dataDir string) {
	t.Helper()
	w.mu.Lock()
	w.quiet = true
	w.mu.Unlock()
	testbed.Wait(t, "every worker to go", func() bool {
		var status testbed.Status
		testbed.Query(t, &status, "status", "--from", dataDir)
		_, alive := w.count()
		return alive == 0 && len(status.Demands) == 0 && !slices.ContainsFunc(status.Nodes, func(node testbed.Node) bool { return node.Type == "worker" })
	})
}
