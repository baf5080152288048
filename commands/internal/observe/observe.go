// Package observe turns what Ray and the provider show into the facts that the log lacks.
// It is pure: the same state and views give the same facts.
package observe

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// Observer compares views with one state.
type Observer struct {
	state *aggregate.State
	note  func(events.Event)
	clean func(events.Problem) events.Problem

	// heardFrom has the node of each life in the latest view of Ray, by position. That saves look-ups, as the order
	// seldom changes.
	heardFrom []*aggregate.Node
	// port and headAddresses are the latest view's.
	port          int
	headAddresses []string
}

// New returns an observer. note must fold each fact into the state, and clean makes a problem fit for the log.
func New(state *aggregate.State, note func(events.Event), clean func(events.Problem) events.Problem) *Observer {
	return &Observer{state: state, note: note, clean: clean}
}

// View is the cluster at one moment.
type View struct {
	// ClusterID is new for each fresh head.
	ClusterID string
	Session   string
	Version   events.RayVersion
	// Failing lists the calls that keep failing, in a fixed order.
	Failing []events.FailingCall
	// Port is the one at which the head was reached, or 0. HeadAddresses are all IP addresses of the
	// head's machine, if that is the machine on which tidelog runs.
	Port          int
	HeadAddresses []string
	// Rival describes another autoscaler that is, or may be, live in this cluster; "" if there is none.
	// It stays the same text for as long as it is the same rival.
	Rival string
	// Nodes are the living nodes, in any order.
	Nodes []Node
	// Deaths gives Ray's cause, by Ray id, for nodes that died lately, where it is known.
	Deaths map[string]events.Death
	// Demands may come in any order and repeat a shape. Their resources are as Ray names them,
	// those of nodes and placement groups included.
	Demands []events.Demand
}

// Node is a living node.
type Node struct {
	events.Life
	Activity events.Activity
	// Reserved says that only placement groups keep it busy: no task or actor runs on it, and it holds no object.
	Reserved bool
	// InUse is Total less what is available. A resource that Ray leaves out of the latter is all in use.
	InUse events.Resources
	// IdleFor is how long the node has run nothing. Drivers that came and went elsewhere do not count.
	IdleFor time.Duration
	// Door says whether tidelog has closed it. Its Total stays what it has when open, and InUse is what work takes.
	Door events.Door
	// DrainDeadlineMS is that of a node which is draining, as Unix time in milliseconds, or 0 if it has none.
	DrainDeadlineMS int64
}
