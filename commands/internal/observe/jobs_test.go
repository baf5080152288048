package observe

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

var (
	oneGPU  = events.ResourcesOf(map[string]float64{events.GPU: 1})
	wantGPU = events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: oneGPU}, Count: 1}
)

func watchWork(t *testing.T, policy events.Policy) *watcher {
	w, view := newWatcher(t, policy), rayAt("a", "10.0.0.1", 6379, raylet)
	view.Demands = []events.Demand{wantGPU}
	w.see(view, listedHead, worker)
	return w
}

// look returns the facts that some work gives.
func (w *watcher) look(work Work) (facts []events.Event) {
	note := w.note
	defer func() { w.note = note }()
	w.note = func(fact events.Event) {
		facts = append(facts, fact)
		note(fact)
	}
	work.ClusterID = "a"
	w.Work(work)
	return facts
}

func (w *watcher) expect(t *testing.T, work Work, want string) {
	t.Helper()
	var got []string
	for _, fact := range w.look(work) {
		switch fact := fact.(type) {
		case *events.JobsChanged:
			var set []string
			for _, job := range fact.Set {
				set = append(set, job.ID)
			}
			got = append(got, fmt.Sprint("set", set, "gone", fact.Gone))
		case *events.HoldersChanged:
			got = append(got, fmt.Sprint("holders ", len(fact.Holders)))
		case *events.WaitersChanged:
			got = append(got, fmt.Sprint("waiters ", len(fact.Waiters)))
		}
	}
	if text := strings.Join(got, ", "); text != want {
		t.Errorf("logged %q, want %q", text, want)
	}
}

func on(rayID string, holders ...events.Holder) map[string][]events.Holder {
	return map[string][]events.Holder{rayID: holders}
}

func TestAJobStaysWhileAnythingNamesIt(t *testing.T) {
	w, holder := watchWork(t, events.DefaultPolicy()), events.Holder{Kind: events.HolderActor, Job: "1", Count: 1}
	work := Work{Jobs: []events.Job{{ID: "1"}}, Holders: on("raylet", holder)}
	w.expect(t, work, "set[1]gone[], holders 1")
	w.expect(t, work, "")
	work.Jobs = []events.Job{{ID: "1", Ended: true, EndedMS: 10}}
	w.expect(t, work, "set[1]gone[]")
	work.Holders, work.Waiters = nil, map[events.DemandKey][]events.Holder{wantGPU.Key(): {holder}}
	w.expect(t, work, "holders 0, waiters 1")
	work.Waiters = nil
	w.expect(t, work, "waiters 0, set[]gone[1]")
	work.Jobs = append(work.Jobs, events.Job{ID: "brief", Ended: true, EndedMS: 11}, events.Job{ID: "deleted"})
	w.expect(t, work, "set[deleted]gone[], set[brief]gone[brief]")
	work.Jobs = work.Jobs[:2]
	w.expect(t, work, "set[deleted]gone[deleted]")
	w.expect(t, work, "")

	w.Work(Work{ClusterID: "an earlier head", Jobs: []events.Job{{ID: "1"}}})
	if len(w.state.Jobs()) > 0 {
		t.Error("another head's job was logged")
	}
}

func TestJobsAreBounded(t *testing.T) {
	w, work := watchWork(t, events.DefaultPolicy()), Work{}
	for i := range 5000 {
		work.Jobs = append(work.Jobs, events.Job{ID: fmt.Sprint("old", i), Ended: true, EndedMS: int64(1 + i)})
	}
	if facts := w.look(work); len(facts) != 1 || len(facts[0].(*events.JobsChanged).Set) != mostOldJobs {
		t.Errorf("old jobs gave %d facts", len(facts))
	}
	w.Observer = New(w.state, w.note, w.clean)
	w.expect(t, work, "")

	long := strings.Repeat("x", 1<<20)
	for i := range mostJobs + 1 {
		work.Jobs = append(work.Jobs, events.Job{ID: fmt.Sprint(i), Submission: long, Metadata: events.Labels{"team": long}})
	}
	facts, jobs := w.look(work), w.state.Jobs()
	if len(facts) < 2 || len(jobs) != mostJobs || sizeOfJob(jobs[0]) > 1300 {
		t.Errorf("%d facts gave %d jobs of %d bytes", len(facts), len(jobs), sizeOfJob(jobs[0]))
	}
	w.expect(t, work, "")
}

