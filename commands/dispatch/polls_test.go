package dispatch_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// withJobs is a rig whose Ray also tells of jobs.
type withJobs struct {
	*rig
	jobs []events.Job
}

func (r *withJobs) Work(context.Context) (dispatch.RayWork, error) {
	return locked(r.rig, func() dispatch.RayWork { return dispatch.RayWork{ClusterID: "1", Jobs: r.jobs} }), nil
}

func TestRayIsReadLessOftenOnlyWhileNothingRuns(t *testing.T) {
	// The compressor makes a channel on first use, which must not belong to the bubble.
	withLoop(t, &rig{}, func(*testing.T, chan error) {})
	synctest.Test(t, func(t *testing.T) {
		r := &withJobs{rig: &rig{}}
		head := func(activity events.Activity) []dispatch.RayNode {
			return []dispatch.RayNode{{Life: events.Life{RayID: "head", Head: true}, Activity: activity}}
		}
		r.view = dispatch.RayView{ClusterID: "1", Nodes: head(events.Idle)}
		loop := dispatch.New(dispatch.Options{Log: r, Policy: events.DefaultPolicy(), Ray: r, Provider: r})
		go func() { _ = loop.Run(t.Context()) }()
		expect := func(when string, want int, change func()) {
			r.set(change)
			pass(3 * time.Second)
			r.set(func() { r.views = 0 })
			pass(3 * time.Second)
			if got := locked(r.rig, func() int { return r.views }); got != want {
				t.Errorf("%s: %d views in 3 s, want %d", when, got, want)
			}
		}
		expect("with no job", 12, func() {})
		expect("while a job runs", 30, func() { r.jobs = []events.Job{{ID: "01"}} })
		expect("after its end", 12, func() { r.jobs = []events.Job{{ID: "01", Ended: true}} })
		expect("while a node is busy", 30, func() { r.view.Nodes = head(events.Busy) })
		expect("while a task waits", 30, func() {
			r.view.Nodes = head(events.Idle)
			r.view.Demands = []events.Demand{{Kind: events.DemandTasks, Shape: events.Shape{Resources: oneCPU}, Count: 1}}
		})
	})
}
