//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

type object = map[string]any

const (
	gibibyte   = 1 << 30
	planConfig = `{"cluster_name": "bench", "provider": {"type": "process"}, "max_workers": 60000, "upscaling_speed": 60000,
		"head_node_type": "head", "available_node_types": {
		"head": {"resources": {}, "node_config": {}},
		"small": {"resources": {"CPU": 8, "memory": 34359738368}, "node_config": {}},
		"large": {"resources": {"CPU": 32, "memory": 68719476736}, "node_config": {}},
		"roomy": {"resources": {"CPU": 16, "memory": 137438953472}, "node_config": {}}}}`
)

func listOf(size int, entry func(i int) object) (list []object) {
	for i := range size {
		list = append(list, entry(i))
	}
	return list
}

// TestPlan times whole runs of `tidelog plan` on snapshots that are large in other ways than their nodes.
func TestPlan(t *testing.T) {
	config := writeConfig(t, planConfig)
	plan := func(what string, size int, snapshot func(size int, shape func() object) object) {
		atTwoSizes(t, what, size, func(r release, size int) cost {
			dice, path := rand.New(rand.NewPCG(1, 1)), filepath.Join(t.TempDir(), "snapshot.json")
			shape := func() object { return object{"CPU": 1 + dice.IntN(6), "memory": gibibyte/4 + dice.IntN(24*gibibyte)} }
			check(t, os.WriteFile(path, must(json.Marshal(snapshot(size, shape))), 0o600))
			return typical(func() cost { return r.run(t, "plan", config, path, "--json") })
		})
	}
	plan("plan of distinct shapes", 1000, func(size int, shape func() object) object {
		return object{"demands": listOf(size, func(int) object { return object{"resources": shape(), "count": 1} })}
	})
	plan("plan of groups", 2000, func(size int, shape func() object) object {
		return object{"placement_groups": listOf(size, func(i int) object {
			bundle, strategy := shape(), []string{"PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"}[i%4]
			return object{"strategy": strategy, "bundles": []object{bundle, bundle}}
		})}
	})
	plan("plan of tasks and nodes with a resource each", 300, func(size int, _ func() object) object {
		own := func(i int) object { return object{"CPU": 1, fmt.Sprint("name", i): 1} }
		return object{
			"demands": listOf(size, func(i int) object { return object{"resources": own(i), "count": 1} }),
			"nodes": listOf(size, func(i int) object {
				return object{"id": fmt.Sprint(i), "type": "small", "state": "running", "total": own(i), "idle_seconds": 1}
			}),
		}
	})
}

// TestCommit times single commits of the loop, from the call's return to the start of what was decided.
func TestCommit(t *testing.T) {
	programs := map[string]string{}
	for _, r := range releases(t) {
		programs[r.name] = filepath.Join(t.TempDir(), "commits")
		build := exec.Command("go", "build", "-C", r.source, "-o", programs[r.name], must(filepath.Abs("commits/main.go")))
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	commit := func(what, kind string, size int) {
		atTwoSizes(t, what, size, func(r release, size int) cost {
			return typical(func() (c cost) {
				output := must(exec.Command(programs[r.name], "-kind", kind, "-size", fmt.Sprint(size)).Output())
				must(fmt.Sscan(string(output), &c.cpu))
				return c
			})
		})
	}
	commit("a commit with distinct shapes waiting", "waiting", 1000)
	commit("one more infeasible shape", "infeasible", 500)
	commit("one granted batch", "grant", 800)
}

// TestVerify times `replay --verify` of a cluster that grows from nothing and shrinks again. Each release plays the
// story itself, as only its own decisions are made again.
func TestVerify(t *testing.T) {
	const story = `{"settings": {"idle_timeout_minutes": 1, "upscaling_speed": 100},
		"node_types": {"worker": {"resources": {"CPU": 8}, "max_workers": %[1]d}},
		"story": [{"at": "0s", "submit": {"name": "burst", "resources": {"CPU": 8}, "count": %[1]d, "runs": "4m"}},
			{"at": "15m", "expect": {"finished": %[1]d, "workers": 0}}]}`
	atTwoSizes(t, "replay --verify of a burst", 400, func(r release, size int) cost {
		dir := t.TempDir()
		r.run(t, "simulate", writeConfig(t, fmt.Sprintf(story, size)), "--data-dir", dir)
		return typical(func() cost { return r.run(t, "replay", "--verify", "--from", dir) })
	})
}
