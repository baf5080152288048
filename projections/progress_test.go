package projections_test

import (
	"slices"
	"testing"

	"github.com/tidelog/tidelog/projections"
)

func TestProgressRisesThroughAWholeWhatIfAndTune(t *testing.T) {
	history := simulate(t, `{"node_types": {"w": {"resources": {"CPU": 4}}}, "story": [
		{"submit": {"resources": {"CPU": 1}, "count": 16, "runs": "2m"}},
		{"at": "20m", "submit": {"resources": {"CPU": 1}, "count": 16, "runs": "2m"}}, {"at": "40m"}]}`)
	var percents []uint64
	note := func(done, total uint64) { percents = append(percents, 100*done/total) }
	for name, ask := range map[string]func(){
		"what-if": func() {
			must(history.WhatIf(t.Context(), projections.When{}, []string{"idle_timeout_minutes=1"}, note))
		},
		"tune": func() { must(history.Tune(t.Context(), projections.TuneOptions{Progress: note})) },
	} {
		percents = nil
		ask()
		percents = slices.Compact(percents)
		if len(percents) < 20 || !slices.IsSorted(percents) || percents[0] > 20 || percents[len(percents)-1] > 100 {
			t.Errorf("%s showed %v", name, percents)
		}
	}
}
