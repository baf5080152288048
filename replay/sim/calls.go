package sim

import (
	"fmt"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// A call is a drain, termination or other call about one node, with the logged command behind it.
type call struct {
	order
	verb string
	// machine is nil for the drain of a raylet that the head does not list.
	machine *machine
}

func (w *world) trace(line string) {
	w.noteChange()
	w.watch.lastCall = w.clock.now
	w.result.Trace = append(w.result.Trace, fmt.Sprintf("%s %s", w.clock.now.Truncate(time.Second), line))
}

// beginLaunch checks a launch call, and returns the decision that first asked for it.
func (w *world) beginLaunch(request dispatch.LaunchRequest) *decision {
	what := fmt.Sprintf("launch %d x %s", request.Count, request.Type)
	if request.Subnet != "" {
		what += " in " + request.Subnet
	}
	w.trace(what)
	launch := w.watch.launches[request.ID]
	if launch == nil || launch.command.Count != request.Count || launch.command.Type != request.Type {
		w.fail("a launch of %d x %s is not the one in the log", request.Count, request.Type)
		return w.decisionNow()
	}
	w.checkAge(what, launch.latest)
	w.checkViews(what, launch.latest)
	return launch.first
}

func (w *world) beginDrain(request dispatch.DrainRequest) call {
	c, name := call{verb: drainCall}, w.ray.nameOf(request.RayID)
	if l := w.ray.find(request.RayID); l != nil {
		c.machine = l.machine
	}
	switch {
	case request.RayID == w.ray.head.RayID || request.RayID == otherHead.Nodes[0].RayID:
		w.fail("the head was drained")
	case c.machine != nil && c.machine.Role == events.RoleUnmanaged:
		w.fail("%s was drained, and is no worker", name)
	}
	manner := ""
	if request.Evict {
		manner = " evict"
	}
	w.begin(&c, w.watch.nodeOfLife[request.RayID], name, manner)
	if c.machine != nil && c.machine.alive() {
		w.checkHolds(c)
	}
	return c
}

func (w *world) beginTerminate(m *machine) call {
	c := call{verb: terminateCall, machine: m}
	w.begin(&c, m.node(), m.ID, "")
	if !c.finishes && !m.gone() {
		w.checkHolds(c)
	}
	return c
}

func (w *world) beginUpdate(m *machine, request dispatch.UpdateRequest) call {
	c := call{verb: updateCall, machine: m}
	w.begin(&c, request.Node, m.ID, " "+string(request.Mode))
	if request.Mode == events.UpdateInPlace && !request.NoRestart && m.alive() {
		w.checkHolds(c)
	}
	return c
}

// begin finds a call's order, and makes the checks that all calls share.
func (w *world) begin(c *call, node events.NodeID, name, manner string) {
	what := c.verb + " " + name
	c.order = w.watch.latest[orderKey{c.verb, node}]
	if c.reason != "" {
		what += " " + string(c.reason)
	}
	what += manner
	w.trace(what)
	if c.decision == nil {
		w.breach(callsAreFresh, "%q has no command in the log", what)
		c.decision = w.decisionNow()
	}
	w.checkAge(what, c.decision)
	if !w.watch.interventions.forced[node] || c.verb == updateCall {
		w.checkViews(what, c.decision)
	}
}
