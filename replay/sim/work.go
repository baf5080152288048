package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/events"
)

// work is what a driver submits.
type work struct {
	Name string `json:"name,omitzero"`
	// Kind is task (the default), actor, placement_group, objects or driver.
	Kind      events.HolderKind `json:"kind,omitzero"`
	Resources events.Resources  `json:"resources,omitzero"`
	Selector  map[string]string `json:"label_selector,omitzero"`
	// Count is the number of copies, or of a group's bundles.
	Count    int             `json:"count,omitzero"`
	Strategy events.Strategy `json:"strategy,omitzero"`
	// Runs is how long each copy runs. Without it, they run until they are finished.
	Runs span `json:"runs,omitzero"`
	// JobEnds is how long after the submission its job ends, leaving the work behind.
	JobEnds span  `json:"job_ends,omitzero"`
	Bytes   int64 `json:"bytes,omitzero"`
	// HideSelector keeps the selector out of the demand that Ray shows.
	HideSelector bool `json:"hide_selector,omitzero"`
	// Owns is what each copy leaves on another node when it has run. Its own node is then the owner.
	Owns *work `json:"owns,omitzero"`
	// Job is a submission id. All work with the same one is one Ray job, which has the Metadata of them all.
	Job      string        `json:"job,omitzero"`
	Metadata events.Labels `json:"metadata,omitzero"`
	// App is the Serve application that it belongs to.
	App string `json:"app,omitzero"`
	// Namespace makes an actor a named one.
	Namespace string `json:"namespace,omitzero"`
	// StillUsed says that someone goes on calling it after its job has ended, so that an expiry spares it.
	StillUsed bool `json:"still_used,omitzero"`
	// RayData makes tasks or actors a stage of a Ray Data job.
	RayData bool `json:"ray_data,omitzero"`

	// selectors and patience are for work that comes from a log. After patience, copies that still wait are withdrawn.
	selectors []events.Selector
	patience  time.Duration
	// place, unless it is 0, is the position among the living nodes at which a search for room begins.
	place int
	// form is that of a requested bundle that comes from a log or from Ray Data.
	form events.BundleForm
}

