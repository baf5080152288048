package sim

import (
	"context"
	"reflect"
	"testing"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func (w *world) work() (work dispatch.RayWork) {
	w.within(func(ctx context.Context) { work, _ = w.ray.Work(ctx) })
	return work
}

func TestWorkOfOneSubmissionIsOneJob(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 2}, "running": 1`,
		`"submit": {"job": "night", "metadata": {"team": "a"}, "resources": {"CPU": 1}, "runs": "10s"}`,
		`"submit": {"job": "night", "name": "fit", "resources": {"CPU": 2}, "runs": "80s"}`)
	first := w.work()
	if waiters := first.Waiters["{CPU: 2}"]; len(first.Jobs) != 1 || len(waiters) != 1 || waiters[0].Job != "01000000" {
		t.Errorf("at first the work is %+v", first)
	}
	if second := w.work(); second.Jobs[0].Ended {
		t.Error("the job ended with its first task")
	}
	began := w.start.UnixMilli()
	want := []events.Job{{
		ID: "01000000", Submission: "night", Metadata: events.Labels{"team": "a"},
		Ended: true, StartedMS: began, EndedMS: began + 90_000,
	}}
	if got := w.work().Jobs; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestHoldersSayWhatTheyReserveAndWhoseTheyAre(t *testing.T) {
	w := bare(t, `"resources": {"CPU": 4}, "running": 1`,
		`"submit": {"kind": "actor", "name": "Model", "app": "chat", "resources": {"CPU": 1}, "job_ends": "1s"}`,
		`"submit": {"kind": "actor", "name": "Cache", "namespace": "ns", "resources": {"CPU": 1}, "job_ends": "1s"}`,
		`"submit": {"kind": "placement_group", "name": "pair", "count": 2, "resources": {"CPU": 1}}`)
	w.work()
	want := []events.Holder{
		{Kind: events.HolderActor, Class: "ServeReplica:chat:Model", Job: "01000000", App: "chat", Detached: true, Count: 1, Resources: amounts(1, 0)},
		{
			Kind: events.HolderActor, Name: "Cache", Class: "Cache", Namespace: "ns", Job: "02000000", Detached: true, Count: 1,
			JobEnded: true, JobEndedMS: w.start.UnixMilli() + 1000, Resources: amounts(1, 0),
		},
		{Kind: events.HolderPlacementGroup, Name: "pair", ID: "pair-03000000", Job: "03000000", Count: 2, Resources: amounts(2, 0)},
	}
	if got := w.work().Holders[w.ray.lives[0].RayID]; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
