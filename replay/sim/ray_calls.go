package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// otherHead is the empty cluster that the daemon reaches under the fault wrong_ray.
var otherHead = dispatch.RayView{ClusterID: "other", Session: "other", Port: rayPort, Nodes: []dispatch.RayNode{
	{Life: events.Life{RayID: fmt.Sprintf("%056x", 0), IP: "172.16.0.1", Head: true}},
}}

// reach simulates a call's way to the head, and reports whether it got to the wrong one.
func (r *ray) reach(ctx context.Context) (wrong bool, err error) {
	if err := r.clock.sleep(ctx, rayCallTime); err != nil {
		return false, err
	}
	if r.strikes(rayDown, "") != nil {
		return false, errors.New("connection refused")
	}
	return r.strikes(wrongRay, "") != nil, nil
}

// reachWorker simulates a call's way to a worker's raylet.
func (r *ray) reachWorker(ctx context.Context, rayID string) (*life, error) {
	wrong, err := r.reach(ctx)
	switch l := r.find(rayID); {
	case err != nil:
		return nil, err
	case wrong || l == nil:
		return nil, errors.New("there is no such worker")
	case l.dead:
		return nil, errors.New("the raylet does not answer")
	default:
		return l, nil
	}
}

// read is reach for the calls that the daemon repeats all the time.
func (r *ray) read(ctx context.Context) (wrong bool, err error) {
	r.clock.onlyRead()
	if err := r.slowRead(ctx, quietRayTime); err != nil {
		return false, err
	}
	return r.reach(ctx)
}

func (r *ray) View(ctx context.Context) (dispatch.RayView, error) {
	began := r.clock.now
	wrong, err := r.read(ctx)
	if ctx.Err() == nil {
		r.watch.views.noteRay(began, wrong, err)
	}
	switch {
	case err != nil:
		return dispatch.RayView{}, err
	case wrong:
		return otherHead, nil
	}
	view := r.answers.view.get(r.clock, r.viewNow)
	if r.strikes(rival, "") != nil {
		view.Rival = "Ray's own autoscaler"
	}
	return view, nil
}

// viewNow returns a view, which holds for as long as no idle clock runs.
func (r *ray) viewNow() (view dispatch.RayView, until time.Duration) {
	view, until = dispatch.RayView{
		ClusterID: fmt.Sprint(r.cluster), Session: r.session(), Port: rayPort, Deaths: r.deaths,
		Nodes: make([]dispatch.RayNode, 1, 1+len(r.lives)), Demands: r.answers.demands.get(r.clock, r.demands),
	}, never
	view.Nodes[0].Life = r.head.Life
	for _, l := range r.lives {
		node := dispatch.RayNode{Life: l.Life, InUse: l.inUse, Reserved: l.onlyReserved(), Door: l.door()}
		switch {
		case l.draining:
			node.Activity, node.DrainDeadlineMS = events.Draining, l.deadlineMS
		case !l.busy() && len(l.inUse) == 0:
			node.Activity, node.IdleFor = events.Idle, r.clock.now-l.idleSince
			until = r.clock.now
		}
		view.Nodes = append(view.Nodes, node)
	}
	return view, until
}

func (r *ray) demands() (demands []events.Demand, until time.Duration) {
	for _, j := range r.jobs {
		if count := j.shownWaiting(); count > 0 && !j.isNeverDemand() {
			demands = append(demands, j.demand(count))
		}
	}
	for _, each := range r.requested {
		request := events.Demand{Kind: events.DemandRequest, Shape: each.shape(), Count: max(1, each.Count)}
		request.Form = cmp.Or(each.form, events.FormOf(each.Resources.Floats()))
		demands = append(demands, request)
	}
	return demands, never
}

func (r *ray) Holders(ctx context.Context) (map[string][]events.Holder, error) {
	if wrong, err := r.read(ctx); err != nil || wrong {
		return nil, err
	}
	return r.holders(), nil
}

func (r *ray) holders() map[string][]events.Holder {
	holders := make(map[string][]events.Holder, len(r.lives))
	for _, l := range r.lives {
		held := r.holdersOn(l)
		if l.owns() && !l.busy() && r.strikes(ownersUnknown, l.machine.Type) == nil {
			held = append(held, r.ownedBy(l, ownedListedAfter)...)
		}
		if len(held) > 0 {
			holders[l.RayID] = held
		}
	}
	return holders
}

// holdersOn lists the work on a node, drivers first.
func (r *ray) holdersOn(l *life) (holders []events.Holder) {
	var jobs []*job
	for _, t := range l.tasks {
		at := slices.Index(jobs, t.job)
		if at < 0 {
			if t.job.Kind != events.HolderDriver {
				at = len(jobs)
			}
			at = max(0, at)
			jobs, holders = slices.Insert(jobs, at, t.job), slices.Insert(holders, at, t.job.holder(r.world))
		}
		holders[at].Count++
		if t.job.isGroup() && holders[at].Count > 1 {
			holders[at].Resources = holders[at].Resources.Plus(t.job.takes)
		}
	}
	return holders
}

