// Package aggregate folds a log's events into the state of a cluster.
//
// The fold is pure, and refuses nothing: any event folds in any state. It records what happened and
// leaves what to do about it to the commands package. What a [State] hands out is its own memory:
// read it, and neither change it nor keep it past the next event.
package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// MaxNodes is the most nodes, living or lately ended, that a state is meant to hold. A launch adds
// at most one beyond it, so that a crafted count cannot exhaust memory and a reader can still tell.
const MaxNodes = 1 << 17

// endedRetention is how long an ended node is remembered, so that lagging views cannot bring it back.
const endedRetention = 10 * time.Minute

// Moment is a point in a log. The zero Moment means "never".
type Moment struct {
	_   struct{} `cbor:",toarray"`
	Seq events.Seq
	// Time is log time. Fresh is the part of it with fresh views, which deadlines count.
	Time, Fresh time.Duration
	// Gaps is the time that has passed outside log time.
	Gaps   time.Duration
	WallMS int64
}

// IsZero reports whether the moment is "never".
func (m Moment) IsZero() bool { return m.Seq == 0 }

// Wall returns the moment's time for people.
func (m Moment) Wall() time.Time { return time.UnixMilli(m.WallMS) }

// Since returns how much real time lies between an earlier moment and this one, gaps included.
func (m Moment) Since(earlier Moment) time.Duration {
	return m.Time + m.Gaps - earlier.Time - earlier.Gaps
}

// State is a cluster as its log tells it.
type State struct {
	is stored
	// firstPolicy says that the commit being folded is of policy version 1, and must be folded as it was then. For
	// example, that version ended pins and pauses with the head, and a type's failures with any join.
	firstPolicy bool

	byID       map[events.NodeID]*Node
	byInstance map[string]*Node
	byRayID    map[string]*Node
	// newcomers has the nodes that the current step has launched, by the first demand that each is for.
	newcomers map[events.DemandKey][]*Node
}

// stored is what a checkpoint holds. The keys are part of the stored format.
type stored struct {
	Now     Moment        `cbor:"1,keyasint"`
	Epoch   events.UUID   `cbor:"2,keyasint"`
	Policy  events.Policy `cbor:"3,keyasint"`
	Cluster Cluster       `cbor:"4,keyasint"`
	LastID  events.NodeID `cbor:"5,keyasint"`
	// Nodes are sorted by id, Ended by the time of ending, Types by name and Demands by key.
	Nodes     []*Node               `cbor:"6,keyasint,omitempty"`
	Ended     []*Node               `cbor:"7,keyasint,omitempty"`
	Launches  []*Launch             `cbor:"8,keyasint,omitempty"`
	Types     []*TypeState          `cbor:"9,keyasint,omitempty"`
	Demands   []*Waiting            `cbor:"10,keyasint,omitempty"`
	Jobs      []events.Job          `cbor:"11,keyasint,omitempty"`
	JobsSince map[string]events.Seq `cbor:"12,keyasint,omitempty"`
	Stopped   []*Stopped            `cbor:"13,keyasint,omitempty"`
	// Written is the config's policy, if prices, schedules or slices make the one in force differ from it.
	Written  *events.Policy `cbor:"14,keyasint,omitempty"`
	Expiries []Expiry       `cbor:"15,keyasint,omitempty"`
}

// New returns the state before a log's first commit.
func New() *State {
	s := &State{is: stored{Policy: events.DefaultPolicy()}}
	s.reindex()
	return s
}

func (s *State) reindex() {
	s.byID = make(map[events.NodeID]*Node, len(s.is.Nodes))
	s.byInstance = make(map[string]*Node, len(s.is.Nodes))
	s.byRayID = make(map[string]*Node, len(s.is.Nodes))
	for _, node := range slices.Concat(s.is.Ended, s.is.Nodes) {
		s.byID[node.ID] = node
		if node.Instance.ID != "" {
			s.byInstance[node.Instance.ID] = node
		}
		for _, rayID := range node.rayIDs() {
			s.byRayID[rayID] = node
		}
	}
}

// Now returns the moment of the latest step.
func (s *State) Now() Moment { return s.is.Now }

// Epoch returns the epoch of the latest step's writer.
func (s *State) Epoch() events.UUID { return s.is.Epoch }

