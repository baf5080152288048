package kuberay

import (
	"fmt"
	"strings"
	"testing"
)

var fourHosts = simpleGroup("slice", `"minReplicas": 1, "maxReplicas": 3, "numOfHosts": 4,`)

func TestTheAnnotationTakesListsAndMappings(t *testing.T) {
	policy, warnings, err := policyOf(manifest(`max_resources:
  CPU: 64 # of the quota
headroom: [{resources: {CPU: 1}, count: 2}]
schedules:
- {days: [Mon], from: 8:00, to: 19:00, zone: Asia/Tokyo, set: {node_types.slice.min_workers: 8}}`, "", fourHosts))
	got := fmt.Sprint(policy.MaxResources, policy.Headroom, policy.Schedules, policy.During([]int{0}).Types[1].MinWorkers, warnings, err)
	if want := "map[CPU:64] [{{CPU: 1} 2}] [mon 08:00-19:00 Asia/Tokyo] 8 [] <nil>"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestSchedulesStayWithinWhatTheOperatorKeeps(t *testing.T) {
	const entry, at = "schedules:\n- zone: UTC\n  set:\n    ", "annotation tidelog/settings, line "
	for settings, want := range map[string]string{
		entry + "node_types.slice.min_workers: 0":     "error: " + at + `3: schedules: during entry 1, group "slice" would have 0 to 12 workers, but the operator keeps 4 to 12`,
		entry + "node_types.slice.max_workers: 16":    "error: " + at + `3: schedules: during entry 1, group "slice" would have 4 to 16`,
		entry + "node_types.slice.min_workers: 6":     at + `3: schedules: during entry 1, node type "slice" has min_workers 6, which counts hosts`,
		entry + "node_types.removed.min_workers: 1":   at + `4: schedules: entry 1: set: node_types.removed.min_workers: there is no node type "removed"`,
		entry + "max_workers: 8\n  days: [mon, frei]": "error: " + at + `5: schedules: entry 1: days: "frei" is not a day`,
		"consolidate: on\nmax_cost_per_hour: 9":       "error: " + at + `2: max_cost_per_hour needs a price for node type "slice"`,
	} {
		_, warnings, err := policyOf(manifest(settings, "", fourHosts))
		got := strings.Join(warnings, "\n")
		if err != nil {
			got = "error: " + err.Error()
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}
