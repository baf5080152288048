package sim

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// An ending is how a run goes on after its story.
type ending int

const (
	withStory ending = iota
	// whenJudged ends as soon as each promise has been seen to hold.
	whenJudged
	// afterHours also watches the steady world for hours.
	afterHours
	// whenCured has an operator apply the cure of each finding, and whenWithdrawn has all causes end by themselves.
	whenCured
	whenWithdrawn
)

const (
	// judgeEvery is the pause between two looks at the world.
	judgeEvery = 5 * time.Second
	// After quietAfter without a change, reads take longer, so that the daemon makes fewer and a run is cheap.
	quietAfter                  = 20 * time.Second
	quietRayTime, quietListTime = 1500 * time.Millisecond, 4 * time.Second
)

// An epilogue is the part of a random run in which only the lasting faults strike.
type epilogue struct {
	// stages are those to come, the current one first. Each is called until it reports that it is done.
	stages []func() (done bool)
	// began is when the current stage did, and units what launches had made by each full hour of it.
	began time.Duration
	units []int
	// partialSince has the replicas that are partial without an excuse.
	partialSince map[string]time.Duration
	// closedSince has the nodes that are closed although they must not be.
	closedSince map[*life]time.Duration
}

func (w *world) beginEpilogue() {
	w.faults = slices.DeleteFunc(w.faults, func(f *fault) bool { return !f.lasts })
	w.epilogue = &epilogue{
		stages: []func() bool{w.awaitWork, w.stopAging, w.awaitSteadiness, w.withdrawAll, w.awaitMinimums},
		began:  w.clock.now,
	}
	w.judge()
}

func (w *world) judge() {
	// A daemon that has launched this many units is launching without end, so the run fails early.
	const mostLaunched = 2000
	e := w.epilogue
	w.checkStarvation()
	w.checkReplicas()
	w.checkReopened()
	if w.cloud.units > mostLaunched {
		w.breach(clusterRests, "%d nodes or replicas have been launched", w.cloud.units)
	}
	for len(e.stages) > 0 && e.stages[0]() {
		e.stages, e.began = e.stages[1:], w.clock.now
	}
	if len(e.stages) == 0 || w.watch.failed[workRuns]+w.watch.failed[clusterRests] > 0 {
		w.end()
		return
	}
	w.clock.after(judgeEvery, w.judge)
}

// inStage returns how long the current stage has lasted.
func (w *world) inStage() time.Duration { return w.clock.now - w.epilogue.began }

// stopAging ends the one setting under which a cluster is meant never to rest.
func (w *world) stopAging() bool {
	if w.written.MaxNodeAge != nil {
		w.edit(entry{Set: map[string]scalar{"max_node_age_s": "none"}})
	}
	return true
}

// withdrawAll ends all work, requests, headroom, pins and pauses, and cuts a long idle timeout short.
func (w *world) withdrawAll() bool {
	if w.loop == nil {
		return false
	}
	if w.policy.IdleTimeout > time.Minute {
		w.edit(entry{Set: map[string]scalar{"idle_timeout_minutes": "1"}})
	}
	if len(w.written.Headroom)+len(w.written.Schedules) > 0 {
		w.edit(entry{Set: map[string]scalar{"headroom": "[]", "schedules": "[]"}})
	}
	w.ray.requested = nil
	w.ray.finish(func(*job) bool { return true })
	w.operate(operation{Action: "resume"})
	for _, node := range slices.Sorted(maps.Keys(w.watch.interventions.pins)) {
		w.loop.Intervene(func(*aggregate.State) (events.Event, error) { return &events.Unpinned{Node: node}, nil })
	}
	w.noteChange()
	return true
}

func (w *world) noteChange() { w.changedAt = w.clock.now }

// slowRead makes a read take longer while nothing happens after the story.
func (w *world) slowRead(ctx context.Context, length time.Duration) error {
	if (w.epilogue == nil && w.curing == nil) || w.clock.now-w.changedAt < quietAfter {
		return nil
	}
	return w.clock.sleep(ctx, length)
}
