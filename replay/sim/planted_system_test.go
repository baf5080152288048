//go:build system

package sim_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Each bug is planted in a copy of one file, and the fixed seeds must then fail in the way named.
func TestTheSimulationCatchesPlantedBugs(t *testing.T) {
	for _, bug := range []plantedBug{
		{"observe: any Ray is taken for the cluster's own", "commands/internal/observe/identity.go",
			"if !known {", "if false && !known {", "unsafe action", 7},
		{"fleet: a node that Ray has lost is counted on for ever", "commands/internal/fleet/standing.go",
			"\t\tf.assessLost(h, t)\n", "h.Standing, h.Reasons = Coming, h.Reasons|events.KeepRecovering\n",
			"starved work|no fixed point|partial replica", 2},
		{"health: no type backs off", "commands/internal/health/health.go",
			"t.Retry = retryAfter(f, setback)", "t.Retry, t.Access, wasted = 0, Open, 0", "no fixed point|starved work", 19},
		{"demand: a fit never expires", "commands/internal/demand/fits.go",
			"case fits && q.f.Overdue(", "case false && q.f.Overdue(", "starved work", 117},
		{"demand: nothing is nudged", "commands/internal/demand/nudges.go",
			"if !each.Crowded {", "if each != nil {", "starved work", 177},
		{"rules: a limit evicts with no grace", "commands/internal/rules/over_limit.go",
			"if grace == nil || !f.Fresh {", "if proposal.Manner = Evict; grace == nil || !f.Fresh {", "had work", 17},
		{"room: leaving nodes free their places at once", "commands/internal/room/room.go",
			"// Half of what a state", "r.Now = r.Soon\n// Half of what a state", "above a limit", 15},
		{"packing: no node gives up its place", "commands/internal/packing/displace.go",
			"if !a.displacing || len(a.yielding) == 0 {", "if len(a.yielding) >= 0 {", "starved work|no fixed point", 38},
		{"gate: pins hold nothing", "commands/internal/gate/holds.go",
			"events.KeepPinned | events.KeepPaused", "events.KeepPaused", "it was pinned", 64},
		{"gate: a failed terminate is not repeated", "commands/internal/gate/removal.go",
			"case removal.InFlight ||", "case removal.InFlight || removal.Failures > 0 ||", "long after the last fault", 37},
		{"launch: doubt does not stop launches", "commands/internal/launch/launch.go",
			"return events.WaitStaleView", `return ""`, "old decision", 2},
		{"explain: new nodes get no verdict", "commands/internal/explain/nodes.go",
			"s.newcomers(launch)...", "s.newcomers(launch)[:0]...", "no reason", 2},
		{"check: a decision never grows old", "commands/dispatch/check.go",
			"err := l.check(p)", "err := l.checkLease()", "old decision", 101},
		{"act: a repeat gets a new token", "commands/dispatch/act.go",
			"ID: command.ID, Type: command.Type,", "ID: events.CommandID(command.ID, l.state.Now().Seq, 0), Type: command.Type,",
			"not the one in the log", 2},
		{"fold: a restart forgets calls in flight", "aggregate/cluster.go",
			"node.Removal.InFlight, node.Resize.InFlight = false, false", "", "long after the last fault", 898},
		{"doors: nothing is reopened", "commands/internal/gate/doors.go",
			"if reachable && ours &&", "if false && reachable && ours &&", "left closed|a node is closed", 4},
		{"doors: a stop reopens nothing", "commands/dispatch/loop.go",
			"l.reopenAll(closed)", "l.reopenAll(closed[:0])", "after an orderly stop", 26},
		{"caps: only a type that is too large by itself is stopped", "commands/internal/room/caps.go",
			"case each > 0:", "case each < 0:", "above a cap", 44},
		{"expire: half a warning will do", "commands/internal/gate/expire.go",
			"f.Overdue(warning.Warned, warning.In)", "f.Overdue(warning.Warned, warning.In/2)", "after a warning", 35},
		{"operator: remove --within evicts at once", "commands/internal/rules/operator.go",
			"f.Overdue(host.Dismissal.At, host.Dismissal.Within)", "f.Overdue(host.Dismissal.At, 0)", "had work", 2},
		{"decide: it reads what is not in the log", "commands/decide.go",
			"f := fleet.New(state)", "f := fleet.New(state)\nf.Now.Time += time.Duration(time.Now().UnixNano()%7) * time.Millisecond", "differs", 2},
	} {
		bug.check(t, "TestRandomRunsKeepEveryPromise")
	}
}

func TestTheSimulationCatchesBugsPlantedInFindings(t *testing.T) {
	for _, bug := range []plantedBug{
		{"a request that keeps nodes is not found", "projections/internal/findings/tags.go",
			`return tag(heldByRequest, "")`, "return money.Tag{}", "no open finding names it", 24},
		{"Serve is taken for a leftover", "projections/internal/work/holders.go",
			`return holder.JobEnded && App(holder) == ""`, "return holder.Detached", "failed cure.*(ServeReplica|which is in use)", 11},
		{"a cure names the wrong namespace", "projections/internal/advice/leftovers.go",
			"python(holder.Namespace, ", `python("", `, "no such actor", 3},
		{"a cure leaves the cluster's limit as it is", "projections/internal/advice/waits.go",
			`settings["max_workers"] = limit.Enough`, `settings["max_workers"] = limit.Now`, "failed cure", 11},
		{"a type's failures never grow stale", "projections/internal/findings/failures.go",
			"&& !stale &&", "&& (!stale || true) &&", "is still open", 2},
	} {
		bug.check(t, "TestNeglectIsFoundAndCured")
	}
}

type plantedBug struct {
	name, file, right, wrong, caughtAs string
	// likelySeed is tried first, which only saves time. If it no longer catches the bug, all are tried.
	likelySeed int
}

func (bug plantedBug) check(t *testing.T, test string) {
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
		binary := filepath.Join(dir, "sim.test")
		build := exec.Command("go", "test", "-overlay", overlay, "-vet=off", "-ldflags=-s", "-c", "-o", binary, ".")
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		var output []byte
		catches := func(first int, seeds, neglected string) bool {
			failures := t.TempDir()
			output, err = exec.Command(binary, "-test.run", test, "-failures", failures,
				"-first-seed", strconv.Itoa(first), "-seeds", seeds, "-neglected-seeds", neglected).CombinedOutput()
			logs, _ := filepath.Glob(filepath.Join(failures, "*.tlog"))
			return err != nil && len(logs) > 0 && regexp.MustCompile(bug.caughtAs).Match(output)
		}
		switch {
		case catches(bug.likelySeed, "1", "1"):
		case catches(1, "1000", "500"):
			t.Logf("enter another likely seed: %s", regexp.MustCompile(`seed \d+`).FindAll(output, -1))
		default:
			t.Errorf("wanted a failed seed with its log and %q, got:\n%s", bug.caughtAs, output)
		}
	})
}