func TestOnlyAllowedMetadataIsLogged(t *testing.T) {
	work := Work{Jobs: []events.Job{{ID: "1", Metadata: events.Labels{"team": "search", "token": "hunter2"}}}}
	policy := events.DefaultPolicy()
	w := watchWork(t, policy)
	for _, want := range []events.Labels{{"team": "search"}, nil} {
		w.look(work)
		if got := w.state.Job("1").Metadata; !reflect.DeepEqual(got, want) {
			t.Errorf("the keys %q logged %v", policy.JobMetadataKeys, got)
		}
		policy.JobMetadataKeys = nil
		w.state.Apply(&events.ConfigChanged{Policy: policy})
	}
}

func TestCountsAreLoggedWhenTheyDoubleOrHalve(t *testing.T) {
	w := watchWork(t, events.DefaultPolicy())
	for _, step := range []struct {
		count  int
		logged bool
	}{{10, true}, {19, false}, {6, false}, {20, true}, {11, false}, {10, true}} {
		tasks, want := []events.Holder{{Kind: events.HolderTask, Count: step.count}}, ""
		if step.logged {
			want = "holders 1, waiters 1"
		}
		w.expect(t, Work{Holders: on("raylet", tasks...), Waiters: map[events.DemandKey][]events.Holder{wantGPU.Key(): tasks}}, want)
	}
}

func TestOfTheHeadOnlyWhatReservesIsLogged(t *testing.T) {
	watchWork(t, events.DefaultPolicy()).expect(t, Work{Holders: on("head of a",
		events.Holder{Kind: events.HolderDriver}, events.Holder{Kind: events.HolderActor},
		events.Holder{Kind: events.HolderActor, Resources: oneGPU, Owned: true}, events.Holder{Kind: events.HolderActor, Resources: oneGPU},
	)}, "holders 1")
}

func TestAnExportForgetsWhoHeldALostNode(t *testing.T) {
	w := watchWork(t, events.DefaultPolicy())
	w.look(Work{
		Jobs: []events.Job{{ID: "job-past", Submission: "past", Ended: true}, {ID: "running"}},
		Holders: on("raylet", events.Holder{
			Kind: events.HolderActor, Job: "job-past", Name: "past", Class: "past", Namespace: "past", ID: "past", App: "past",
		}),
	})
	w.see(rayAt("a", "10.0.0.1", 6379), listedHead, worker)
	known := func() string { return fmt.Sprint(w.state.Jobs(), w.state.NodeOfLife("raylet").Holders) }
	if strings.Count(known(), "past") != 8 {
		t.Fatalf("the state has %s", known())
	}
	w.state.Forget(aggregate.Horizon{Seq: w.seq})
	if strings.Contains(known(), "past") || !strings.Contains(known(), "running") {
		t.Errorf("the state still has %s", known())
	}
}

func TestAlikeReadsEveryFieldButTheCount(t *testing.T) {
	for i := range reflect.TypeFor[events.Holder]().NumField() {
		var holder events.Holder
		switch field := reflect.ValueOf(&holder).Elem().Field(i); field.Kind() {
		case reflect.String:
			field.SetString("x")
		case reflect.Bool:
			field.SetBool(true)
		case reflect.Slice:
			field.Set(reflect.MakeSlice(field.Type(), 1, 1))
		default:
			field.SetInt(1)
		}
		if holder.Alike(events.Holder{}) != (holder.Count == 1) {
			t.Errorf("Alike is wrong about %+v", holder)
		}
	}
}
