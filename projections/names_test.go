package projections_test

import (
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections"
	"github.com/tidelog/tidelog/replay"
	"github.com/tidelog/tidelog/replay/sim"
)

// logOf has a step for each event, a second apart, up to an end.
func logOf(end time.Time, steps ...events.Event) *sim.Log {
	log, journal := &sim.Log{}, commands.NewJournal(commands.JournalOptions{Log: events.UUID{1}})
	for i, event := range steps {
		journal.Begin(end.Add(time.Duration(i+1-len(steps))*time.Second), time.Duration(i)*time.Second)
		journal.Note(event)
		log.Records = append(log.Records, must(journal.Seal())...)
	}
	return log
}

func TestANodeIsFoundByTheNamesThatOtherToolsPrint(t *testing.T) {
	steps := []events.Event{&events.ConfigChanged{Policy: events.DefaultPolicy()}}
	for i, machine := range [][2]string{
		{"i-a", "10.0.0.16"}, {"worker-x7k2p", "fd00::16"}, {"i-c", "10.0.0.20"}, {"ip-10-0-0-20", "192.168.0.1"},
		{"ip-10-0-0-30.ec2.internal", "192.168.0.2"}, {"i-f", "fd00::16:80"},
		{"projects/p/locations/z/nodes/a-tpu", "10.1.0.1"}, {"projects/p/locations/z/nodes/a-tpu/host-1", "10.1.0.2"},
	} {
		instance := events.Instance{ID: machine[0], IP: machine[1], Type: "w", State: events.InstanceRunning}
		steps = append(steps, &events.InstanceSeen{Node: events.NodeID(i + 1), Instance: instance})
	}
	log := logOf(time.Now(), steps...)
	history := projections.New(projections.Options{Source: log})
	state := must(replay.StateAt(t.Context(), log, events.Seq(len(log.Records))))
	for want, names := range map[string][]string{
		"i-a": {
			"node:10.0.0.16", "10.0.0.16:6379", "ip-10-0-0-16", "ip-10-0-0-16.ec2.internal",
			"ip-10-0-0-16.eu-west-1.compute.internal",
		},
		"worker-x7k2p":                              {"pod/worker-x7k2p", "fd00::16", "FD00:0::16", "node:fd00::16", "[fd00::16]:80", "[fd00::16]"},
		"projects/p/locations/z/nodes/a-tpu":        {"a-tpu"},
		"projects/p/locations/z/nodes/a-tpu/host-1": {"a-tpu/host-1"},
		"i-f":                       {"fd00::16:80"},
		"ip-10-0-0-20":              {"ip-10-0-0-20"},
		"i-c":                       {"node:10.0.0.20"},
		"ip-10-0-0-30.ec2.internal": {"ip-10-0-0-30"},
		"":                          {"10.0.0.1", "node:10.0.0.1", "10.0.0.1:6379", "ip-10-0-0-1", "ip-10-0-0-2", "pod/worker", "pod/", "node:"},
	} {
		for _, name := range names {
			var found, completed string
			if node, err := projections.Find(state, name); err == nil {
				found = node.Name()
			}
			if whole, err := history.Complete(t.Context(), name); err == nil {
				completed = must(projections.Find(state, whole)).Name()
			}
			explained, _ := history.Why(t.Context(), name, projections.When{})
			if found != want || completed != want || explained.Node != want {
				t.Errorf("%q is found as %q, completed as %q and explained as %q, not %q", name, found, completed, explained.Node, want)
			}
		}
	}
}

func TestASubmissionAndItsDriverAreToldApart(t *testing.T) {
	for want, job := range map[string]events.Job{
		"job nightly (team vision) started":      {ID: "nightly", Submission: "nightly", Metadata: events.Labels{"team": "vision"}},
		"driver 02000000 of job nightly started": {ID: "02000000", Submission: "nightly"},
		"driver 02000000 of job nightly ended":   {ID: "02000000", Submission: "nightly", Ended: true},
		"job 03000000 started":                   {ID: "03000000"},
		"job 04000000 started":                   {ID: "submission 04000000", Submission: "04000000"},
	} {
		if got, _ := projections.Narrate(aggregate.New(), &events.JobsChanged{Set: []events.Job{job}}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
