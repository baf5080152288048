//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/commands"
)

// TestDecide times one decision on the judge's large cases, and Ray's two schedulers on the same files.
func TestDecide(t *testing.T) {
	judge, cases := filepath.Join(testbed.Root(t), "scripts", "judge"), t.TempDir()
	must(exec.Command("python3", filepath.Join(judge, "gen_cases.py"), "--scale", "--no-ray", "--out", cases).Output())
	limit := setting(t, "RAY_SECONDS", 0, 45)
	for _, size := range [][2]int{{100, 1000}, {1000, 10_000}, {10_000, 100_000}} {
		name, folder := fmt.Sprintf("%d nodes and %d tasks", size[0], size[1]), filepath.Join(cases, fmt.Sprintf("scale-%05dn-%dt", size[0], size[1]))
		configPath, snapshotPath := filepath.Join(folder, "config.yaml"), filepath.Join(folder, "snapshot.json")
		config := must(clusteryaml.Load(configPath, clusteryaml.Options{Offline: true}))
		snapshot := must(commands.ReadSnapshot(config.Policy, name, must(os.Open(snapshotPath))))
		var times []time.Duration
		for range 21 {
			runtime.GC()
			began := time.Now()
			snapshot.Plan()
			times = append(times, time.Since(began))
		}
		ours := median(times)
		figure(name+", tidelog", "%s, the median of %d", ours, len(times))
		for _, version := range []string{"v1", "v2"} {
			if limit == 0 {
				break
			}
			var answer struct {
				Seconds float64 `json:"cpu_seconds"`
				Error   string  `json:"error"`
			}
			check(t, json.Unmarshal(must(exec.Command("python3", filepath.Join(judge, "ray_plan.py"), configPath, snapshotPath,
				"--version", version, "--uncapped", "--limit", fmt.Sprint(limit)).Output()), &answer))
			if answer.Error != "" {
				figure(name+", Ray "+version, "unfinished after %.1f s, so over %.0f times tidelog's", answer.Seconds, answer.Seconds/ours.Seconds())
			} else {
				figure(name+", Ray "+version, "%.2f s, %.0f times tidelog's", answer.Seconds, answer.Seconds/ours.Seconds())
			}
		}
	}
	output, err := exec.Command("python3", filepath.Join(judge, "judge.py"), "--cases", cases, "--command", testbed.Binary(t)+" plan {config} {snapshot} --json").Output()
	if err != nil {
		t.Errorf("the judge fails the large cases: %s", output)
	}
}
