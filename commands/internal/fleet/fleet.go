// Package fleet is a read-only view of a cluster's workers as units, each with one standing. A unit is a node, or all
// hosts of a multi-host replica or a TPU slice.
package fleet

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// Fleet is a state as the stages of one decision see it.
type Fleet struct {
	*Clock
	State  *aggregate.State
	Policy *events.Policy
	// Types are the policy's or, for an observer with no config, those that Ray has shown.
	Types []events.NodeType

	// Units are the workers, oldest first. Others are the head and the unmanaged nodes.
	Units  []Unit
	Others []Host
	// Attention has all units but the healthy, up-to-date ones that simply work or idle. Most rules need only these,
	// and a pass over all nodes of a large cluster overflows the CPU's cache.
	Attention []*Unit
	// Nudged are the nodes of which a nudge may still hold something.
	Nudged []*aggregate.Node

	// Doubt is what keeps tidelog from acting at all: stale_view, read_only, both or neither.
	Doubt                          events.KeepReasons
	LaunchesPaused, RemovalsPaused bool
	// NeedsListing says that the next listing matters, as it may go on missing an instance.
	NeedsListing bool
}

// New reads a state.
func New(state *aggregate.State) *Fleet {
	f := &Fleet{Clock: &Clock{Now: state.Now(), Fresh: state.Fresh()}, State: state, Policy: state.Policy()}
	f.readTypes()
	f.readHolds()
	f.readNodes()
	f.markEarly()
	f.readSuccession()
	return f
}

func (f *Fleet) readTypes() {
	f.Types = f.Policy.Types
	if f.Policy.ReadOnly && len(f.Types) == 0 {
		for _, known := range f.State.Types() {
			f.Types = append(f.Types, events.NodeType{Name: known.Name, MaxWorkers: events.Unlimited})
		}
	}
}

func (f *Fleet) readHolds() {
	cluster := f.State.Cluster()
	f.LaunchesPaused = f.inForce(cluster.LaunchesPaused) || f.Policy.Suspended
	f.RemovalsPaused = f.inForce(cluster.RemovalsPaused) || f.Policy.Suspended
	if f.SomeoneElseSizes() || cluster.Foreign != "" {
		f.Doubt |= events.KeepReadOnly
	}
	if f.Fresh {
		f.WakeAt(f.State.BothFreshUntil())
	} else {
		f.Doubt |= events.KeepStaleView
	}
}

func (f *Fleet) inForce(intervention *aggregate.Intervention) bool {
	if !intervention.InForce(f.Now) {
		return false
	}
	f.WakeAt(intervention.Until)
	return true
}

// SomeoneElseSizes reports whether another autoscaler is in charge.
func (f *Fleet) SomeoneElseSizes() bool { return f.Policy.ReadOnly || f.State.Cluster().Rival != "" }

// TypeIndex returns the position of a type, or NoType.
func (f *Fleet) TypeIndex(name string) int {
	return slices.IndexFunc(f.Types, func(t events.NodeType) bool { return t.Name == name })
}

// replica names the hosts that belong together. Those without an instance are told apart by their place in a launch.
type replica struct {
	nodeType, name string
	launch         events.UUID
	place          int
}

func (f *Fleet) readNodes() {
	living := f.State.Nodes()
	hosts := make([]Host, len(living))
	f.Units = make([]Unit, 0, len(living))
	replicas, ungranted := map[replica]int{}, map[events.UUID]int{}
	typeIndex, nodeType := NoType, (*events.NodeType)(nil)
	for i, node := range living {
		host := &hosts[i]
		host.Node, host.Index = node, int32(i)
		if node.OpenNudge() != nil {
			f.Nudged = append(f.Nudged, node)
		}
		if f.inForce(node.Pin) {
			host.Reasons |= events.KeepPinned
		}
		if role := f.State.RoleOf(node); role != events.RoleWorker {
			f.addOther(*host, role)
			continue
		}
		if nodeType == nil || nodeType.Name != node.Type {
			typeIndex, nodeType = f.TypeIndex(node.Type), nil
			if typeIndex != NoType {
				nodeType = &f.Types[typeIndex]
			}
		}
		f.assess(host, nodeType)
		if node.Instance.Replica != "" || (nodeType != nil && nodeType.Hosts > 1 && node.Instance.ID == "") {
			key := replica{nodeType: node.Type, name: node.Instance.Replica}
			if key.name == "" && nodeType.Slice {
				// An observer has no listing, but the raylets of a slice all name it.
				key.name = node.Life.InstanceID
			}
			if key.name == "" {
				key.launch, key.place = node.Launch, ungranted[node.Launch]/nodeType.Hosts
				ungranted[node.Launch]++
			}
			if at, known := replicas[key]; known {
				f.Units[at].Hosts = append(f.Units[at].Hosts, *host)
				continue
			}
			replicas[key] = len(f.Units)
		}
		f.Units = append(f.Units, Unit{
			Hosts: hosts[i : i+1 : i+1], Type: nodeType, TypeIndex: typeIndex, Index: len(f.Units),
		})
	}
	for i := range f.Units {
		unit := &f.Units[i]
		attention := f.sumUp(unit)
		if attention {
			f.Attention = append(f.Attention, unit)
		}
	}
}

