package commands

import (
	"encoding/binary"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// decision is what the rules share while one decision is made.
type decision struct {
	Decision
	state  *aggregate.State
	policy *events.Policy
	now    aggregate.Moment
	fresh  bool

	// nodes has every living node. workers are those that the rules may act on.
	nodes   []node
	workers []*node
	// unsteady are the workers that are not [steady]. Most rules concern no others, and a pass over
	// all of a large cluster overflows the CPU's cache.
	unsteady []*node
	types    []*nodeType
	// removalHolds is what keeps every removal waiting, and launchHold every launch.
	removalHolds events.KeepReasons
	launchHold   events.WaitReason
	// budget is how many more lost or outdated nodes may go.
	budget   int
	updaters int

	demands []*demand
	works   []work
	// offered are the nodes that the plan was made with, in its order.
	offered []*node
	plan    packing.Result
	// early has the verdicts that are found before the last command is.
	early []events.Event
}

// node is a living node and what this decision has concluded about it.
type node struct {
	*aggregate.Node
	// kind is nil if the policy has no such type.
	kind    *nodeType
	worker  bool
	reasons events.KeepReasons
	due     time.Duration
	wanted  events.RemovalReason
	holds   []events.Share
	// leaving says that it neither counts towards a limit nor takes work.
	leaving bool
	// expired says that it has been idle for its timeout, and nothing but the plan could keep it.
	expired bool
	// useless says that it counts towards the limits, but no work should be planned for it.
	useless bool
}

func newDecision(state *aggregate.State) *decision {
	d := &decision{state: state, policy: state.Policy(), now: state.Now(), fresh: state.Fresh()}
	d.readTypes()
	d.readHolds()
	living := state.Nodes()
	d.nodes, d.workers = make([]node, len(living)), make([]*node, 0, len(living))
	var kind *nodeType
	for i, each := range living {
		n := &d.nodes[i]
		n.Node, n.leaving = each, each.Phase.Leaving()
		if each.Pin.InForce(d.now) {
			n.reasons |= events.KeepPinned
			d.wakeAt(each.Pin.Until)
		}
		switch state.RoleOf(each) {
		case events.RoleHead:
			n.reasons |= events.KeepHead
		case events.RoleUnmanaged:
			n.reasons |= events.KeepUnmanaged
		default:
			if kind == nil || kind.Name != each.Type {
				kind = d.typeNamed(each.Type)
			}
			n.kind, n.worker = kind, true
			d.workers = append(d.workers, n)
			if !steady(each) {
				d.unsteady = append(d.unsteady, n)
			}
			d.notePhase(n)
		}
	}
	d.readBudget()
	return d
}

// steady reports whether a worker simply runs: it is not starting, lost, failed, outdated, dismissed or leaving.
func steady(n *aggregate.Node) bool {
	return n.Phase == aggregate.Running && n.Alive && n.Dismissal == nil && n.Outdated.IsZero() && n.Instance.State != events.InstanceFailed
}

// notePhase gives a worker the reasons that follow from its state alone.
func (d *decision) notePhase(n *node) {
	if n.Update.InFlight {
		d.updaters++
	}
	if !d.fresh {
		n.reasons |= events.KeepStaleView
	}
	switch {
	case n.leaving:
		return
	case n.Phase.Starting():
		n.reasons |= events.KeepStarting
	case n.Phase == aggregate.Updating:
		n.reasons |= events.KeepUpdating
	}
	if n.Alive && n.Activity != events.Idle {
		n.reasons |= events.KeepBusy
	}
	if n.Alive && n.HasDriver() {
		n.reasons |= events.KeepDriver
	}
}

func (d *decision) emit(event events.Event) { d.Events = append(d.Events, event) }

// nextID is the id of the command that is emitted next.
func (d *decision) nextID() events.UUID {
	return events.CommandID(d.state.Epoch(), d.now.Seq, len(d.Events))
}

// wakeAt asks for another decision by a log time. Times that have passed are ignored.
func (d *decision) wakeAt(at time.Duration) {
	if at > d.now.Time && (d.Wake == 0 || at < d.Wake) {
		d.Wake = at
	}
}

// reached reports whether a log time has come, and otherwise asks to be woken then.
func (d *decision) reached(at time.Duration) bool {
	d.wakeAt(at)
	return d.now.Time >= at
}

// overdue reports whether a wait has run out, counting only time with fresh views.
// If it has not, the deadline becomes part of the node's verdict; n may be nil.
func (d *decision) overdue(n *node, since aggregate.Moment, timeout time.Duration) bool {
	if !d.fresh {
		return false
	}
	due := d.now.Time + since.Fresh + timeout - d.now.Fresh
	if d.reached(due) {
		return true
	}
	if n != nil {
		n.dueBy(due)
	}
	return false
}

func (n *node) dueBy(due time.Duration) {
	if n.due == 0 || due < n.due {
		n.due = due
	}
}

// Backoff returns the wait after some failures in a row. It doubles from first up to longest, less up
// to a fifth of jitter that derives from an id.
func Backoff(failures int, first, longest time.Duration, id events.UUID) time.Duration {
	wait := first
	for i := 1; i < failures && wait < longest; i++ {
		wait *= 2
	}
	wait = min(wait, longest)
	const steps = 1000
	jitter := time.Duration((uint64(binary.BigEndian.Uint16(id[:])) + uint64(failures)*617) % steps)
	return (wait - wait/5/steps*jitter).Truncate(time.Millisecond)
}
