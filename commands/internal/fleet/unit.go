package fleet

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// NoType is the TypeIndex of a unit whose type the policy lacks.
const NoType = -1

// Standing is the condition of a host or a unit. A unit has the highest of its hosts'.
type Standing uint8

// The standings.
const (
	Idle    Standing = iota // Ray sees it, and removing it would end no work
	Serving                 // it runs work, hosts a driver, or owns something elsewhere
	Coming                  // it is starting, being updated or being recovered, and is counted on until a deadline
	Stalled                 // it may yet serve, but is not counted on
	Broken                  // it will not serve again
	Leaving                 // its removal has begun
)

// Host is a living node, and what follows from its state alone.
type Host struct {
	*aggregate.Node
	Reasons events.KeepReasons
	// Due is the log time of its next deadline, or zero.
	Due time.Duration
	// Fault is why a broken host must go, and why a stalled one would.
	Fault events.RemovalReason
	// Index is its position among the state's nodes.
	Index    int32
	Standing Standing
	// NeedsRecovery says that it is time to start Ray on it again.
	NeedsRecovery bool
	// Doomed says that its end has been announced, and is still expected.
	Doomed bool
	// Early says that it is taken for a node that a launch has asked for, which must not be counted twice.
	Early bool

	yields, attention bool
}

// Unit is what is launched, updated and removed as one: a node, or all hosts of a replica.
type Unit struct {
	Hosts []Host
	// Type is nil if the policy lacks it.
	Type      *events.NodeType
	TypeIndex int
	// Index is its position in the fleet.
	Index int
	// Slice says that its hosts are one cloud node.
	Slice bool

	// Reasons are those of all its hosts.
	Reasons  events.KeepReasons
	Fault    events.RemovalReason
	Standing Standing
	// Expired says that all its hosts have been idle for their timeout.
	Expired bool
	// Yields says that it has been of no use for long enough to give up its place under a limit.
	Yields bool
	// Delisted says that the config no longer lists one of its hosts.
	Delisted bool
	// Doomed says that one of its hosts is doomed, and Aged that it is older than max_node_age_s.
	Doomed, Aged bool
	// Successor is the latest unit that was launched to take its place, or nil. Predecessor is the reverse.
	Successor, Predecessor *Unit

	// retired says that it is closed for its age.
	retired bool
}

// Any reports whether some host of the unit meets a condition.
func (u *Unit) Any(condition func(Host) bool) bool { return slices.ContainsFunc(u.Hosts, condition) }

// Counts reports whether the unit counts towards min_workers: it runs or is coming, and is not closed for its age.
func (u *Unit) Counts() bool { return u.Standing <= Coming && !u.retired }

// Runs reports whether Ray can give the host work now, or as soon as it is reopened for that.
func (h Host) Runs() bool {
	return h.Alive && h.Standing <= Serving && h.Activity != events.Draining && !h.StaysClosed()
}

// Gone reports whether the host's instance has vanished or will never run again.
func (h Host) Gone() bool {
	return h.Fault == events.RemovedVanished || (h.Instance.State == events.InstanceFailed && !h.Alive)
}

// dueBy lowers the host's next deadline.
func (h *Host) dueBy(due time.Duration) { h.Due = Sooner(h.Due, due) }
