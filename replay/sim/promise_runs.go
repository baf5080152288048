package sim

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// checkStarvation adds up how long each job waits while a healthy type could serve it.
func (w *world) checkStarvation() {
	for _, j := range w.ray.jobs {
		if j.waiting == 0 {
			continue
		}
		server := w.server(j)
		if server == "" {
			continue
		}
		allowed := w.patience()
		if j.isGroup() {
			allowed += droppedGroupWaits
		}
		j.starved += judgeEvery
		if j.starved > allowed {
			w.breach(workRuns, "long after the last fault, %s %q %s has waited %s in which %s could serve it",
				j.Kind, j.Name, j.needs, j.starved, server)
		}
	}
}

// awaitWork is done once all the work that can run has, or runs where it will stay.
func (w *world) awaitWork() bool {
	open := func(j *job) bool {
		doomed := slices.ContainsFunc(j.running, (*task).doomed)
		if j.waiting > 0 || doomed {
			return w.server(j) != ""
		}
		return j.Runs > 0 && len(j.running) > 0
	}
	// Work that keeps landing on nodes that die waits only part of the time, so its wait adds up slowly.
	return !slices.ContainsFunc(w.ray.jobs, open) || w.inStage() > 3*(w.patience()+droppedGroupWaits)
}

// server returns a healthy type that could serve a job within the limits, or "" if there is none or it is unsure. Work
// that is owned, is tied to a node or needs several types is not judged, and none is during a pause.
func (w *world) server(j *job) string {
	paused := w.mayHold(w.watch.interventions.launches) || w.mayHold(w.watch.interventions.removals)
	if j.isNeverDemand() || j.owner != nil || j.address != "" || paused {
		return ""
	}
	for _, t := range w.policy.Types {
		if w.lastingFault(t.Name) != nil || !promises(t, j.shown()) {
			continue
		}
		needed := w.nodesFor(j, t)
		if needed > 0 && needed <= w.placesFor(j, t) && w.capsAllow(t.Name, needed, w.outranking(j)) {
			return t.Name
		}
	}
	return ""
}

// nodesFor returns how many new nodes of a type let a job go on, in whole replicas, or 0 if no number does.
func (w *world) nodesFor(j *job, t events.NodeType) int {
	kind := w.scenario.kinds[t.Name]
	roomOn := func(total events.Resources) int {
		empty := &life{Life: events.Life{Total: total, Labels: kind.labels}, gpus: devicesOf(total)}
		if j.isGroup() {
			return j.bundleRoom(empty)
		}
		return j.room(empty)
	}
	each := min(roomOn(kind.resources), roomOn(t.Resources))
	if each == 0 {
		return 0
	}
	return roundUp(roundUp(max(1, j.missing), each)/each, w.cloud.hosts(t.Name))
}

func roundUp(count, step int) int { return (count + step - 1) / step * step }

// placesFor returns how many places under the limits and in the stock are to be had for a job on a type.
func (w *world) placesFor(j *job, wanted events.NodeType) int {
	held, unfit := w.heldPlaces()
	outranking := w.outranking(j)
	inCluster := w.policy.MaxWorkers - held[wanted.Name]
	for _, t := range w.policy.Types {
		if t.Name != wanted.Name {
			minimum := roundUp(t.MinWorkers, w.cloud.hosts(t.Name))
			inCluster -= max(held[t.Name], minimum+unfit[t.Name])
		}
	}
	ofType := wanted.MaxWorkers
	if stock := w.cloud.stock[wanted.Name]; stock != nil {
		ofType = min(ofType, *stock)
	}
	return min(inCluster, ofType-held[wanted.Name]) - outranking
}

// heldPlaces counts, by type, the instances that the daemon may not remove, and those of them that need not count
// towards a minimum. One host holds its whole replica.
func (w *world) heldPlaces() (held, unfit map[string]int) {
	living, heldUnits, partial := w.cloud.living(), map[string]bool{}, w.partialReplicas()
	for _, m := range living {
		if w.inUse(m) || w.leftAlone(m) {
			heldUnits[m.unit()] = true
		}
	}
	held, unfit = map[string]int{}, map[string]int{}
	for _, m := range living {
		if !heldUnits[m.unit()] {
			continue
		}
		held[m.Type]++
		edits := w.watch.config.replaced[m.Type]
		if !m.alive() || partial[m.Replica] != nil || (len(edits) > 0 && edits[len(edits)-1] >= m.ordered) {
			unfit[m.Type]++
		}
	}
	return held, unfit
}

func (w *world) inUse(m *machine) bool { return (m.alive() && m.life.hasWork()) || w.mayBePinned(m) }

// leftAlone reports whether a machine has lost its raylet, and the config says to keep such machines.
func (w *world) leftAlone(m *machine) bool {
	return !w.policy.CheckLiveness && m.life != nil && m.life.dead
}

// outranking returns the most places that the standing request and other pending groups can claim ahead of a job.
func (w *world) outranking(j *job) (places int) {
	for _, each := range w.ray.requested {
		places += w.mostPlaces(each.Resources, max(1, each.Count), mostWork)
	}
	for _, other := range w.ray.jobs {
		if other != j && other.isGroup() && other.waiting > 0 {
			places += w.mostPlaces(other.Resources, other.missing, 1)
		}
	}
	return places
}

// mostPlaces returns the places that copies of a need take on the smallest nodes and in the widest replicas.
func (w *world) mostPlaces(need events.Resources, copies, mostEach int) int {
	probe, widest := &job{takes: need}, 0
	for _, t := range w.policy.Types {
		for _, total := range []events.Resources{t.Resources, w.scenario.kinds[t.Name].resources} {
			// A type without resources may be bought to find out.
			if room := probe.room(&life{Life: events.Life{Total: total}}); room > 0 || len(total) == 0 {
				each := max(1, room)
				mostEach = min(mostEach, each)
				widest = max(widest, w.cloud.hosts(t.Name))
			}
		}
	}
	return roundUp(copies, mostEach) / mostEach * widest
}