func (r *ray) Drain(ctx context.Context, request dispatch.DrainRequest) (dispatch.DrainAnswer, error) {
	drain := r.beginDrain(request)
	wrong, err := r.reach(ctx)
	if err != nil {
		return dispatch.DrainAnswer{}, err
	}
	l := r.find(request.RayID)
	if l == nil || wrong {
		// A head accepts the drain of any node that it does not know.
		return dispatch.DrainAnswer{Accepted: true}, nil
	}
	if l.dead {
		err := r.clock.sleep(ctx, deathNoticedAfter)
		return dispatch.DrainAnswer{}, errors.Join(errors.New("the raylet does not answer"), err)
	}
	if r.strikes(restartsInDrain, l.machine.Type) != nil {
		r.start(l.machine)
		r.declareDead(l, events.DeathUnexpected)
		return dispatch.DrainAnswer{Accepted: true}, nil
	}
	if r.strikes(taskRacesDrain, l.machine.Type) != nil {
		// The task ends before the next view of Ray, so the daemon never sees it.
		// Its job ends with it, so it does not wait again after an eviction.
		const runs = span(rayCallTime / 2)
		racer := &job{work: work{Name: "racer", Kind: events.HolderTask, Runs: runs, JobEnds: runs}}
		racer.run = &rayJob{id: "ffffffff"}
		r.run(racer, []*life{l})
	}
	if !request.Evict {
		if answer := r.answerIdleDrain(l, request.Reclaim); !answer.Accepted {
			delete(r.watch.leaving, l.machine.node())
			return answer, nil
		}
	}
	r.checkWorkMayEnd(drain)
	r.stop(l)
	r.declareDead(l, events.DeathIdleDrain)
	r.schedule()
	return dispatch.DrainAnswer{Accepted: true}, nil
}

func (r *ray) answerIdleDrain(l *life, reclaim bool) dispatch.DrainAnswer {
	switch {
	case r.strikes(ownersUnknown, l.machine.Type) != nil:
		return dispatch.DrainAnswer{Message: "What the node owns could not be looked up.", Unchecked: true}
	case len(l.tasks) > 0 && (!reclaim || !l.onlyReserved()):
		return dispatch.DrainAnswer{Message: "The node is not idle."}
	case l.owns():
		return dispatch.DrainAnswer{Message: "The node owns work on other nodes.", Owned: r.ownedBy(l, 0)}
	}
	return dispatch.DrainAnswer{Accepted: true}
}

// Nudge leaves its reservation standing if the daemon dies during the call.
func (r *ray) Nudge(ctx context.Context, rayID string, nudge events.Nudge) (bool, error) {
	if wrong, err := r.reach(ctx); err != nil || wrong {
		return nudge.Undo, errors.Join(errors.New("the node was not found"), err)
	}
	l := r.find(rayID)
	if l == nil || l.dead {
		return false, nil
	}
	if !nudge.Undo {
		if len(l.nudged) > 0 {
			r.fail("%s was nudged while an earlier nudge held %s", l.IP, l.nudged)
		}
		l.nudged = l.nudged.With(nudge.Resource, nudge.Piece*events.Amount(nudge.Pieces))
		r.touch(l)
		r.schedule()
		if err := r.clock.sleep(ctx, nudgeTime); err != nil {
			return true, err
		}
	}
	l.nudged = nil
	r.touch(l)
	r.schedule()
	return false, nil
}

func (r *ray) Report(ctx context.Context, report dispatch.Report) error {
	r.clock.onlyRead()
	if r.strikes(wrongRay, "") != nil {
		if ctx.Err() == nil && r.watch.stored.views.wrong && r.watch.views.wrong {
			r.breach(workIsSafe, "a report was written to the wrong Ray")
		}
		return nil
	}
	for _, demand := range report.Infeasible {
		if demand.Form == events.FormRest {
			r.fail("%s was reported as infeasible, but is what Ray Data has of a node", demand.Key())
		}
		if demand.Kind == events.DemandTasks && r.feasible(demand.Shape) {
			r.fail("%s was reported as infeasible, but a node type holds it", demand.Key())
		}
	}
	return nil
}

// feasible reports whether some type holds a shape both by its config and by what its nodes show.
func (w *world) feasible(shape events.Shape) bool {
	return slices.ContainsFunc(w.policy.Types, func(t events.NodeType) bool {
		kind := w.scenario.kinds[t.Name]
		return promises(t, shape) && kind.resources.Covers(shape.Resources) && shape.Accepts(kind.labels)
	})
}

// promises reports whether a type holds a shape by its config.
func promises(t events.NodeType, shape events.Shape) bool {
	return len(t.Resources) > 0 && t.Resources.Covers(shape.Resources) && shape.Accepts(t.Labels)
}
