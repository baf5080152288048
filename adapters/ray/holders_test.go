package ray

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/events"
)

func (r *rig) holdersNow() map[string][]events.Holder {
	r.t.Helper()
	holders, err := r.Holders(r.t.Context())
	must(r.t, err)
	return holders
}

func kinds(holders []events.Holder) string {
	var names []string
	for _, holder := range holders {
		names = append(names, string(holder.Kind))
	}
	return strings.Join(names, " ")
}

func holding(bytes float64) fakegcs.Node {
	return fakegcs.Node{Total: amounts{events.ObjectStoreMemory: 1e9}, InUse: amounts{events.ObjectStoreMemory: bytes}}
}

func actorOn(rayID string, job byte, name string) *raypb.Actor {
	return &raypb.Actor{NodeId: unhex(rayID), JobId: []byte{job, 0, 0, 0}, State: raypb.ActorAlive, Class: []byte("Cache"), Name: []byte(name), Detached: name != ""}
}

func taskOn(rayID string, kind int32) *raypb.Task {
	return &raypb.Task{JobId: []byte{2, 0, 0, 0}, Info: &raypb.Task_Info{Kind: kind, Function: []byte("train")}, Progress: &raypb.Task_Progress{NodeId: unhex(rayID)}}
}

func TestHoldersOfEveryKind(t *testing.T) {
	gcs := fakegcs.Start(t)
	held, idle, empty := gcs.SetNode(holding(12_345_678)), gcs.SetNode(fakegcs.Node{}), gcs.SetNode(fakegcs.Node{})
	bundles := []*raypb.Group_Bundle{{NodeId: unhex(held)}, {NodeId: unhex(held)}, {}}
	gcs.SetTables(fakegcs.Tables{
		Jobs:   []*raypb.Job{endedJob(1, held), driverOn(2, held), driverOn(3, idle)},
		Actors: []*raypb.Actor{actorOn(held, 2, ""), actorOn(held, 1, "emb\xff"), actorOn(held, 2, "")},
		Groups: []*raypb.Group{{Id: []byte{0xab}, JobId: []byte{2, 0, 0, 0}, Bundles: bundles}, {State: raypb.GroupRemoved, Bundles: bundles}},
		Tasks:  []*raypb.Task{taskOn(held, 0), taskOn(held, raypb.ActorTask), taskOn(empty, 0)},
		Store:  &raypb.RayletStats_Store{PrimaryCopies: 3},
	})
	expect(t, "holders", newRig(t, gcs.Address, Options{}).holdersNow(), map[string][]events.Holder{
		idle: {{Kind: events.HolderDriver, Name: "103", Job: "03000000"}},
		held: {
			{Kind: events.HolderDriver, Name: "102", Job: "02000000"},
			{Kind: events.HolderActor, Name: "emb\uFFFD", Class: "Cache", Job: "01000000", JobEnded: true, JobEndedMS: 1234, Detached: true, Count: 1},
			{Kind: events.HolderActor, Class: "Cache", Job: "02000000", Count: 2},
			{Kind: events.HolderPlacementGroup, Name: "ab", ID: "ab", Job: "02000000", Count: 2},
			{Kind: events.HolderTask, Name: "train", Job: "02000000", Count: 1},
			{Kind: events.HolderObjects, Bytes: 12_000_000, Count: 3},
		},
	})
}

func TestObjectsGoToTheOneLivingJobWithWorkersOnTheirNode(t *testing.T) {
	gcs := fakegcs.Start(t)
	id := gcs.SetNode(holding(1000))
	for want, local := range map[string][]byte{"03000000": {1, 3, 3}, "": {2, 3}} {
		tables := fakegcs.Tables{Jobs: []*raypb.Job{endedJob(1, ""), driverOn(2, ""), driverOn(3, "")}}
		for _, job := range local {
			tables.Workers = append(tables.Workers, &raypb.RayletStats_Worker{JobId: []byte{job, 0, 0, 0}})
		}
		gcs.SetTables(tables)
		expect(t, "the job", newRig(t, gcs.Address, Options{}).holdersNow()[id][0].Job, want)
	}
}

func TestACrowdedNodeShowsEveryKindInAStableOrder(t *testing.T) {
	gcs := fakegcs.Start(t)
	id := gcs.SetNode(holding(1000))
	tables := fakegcs.Tables{Jobs: []*raypb.Job{driverOn(2, id)}, Tasks: []*raypb.Task{taskOn(id, 0)}}
	for i := range maxRows + 1 {
		tables.Actors = append(tables.Actors, actorOn(id, 2, fmt.Sprint(i%50)))
	}
	gcs.SetTables(tables)
	r := newRig(t, gcs.Address, Options{})
	first := r.holdersNow()[id]
	expect(t, "kinds", kinds(first), "driver actor actor actor actor actor task objects")
	expect(t, "the second answer", r.holdersNow()[id], first)
	expect(t, "warnings", r.warnings, []string{"only 10000 of Ray's actors are read, so `why` may not name them all"})
}

func TestOneFailedTableLosesNoOther(t *testing.T) {
	gcs := fakegcs.Start(t)
	id := gcs.SetNode(holding(1000))
	gcs.SetTables(fakegcs.Tables{Jobs: []*raypb.Job{driverOn(2, id)}, Actors: []*raypb.Actor{actorOn(id, 2, "")}, Tasks: []*raypb.Task{taskOn(id, 0)}})
	r := newRig(t, gcs.Address, Options{})
	before := r.holdersNow()
	expect(t, "the only job that can own the objects", before[id][3].Job, "02000000")

	gcs.Fail(raypb.GetActors, errors.New("busy"))
	gcs.Fail(raypb.GetRayletStats, errors.New("busy"))
	r.viewAfter(keepRowsFor)
	expect(t, "during a short failure", r.holdersNow(), before)
	r.viewAfter(time.Second)
	expect(t, "during a long one", kinds(r.holdersNow()[id]), "driver task objects")
	if len(r.warnings) != 1 || !strings.Contains(r.warnings[0], "actors cannot be read") {
		t.Errorf("the warnings are %q", r.warnings)
	}

	gcs.Fail(raypb.GetJobs, errors.New("no jobs today"))
	_, err := r.Holders(t.Context())
	expectError(t, err, "no jobs today")
	expect(t, "warnings", len(r.warnings), 2)
}

func TestTheLoadOfHoldersIsBounded(t *testing.T) {
	gcs := fakegcs.Start(t)
	gcs.Populate("idle", 50)
	gcs.SetTables(fakegcs.Tables{Store: &raypb.RayletStats_Store{PrimaryCopies: 1}})
	r := newRig(t, gcs.Address, Options{})
	r.holdersNow()
	gcs.Calls()
	r.holdersNow()
	expect(t, "calls for an idle cluster", gcs.Calls(), map[string]int{raypb.GetJobs: 1})

	for range 2*maxRaylets + 1 {
		gcs.SetNode(holding(1000))
	}
	r.viewAfter(0)
	var asked []int
	for range 4 {
		expect(t, "nodes held", len(r.holdersNow()), 2*maxRaylets+1)
		asked = append(asked, gcs.Calls()[raypb.GetRayletStats])
	}
	expect(t, "raylets asked in each call", asked, []int{maxRaylets, maxRaylets, 1, 0})
	for id, holders := range r.holdersNow() {
		expect(t, "the holders of "+id, holders, []events.Holder{{Kind: events.HolderObjects, Bytes: 1000, Count: 1}})
	}
}