func (w *work) check() error {
	kinds := []events.HolderKind{
		"", events.HolderTask, events.HolderActor, events.HolderPlacementGroup,
		events.HolderObjects, events.HolderDriver,
	}
	strategies := []events.Strategy{"", events.Pack, events.Spread, events.StrictPack, events.StrictSpread}
	switch {
	case w == nil:
	case !slices.Contains(kinds, w.Kind):
		return fmt.Errorf("kind: %q is no kind of work: use task, actor, placement_group, objects or driver", w.Kind)
	case w.Count < 0 || w.Count > mostWork || (w.Kind == events.HolderPlacementGroup && w.Count > mostNodes):
		return fmt.Errorf("count: write a number from 1 to %d, or to %d for a group", mostWork, mostNodes)
	case !slices.Contains(strategies, w.Strategy):
		return fmt.Errorf("strategy: %q is none of PACK, SPREAD, STRICT_PACK and STRICT_SPREAD", w.Strategy)
	case w.Kind != events.HolderPlacementGroup && w.Strategy != "" && w.Strategy != events.Spread:
		return fmt.Errorf("strategy: %s is for a placement_group; tasks and actors take only SPREAD", w.Strategy)
	case w.Resources.Get(events.GPU) > events.One && w.Resources.Get(events.GPU)%events.One != 0:
		return errors.New("resources: Ray takes a fraction of one GPU, or a whole number of them")
	case w.HideSelector && len(w.Selector) == 0:
		return errors.New("hide_selector: there is no label_selector to hide")
	case w.Namespace != "" && w.Kind != events.HolderActor && w.Kind != events.HolderPlacementGroup:
		return errors.New("namespace: only an actor or a placement_group has one")
	case w.Namespace != "" && w.Name == "":
		return errors.New("namespace: only work with a name has one")
	case w.RayData && w.Kind != "" && w.Kind != events.HolderTask && w.Kind != events.HolderActor:
		return errors.New("ray_data: only tasks and actors can be Ray Data's")
	case w.Owns != nil:
		return w.checkOwns()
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
	// id is its own, and run the Ray job that it is part of.
	id    string
	run   *rayJob
	needs events.Shape
	// serial is its place in the order of submission.
	serial int
	lane   *lane
	// waiting counts the copies without a node, or is 1 for a pending group. staleWaiting counts those that are placed,
	// and that Ray still reports as waiting.
	waiting, staleWaiting int
	running               []*task
	submitted             time.Duration
	// waitingAgain has a start time for each copy that lost its node, set back by what that copy had waited before.
	waitingAgain []time.Duration
	// takes is what a copy uses up of its node, and address the only node that it accepts, or "".
	takes   events.Resources
	address string
	// owner is the raylet with which the work ends, or nil.
	owner *life
	// stuckOn is the raylet in whose queue its waiting copies are stuck, or nil.
	stuckOn *life
	// missing is how many bundles a group last waited for.
	missing int
	// lacks is how many of those, at least, had no room when the journal of touches had tried entries.
	lacks, tried int
	// starved is how long it has waited, since it last got anywhere, while a healthy type could have served it.
	starved time.Duration
}

// A task is a copy of some work, or a bundle, on a node.
type task struct {
	job           *job
	life          *life
	began, waited time.Duration
	// serial is its place in the order of beginning.
	serial int
	// device is the GPU of which it has a fraction.
	device int
	// start counts the times that its run was cut short while it stayed in place, as a bundle does.
	start int
}

// isNeverDemand reports whether the work never shows as demand. Such work lands on a worker if there is one.
func (j *job) isNeverDemand() bool {
	return j.Kind == events.HolderObjects || j.Kind == events.HolderDriver
}

// shown is the shape that Ray reports for the work.
func (j *job) shown() events.Shape {
	if j.HideSelector {
		return events.Shape{Resources: j.Resources}
	}
	return j.needs
}

func (j *job) demand(count int) events.Demand {
	if j.isGroup() {
		return events.Demand{
			Kind: events.DemandGroup, Count: 1, Group: j.groupID(), Strategy: cmp.Or(j.Strategy, events.Pack),
			Bundles: slices.Repeat([]events.Shape{j.shown()}, j.missing),
		}
	}
	return events.Demand{Kind: events.DemandTasks, Shape: j.shown(), Count: count}
}

func (r *ray) submit(w work) {
	j := r.enqueue(w, nil)
	r.schedule()
	if j.RayData {
		r.clock.after(echoInterval, func() { r.renewEcho(j) })
	}
}

// enqueue adds work to a Ray job or, given none, to the one that it names or a new one.
func (r *ray) enqueue(w work, run *rayJob) *job {
	w.Kind, w.Count = cmp.Or(w.Kind, events.HolderTask), max(1, w.Count)
	r.submitted++
	j := &job{
		work: w, id: fmt.Sprintf("%02x000000", r.submitted), needs: w.shape(),
		serial: r.submitted, submitted: r.clock.now,
	}
	r.join(j, run)
	j.takes = w.Resources
	for _, need := range w.Resources {
		if address, pinned := strings.CutPrefix(need.Name, "node:"); pinned && net.ParseIP(address) != nil {
			j.address, j.takes = address, j.takes.With(need.Name, 0)
		}
	}
	j.lane = r.laneOf(j)
	if j.isGroup() {
		j.missing = j.Count
		r.setWaiting(j, 1)
	} else {
		r.setWaiting(j, j.Count)
	}
	if w.patience > 0 {
		r.clock.after(w.patience, func() { r.withdraw(j) })
	}
	r.jobs = append(r.jobs, j)
	return j
}

// finish ends the work that meets a condition, whether it runs or waits.
func (r *ray) finish(which func(*job) bool) {
	for _, j := range r.jobs {
		if which(j) {
			r.withdraw(j)
			for len(j.running) > 0 {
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

// schedule places what waits, first come first served.
func (r *ray) schedule() {
	r.dropFinished()
	r.placeWaiting()
}

// room returns how many more copies of a job a node takes.
func (j *job) room(l *life) int { return min(j.pooledRoom(l), l.gpus.room(j.takes.Get(events.GPU))) }

// sticksOn reports whether a raylet would queue the job and neither run it nor hand it on.
func (j *job) sticksOn(l *life) bool { return j.room(l) == 0 && j.pooledRoom(l) > 0 }

// pooledRoom is the room that Ray's scheduler sees, which adds up what is left of each GPU.
func (j *job) pooledRoom(l *life) int {
	if l.dead || l.draining || l == j.owner || !j.needs.Accepts(l.Labels) || (j.address != "" && j.address != l.IP) {
		return 0
	}
	if j.isNeverDemand() {
		if j.owner == nil && slices.ContainsFunc(l.tasks, func(t *task) bool { return t.job.isNeverDemand() }) {
			return 0
		}
		return 1
	}
	room := events.Amount(mostWork)
	for _, need := range j.takes {
		room = min(room, (l.offers(need.Name)-l.inUse.Get(need.Name)-l.nudged.Get(need.Name))/need.Amount)
	}
	return int(room)
}

// run starts one task, or the bundles that make a group whole.
func (r *ray) run(j *job, places []*life) {
	r.noteChange()
	for _, l := range places {
		r.begun++
		t := &task{job: j, life: l, began: r.clock.now, serial: r.begun, device: l.gpus.take(j.takes.Get(events.GPU))}
		l.tasks, l.inUse, j.running = append(l.tasks, t), l.inUse.Plus(j.takes), append(j.running, t)
		r.touch(l)
		if j.owner != nil {
			j.owner.owned = append(j.owner.owned, t)
		}
	}
	tasks := []*task{j.running[len(j.running)-1]}
	if j.isGroup() {
		tasks = slices.Clone(j.running)
	}
	waited := r.endWait(j)
	for _, t := range tasks {
		t.waited = waited
	}
	if !slices.ContainsFunc(tasks, (*task).doomed) {
		j.starved = 0
	}
	if f := r.strikes(staleDemand, ""); f != nil {
		j.staleWaiting++
		r.clock.after(time.Duration(f.By), func() {
			j.staleWaiting--
			r.noteEnd(j)
		})
	}
	if start := tasks[0].start; j.Runs > 0 {
		r.clock.after(time.Duration(j.Runs), func() {
			if tasks[0].life != nil && tasks[0].start == start {
				r.complete(j, tasks)
			}
		})
	}
}

func (t *task) doomed() bool { return t.life.doomed }

// complete ends one task, or all bundles of a group, that ran to its end.
func (r *ray) complete(j *job, tasks []*task) {
	if j.Owns != nil {
		r.leaveOwned(j, tasks[0].life)
	}
	for _, t := range tasks {
		r.release(t)
	}
	j.starved = 0
	r.finished++
	r.scheduleSoon()
}

func (r *ray) release(t *task) {
	r.noteChange()
	j, l := t.job, t.life
	if j.Kind != events.HolderDriver {
		l.idleSince = r.clock.now
	}
	if j.owner != nil {
		j.owner.owned = removed(j.owner.owned, t, byBeginning)
	}
	l.gpus.give(j.takes.Get(events.GPU), t.device)
	l.tasks, l.inUse = removed(l.tasks, t, byBeginning), l.inUse.Minus(j.takes)
	j.running, t.life = removed(j.running, t, byBeginning), nil
	r.touch(l)
	r.noteEnd(j)
	r.exitIfIdle(l)
}

// interrupt makes a task whose node is gone wait again.
// What a job left behind at its end has no one to start it again.
func (r *ray) interrupt(t *task) {
	j := t.job
	r.release(t)
	if j.isGroup() {
		r.loseBundle(t)
		return
	}
	r.killed++
	if !j.isNeverDemand() && j.restarts() {
		r.setWaiting(j, j.waiting+1)
		r.waitAgain(t)
	}
}