func (f *Fleet) addOther(host Host, role events.Role) {
	if role == events.RoleHead {
		host.Reasons |= events.KeepHead
	} else {
		host.Reasons |= events.KeepUnmanaged
	}
	f.Others = append(f.Others, host)
}

// sumUp gives a unit the standing of its worst host, and reports whether it needs attention.
func (f *Fleet) sumUp(unit *Unit) (attention bool) {
	unit.Expired, unit.Yields, unit.Slice = true, true, isSlice(unit)
	if unit.Slice {
		f.holdForStrays(unit)
	}
	for i := range unit.Hosts {
		host := &unit.Hosts[i]
		if host.Standing > unit.Standing || i == 0 {
			unit.Standing, unit.Fault = host.Standing, host.Fault
		}
		unit.Reasons |= host.Reasons
		unit.Expired = unit.Expired && host.Standing == Idle && !host.Reasons.Has(events.KeepIdleTimeoutNotReached)
		unit.Yields, unit.Doomed = unit.Yields && host.yields, unit.Doomed || host.Doomed
		if host.attention {
			attention, unit.Delisted = true, unit.Delisted || host.Instance.Delisted
			unit.retired = unit.retired || (host.Closing != nil && host.Closing.Reason == events.RemovedMaxAge)
		}
	}
	// A slice is always listed whole. If it has fewer hosts than its type says, the policy is wrong, and no host is
	// missing.
	if unit.Type != nil && !unit.Slice && len(unit.Hosts) < unit.Type.Hosts && unit.Standing < Broken {
		f.judgeIncomplete(unit)
	}
	return attention || unit.Standing >= Coming
}

// judgeIncomplete gives a replica that lacks a host time for the provider to list it or to replace it.
func (f *Fleet) judgeIncomplete(unit *Unit) {
	first := unit.Hosts[0]
	if first.Instance.Replica == "" || f.State.Launch(first.Launch) != nil {
		return
	}
	var since aggregate.Moment
	later := func(moment aggregate.Moment) {
		if moment.Seq > since.Seq {
			since = moment
		}
	}
	for _, host := range unit.Hosts {
		later(host.Granted)
	}
	for _, gone := range f.State.Ended() {
		if gone.Instance.Replica == first.Instance.Replica {
			later(gone.Ended)
		}
	}
	unit.Standing, unit.Expired, unit.Yields = Stalled, false, false
	if f.Overdue(since, f.Policy.VanishTimeout) {
		unit.Standing, unit.Fault = Broken, events.RemovedReplicaBroken
	}
}

// IdleTimeout returns how long the unit may be idle.
func (f *Fleet) IdleTimeout(unit *Unit) time.Duration { return f.Policy.IdleTimeoutOf(unit.Type) }

// UnneededTimeout returns how long the unit may go on starting while nothing needs it. Demand flickers while Ray
// moves it between queues, so even an idle timeout of zero waits that out.
func (f *Fleet) UnneededTimeout(unit *Unit) time.Duration {
	return max(f.IdleTimeout(unit), 2*f.Policy.SettleWindow, time.Millisecond)
}

// Budget returns removal_budget_percent in hosts.
func (f *Fleet) Budget() int {
	workers := len(f.State.Nodes()) - len(f.Others)
	return max(1, workers*f.Policy.RemovalBudgetPercent/100)
}
