//go:build system || bench

package savings_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// work defines functions for a console. A burst ends only once all of its tasks run at the same time.
// The trickle keeps two tasks going, and end_trickle fails if any of them has.
const work = `
import threading
from concurrent.futures import ThreadPoolExecutor
task = ray.remote(max_retries=0, scheduling_strategy="SPREAD")
@task
def meet(name: str, place: int, size: int) -> None:
    lift(f"{name}{place}")
    for other in range(size):
        wait_at(f"{name}{other}")
@task
def drip() -> None:
    time.sleep(1)
def burst(name: str, size: int) -> None:
    ray.get([meet.remote(name, place, size) for place in range(size)])
enough = threading.Event()
def trickle() -> int:
    done = 0
    while not enough.is_set():
        done += len(ray.get([drip.remote(), drip.remote()]))
    return done
def end_trickle() -> None:
    enough.set()
    print("tasks done:", trickling.result())`

const burstAndTrickle = `
burst("first", 9)
trickling = ThreadPoolExecutor().submit(trickle)`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeConfig(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "cluster.yaml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// configWith has one type of worker, with three CPUs. The settings are tidelog's own.
func configWith(maxWorkers int, idleTimeout time.Duration, settings string) string {
	return fmt.Sprintf(`
cluster_name: savings
provider: {type: process, tidelog: {%s}}
max_workers: %d
idle_timeout_minutes: %g
available_node_types: {cpu: {resources: {CPU: 3}}}
`, settings, maxWorkers, idleTimeout.Minutes())
}
