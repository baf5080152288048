package sim_test

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

var (
	firstSeed = flag.Uint64("first-seed", 1, "the first seed to simulate")
	seeds     = flag.Uint64("seeds", 100, "how many seeds to simulate")
	neglected = flag.Uint64("neglected-seeds", 40, "how many seeds of neglected clusters to simulate")
	keepGoing = flag.Bool("keep-going", false, "go on after a seed fails, and print a tally for each promise")
	showSeed  = flag.Int64("show-seed", -1, "print this seed's cluster, story, calls and failures, and run no other")
)

// seedsForEveryCode is the number of seeds from which each reason code must occur.
const seedsForEveryCode = 5000

// play returns the records of a random run. The soak judges and verifies the same runs.
func play(t *testing.T, seed uint64) []events.Record {
	t.Helper()
	result, err := sim.Run(t.Context(), sim.Random(seed), sim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Log.Records
}

func TestMain(m *testing.M) {
	// Runs make much garbage and keep little, so collecting less often saves a fifth of the time.
	debug.SetGCPercent(800)
	m.Run()
}

func playScenario(t *testing.T, scenario *sim.Scenario) sim.Result {
	t.Helper()
	result, err := sim.Run(context.Background(), scenario, sim.Options{Findings: openFindings})
	if err == nil {
		_, err = replay.Verify(context.Background(), result.Log)
	}
	if err != nil {
		result.Failures = append(result.Failures, err.Error())
	}
	return result
}

func openFindings(log *sim.Log) (open []sim.Finding, err error) {
	found, err := projections.New(projections.Options{Source: log}).OpenFindings(context.Background(), projections.When{})
	for _, f := range found {
		open = append(open, sim.Finding{
			Code: f.Code, Summary: f.Summary, Cause: f.Cause, Cure: f.Cure, Advisory: f.Advisory,
			Nodes: f.Nodes, Jobs: f.Jobs, Apps: f.Apps, Settings: f.Remedy.Settings, Commands: f.Remedy.Commands,
		})
	}
	return open, err
}

func TestRandomRunsKeepEveryPromise(t *testing.T) {
	all := soak(t, sim.Random, *seeds)
	missing := slices.DeleteFunc(sim.ReasonCodes(), func(code string) bool { return all.codes[code] })
	if *keepGoing {
		fmt.Printf("%sreason codes that never occurred: %s\n", all, missing)
	}
	if all.runs >= seedsForEveryCode && len(missing) > 0 {
		t.Errorf("these reason codes never occurred in %d seeds: %s", all.runs, missing)
	}
}

func TestNeglectIsFoundAndCured(t *testing.T) {
	const seedsForEveryCure = 1000
	all := soak(t, sim.Neglected, *neglected)
	if *keepGoing {
		fmt.Printf("%scures applied: %v\n", all, all.cures)
	}
	for _, code := range []string{
		"cannot_act", "config_rejected", "held_by_ended_job", "held_by_request_resources", "held_by_objects", "type_fails",
		"type_preempted", "slow_boot", "work_cannot_run", "work_waits", "paused", "pinned", "over_limit", "node_stuck",
		"idle_too_long",
	} {
		if all.runs >= seedsForEveryCure && all.cures[code] == 0 {
			t.Errorf("no cure of %s was applied in %d seeds", code, all.runs)
		}
	}
}

// soak plays a number of seeds of one family, or only the one that is to be shown.
func soak(t *testing.T, family func(uint64) *sim.Scenario, count uint64) *tally {
	all := &tally{failed: map[sim.Promise][]uint64{}, codes: map[string]bool{}, cures: map[string]int{}}
	if *showSeed >= 0 {
		show(t, family(uint64(*showSeed)))
		return all
	}
	var running sync.WaitGroup
	var taken atomic.Uint64
	take := func() uint64 { return *firstSeed + taken.Add(1) - 1 }
	for range runtime.GOMAXPROCS(0) {
		running.Go(func() {
			for seed := take(); seed < *firstSeed+count && (*keepGoing || !t.Failed()); seed = take() {
				scenario := family(seed)
				result := playScenario(t, scenario)
				failures := strings.Join(result.Failures, "\n")
				if isFirst := all.add(seed, result); isFirst {
					t.Errorf("seed %d, log in %s:\n%s", seed, keep(t, scenario.Name(), result.Log), failures)
				} else if len(result.Failures) > 0 {
					t.Errorf("seed %d:\n%s", seed, failures)
				}
			}
		})
	}
	running.Wait()
	return all
}

func show(t *testing.T, scenario *sim.Scenario) {
	result := playScenario(t, scenario)
	fmt.Printf("%s\n%s\n", scenario.Describe(), strings.Join(result.Trace, "\n"))
	if len(result.Failures) > 0 {
		t.Errorf("log in %s:\n%s", keep(t, scenario.Name(), result.Log), strings.Join(result.Failures, "\n"))
	}
}

// otherChecks stands for the failures that belong to no promise.
const otherChecks sim.Promise = "other checks"

// A tally adds up the runs of a soak.
type tally struct {
	sync.Mutex
	runs, passed int
	failed       map[sim.Promise][]uint64
	codes        map[string]bool
	cures        map[string]int
}

// add counts a run, and reports whether it is among the first to break a promise. Only those keep their logs.
func (a *tally) add(seed uint64, result sim.Result) (isFirst bool) {
	const logsEach = 5
	a.Lock()
	defer a.Unlock()
	maps.Copy(a.codes, result.Codes)
	for _, code := range result.Cures {
		a.cures[code]++
	}
	if a.runs++; len(result.Failures) == 0 {
		a.passed++
	}
	for _, failure := range result.Failures {
		broken := otherChecks
		for _, promise := range sim.Promises() {
			if strings.HasPrefix(failure, string(promise)) {
				broken = promise
			}
		}
		if !slices.Contains(a.failed[broken], seed) {
			a.failed[broken] = append(a.failed[broken], seed)
			isFirst = isFirst || len(a.failed[broken]) <= logsEach
		}
	}
	return isFirst
}

func (a *tally) String() string {
	const shown = 12
	text := fmt.Sprintf("%d of %d seeds passed\n", a.passed, a.runs)
	for _, promise := range append(sim.Promises(), otherChecks) {
		failed := slices.Sorted(slices.Values(a.failed[promise]))
		text += fmt.Sprintf("%-16s %5d  %v\n", promise, len(failed), failed[:min(shown, len(failed))])
	}
	return text
}

func TestASeedFixesTheWholeLog(t *testing.T) {
	for seed := range uint64(5) {
		first, second := play(t, seed), play(t, seed)
		if first[len(first)-1].Hash() != second[len(second)-1].Hash() {
			t.Errorf("seed %d gave two different logs", seed)
		}
	}
}
