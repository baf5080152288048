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
	"github.com/tidelog/tidelog/adapters/internal/testbed"
	"github.com/tidelog/tidelog/commands"
)

// TestDecide times one decision on the judge's large cases, and Ray's two schedulers on the same files.
func TestDecide(t *testing.T) {
	judge, cases := filepath.Join(testbed.Root(t), "scripts", "judge"), t.TempDir()
	must(exec.Command("python3", filepath.Join(judge, "gen_cases.py"), "--scale", "--no-ray", "--out", cases).Output())
	limit := setting("RAY_SECONDS", 45)
	for _, name := range []string{"scale-00100n-1000t", "scale-01000n-10000t", "scale-10000n-100000t"} {
		configPath, snapshotPath := filepath.Join(cases, name, "config.yaml"), filepath.Join(cases, name, "snapshot.json")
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
		figure(name+", tidelog", "%s", ours)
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
