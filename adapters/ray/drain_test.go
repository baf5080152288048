package ray

import (
	"bytes"
	"encoding/hex"
	"errors"
	"strings"
	"testing"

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
