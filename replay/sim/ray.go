package sim

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	rayCallTime = 2 * time.Millisecond
	// deathNoticedAfter is how long Ray goes on listing a raylet that was killed.
	deathNoticedAfter = 14 * time.Second
)

// ray is a head, its raylets and their scheduler.
type ray struct {
	*world
	cluster int
	head    *life
	// lives are the workers that the head lists as alive.
	lives  []*life
	deaths map[string]events.Death
	jobs   []*job
	// requested is what request_resources asks for.
	requested          []work
	started, submitted int
	scheduling         bool
	// finished and killed count the tasks that ran to their end, and those that lost their node.
	finished, killed int
}

// A life is one raylet.
type life struct {
	events.Life
	machine   *machine
	inUse     events.Resources
	tasks     []*task
	idleSince time.Duration
	// dead says that its process is gone, which the head may not have noticed.
	dead bool
}

// busy is Ray's own signal, which a driver does not raise.
func (l *life) busy() bool {
	return slices.ContainsFunc(l.tasks, func(t *task) bool { return t.job.Kind != events.HolderDriver })
}

func (r *ray) newLife(ip string) *life {
	r.started++
	hash := fnv.New128a()
	fmt.Fprint(hash, r.started*7919, r.scenario.name)
	return &life{idleSince: r.clock.now, Life: events.Life{RayID: fmt.Sprintf("%x%024x", hash.Sum(nil), r.started), IP: ip, StartedMS: r.trueTime().UnixMilli()}}
}

// restart brings up a head that knows no worker and has no work but what drivers submit again.
func (r *ray) restart() {
	for _, l := range slices.Clone(r.lives) {
		r.stop(l)
	}
	r.cluster++
	r.head, r.lives, r.requested = r.newLife("10.0.0.1"), nil, nil
	r.head.Head, r.head.InstanceID, r.head.Type = true, "head", "head"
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
	r.lives = append(r.lives, m.life)
	r.schedule()
}

// kill ends a machine's raylet. The head notices later.
func (r *ray) kill(m *machine) {
	if l := m.life; l != nil && !l.dead {
		r.stop(l)
		r.clock.after(deathNoticedAfter, func() { r.bury(l, events.DeathUnexpected) })
		r.schedule()
	}
}

// stop ends a raylet. Its work waits again.
func (r *ray) stop(l *life) {
	l.dead = true
	inUse := l.inUse
	for len(l.tasks) > 0 {
		r.killed++
		r.interrupt(l.tasks[0])
	}
	l.inUse = inUse
}

func (r *ray) bury(l *life, death events.Death) {
	r.lives = slices.DeleteFunc(r.lives, func(other *life) bool { return other == l })
	r.deaths[l.RayID] = death
}

func (r *ray) reach(ctx context.Context) error {
	if err := r.clock.sleep(ctx, rayCallTime); err != nil {
		return err
	}
	if r.strikes(rayDown, "") != nil {
		return errors.New("connection refused")
	}
	return nil
}

func (r *ray) View(ctx context.Context) (dispatch.RayView, error) {
	if err := r.reach(ctx); err != nil {
		return dispatch.RayView{}, err
	}
	view := dispatch.RayView{ClusterID: fmt.Sprint(r.cluster), Session: "simulated", Deaths: r.deaths, Nodes: make([]dispatch.RayNode, 1, 1+len(r.lives))}
	view.Nodes[0].Life = r.head.Life
	for _, l := range r.lives {
		node := dispatch.RayNode{Life: l.Life, InUse: l.inUse}
		if !l.busy() && len(l.inUse) == 0 {
			node.Activity, node.IdleFor = events.Idle, r.clock.now-l.idleSince
		}
		view.Nodes = append(view.Nodes, node)
	}
	for _, j := range r.jobs {
		if count := j.waiting + j.ghosts; count > 0 && !j.roams() {
			view.Demands = append(view.Demands, j.demand(count))
		}
	}
	for _, each := range r.requested {
		view.Demands = append(view.Demands, events.Demand{Kind: events.DemandRequest, Shape: each.shape(), Count: max(1, each.Count)})
	}
	return view, nil
}

func (r *ray) Holders(ctx context.Context) (map[string][]events.Holder, error) {
	holders := map[string][]events.Holder{}
	if err := r.reach(ctx); err != nil {
		return nil, err
	}
	for _, l := range r.lives {
		var jobs []*job
		for _, t := range l.tasks {
			at := slices.Index(jobs, t.job)
			if at < 0 {
				at, jobs = len(jobs), append(jobs, t.job)
				holders[l.RayID] = append(holders[l.RayID], t.job.holder(r.world))
			}
			holders[l.RayID][at].Count++
		}
	}
	return holders, nil
}

func (r *ray) Drain(ctx context.Context, request dispatch.DrainRequest) (dispatch.DrainAnswer, error) {
	if err := r.reach(ctx); err != nil {
		return dispatch.DrainAnswer{}, err
	}
	if request.RayID == r.head.RayID {
		r.fail("the head was drained")
	}
	at := slices.IndexFunc(r.lives, func(l *life) bool { return l.RayID == request.RayID })
	if at < 0 {
		return dispatch.DrainAnswer{Accepted: true}, nil
	}
	l := r.lives[at]
	if l.dead {
		return dispatch.DrainAnswer{}, errors.Join(errors.New("the raylet does not answer"), r.clock.sleep(ctx, deathNoticedAfter))
	}
	if r.strikes(restartsInDrain, l.machine.Type) != nil {
		r.start(l.machine)
		r.bury(l, events.DeathUnexpected)
		return dispatch.DrainAnswer{Accepted: true}, nil
	}
	if r.strikes(taskRacesDrain, l.machine.Type) != nil {
		// It is over so soon that no view ever shows it.
		racer := &job{work: work{Name: "racer", Kind: events.HolderTask, Runs: span(rayCallTime / 2)}, id: "ffffffff"}
		r.run(racer, []*life{l})
	}
	if len(l.tasks) > 0 && !request.Evict {
		return dispatch.DrainAnswer{Message: "The node is not idle."}, nil
	}
	r.checkRemoval(l.machine)
	r.stop(l)
	r.bury(l, events.DeathIdleDrain)
	r.schedule()
	return dispatch.DrainAnswer{Accepted: true}, nil
}

func (r *ray) Report(_ context.Context, report dispatch.Report) error {
	for _, demand := range report.Infeasible {
		if demand.Kind == events.DemandTasks && r.feasible(demand.Shape) {
			r.fail("%s was reported as infeasible, but a node type holds it", demand.Key())
		}
	}
	return nil
}

func (w *world) feasible(shape events.Shape) bool {
	for _, kind := range w.scenario.kinds {
		if kind.resources.Covers(shape.Resources) && shape.Accepts(kind.labels) {
			return true
		}
	}
	return false
}
