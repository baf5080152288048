package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// work is what a driver submits.
type work struct {
	Name string `json:"name"`
	// Kind is task (the default), actor, placement_group, objects or driver.
	Kind      events.HolderKind `json:"kind"`
	Resources events.Resources  `json:"resources"`
	Selector  map[string]string `json:"label_selector"`
	// Count is the number of copies, or of a group's bundles.
	Count    int             `json:"count"`
	Strategy events.Strategy `json:"strategy"`
	// Runs is how long each copy runs. Without it, they run until they are finished.
	Runs span `json:"runs"`
	// JobEnds is how long after the submission its job ends, leaving the work behind.
	JobEnds span  `json:"job_ends"`
	Bytes   int64 `json:"bytes"`

	// selectors and patience are for work that comes from a log. After patience, copies that still wait are withdrawn.
	selectors []events.Selector
	patience  time.Duration
	// place is the position among the living nodes at which the search for room begins.
	place int
}

func (w *work) check() error {
	kinds := []events.HolderKind{"", events.HolderTask, events.HolderActor, events.HolderPlacementGroup, events.HolderObjects, events.HolderDriver}
	switch {
	case w == nil:
	case !slices.Contains(kinds, w.Kind):
		return fmt.Errorf("kind: %q is no kind of work: use task, actor, placement_group, objects or driver", w.Kind)
	case w.Count < 0 || w.Count > mostWork || (w.Kind == events.HolderPlacementGroup && w.Count > mostNodes):
		return fmt.Errorf("count: write a number from 1 to %d, or to %d for a group", mostWork, mostNodes)
	case !slices.Contains([]events.Strategy{"", events.Pack, events.Spread, events.StrictPack, events.StrictSpread}, w.Strategy):
		return fmt.Errorf("strategy: %q is none of PACK, SPREAD, STRICT_PACK and STRICT_SPREAD", w.Strategy)
	}
	return nil
}

func (w *work) shape() events.Shape {
	shape := events.Shape{Resources: w.Resources, Selectors: w.selectors}
	var selector events.Selector
	for _, key := range slices.Sorted(maps.Keys(w.Selector)) {
		selector = append(selector, events.ParseTerm(key, w.Selector[key]))
	}
	if len(selector) > 0 {
		shape.Selectors = []events.Selector{selector}
	}
	return shape
}

// A job is submitted work, and how far it has come.
type job struct {
	work
	id    string
	needs events.Shape
	// waiting counts the copies without a node, or is 1 for a pending group. ghosts are placed and still reported as waiting.
	waiting, ghosts int
	running         []*task
	submitted       time.Duration
}

// A task is a copy of some work, or a bundle, on a node.
type task struct {
	job  *job
	life *life
}

// roams says that the work is never demand: it lands on a worker if there is one.
func (j *job) roams() bool { return j.Kind == events.HolderObjects || j.Kind == events.HolderDriver }

func (j *job) demand(count int) events.Demand {
	if j.Kind == events.HolderPlacementGroup {
		return events.Demand{Kind: events.DemandGroup, Count: 1, Group: j.Name + "-" + j.id, Strategy: cmp.Or(j.Strategy, events.Pack),
			Bundles: slices.Repeat([]events.Shape{j.needs}, j.Count)}
	}
	return events.Demand{Kind: events.DemandTasks, Shape: j.needs, Count: count}
}

func (j *job) holder(w *world) events.Holder {
	holder := events.Holder{Kind: j.Kind, Name: j.Name, Job: j.id, Bytes: j.Bytes, Detached: j.JobEnds > 0 && !j.roams() && j.Kind != events.HolderTask}
	if j.Kind == events.HolderActor {
		holder.Name, holder.Class = "", j.Name
	}
	if ended := j.submitted + time.Duration(j.JobEnds); j.JobEnds > 0 && w.clock.now >= ended {
		holder.JobEnded, holder.JobEndedMS = true, w.start.Add(ended).UnixMilli()
	}
	return holder
}

