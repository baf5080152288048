package ray

import (
	"bytes"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/events"
)

const endedID = "01000000"

func (r *rig) endLeftovers(job string, unused time.Duration) (names []string, inUse string) {
	r.t.Helper()
	ended, inUse, err := r.EndLeftovers(r.t.Context(), job, unused)
	must(r.t, err)
	for _, holder := range ended {
		names = append(names, holder.Name)
	}
	slices.Sort(names)
	return names, inUse
}

// leak is a cluster in which job 1 has left the actors a and b and the group g, and job 2 runs.
type leak struct {
	*rig
	gcs     *fakegcs.Server
	a, b    *raypb.Actor
	workerA *raypb.RayletStats_Worker
	// inGroup is what work in the group needs.
	inGroup []*raypb.Need
	fakegcs.Tables
}

func newLeak(t *testing.T) *leak {
	l := &leak{gcs: fakegcs.Start(t)}
	node, job := l.gcs.SetNode(fakegcs.Node{Busy: true}), unhex(endedID)
	l.rig, l.Jobs = newRig(t, l.gcs.Address, Options{}), []*raypb.Job{endedJob(1, node), driverOn(2, node)}
	for _, name := range []string{"a", "b"} {
		l.Actors = append(l.Actors, &raypb.Actor{
			Id: bytes.Repeat([]byte(name), raypb.ActorIDSize), JobId: job, Name: []byte(name), Detached: true,
			State: raypb.ActorAlive, Process: &raypb.Actor_Address{NodeId: unhex(node), WorkerId: []byte(name)},
		})
		l.Workers = append(l.Workers, &raypb.RayletStats_Worker{Id: []byte(name), JobId: job, ExecutedTasks: 1})
	}
	group := bytes.Repeat([]byte("g"), raypb.GroupIDSize)
	l.Groups = []*raypb.Group{{
		Id: group, Name: []byte("g"), JobId: job, Detached: true, Bundles: []*raypb.Group_Bundle{{NodeId: unhex(node)}},
	}}
	l.a, l.b, l.workerA = l.Actors[0], l.Actors[1], l.Workers[0]
	l.inGroup = []*raypb.Need{{Name: []byte("CPU_group_" + hex.EncodeToString(group)), Amount: 1}}
	return l
}

func (l *leak) end() (names []string, inUse string) {
	l.t.Helper()
	l.gcs.SetTables(l.Tables)
	return l.endLeftovers(endedID, time.Hour)
}

// addPast adds a task of job 2 that last changed some time ago.
func (l *leak) addPast(id []byte, info *raypb.Task_Info, ago time.Duration) {
	info.ParentId = l.Jobs[1].Id
	progress := &raypb.Task_Progress{EnteredNs: map[int32]int64{1: 1, 2: time.Now().Add(-ago).UnixNano()}}
	l.Past = append(l.Past, &raypb.Task{Id: id, Info: info, Progress: progress})
}

func (l *leak) callA(ago time.Duration) {
	l.addPast(l.a.Id, &raypb.Task_Info{Kind: raypb.ActorTask}, ago)
	l.workerA.ExecutedTasks++
}

