package ray

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func (r *rig) workNow() dispatch.RayWork {
	r.t.Helper()
	work, err := r.Work(r.t.Context())
	must(r.t, err)
	return work
}

func jobOf(work dispatch.RayWork, id string) events.Job {
	if at := slices.IndexFunc(work.Jobs, func(job events.Job) bool { return job.ID == id }); at >= 0 {
		return work.Jobs[at]
	}
	return events.Job{}
}

func needing(actor *raypb.Actor, name string, amount float64) *raypb.Actor {
	actor.Needs = append(actor.Needs, &raypb.Need{Name: []byte(name), Amount: amount})
	return actor
}

func busyNode(gcs *fakegcs.Server) string {
	return gcs.SetNode(fakegcs.Node{Total: amounts{"CPU": 64, "GPU": 16, "licence": 1}, InUse: amounts{"CPU": 1}})
}

func TestTheShortlistKeepsWhatReservesMost(t *testing.T) {
	gcs := fakegcs.Start(t)
	id := busyNode(gcs)
	tables := fakegcs.Tables{Jobs: []*raypb.Job{endedJob(1, ""), driverOn(2, ""), endedJob(3, "")}}
	for i := range 20 {
		tables.Actors = append(tables.Actors, needing(actorOn(id, 1, fmt.Sprint("a", i)), "CPU", 2))
	}
	tables.Actors = append(tables.Actors,
		needing(actorOn(id, 1, "z-gpu"), "GPU", 0.25), needing(actorOn(id, 3, "z-licence"), "licence", 1), actorOn(id, 2, "z-alive"))
	gcs.SetTables(tables)
	r := newRig(t, gcs.Address, Options{})
	names := func() (names []string) {
		for _, holder := range r.holdersNow()[id] {
			names = append(names, holder.Name)
		}
		return names
	}
	expect(t, "the holders", names(), []string{"a0", "a1", "a10", "a11", "a12", "z-gpu", "z-licence", "z-alive"})

	for i := range 11 {
		tables.Actors = append(tables.Actors, needing(actorOn(id, 1, fmt.Sprint("gpu", i)), "GPU", 1))
	}
	gcs.SetTables(tables)
	expect(t, "holders, with twelve of GPUs", len(names()), 13)
}

func TestSubmissionsAreReadOnlyWhenTheyChange(t *testing.T) {
	gcs := fakegcs.Start(t)
	id := busyNode(gcs)
	dashboard := &raypb.Job{Id: []byte{1, 0, 0, 0}, Settings: &raypb.Job_Settings{Namespace: []byte("_ray_internal_dashboard")}}
	supervisor := needing(actorOn(id, 1, "_ray_internal_job_actor_train"), "GPU", 1)
	supervisor.Namespace = []byte("SUPERVISOR_ACTOR_RAY_NAMESPACE")
	gcs.SetTables(fakegcs.Tables{Jobs: []*raypb.Job{dashboard}, Actors: []*raypb.Actor{supervisor}})
	put := func(id, entry string) { gcs.Put(submissionsNamespace, submissionPrefix+id, entry) }
	for i := range 2 * submissionsPerCall {
		put(fmt.Sprint("old", i), `{"status": "FAILED", "start_time": 1, "end_time": 2, "metadata": null}`)
	}
	put("unreadable", "\xff")
	put("train", `{"status": "RUNNING", "start_time": 5, "end_time": null, "metadata": {"team": "a"}}`)
	r := newRig(t, gcs.Address, Options{})

	r.viewAfter(0)
	gcs.Calls()
	gcs.Fail(raypb.KVKeys, errors.New("busy"))
	expect(t, "jobs while the entries cannot be read", r.workNow().Jobs, []events.Job{{ID: "train", Submission: "train"}})
	expect(t, "warnings", len(r.warnings), 1)
	gcs.Fail(raypb.KVKeys, nil)
	work := r.workNow()
	running := events.Job{ID: "train", Submission: "train", StartedMS: 5, Metadata: events.Labels{"team": "a"}}
	expect(t, "the job", jobOf(work, "train"), running)
	expect(t, "the supervisor's job", work.Holders[id][0].Job, "train")
	expect(t, "jobs", len(work.Jobs), 2*submissionsPerCall+2)
	expect(t, "reads at first sight", gcs.Calls()[raypb.KVGetMany], 3)

	put("train", `{"status": "SUCCEEDED", "start_time": 5, "end_time": 9, "metadata": {"team": "a"}}`)
	expect(t, "whether the supervisor is left behind", r.workNow().Holders[id][0].JobEnded, false)
	expect(t, "later reads", gcs.Calls()[raypb.KVGetMany], 0)
	gcs.SetTables(fakegcs.Tables{Jobs: []*raypb.Job{dashboard}})
	running.Ended, running.EndedMS = true, 9
	expect(t, "the job at its end", jobOf(r.workNow(), "train"), running)
}

