package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

func TestARestartedDaemonLearnsWhenAnInstanceEnded(t *testing.T) {
	for downtime, dated := range map[string]bool{"50m": true, "70m": false} {
		scenario, err := Parse("test", []byte(`{"start": "2026-03-02 02:00",
			"node_types": {"w": {"resources": {"CPU": 1}, "running": 1}},
			"story": [{"at": "1m", "fault": {"kind": "daemon_crashes", "for": "`+downtime+`"}},
				{"at": "2m", "fault": {"kind": "preempted"}}, {"at": "75m", "expect": {"workers": 0}}]}`))
		if err != nil {
			t.Fatal(err)
		}
		result, err := Run(t.Context(), scenario, Options{})
		if err != nil || len(result.Failures) > 0 {
			t.Fatal(err, result.Failures)
		}
		var logged, want []int64
		for _, record := range result.Log.Records {
			commit, _ := record.Open()
			for _, event := range commit.Events {
				if seen, ok := event.(*events.InstanceSeen); ok && seen.Instance.EndedMS != 0 {
					logged = append(logged, seen.Instance.EndedMS)
				}
			}
		}
		if dated {
			want = []int64{scenario.start.Add(2 * time.Minute).UnixMilli()}
		}
		if !slices.Equal(logged, want) {
			t.Errorf("after %s the log has the ends %v, want %v", downtime, logged, want)
		}
	}
}
