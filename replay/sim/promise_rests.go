package sim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	// shortRest is how long after an idle timeout a cluster must stay without a call to be at a fixed point.
	shortRest = time.Minute
	// watchedHours is how long a repeating fault is watched.
	watchedHours = 3
)

// awaitSteadiness judges the world with its lasting work, requests, pins and pauses in place.
func (w *world) awaitSteadiness() bool {
	long, troubled := w.scenario.ending == afterHours, len(w.disappointing()) > 0
	switch {
	case long && troubled:
		return w.awaitFewerLaunches()
	case long:
		return w.awaitRest(time.Hour)
	}
	// A replica that stays partial must get the time to reach its deadline.
	waitsForReplica := len(w.epilogue.partialSince) > 0 && w.watch.failed[replicasAreWhole] == 0
	if waitsForReplica && w.inStage() < w.patience() {
		return false
	}
	return troubled || w.awaitRest(w.idleWait()+shortRest)
}

// idleWait is the idle timeout, unless that is one which outlasts the run.
func (w *world) idleWait() time.Duration {
	if w.policy.IdleTimeout > time.Hour {
		return 0
	}
	return w.policy.IdleTimeout
}

// awaitRest is done once no call has come for some time.
func (w *world) awaitRest(length time.Duration) bool {
	if w.clock.now-max(w.watch.lastCall, w.scenario.length()) >= length {
		return true
	}
	if w.watch.lastCall-w.epilogue.began > w.patience()+w.idleWait()+droppedGroupWaits {
		w.breach(clusterRests, "the world has been steady for %s, and calls go on, the last being %q",
			w.inStage(), w.result.Trace[len(w.result.Trace)-1])
	}
	return false
}

// awaitFewerLaunches compares the last of some hours with the first, and with what back-offs alone would let through.
func (w *world) awaitFewerLaunches() bool {
	e := w.epilogue
	if w.inStage() >= time.Duration(len(e.units))*time.Hour {
		e.units = append(e.units, w.cloud.units)
	}
	if len(e.units) <= watchedHours {
		return false
	}
	first, last := e.units[1]-e.units[0], e.units[watchedHours]-e.units[watchedHours-1]
	// A trial may cost two nodes, and each group may be tried once more.
	level := 2 * len(w.disappointing()) * int(1+time.Hour/w.policy.BackoffMax)
	for _, j := range w.ray.jobs {
		level += j.missing
	}
	if last > max(level, first/4) {
		w.breach(clusterRests, "under a repeating fault, the first hour launched %d nodes or replicas and hour %d "+
			"launched %d; back-offs allow about %d", first, watchedHours, last, level)
	}
	return true
}

// awaitMinimums is done once the cluster, with no work left, has only what min_workers asks for.
func (w *world) awaitMinimums() bool {
	problem := w.unrest()
	if problem != "" && w.inStage() > w.patience()+w.idleWait() {
		w.breach(clusterRests, "long after the last fault that passed and the last work, %s", problem)
	}
	return problem == ""
}

func (w *world) unrest() string {
	switch {
	case w.loop == nil:
		return "the daemon is not running"
	case len(w.epilogue.partialSince) > 0:
		return "a replica is partial"
	case len(w.ray.closed()) > 0:
		return "a node is closed"
	case len(w.disappointing()) == 0 && w.clock.now-w.watch.lastCall < shortRest/2:
		return "calls go on"
	}
	for _, t := range w.policy.Types {
		least, most := w.restingRange(t)
		if billed := w.cloud.billed(t.Name); billed < least || billed > most {
			return fmt.Sprintf("type %s has %d instances, and its min_workers is %d", t.Name, billed, t.MinWorkers)
		}
	}
	return cmp.Or(w.unaccounted(), w.unswept())
}

// restingRange returns how many instances a type may have once there is no work.
func (w *world) restingRange(t events.NodeType) (least, most int) {
	hosts, stock := w.cloud.hosts(t.Name), w.cloud.stock[t.Name]
	held, _ := w.heldPlaces()
	places := w.policy.MaxWorkers - held[t.Name]
	for _, other := range w.policy.Types {
		if other.Name != t.Name {
			places -= roundUp(other.MinWorkers, w.cloud.hosts(other.Name)) + held[other.Name]
		}
	}
	reachable := min(t.MinWorkers, t.MaxWorkers-held[t.Name], places)
	least = max(0, reachable)
	if w.lastingFault(t.Name) != nil || w.isCapped() || (stock != nil && *stock-held[t.Name] < roundUp(least, hosts)) {
		least = 0
	}
	return least - least%hosts, min(roundUp(t.MinWorkers, hosts), t.MaxWorkers) + held[t.Name]
}

// unaccounted compares the bill with the daemon's nodes.
func (w *world) unaccounted() string {
	state, living := w.watch.state, w.cloud.living()
	for _, m := range living {
		node, mustRun := state.NodeOfInstance(m.ID), w.lastingFault(m.Type) == nil && !w.leftAlone(m)
		if node == nil || !slices.Contains(state.Nodes(), node) || (mustRun && (!m.alive() || !node.Alive)) {
			return "instance " + m.ID + " is on the bill but not a running node"
		}
	}
	for _, node := range state.Nodes() {
		if state.RoleOf(node) != events.RoleWorker {
			continue
		}
		m := w.cloud.byID[node.Instance.ID]
		if (m != nil && m.gone()) || (m == nil && !w.disappoints(*w.policy.Type(node.Type))) {
			return "the log has " + node.Name() + ", and the cloud does not"
		}
	}
	return ""
}
