package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

func TestScenarios(t *testing.T) {
	files, err := filepath.Glob(filepath.Join("testdata", "scenarios", "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no scenarios: %v", err)
	}
	for _, name := range append(files, incidentNames()...) {
		t.Run(scenarioName(name), func(t *testing.T) {
			t.Parallel()
			scenario, err := readScenario(name)
			if err != nil {
				t.Fatal(err)
			}
			result, err := sim.Run(t.Context(), scenario, sim.Options{Explain: explainAll})
			if err != nil {
				t.Fatal(err)
			}
			if len(result.Failures) > 0 || len(result.Checks) == 0 {
				t.Errorf("%d checks were met, and these failed:\n%s", len(result.Checks), strings.Join(result.Failures, "\n"))
			}
			if _, err := replay.Verify(t.Context(), result.Log); err != nil {
				t.Error(err)
			}
		})
	}
}
