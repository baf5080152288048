package ray

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/raypb"
	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

func (r *rig) drain(id string, evict bool) dispatch.DrainAnswer {
	r.t.Helper()
	answer, err := r.Drain(r.t.Context(), dispatch.DrainRequest{RayID: id, Evict: evict, Message: "a test"})
	must(r.t, err)
	return answer
}

func driverOn(job byte, rayID string) *raypb.Job {
	return &raypb.Job{Id: []byte{job, 0, 0, 0}, Pid: 100 + int64(job), Driver: &raypb.Job_Driver{NodeId: unhex(rayID)}}
}

func endedJob(job byte, rayID string) *raypb.Job {
	ended := driverOn(job, rayID)
	ended.Ended, ended.EndedMs = true, 1234
	return ended
}

func TestDrains(t *testing.T) {
	gcs := fakegcs.Start(t)
	idle, busy := gcs.SetNode(fakegcs.Node{}), gcs.SetNode(fakegcs.Node{Busy: true})
	gcs.SetTables(fakegcs.Tables{Jobs: []*raypb.Job{endedJob(1, idle)}})
	r := newRig(t, gcs.Address, Options{})
	expect(t, "idle", r.drain(idle, false), dispatch.DrainAnswer{Accepted: true})
	expect(t, "busy", r.drain(busy, false), dispatch.DrainAnswer{Message: "the node is no longer idle"})
	expect(t, "evicted", r.drain(busy, true), dispatch.DrainAnswer{Accepted: true})
	view := r.viewAfter(0)
	expect(t, "deaths", view.Deaths, map[string]events.Death{idle: events.DeathIdleDrain})
	expect(t, "activity", view.Nodes[0].Activity, events.Draining)
}

func TestWhatRayIsNeverAskedToDrain(t *testing.T) {
	gcs := fakegcs.Start(t)
	head, workers := gcs.SetNode(fakegcs.Node{Head: true}), gcs.Populate("cpu", 3)
	r := newRig(t, gcs.Address, Options{})
	view := r.viewAfter(0)
	r.holdersNow()

	newerHead := gcs.SetNode(fakegcs.Node{Head: true})
	for _, id := range []string{head, strings.ToUpper(head), newerHead} {
		expect(t, "the head", r.drain(id, true), dispatch.DrainAnswer{Message: "it is the head"})
	}
	for _, id := range []string{"", "abcd", hex.EncodeToString([]byte(workers[0])), strings.Repeat("z", 56)} {
		_, err := r.Drain(t.Context(), dispatch.DrainRequest{RayID: id})
		expectError(t, err, "is not a Ray node id")
	}

	// These drivers started after the job table was last read. The second names only its address.
	byAddress := &raypb.Job{Id: []byte{2}, Driver: &raypb.Job_Driver{NodeId: bytes.Repeat([]byte{0xff}, raypb.NodeIDSize), Ip: view.Nodes[2].IP}}
	gcs.SetTables(fakegcs.Tables{Jobs: []*raypb.Job{driverOn(1, workers[0]), byAddress}})
	expect(t, "a driver's node", r.drain(workers[0], false), dispatch.DrainAnswer{Message: "the driver of job 01000000 runs on it"})
	expect(t, "a driver's address", r.drain(workers[1], false).Accepted, false)

	gcs.Fail(raypb.GetJobs, errors.New("busy"))
	expectUnchecked(t, r.drain(workers[2], false), "cannot tell whether a driver runs")
	expect(t, "drains sent", len(gcs.Drains()), 0)

	expect(t, "a driver's node, evicted", r.drain(workers[0], true).Accepted, true)
}

func TestAnEvictionsDeadlineHasPassed(t *testing.T) {
	gcs := fakegcs.Start(t)
	r := newRig(t, gcs.Address, Options{})
	r.drain(gcs.SetNode(fakegcs.Node{Busy: true}), true)
	if age := time.Since(time.UnixMilli(gcs.Drains()[0].DeadlineMs)); age < clockSkew || age > time.Hour {
		t.Errorf("the deadline was %s ago", age)
	}
}

func TestForewarning(t *testing.T) {
	gcs := fakegcs.Start(t)
	busy := fakegcs.Node{Busy: true}
	dated, undated, head := gcs.SetNode(busy), gcs.SetNode(busy), gcs.SetNode(fakegcs.Node{Head: true})
	r, deadline := newRig(t, gcs.Address, Options{}), time.UnixMilli(1234)
	expectError(t, r.Forewarn(t.Context(), head, deadline), "it is the head")
	expectError(t, r.Forewarn(t.Context(), "abcd", deadline), "is not a Ray node id")
	must(t, r.Forewarn(t.Context(), dated, deadline))
	must(t, r.Forewarn(t.Context(), undated, time.Time{}))

	gcs.Fail(raypb.GetDraining, errors.New("busy"))
	expect(t, "activity without a deadline", r.viewAfter(0).Nodes[0].Activity, events.Draining)
	gcs.Fail(raypb.GetDraining, nil)
	nodes := r.viewAfter(surveyInterval).Nodes
	expect(t, "deadlines", []int64{nodes[0].DrainDeadlineMS, nodes[1].DrainDeadlineMS}, []int64{1234, 0})
	gcs.Calls()
	expect(t, "a later view", r.viewAfter(surveyInterval).Nodes[:2], nodes[:2])
	expect(t, "later reads", gcs.Calls()[raypb.GetDraining], 0)
}
