//go:build system

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// placeTasks starts one-CPU tasks one by one, and prints how many each node has after each start.
// The scheduler's view of a node lags now and then, so it does so three times.
const placeTasks = `
import collections, os, tempfile, time

def until(condition):
    while not condition():
        time.sleep(0.1)

def free():
    return ray.available_resources().get("CPU", 0)

@ray.remote(num_cpus=1)
def hold(folder, number):
    open(f"{folder}/{ray.get_runtime_context().get_node_id()}.{number}", "w").close()
    while not os.path.exists(folder + ".done"):
        time.sleep(0.2)

for strategy in ["DEFAULT", "SPREAD"] * 3:
    until(lambda: free() == 16)
    folder, tasks = tempfile.mkdtemp(), []
    for count in range(1, 13):
        tasks.append(hold.options(scheduling_strategy=strategy).remote(folder, count))
        until(lambda: len(os.listdir(folder)) == count and free() == 16 - count)
        each = collections.Counter(name.split(".")[0] for name in os.listdir(folder))
        print(f"placed {strategy} {count} [{' '.join(map(str, sorted(each.values())))}]")
    open(folder + ".done", "w").close()
    ray.get(tasks)
`

// What consolidation saves in the Savings bench rests on this likeness.
func TestTheSimulatedRayPlacesTasksAsTheRealOneDoes(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	head := testbed.StartHead(t, testbed.HeadOptions{})
	for range 4 {
		head.StartWorker(t, "--num-cpus=4")
	}
	printed := head.Run(t, placeTasks)
	for name, strategy := range map[string]string{"DEFAULT": "", "SPREAD": "SPREAD"} {
		for count := 1; count <= 12; count++ {
			simulated := fmt.Sprintf("placed %s %d %v\n", name, count, simulatedPlaces(t, strategy, count))
			if strings.Count(printed, simulated) < 2 {
				t.Errorf("the simulation %sand Ray did so in fewer than two of three tries", simulated)
			}
		}
	}
	if t.Failed() {
		t.Log(printed)
	}
}

// simulatedPlaces returns how many tasks each node that has any gets, in rising order.
func simulatedPlaces(t *testing.T, strategy string, count int) (places []int) {
	t.Helper()
	scenario, err := sim.Parse("places", fmt.Appendf(nil, `{"seed": 1,
		"node_types": {"w": {"resources": {"CPU": 4}, "running": 4}},
		"story": [{"submit": {"resources": {"CPU": 1}, "strategy": %q, "count": %d}}, {"at": "5s"}]}`, strategy, count))
	if err != nil {
		t.Fatal(err)
	}
	result, err := sim.Run(t.Context(), scenario, sim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	last := events.Seq(len(result.Log.Records))
	end, err := replay.Scan(t.Context(), result.Log, replay.ScanOptions{From: last, To: last})
	if err != nil {
		t.Fatal(err)
	}
	for _, node := range end.State.Nodes() {
		if cpus := node.InUse.Get(events.CPU); cpus > 0 {
			places = append(places, int(cpus/events.One))
		}
	}
	slices.Sort(places)
	return places
}
