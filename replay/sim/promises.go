package sim

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// watch is what the world remembers in order to hold the daemon to its promises, in every run.
type watch struct {
	// state is the daemon's, as of its latest step.
	state *aggregate.State
	// ordered has the count of each launch in the log, but for those in the records that are unread.
	ordered map[events.UUID]int
	unread  []events.Record
	// ceiling is the highest max_workers so far.
	ceiling int
	// ended has the nodes that removed has counted by reason.
	ended   map[events.NodeID]bool
	removed map[string]int
}

func (w *world) observe(step dispatch.Step) {
	state := step.State
	w.watch.state = state
	for _, node := range state.Nodes() {
		if node.Verdict.Reasons == 0 && !node.Phase.Leaving() {
			w.fail("%s has no reason to be there", node.Name())
		}
	}
	for _, waiting := range state.Demands() {
		if waiting.Verdict.Reason == "" {
			w.fail("%s has no reason to wait", waiting.Key)
		}
	}
	for _, node := range slices.Backward(state.Ended()) {
		if w.watch.ended[node.ID] {
			break
		}
		if w.watch.ended[node.ID] = true; node.MergedInto == 0 && state.RoleOf(node) == events.RoleWorker {
			w.watch.removed[string(node.Removal.Reason)]++
		}
	}
	for _, event := range step.Events {
		switch e := event.(type) {
		case *events.Launch:
			w.watch.ordered[e.ID] = e.Count
			w.checkLimits(state, e.Type)
			w.checkFresh(state, nil)
		case *events.Drain:
			w.checkFresh(state, state.Node(e.Node))
		case *events.Terminate:
			w.checkFresh(state, state.Node(e.Node))
		}
	}
	if last := len(w.watch.unread) - 1; last >= 0 {
		if header, err := w.watch.unread[last].Header(); err == nil && header.Part == last {
			// They are this step's, which has just been seen.
			w.watch.unread = w.watch.unread[:0]
		}
		w.readLaunches()
	}
}

func (w *world) readLaunches() {
	for _, record := range w.watch.unread {
		commit, _ := record.Open()
		for _, event := range commit.Events {
			if launch, ok := event.(*events.Launch); ok {
				w.watch.ordered[launch.ID] = launch.Count
			}
		}
	}
	w.watch.unread = w.watch.unread[:0]
}

func (w *world) checkLimits(state *aggregate.State, nodeType string) {
	workers, ofType := 0, 0
	for _, node := range state.Nodes() {
		if state.RoleOf(node) == events.RoleWorker {
			if workers++; node.Type == nodeType {
				ofType++
			}
		}
	}
	if policy := state.Policy(); workers > policy.MaxWorkers || ofType > policy.Type(nodeType).MaxWorkers {
		w.fail("a launch went above a limit: %d workers, %d of type %s", workers, ofType, nodeType)
	}
}

func (w *world) checkFresh(state *aggregate.State, node *aggregate.Node) {
	cluster := state.Cluster()
	doubt := !cluster.Ray.Failing.IsZero() || !cluster.Provider.Failing.IsZero() || !state.Fresh()
	if doubt && (node == nil || node.Dismissal == nil || !node.Dismissal.Force) {
		w.fail("a node was launched or removed on a stale view")
	}
}

func (w *world) checkLaunchCall(request dispatch.LaunchRequest) {
	if w.readLaunches(); w.watch.ordered[request.ID] != request.Count {
		w.fail("a launch of %d x %s is not the one in the log", request.Count, request.Type)
	}
}

func (w *world) checkFleet() {
	if living := len(w.cloud.living()); living > w.watch.ceiling {
		w.fail("the cloud has %d instances, and max_workers was never above %d", living, w.watch.ceiling)
	}
}

// checkRemoval is called as a machine is drained, and as it is terminated.
func (w *world) checkRemoval(m *machine) {
	node := w.watch.state.NodeOfInstance(m.ID)
	if node == nil || m.life == nil || m.life.dead || len(m.life.tasks) == 0 {
		return
	}
	if reason := node.Removal.Reason; reason == events.RemovedIdle || (reason == events.RemovedOutdated && !node.Removal.Evict && node.Alive) {
		w.fail("%s was removed as %s while it had work", m.ID, reason)
	}
}

// awaitCalm ends the run once all feasible work has run and the cluster is at min_workers, and fails it at the deadline.
func (w *world) awaitCalm(deadline time.Duration) {
	const pause = 5 * time.Second
	problem := w.unrest()
	switch {
	case problem == "":
		w.end()
	case w.clock.now >= deadline:
		w.fail("long after the last fault, %s", problem)
		w.end()
	default:
		w.clock.after(pause, func() { w.awaitCalm(deadline) })
	}
}

func (w *world) unrest() string {
	for _, j := range w.ray.jobs {
		if len(j.running) > 0 || (j.waiting > 0 && w.feasible(j.needs)) {
			return "work " + j.Name + " has not run"
		}
	}
	living, state := w.cloud.living(), w.watch.state
	if state == nil || w.loop == nil {
		return "the daemon is not running"
	}
	for _, m := range living {
		if node := state.NodeOfInstance(m.ID); node == nil || node.Phase != aggregate.Running || !node.Alive {
			return "instance " + m.ID + " is on the bill but not a running node"
		}
	}
	if len(state.Nodes()) != 1+len(living) {
		return "the log has nodes that the cloud does not"
	}
	for _, t := range w.policy.Types {
		if len(slices.DeleteFunc(slices.Clone(living), func(m *machine) bool { return m.Type != t.Name })) != t.MinWorkers {
			return "type " + t.Name + " is not at its min_workers"
		}
	}
	return ""
}
