package observe

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// listingLag is how long a listing may go on showing an instance as it was before a call.
const listingLag = time.Minute

// Listing notes how a listing, begun at a log time, differs from the state.
func (o *Observer) Listing(listing []events.Instance, began time.Duration) {
	matcher := &matcher{state: o.state}
	listed := make(map[events.NodeID]bool, len(listing))
	o.dropSurplusHosts(listing, began)
	for _, instance := range listing {
		instance = o.cleanInstance(instance)
		node := o.state.NodeOfInstance(instance.ID)
		switch {
		case instance.ID == "":
		case node == nil || startsTenure(matcher, instance, node, began):
			if instance.State != events.InstanceGone {
				listed[o.noteInstance(matcher, instance)] = true
			}
		case node.Phase == aggregate.Terminated:
		case o.lags(instance, node, began):
			listed[node.ID] = instance.State != events.InstanceGone
		default:
			listed[node.ID] = true
			// What a listing leaves out, the launch's reply may have told.
			instance.IP, instance.SetUp = cmp.Or(instance.IP, node.Instance.IP), node.Instance.SetUp
			if instance.State == events.InstanceFailed || instance.State == events.InstanceGone {
				// The first end time stays, as a provider may later report that of the clean-up.
				instance.EndedMS = cmp.Or(node.Instance.EndedMS, instance.EndedMS)
			}
			moved := instance.IP != node.Instance.IP
			if instance != node.Instance || !node.Missing.IsZero() {
				o.note(&events.InstanceSeen{Node: node.ID, Instance: instance})
			}
			if moved || instance.Loose && lacksRaylet(node) {
				o.claimLife(matcher, node)
			}
		}
	}
	for _, node := range o.state.Nodes() {
		if node.Instance.ID != "" && !listed[node.ID] && node.Missing.IsZero() && node.Granted.Time < began {
			o.note(&events.InstanceMissing{Node: node.ID})
		}
		if node.Instance.Notice != "" {
			o.noteInterruption(node, node.Instance.Notice, node.Instance.DeadlineMS)
		}
	}
	o.stopped(listing)
}

// claimLife gives a node the life that Ray showed before the listings had the node's address.
func (o *Observer) claimLife(matcher *matcher, node *aggregate.Node) {
	if node.Alive || node.Phase == aggregate.Terminated {
		return
	}
	if early := matcher.bareNodeFor(node.Instance); early != nil {
		life := early.Life
		o.note(&events.NodeMerged{Node: early.ID, Into: node.ID})
		o.note(&events.RayJoined{Node: node.ID, Life: life})
	}
}

// dropSurplusHosts takes back the hosts that a slice was expected to have, and lacks. A slice is one cloud node, so
// a listing that has its first host has all the others.
func (o *Observer) dropSurplusHosts(listing []events.Instance, began time.Duration) {
	var exists map[string]bool
	for _, node := range slices.Clone(o.state.Nodes()) {
		if node.Instance.Replica == "" || !node.Joined.IsZero() || began < node.Granted.Time {
			continue
		}
		lead := o.state.LeadOf(node)
		if lead == nil || lead == node {
			continue
		}
		if exists == nil {
			exists = map[string]bool{}
			for _, instance := range listing {
				exists[instance.ID] = instance.State != events.InstanceGone
			}
		}
		if exists[lead.Instance.ID] && !exists[node.Instance.ID] {
			o.note(&events.NodeMerged{Node: node.ID, Into: lead.ID})
		}
	}
}

// startsTenure reports whether a known instance is now another node: a launch has taken it, or it is
// still there long after its end.
func startsTenure(matcher *matcher, instance events.Instance, latest *aggregate.Node, began time.Duration) bool {
	if instance.Launch != latest.Launch && matcher.awaiting(instance.Launch) != nil {
		return true
	}
	return latest.Phase == aggregate.Terminated && began-latest.Ended.Time > listingLag
}

// lags reports whether a listing may show an instance as it was before this tenure, such as still stopped.
func (o *Observer) lags(instance events.Instance, node *aggregate.Node, began time.Duration) bool {
	if node.Launch.IsZero() || began-node.Granted.Time > listingLag {
		return false
	}
	neverRan := node.Joined.IsZero() && node.Instance.State == events.InstancePending
	endedSince := node.Instance.StartedMS != 0 && instance.EndedMS >= node.Instance.StartedMS
	// A provider that ends an instance just after granting it gives a reason, but may give no time.
	takenBack := instance.Preempted || cmp.Or(instance.Problem.Class, events.ProblemUnknown) != events.ProblemUnknown
	stillStopped := instance.State == events.InstanceGone && !takenBack && neverRan && !endedSince
	return began < node.Granted.Time || instance.Launch != node.Launch || stillStopped
}

// Grant notes the instances that a launch call returned.
func (o *Observer) Grant(launch events.UUID, granted []events.Instance) {
	matcher := &matcher{state: o.state}
	for _, instance := range granted {
		instance = o.cleanInstance(instance)
		instance.Launch = launch
		if node := o.state.NodeOfInstance(instance.ID); instance.ID != "" && (node == nil || node.Launch != launch) {
			o.noteInstance(matcher, instance)
		}
	}
}

// noteInstance gives a new instance to the node that was asked for, or adopts it.
func (o *Observer) noteInstance(matcher *matcher, instance events.Instance) events.NodeID {
	// early is the node under which the instance or its life was logged before it could be matched with its launch.
	early := matcher.bareNodeFor(instance)
	holder := o.state.NodeOfInstance(instance.ID)
	if holder != nil && holder.Phase == aggregate.Terminated {
		holder = nil
	}
	id := o.state.NextNodeID()
	// merged is a copy of early, if that is merged into a node that a launch asked for.
	var merged aggregate.Node
	switch requested := matcher.awaiting(instance.Launch); {
	case requested != nil:
		id = requested.ID
		if holder != nil && holder.Launch.IsZero() && holder.Granted.Seq >= requested.Created.Seq {
			early = holder
		}
		if early != nil {
			merged = *early
			o.note(&events.NodeMerged{Node: early.ID, Into: id})
		}
	case holder != nil:
		return holder.ID
	case early != nil:
		id = early.ID
	}
	o.note(&events.InstanceSeen{Node: id, Instance: instance})
	if merged.Alive {
		// Its life must come along in the same step. It counts as busy until the next view says otherwise.
		o.note(&events.RayJoined{Node: id, Life: merged.Life})
	}
	return id
}

func (o *Observer) cleanInstance(instance events.Instance) events.Instance {
	instance.Problem = o.clean(instance.Problem)
	return instance
}