func TestWhatALostReplicaMadeIsNoLeak(t *testing.T) {
	gcs := fakegcs.Start(t)
	id := busyNode(gcs)
	made := func(name string, maker []byte) *raypb.Actor {
		actor := actorOn(id, 1, name)
		actor.Namespace, actor.Owner = []byte(serveNamespace), &raypb.Actor_Address{WorkerId: maker}
		return actor
	}
	driver := append([]byte{1, 0, 0, 0}, bytes.Repeat([]byte{0xff}, 24)...)
	tables := fakegcs.Tables{Jobs: []*raypb.Job{endedJob(1, "")}, Actors: []*raypb.Actor{
		made("leak", driver), made("shared", []byte("gone")),
		made("SERVE_REPLICA::chat#Model#a", nil), made("SERVE_REPLICA::chat#Model#b", nil),
	}}
	gcs.SetTables(tables)
	r := newRig(t, gcs.Address, Options{})
	summary := func() (lines []string) {
		for _, h := range r.holdersNow()[id] {
			lines = append(lines, fmt.Sprintf("%d %s/%s %t", h.Count, h.App, h.Name, h.JobEnded))
		}
		return lines
	}
	expect(t, "holders", summary(), []string{"1 /leak true", "2 chat/ false", "1 chat/shared false"})
	tables.Actors = tables.Actors[:2]
	gcs.SetTables(tables)
	expect(t, "holders after Serve's end", summary(), []string{"1 /leak true", "1 /shared true"})
}

func TestALongQueueIsSampledSeldom(t *testing.T) {
	gcs := startHead(t)
	tables := fakegcs.Tables{Jobs: []*raypb.Job{driverOn(1, ""), driverOn(2, "")}}
	enqueue := func(job byte, name string, cpus float64) {
		tables.Queued = append(tables.Queued, &raypb.Task{
			Id: fmt.Append(nil, len(tables.Queued)), JobId: []byte{job, 0, 0, 0},
			Info: &raypb.Task_Info{Name: []byte(name), Function: []byte(name), Needs: []*raypb.Need{{Name: []byte("CPU"), Amount: cpus}}},
		})
	}
	enqueue(2, "early", 9)
	for range 100_000 {
		enqueue(1, "map", 1)
	}
	enqueue(1, "reduce", 2)
	enqueue(2, "map", 1)
	gcs.SetTables(tables)
	one, two := demandOf(events.DemandTasks, 100_001, amounts{"CPU": 1}), demandOf(events.DemandTasks, 1, amounts{"CPU": 2})
	gcs.SetDemands(one, two)
	r := newRig(t, gcs.Address, Options{})
	waiters := r.workNow().Waiters
	expect(t, "jobs that wait for one CPU", len(waiters[one.Key()]), 2)
	expect(t, "waiters for two", waiters[two.Key()], []events.Holder{
		{Kind: events.HolderTask, Name: "reduce", Job: "01000000", Count: 1, Resources: two.Shape.Resources},
	})
	running := 0
	if r.latest.Load().anyBusy() {
		running = 1
	}
	expect(t, "calls for tasks", gcs.Calls()[raypb.GetTasks]-running, 3)
	r.viewAfter(newShapeInterval)
	expect(t, "waiters soon after", r.workNow().Waiters, waiters)
	expect(t, "calls soon after", gcs.Calls()[raypb.GetTasks]-running, 0)
	gcs.SetDemands(one, two, demandOf(events.DemandTasks, 1, amounts{"CPU": 3}))
	r.viewAfter(0)
	r.workNow()
	expect(t, "calls for a new shape", gcs.Calls()[raypb.GetTasks]-running, 3)
}

func TestWaitingForAGroupIsNoDemandOfItsOwn(t *testing.T) {
	gcs := startHead(t)
	const group = "_group_1653927cf9eb9b7b529f944d05b704000000"
	inside := demandOf(events.DemandTasks, 1, amounts{"GPU" + group: 1, "bundle" + group: 0.001})
	gcs.SetDemands(demandOf(events.DemandTasks, 1, amounts{"bundle" + group: 0.001}), inside)
	expect(t, "demands", newRig(t, gcs.Address, Options{}).viewAfter(0).Demands, []events.Demand{inside})
}

func TestNothingIsLeftBehindWhileItsSubmissionRuns(t *testing.T) {
	gcs := fakegcs.Start(t)
	id := busyNode(gcs)
	dashboard := &raypb.Job{Id: []byte{9, 0, 0, 0}, Settings: &raypb.Job_Settings{Namespace: []byte("_ray_internal_dashboard")}}
	// The submission is named like the Ray job of its first step.
	step := &raypb.Job{Id: []byte{1, 0, 0, 0}, Ended: true, EndedMs: 7, Settings: &raypb.Job_Settings{
		Metadata: []*raypb.Pair{{Key: []byte(submissionKey), Value: []byte("01000000")}},
	}}
	gcs.SetTables(fakegcs.Tables{Jobs: []*raypb.Job{dashboard, step}, Actors: []*raypb.Actor{actorOn(id, 1, "stage")}})
	gcs.Put(submissionsNamespace, submissionPrefix+"01000000", `{"status": "RUNNING", "start_time": 5}`)
	r := newRig(t, gcs.Address, Options{})
	r.viewAfter(0)
	work := r.workNow()
	expect(t, "whether it is left behind", work.Holders[id][0].JobEnded, false)
	expect(t, "the submission", jobOf(work, "submission 01000000"), events.Job{ID: "submission 01000000", Submission: "01000000", StartedMS: 5})
	gcs.Put(submissionsNamespace, submissionPrefix+"01000000", `{"status": "SUCCEEDED", "start_time": 5, "end_time": 9}`)
	expect(t, "when it was left behind", r.workNow().Holders[id][0].JobEndedMS, 9)
}