func TestWhatAnExpirySpares(t *testing.T) {
	for name, c := range map[string]struct {
		arrange      func(*leak)
		ended, inUse string
	}{
		"nothing":       {func(*leak) {}, "abg", ""},
		"an old call":   {func(l *leak) { l.callA(2 * time.Hour) }, "abg", ""},
		"a recent call": {func(l *leak) { l.callA(time.Minute) }, "bg", "actor a has been used lately"},
		"a long call":   {func(l *leak) { l.workerA.RunningTasks = 1 }, "bg", "actor a is running a call"},
		"a constructor": {func(l *leak) { l.a.State = raypb.ActorPending }, "bg", "actor a is running a call"},
		"its own task":  {func(l *leak) { l.workerA.PendingTasks = 1 }, "bg", "actor a has tasks of its own"},
		"a lent object": {func(l *leak) { l.workerA.OwnedObjects = 1 }, "bg", "actor a owns objects that others hold"},
		"no worker":     {func(l *leak) { l.Workers = l.Workers[1:] }, "bg", "actor a was not found on its node"},
		"a running job": {func(l *leak) { l.Jobs[0].Ended = false }, "", ""},
		"another job's": {func(l *leak) { l.Jobs[1].Ended, l.b.JobId = true, l.Jobs[1].Id }, "ag", ""},
		"a submission that goes on": {func(l *leak) {
			pair := &raypb.Pair{Key: []byte(submissionKey), Value: []byte("steps")}
			l.Jobs[0].Settings = &raypb.Job_Settings{Metadata: []*raypb.Pair{pair}}
			l.gcs.Put(submissionsNamespace, submissionPrefix+"steps", `{"status": "RUNNING"}`)
		}, "", ""},
		"Serve's, and what it made": {func(l *leak) {
			l.a.Name, l.a.Namespace, l.b.Owner = []byte("SERVE_CONTROLLER_ACTOR"), []byte(serveNamespace), l.a.Process
		}, "g", ""},
		"Ray's own": {func(l *leak) {
			l.a.Code = &raypb.Actor_Code{Python: &raypb.Actor_Code_Python{Module: []byte("ray.data._internal.stats")}}
		}, "bg", "actor a is Ray's own"},
		"a caller that waits": {func(l *leak) {
			l.callA(2 * time.Hour)
			l.a.State, l.a.Process = raypb.ActorPending, nil
		}, "bg", "actor a is awaited by job 02000000"},
		"the maker and the group of one in use": {func(l *leak) {
			l.workerA.RunningTasks, l.a.Owner, l.b.Needs = 1, l.b.Process, l.inGroup
		}, "", "actor a is running a call; actor b goes with actor a; placement group g goes with actor b"},
		"a recent task in the group": {func(l *leak) {
			l.addPast(nil, &raypb.Task_Info{Needs: l.inGroup}, time.Minute)
		}, "ab", "placement group g has been used lately"},
		"a guest in the group": {func(l *leak) {
			l.b.JobId, l.b.Needs = l.Jobs[1].Id, l.inGroup
		}, "a", "placement group g holds an actor of job 02000000"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLeak(t)
			c.arrange(l)
			ended, inUse := l.end()
			expect(t, "ended", strings.Join(ended, ""), c.ended)
			expect(t, "in use", inUse, c.inUse)
			expect(t, "calls that end something", len(l.gcs.Ended()), len(ended))
		})
	}
}

func TestCallsThatTheTaskTableLacksAreCounted(t *testing.T) {
	l := newLeak(t)
	for _, look := range []struct {
		after    time.Duration
		executed int32
		ends     bool
	}{{0, 5, false}, {time.Hour, 6, false}, {time.Minute, 6, false}, {time.Hour, 6, true}} {
		l.viewAfter(look.after)
		l.workerA.ExecutedTasks = look.executed
		ended, _ := l.end()
		expect(t, "whether it ends", slices.Contains(ended, "a"), look.ends)
	}
}

func TestInDoubtNothingExpires(t *testing.T) {
	for _, method := range []string{
		raypb.GetJobs, raypb.GetActors, raypb.GetGroups, raypb.GetTasks, raypb.GetRayletStats,
	} {
		l := newLeak(t)
		l.gcs.SetTables(l.Tables)
		l.gcs.Fail(method, errors.New("busy"))
		_, _, err := l.EndLeftovers(t.Context(), endedID, time.Hour)
		expectError(t, err, "busy")
		expect(t, "ended", l.gcs.Ended(), nil)
	}
	l := newLeak(t)
	l.gcs.SetTables(l.Tables)
	l.WatchOnly(true)
	_, _, err := l.EndLeftovers(t.Context(), endedID, time.Hour)
	expectError(t, err, "only watches")
	_, err = l.DropRequest(t.Context(), time.Hour)
	expectError(t, err, "only watches")
}

func TestARequestIsDroppedInBothForms(t *testing.T) {
	gcs := startHead(t)
	gcs.Put(olderFloorKey.namespace, olderFloorKey.name, `[{"CPU": 1}]`)
	gcs.SetDemands(demandOf(events.DemandRequest, 2, amounts{"GPU": 1}))
	dashboard, user := driverOn(1, ""), endedJob(2, "")
	dashboard.Settings = &raypb.Job_Settings{Namespace: []byte("_ray_internal_dashboard")}
	user.EndedMs = uint64(time.Now().Add(-time.Minute).UnixMilli())
	gcs.SetTables(fakegcs.Tables{Jobs: []*raypb.Job{dashboard, user}})
	r := newRig(t, gcs.Address, Options{})

	inUse, err := r.DropRequest(t.Context(), time.Hour)
	must(t, err)
	expect(t, "the use", inUse, "the driver of job 02000000 has run lately")
	expect(t, "requests", len(r.viewAfter(surveyInterval).Demands), 1)
	_, err = r.DropRequest(t.Context(), time.Second)
	must(t, err)
	expect(t, "requests", len(r.viewAfter(surveyInterval).Demands), 0)
	older, _ := gcs.Get(olderFloorKey.namespace, olderFloorKey.name)
	expect(t, "the older form", older, "[]")
}