func (r *ray) submit(w work) {
	w.Kind, w.Count = cmp.Or(w.Kind, events.HolderTask), max(1, w.Count)
	r.submitted++
	j := &job{work: w, id: fmt.Sprintf("%02x000000", r.submitted), needs: w.shape(), waiting: w.Count, submitted: r.clock.now}
	if w.Kind == events.HolderPlacementGroup {
		j.waiting = 1
	}
	if w.patience > 0 {
		r.clock.after(w.patience, func() { j.waiting = 0 })
	}
	r.jobs = append(r.jobs, j)
	r.schedule()
}

// finish ends the work that meets a condition, whether it runs or waits.
func (r *ray) finish(which func(*job) bool) {
	for _, j := range r.jobs {
		if which(j) {
			for j.waiting = 0; len(j.running) > 0; {
				r.release(j.running[0])
			}
		}
	}
	r.schedule()
}

// scheduleSoon lets the tasks that end at one moment all end first.
func (r *ray) scheduleSoon() {
	if !r.scheduling {
		r.scheduling = true
		r.clock.after(0, func() {
			r.scheduling = false
			r.schedule()
		})
	}
}

// schedule places what waits, first come first served, on the first nodes with room.
func (r *ray) schedule() {
	r.jobs = slices.DeleteFunc(r.jobs, func(j *job) bool { return j.waiting+j.ghosts+len(j.running) == 0 })
	for _, j := range r.jobs {
		if j.waiting > 0 && j.Kind == events.HolderPlacementGroup {
			r.placeGroup(j)
			continue
		}
		for i := 0; i < len(r.lives) && j.waiting > 0; i++ {
			for l := r.lives[(i+j.place)%len(r.lives)]; j.waiting > 0 && j.room(l) > 0; {
				j.waiting--
				r.run(j, []*life{l})
			}
		}
	}
}

func (r *ray) placeGroup(j *job) {
	var places []*life
	for _, l := range r.lives {
		room := min(j.room(l), j.Count-len(places))
		switch {
		case j.Strategy == events.StrictSpread:
			room = min(room, 1)
		case j.Strategy == events.StrictPack && room < j.Count:
			room = 0
		}
		if places = append(places, slices.Repeat([]*life{l}, room)...); len(places) == j.Count {
			j.waiting = 0
			r.run(j, places)
			return
		}
	}
}

// room returns how many more copies of a job a node takes.
func (j *job) room(l *life) int {
	if l.dead || !j.needs.Accepts(l.Labels) {
		return 0
	}
	if j.roams() {
		if slices.ContainsFunc(l.tasks, func(t *task) bool { return t.job.roams() }) {
			return 0
		}
		return 1
	}
	room := events.Amount(mostWork)
	for _, need := range j.Resources {
		room = min(room, (l.Total.Get(need.Name)-l.inUse.Get(need.Name))/need.Amount)
	}
	return int(room)
}

// run starts one task, or all bundles of a group.
func (r *ray) run(j *job, places []*life) {
	var tasks []*task
	for _, l := range places {
		t := &task{job: j, life: l}
		l.tasks, l.inUse = append(l.tasks, t), l.inUse.Plus(j.Resources)
		j.running, tasks = append(j.running, t), append(tasks, t)
	}
	if f := r.strikes(staleDemand, ""); f != nil {
		j.ghosts++
		r.clock.after(time.Duration(f.By), func() { j.ghosts-- })
	}
	if j.Runs <= 0 {
		return
	}
	r.clock.after(time.Duration(j.Runs), func() {
		if tasks[0].life == nil {
			return
		}
		for _, t := range tasks {
			r.release(t)
		}
		r.finished++
		r.scheduleSoon()
	})
}

func (r *ray) release(t *task) {
	l, isIt := t.life, func(other *task) bool { return other == t }
	if t.job.Kind != events.HolderDriver {
		l.idleSince = r.clock.now
	}
	l.tasks, l.inUse = slices.DeleteFunc(l.tasks, isIt), l.inUse.Minus(t.job.Resources)
	t.job.running, t.life = slices.DeleteFunc(t.job.running, isIt), nil
}

// interrupt makes a task whose node is gone wait again, and with it the rest of its group.
// What a job left behind at its end has no one to start it again.
func (r *ray) interrupt(t *task) {
	j := t.job
	r.release(t)
	for j.Kind == events.HolderPlacementGroup && len(j.running) > 0 {
		r.release(j.running[0])
	}
	if !j.roams() && j.JobEnds == 0 {
		j.waiting++
	}
}
