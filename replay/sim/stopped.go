package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// A stoppedWorker was stopped before the story began. No launch starts it again.
type stoppedWorker struct {
	id, nodeType, launchHash string
	protected                bool
}

// A sweepOrder is a sweep in the log, and what should have held it back, or "".
type sweepOrder struct {
	*decision
	held string
}

func (c *cloud) addStopped(t events.NodeType) {
	kind := c.scenario.kinds[t.Name]
	for i := range kind.stopped {
		c.stopped = append(c.stopped, stoppedWorker{
			id: fmt.Sprintf("i-%s-stopped-%d", t.Name, i+1), nodeType: t.Name, launchHash: t.LaunchHash,
			protected: i < kind.protected,
		})
	}
}

// conditionOf tells a worker's hash only while its type has it, as EC2's provider does.
func (c *cloud) conditionOf(worker stoppedWorker) events.Condition {
	if t := c.policy.Type(worker.nodeType); t == nil || t.LaunchHash != worker.launchHash {
		return events.Condition{Unmatched: true}
	}
	return events.Condition{LaunchHash: worker.launchHash}
}

func (c *cloud) prospectOf(worker stoppedWorker) events.Prospect {
	return c.policy.ProspectOf(worker.nodeType, c.conditionOf(worker))
}

func (c *cloud) listStopped() (listing []events.Instance) {
	for _, worker := range c.stopped {
		listing = append(listing, events.Instance{
			ID: worker.id, Type: worker.nodeType, Role: events.RoleWorker, State: events.InstanceGone,
			Stopped: c.prospectOf(worker), Condition: c.conditionOf(worker),
		})
	}
	return listing
}

// Sweep terminates all but the protected workers, and fails for those.
func (c *cloud) Sweep(ctx context.Context, ids []string) ([]string, error) {
	c.beginSweep(ids)
	if err := c.reachToTerminate(ctx); err != nil {
		return nil, err
	}
	var problem error
	terminated := slices.Clone(ids)
	for _, worker := range c.stopped {
		if at := slices.Index(terminated, worker.id); at >= 0 && worker.protected {
			terminated = slices.Delete(terminated, at, at+1)
			problem = &events.Problem{
				Class: events.ProblemDenied, Code: "OperationNotPermitted", Message: "The instance is protected.",
				Fix: "turn off its termination protection",
			}
		}
	}
	ended := func(worker stoppedWorker) bool { return slices.Contains(terminated, worker.id) }
	c.stopped = slices.DeleteFunc(c.stopped, ended)
	c.noteChange()
	return terminated, cmp.Or(problem, c.clock.sleep(ctx, callTime))
}

func (w *world) beginSweep(ids []string) {
	what, order := fmt.Sprintf("sweep %d stopped", len(ids)), w.watch.sweep
	w.trace(what)
	if order.decision == nil {
		w.breach(callsAreFresh, "%q has no command in the log", what)
		return
	}
	w.checkAge(what, order.decision)
	w.checkViews(what, order.decision)
	if order.held != "" {
		w.breach(workIsSafe, "%q began while %s", what, order.held)
	}
	for _, worker := range w.cloud.stopped {
		edits := w.watch.config.replaced[worker.nodeType]
		graceOver := len(edits) > 0 && order.at-edits[0] >= order.policy.SweepGrace()-time.Millisecond
		if slices.Contains(ids, worker.id) && !graceOver {
			w.breach(workIsSafe, "%s was swept, though it was reusable less than a grace ago", worker.id)
		}
	}
}

// unswept names a stopped worker that should have gone by the time that the cluster rests, or gives "".
func (w *world) unswept() string {
	for _, worker := range w.cloud.stopped {
		useless := w.cloud.prospectOf(worker).Useless()
		if useless && !worker.protected && w.watch.state.Cluster().ConfigError == "" {
			return worker.id + " is stopped, and can never be reused"
		}
	}
	return ""
}
