package tune

import (
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/replay/sim"
)

func TestTheLinesToPasteSuitTheConfig(t *testing.T) {
	halfAGPU := events.ResourcesOf(map[string]float64{"GPU": 0.5})
	settings := Settings{
		idleMinutes: 0.5, consolidate: true, "node_types.a.b.min_workers": 8, "node_types.a.b.idle_timeout_s": 120.0,
		"node_types.on.idle_timeout_s": 60.0,
		headroom:                       []events.Headroom{{Resources: halfAGPU, Count: 2}},
	}
	for provider, want := range map[string]string{
		"aws": `idle_timeout_minutes: 0.5
available_node_types:
  a.b:
    idle_timeout_s: 120
    min_workers: 8
  "on":
    idle_timeout_s: 60
provider:
  tidelog:
    consolidate: true
    headroom: [{resources: {GPU: 0.5}, count: 2}]`,
		"kuberay": `metadata:
  annotations:
    tidelog/settings: |
      consolidate: true
      headroom: [{resources: {GPU: 0.5}, count: 2}]
spec:
  autoscalerOptions:
    idleTimeoutSeconds: 30
  workerGroupSpecs:
    - groupName: a.b
      idleTimeoutSeconds: 120
      minReplicas: 2
    - groupName: "on"
      idleTimeoutSeconds: 60`,
	} {
		policy := events.Policy{Provider: provider, Types: []events.NodeType{{Name: "a.b", Hosts: 4}, {Name: "on"}}}
		if got := strings.Join(paste(settings, policy), "\n"); got != want {
			t.Errorf("%s:\n%s", provider, got)
		}
	}
}

func TestTheChoice(t *testing.T) {
	// Today, 100 tasks take 100 hours and wait 10 s each.
	trial := func(hours, wait float64) sim.Trial {
		return sim.Trial{Hours: map[string]float64{"w": hours}, Waited: 100 * wait}
	}
	killing, starving := trial(50, 10), trial(50, 10)
	killing.Killed, starving.Stuck = 1, 1
	for name, test := range map[string]struct {
		other   sim.Trial
		maxWait *time.Duration
		miss    float64
		want    Verdict
	}{
		"a saving":               {other: trial(90, 14), want: verdictChange},
		"a small saving":         {other: trial(98, 10), want: verdictKeep},
		"too much waiting":       {other: trial(50, 16), want: verdictKeep},
		"a higher limit":         {other: trial(50, 16), maxWait: new(time.Minute), want: verdictChange},
		"a lower limit":          {other: trial(150, 1), maxWait: new(2 * time.Second), want: verdictChange},
		"too low a limit":        {other: trial(150, 3), maxWait: new(2 * time.Second), want: verdictOutOfReach},
		"work is killed":         {other: killing, want: verdictKeep},
		"work is unserved":       {other: starving, want: verdictKeep},
		"a saving within a miss": {other: trial(90, 10), miss: -0.04, want: verdictUnsure},
	} {
		now := &entry{run: Run{trial(100, 10)}}
		s := &search{now: now, logged: now, Input: Input{
			Recording: &sim.Recording{Tasks: 100}, MaxWait: test.maxWait,
			Books: Books{Total: money.Spend{Hours: 100}, Workers: money.Spend{Hours: 100}, Waited: 1000},
		}}
		s.entries = []*entry{now, {settings: Settings{consolidate: true}, run: Run{test.other}}}
		best, got := s.choose(Check{Trusted: test.miss == 0, Hours: test.miss})
		if got != test.want || (best != nil) != (got == verdictChange) {
			t.Errorf("%s: %s", name, got)
		}
	}
}
