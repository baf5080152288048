package sim

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

func (j *job) isGroup() bool { return j.Kind == events.HolderPlacementGroup }

func (j *job) groupID() string { return j.Name + "-" + j.id }

// placeGroup places all the bundles that a group lacks, or none.
func (r *ray) placeGroup(j *job) {
	touched, all, now := r.touchedSince(j.tried)
	j.tried = now
	for i := 0; !all && i < len(touched) && j.lacks > 0; i++ {
		j.lacks -= max(0, j.bundleRoom(touched[i]))
	}
	if !all && j.lacks > 0 {
		return
	}
	var places []*life
	for _, l := range r.vacanciesOf(j.lane).oldest {
		places = append(places, slices.Repeat([]*life{l}, min(max(0, j.bundleRoom(l)), j.missing-len(places)))...)
		if len(places) == j.missing {
			r.setWaiting(j, 0)
			r.run(j, places)
			return
		}
	}
	j.lacks = j.missing - len(places)
}

// bundleRoom returns how many of a group's missing bundles its strategy lets a node take.
func (j *job) bundleRoom(l *life) int {
	room := j.room(l)
	switch {
	case j.Strategy == events.StrictPack && room < j.missing:
		return 0
	case j.Strategy != events.StrictSpread:
		return room
	case slices.ContainsFunc(l.tasks, func(t *task) bool { return t.job == j }):
		return 0
	}
	return min(room, 1)
}

// loseBundle stops the run of a group that has lost a bundle, which counts as one killed. The other bundles stay. Only
// the lost ones wait again, and the run starts over once the group is whole.
func (r *ray) loseBundle(lost *task) {
	j := lost.job
	if j.waiting == 0 {
		r.killed++
		if j.restarts() {
			r.waitAgain(lost)
		}
		for _, t := range j.running {
			t.start++
		}
	}
	if j.restarts() {
		r.setWaiting(j, 1)
		j.missing, j.lacks, j.lane.regrouping = j.Count-len(j.running), 0, true
		return
	}
	for len(j.running) > 0 {
		r.release(j.running[0])
	}
}

// onlyReserved reports whether all that is on a node is bundles of groups which have stopped for a lost one.
func (l *life) onlyReserved() bool {
	runs := func(t *task) bool { return !t.job.isGroup() || t.job.waiting == 0 }
	return len(l.tasks) > 0 && !slices.ContainsFunc(l.tasks, runs)
}