// Cluster returns what is known of the cluster as a whole.
func (s *State) Cluster() *Cluster { return &s.is.Cluster }

// Nodes returns the nodes whose tenure has not ended, oldest first.
func (s *State) Nodes() []*Node { return s.is.Nodes }

// Ended returns the nodes that ended in the last ten minutes, in the order of their ending.
func (s *State) Ended() []*Node { return s.is.Ended }

// Node returns a living or lately ended node, or nil.
func (s *State) Node(id events.NodeID) *Node { return s.byID[id] }

// NodeOfInstance returns the latest tenure of an instance, or nil.
func (s *State) NodeOfInstance(instanceID string) *Node { return s.byInstance[instanceID] }

// NodeOfLife returns the node on which a Ray life runs or ran, or nil.
func (s *State) NodeOfLife(rayID string) *Node { return s.byRayID[rayID] }

// NextNodeID returns the lowest id that no node has had.
func (s *State) NextNodeID() events.NodeID { return s.is.LastID + 1 }

// RoleOf returns a node's part in the cluster. A node that only Ray knows is unmanaged, except in a
// cluster that someone else sizes, where there are no others.
func (s *State) RoleOf(node *Node) events.Role {
	switch {
	case node.Life.Head || node.Instance.Role == events.RoleHead:
		return events.RoleHead
	case node.Instance.Role == events.RoleUnmanaged:
		return events.RoleUnmanaged
	case node.Instance.ID != "" || !node.Launch.IsZero() || s.is.Policy.ReadOnly:
		return events.RoleWorker
	}
	return events.RoleUnmanaged
}

func (s *State) addNode(id events.NodeID) *Node {
	node := &Node{ID: id, Created: s.is.Now}
	s.is.LastID = id
	s.is.Nodes = append(s.is.Nodes, node)
	s.byID[id] = node
	return node
}

// living returns a node that has not ended, or nil.
func (s *State) living(id events.NodeID) *Node {
	if node := s.byID[id]; node != nil && node.Phase != Terminated {
		return node
	}
	return nil
}

// livingOrNew is for the facts that can introduce a node.
func (s *State) livingOrNew(id events.NodeID) *Node {
	if id > s.is.LastID {
		return s.addNode(id)
	}
	return s.living(id)
}

// end closes a node's tenure. A removal that was under way keeps its reason.
func (s *State) end(node *Node, reason events.RemovalReason) {
	if !node.Phase.Leaving() {
		node.Removal = Removal{Reason: reason, Began: s.is.Now}
	}
	if node.Instance.ID != "" && !node.Joined.IsZero() {
		s.freed(node.Type)
	}
	s.leftAfterWork(node)
	node.Phase, node.Ended, node.Alive = Terminated, s.is.Now, false
	node.Update.InFlight, node.Removal.InFlight, node.Recent = false, false, nil
	byID := func(n *Node, id events.NodeID) int { return cmp.Compare(n.ID, id) }
	if at, found := slices.BinarySearchFunc(s.is.Nodes, node.ID, byID); found {
		s.is.Nodes = without(s.is.Nodes, at)
	}
	s.is.Ended = append(s.is.Ended, node)
}

// without deletes an entry by moving the shorter side of the list, so that deleting many from either end is cheap.
func without[T any](list []*T, at int) []*T {
	if at >= len(list)/2 {
		return slices.Delete(list, at, at+1)
	}
	copy(list[1:], list[:at])
	list[0] = nil
	return list[1:]
}

func (s *State) unindex(node *Node) {
	if s.byInstance[node.Instance.ID] == node {
		delete(s.byInstance, node.Instance.ID)
	}
	for _, rayID := range node.rayIDs() {
		if s.byRayID[rayID] == node {
			delete(s.byRayID, rayID)
		}
	}
}

func (s *State) forgetOldNodes() {
	for len(s.is.Ended) > 0 && s.is.Now.Time-s.is.Ended[0].Ended.Time > endedRetention {
		s.unindex(s.is.Ended[0])
		delete(s.byID, s.is.Ended[0].ID)
		s.is.Ended[0] = nil
		s.is.Ended = s.is.Ended[1:]
	}
}
