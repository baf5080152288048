//go:build system

package sim_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Each bug is planted in a copy of one file, and the fixed seeds must then fail in the way named.
func TestTheSimulationCatchesPlantedBugs(t *testing.T) {
	for _, bug := range []struct{ name, file, right, wrong, caughtAs string }{
		{"idle nodes are evicted", "commands/removal.go", "Evict: how == evict", "Evict: true", "had work"},
		{"leaving nodes free their slots at once", "commands/launch.go", "d.policy.MaxWorkers-len(d.workers)", "d.policy.MaxWorkers-d.countStaying()", "above a limit"},
		{"a repeat gets a new token", "commands/dispatch/act.go", "ID: command.ID, Type: command.Type,", "ID: events.CommandID(command.ID, l.state.Now().Seq, 0), Type: command.Type,", "not the one in the log"},
		{"doubt does not stop launches", "commands/holds.go", "d.launchHold = events.WaitStaleView", "", "stale view"},
		{"a failed terminate is not repeated", "commands/removal.go", `removal.InFlight || n.Instance.ID == ""`, `removal.InFlight || removal.Failures > 0 || n.Instance.ID == ""`, "long after the last fault"},
		{"a restart forgets calls in flight", "aggregate/cluster.go", "node.Removal.InFlight = false", "", "long after the last fault"},
		{"new nodes get no verdict", "commands/launch.go", "d.judgeNewcomers(command, t)", "", "no reason"},
		{"a decision reads what is not in the log", "commands/decide.go", "d.startIdleClocks()", "d.now.Time += time.Duration(time.Now().UnixNano()%7) * time.Millisecond\n\td.startIdleClocks()", "differs"},
	} {
		t.Run(bug.name, func(t *testing.T) {
			original, _ := filepath.Abs(filepath.Join("..", "..", bug.file))
			source, err := os.ReadFile(original)
			if err != nil || strings.Count(string(source), bug.right) != 1 {
				t.Fatalf("%s must have %q exactly once: %v", bug.file, bug.right, err)
			}
			dir := t.TempDir()
			planted, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
			mapping, _ := json.Marshal(map[string]any{"Replace": map[string]string{original: planted}})
			for path, data := range map[string][]byte{planted: []byte(strings.Replace(string(source), bug.right, bug.wrong, 1)), overlay: mapping} {
				if err := os.WriteFile(path, data, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			output, err := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-run", "TestRandomRunsKeepEveryPromise", ".", "-failures", dir, "-seeds", "500").CombinedOutput()
			if logs, _ := filepath.Glob(filepath.Join(dir, "seed-*.tlog")); err == nil || len(logs) == 0 || !strings.Contains(string(output), bug.caughtAs) {
				t.Errorf("wanted a failed seed with its log and %q, got:\n%s", bug.caughtAs, output)
			}
		})
	}
}
