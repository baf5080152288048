package sim

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	headID, headIP = "head", "10.0.0.1"
	rayPort        = 6379

	rayCallTime = 2 * time.Millisecond
	nudgeTime   = 3 * time.Second
	// deathNoticedAfter is how long Ray goes on listing a raylet that was killed.
	deathNoticedAfter = 14 * time.Second
)

// ray is a head, its raylets and their scheduler.
type ray struct {
	*world
	cluster int
	head    *life
	// lives are the workers that the head lists as alive, oldest first. ranked has them by rank.
	lives, ranked []*life
	byRayID       map[string]*life
	deaths        map[string]events.Death
	// jobs are in the order of submission. ending has those that may have finished since they were last scheduled.
	jobs, ending []*job
	// lanes are the scheduler's index. queued has those in which work waits, and some in which it no longer does.
	lanes   map[string]*lane
	queued  []*lane
	touches touches
	// shortlist is memory that each placement uses again.
	shortlist []scored
	// runs are Ray's job table.
	runs           []*rayJob
	bySubmissionID map[string]*rayJob
	// workOfJob counts the story's submissions by submission id.
	workOfJob map[string]int
	// requested is what request_resources asks for.
	requested []work
	// started counts the raylets, submitted the jobs and begun their tasks.
	started, submitted, begun int
	scheduling                bool
	// finished and killed count the tasks that ran to their end, and those that lost their node.
	finished, killed int
	// expired counts the leftovers and the requests that expiries have ended.
	expired int
	// waits counts the work that has started, or was withdrawn, by how long it waited.
	waits map[time.Duration]int
	// chance is the scheduler's own random source, and turn the position of the node that SPREAD tries next.
	chance *rand.Rand
	turn   int
}

// A life is one raylet.
type life struct {
	events.Life
	// serial is its place in the order of joining.
	serial    int
	machine   *machine
	inUse     events.Resources
	tasks     []*task
	idleSince time.Duration
	// dead says that its process is gone, which the head may not have noticed.
	dead bool
	born time.Duration
	gpus devices
	// nudged is what a nudge has reserved.
	nudged events.Resources
	// owned is the work on other nodes that ends with it.
	owned []*task
	// left are the jobs that it owns, whether they run or wait.
	left []*job
	// doomed says that a fault has set its end.
	doomed bool
	// rank breaks the scheduler's ties, and withheld is the CPUs that a resize has taken off its total.
	rank     uint64
	withheld events.Amount
	// reopenFailed says that the latest call to reopen it failed.
	reopenFailed bool
	// draining says that it takes no new work. deadlineMS is that drain's, or 0.
	draining   bool
	deadlineMS int64
}

// hasWork reports whether the end of the raylet would end any work.
func (l *life) hasWork() bool { return len(l.tasks) > 0 || l.owns() }

// busy is Ray's own view of the node, in which a driver does not count as work.
func (l *life) busy() bool {
	return slices.ContainsFunc(l.tasks, func(t *task) bool { return t.job.Kind != events.HolderDriver })
}

func (r *ray) newLife(ip string) *life {
	r.started++
	hash := fnv.New128a()
	fmt.Fprint(hash, r.started*7919, r.scenario.name)
	return &life{serial: r.started, born: r.clock.now, idleSince: r.clock.now, rank: r.newRank(), Life: events.Life{
		RayID: fmt.Sprintf("%x%024x", hash.Sum(nil), r.started), IP: ip, StartedMS: r.trueTime().UnixMilli(),
	}}
}

// find returns the worker that the head lists under an id, or nil.
func (r *ray) find(rayID string) *life { return r.byRayID[rayID] }

// enlist has the head list a worker.
func (r *ray) enlist(l *life) {
	r.lives, r.ranked, r.byRayID[l.RayID] = append(r.lives, l), inserted(r.ranked, l, byRank), l
	r.touch(l)
}

// nameOf names a raylet in the trace.
func (r *ray) nameOf(rayID string) string {
	if l := r.find(rayID); l != nil {
		return l.machine.ID
	}
	return "a raylet that has ended"
}

// restart brings up a head that knows no worker and has no work but what drivers submit again.
func (r *ray) restart() {
	for _, l := range slices.Clone(r.lives) {
		r.stop(l)
	}
	r.forgetRuns((*rayJob).over)
	r.cluster++
	r.head, r.requested = r.newLife(headIP), nil
	r.lives, r.ranked, r.byRayID = nil, nil, map[string]*life{}
	r.head.Head, r.head.InstanceID, r.head.Type = true, headID, headID
}

// start runs Ray on a machine, in place of any that runs there.
func (r *ray) start(m *machine) {
	r.kill(m)
	kind := r.scenario.kinds[m.Type]
	m.life = r.newLife(m.IP)
	m.life.machine, m.life.Total, m.life.Labels = m, kind.resources, kind.labels
	// Workers that were there before tidelog do not name their instance, as with Ray's first autoscaler.
	if !m.Launch.IsZero() {
		m.life.InstanceID, m.life.Type = m.ID, m.Type
	}
	if m.slice != "" {
		m.showSlice()
	}
	if !r.scenario.pooledGPUs {
		m.life.gpus = devicesOf(kind.resources)
	}
	r.enlist(m.life)
	r.noteChange()
	r.doom(m.life)
	r.schedule()
}

// admitStranger lets a node join that no provider lists. It stays for a time or, with none, for good.
func (r *ray) admitStranger(stays time.Duration) {
	m := &machine{life: r.newLife(fmt.Sprintf("192.168.%d.%d", r.started/250%250, r.started%250+1))}
	m.ID, m.Role = m.life.IP, events.RoleUnmanaged
	m.life.machine, m.life.Total = m, amounts(1, 0)
	r.enlist(m.life)
	if stays > 0 {
		r.clock.after(stays, func() { r.kill(m) })
	}
	r.schedule()
}

// kill ends a machine's raylet. The head notices later.
func (r *ray) kill(m *machine) {
	if l := m.life; l != nil && !l.dead {
		r.stop(l)
		r.clock.after(deathNoticedAfter, func() { r.declareDead(l, events.DeathUnexpected) })
		r.schedule()
	}
}

// stop ends a raylet. Its work waits again.
func (r *ray) stop(l *life) {
	l.dead = true
	r.touch(l)
	inUse := l.inUse
	for len(l.tasks) > 0 {
		r.interrupt(l.tasks[0])
	}
	r.endOwned(l)
	r.noteChange()
	l.inUse = inUse
}

func (r *ray) declareDead(l *life, death events.Death) {
	r.lives, r.ranked = removed(r.lives, l, byAge), removed(r.ranked, l, byRank)
	delete(r.byRayID, l.RayID)
	r.deaths[l.RayID] = death
}
