package main

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

var updateTraces = flag.Bool("update-traces", false, "rewrite the files in testdata/traces")

func TestScenarios(t *testing.T) {
	files, err := filepath.Glob(filepath.Join("testdata", "scenarios", "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	// Simulations keep little and allocate much, so that collecting at the usual rate takes a quarter of the time.
	usual := debug.SetGCPercent(400)
	t.Cleanup(func() { debug.SetGCPercent(usual) })
	for _, name := range append(files, incidentNames()...) {
		t.Run(scenarioName(name), func(t *testing.T) {
			t.Parallel()
			scenario, err := readScenario(name)
			if err != nil {
				t.Fatal(err)
			}
			result, err := sim.Run(t.Context(), scenario, sim.Options{Ask: asker(t.Context())})
			if err != nil {
				t.Fatal(err)
			}
			if len(result.Failures) > 0 || len(result.Checks) == 0 {
				t.Errorf("%d checks were met, and these failed:\n%s", len(result.Checks), strings.Join(result.Failures, "\n"))
			}
			if result.Killed > 0 && !expectsKilledWork(name) {
				t.Errorf("%d tasks were killed, and the scenario does not say so", result.Killed)
			}
			if answers, err := asker(t.Context())(result.Log, aggregate.New()); err != nil {
				t.Error(err)
			} else if found := answers.Finding; found != "" && !strings.Contains(strings.Join(result.Checks, "\n"), "first finding "+found) {
				t.Errorf("the first finding is %s, and the scenario does not say so", found)
			}
			compareTrace(t, scenarioName(name), result.Trace)
			if _, err := replay.Verify(t.Context(), result.Log); err != nil {
				t.Error(err)
			}
		})
	}
}

func expectsKilledWork(name string) bool {
	text, err := os.ReadFile(name)
	if err != nil {
		text, _ = incidents.ReadFile("incidents/" + name + ".yaml")
	}
	return regexp.MustCompile(`killed: (at (most|least) )?[1-9]`).Match(text)
}

// compareTrace holds a scenario to its golden trace of calls, if it has one. An empty file asks for one.
func compareTrace(t *testing.T, name string, trace []string) {
	t.Helper()
	path, got := filepath.Join("testdata", "traces", name+".txt"), strings.Join(trace, "\n")+"\n"
	want, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	if *updateTraces {
		want, err = []byte(got), os.WriteFile(path, []byte(got), 0o644)
	}
	if err != nil || got != string(want) {
		t.Errorf("the calls differ from %s (%v); if that is meant, run with -update-traces:\n%s", path, err, got)
	}
}
