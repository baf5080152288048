package aggregate

import (
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// TypeState is what experience has taught about a node type.
type TypeState struct {
	Name string `cbor:"1,keyasint"`
	// Learnt is what the latest node of the type told Ray that it has.
	Learnt  events.Resources `cbor:"2,keyasint,omitempty"`
	Setback Setback          `cbor:"3,keyasint,omitzero"`
	// SubnetTurn counts the moves to the next subnet.
	SubnetTurn int `cbor:"4,keyasint,omitempty"`
	// Advice is how many nodes tidelog would launch, were it allowed to.
	Advice int `cbor:"5,keyasint,omitempty"`
}

// Setback is a node type's current run of failures.
type Setback struct {
	// Failures counts rounds: nodes that were asked for together fail as one.
	Failures int            `cbor:"1,keyasint,omitempty"`
	At       Moment         `cbor:"2,keyasint,omitzero"`
	Problem  events.Problem `cbor:"3,keyasint,omitzero"`
	// Launch is the one that failed last.
	Launch events.UUID `cbor:"4,keyasint,omitzero"`
	// AfterGrant says that instances were paid for and did not join, so only a join ends the run.
	AfterGrant bool `cbor:"5,keyasint,omitempty"`
	// Subnets counts those that had no capacity in this round.
	Subnets int `cbor:"6,keyasint,omitempty"`
}

// Types returns the types that something is known about, sorted by name.
func (s *State) Types() []*TypeState { return s.is.Kinds }

// Type returns what is known about a type, which may be nothing.
func (s *State) Type(name string) TypeState {
	if at, found := s.findType(name); found {
		return *s.is.Kinds[at]
	}
	return TypeState{Name: name}
}

func (s *State) findType(name string) (int, bool) {
	return slices.BinarySearchFunc(s.is.Kinds, name, func(t *TypeState, name string) int { return strings.Compare(t.Name, name) })
}

func (s *State) typeState(name string) *TypeState {
	at, found := s.findType(name)
	if !found {
		s.is.Kinds = slices.Insert(s.is.Kinds, at, &TypeState{Name: name})
	}
	return s.is.Kinds[at]
}

func (s *State) refused(launch *Launch) {
	state := s.typeState(launch.Command.Type)
	if nodeType := s.is.Settings.Type(state.Name); nodeType != nil && len(nodeType.Subnets) > 1 && launch.Problem.Class == events.ProblemCapacity {
		if launch.Command.Subnet != nodeType.Subnets[uint(state.SubnetTurn)%uint(len(nodeType.Subnets))] {
			return
		}
		state.SubnetTurn++
		if state.Setback.Subnets++; state.Setback.Subnets < len(nodeType.Subnets) {
			return
		}
	}
	s.setBack(state, launch.Began, launch.Command.ID, launch.Problem)
}

func (s *State) failedToStart(node *Node, reason events.RemovalReason) {
	problem := node.Instance.Problem
	if launch := s.Launch(node.Launch); launch != nil && node.Instance.ID == "" {
		problem = launch.Problem
	}
	switch {
	case node.Update.Error != "":
		problem = events.Problem{Class: events.ProblemConfig, Code: string(reason), Message: node.Update.Error}
	case problem == events.Problem{}:
		problem = events.Problem{Class: events.ProblemUnknown, Code: string(reason), Message: node.Name() + " got no further than " + node.Phase.String()}
		if node.Update.InFlight && node.Update.Step != "" {
			problem.Message += ", in step " + node.Update.Step
		}
	}
	state := s.typeState(node.Type)
	s.setBack(state, node.Created, node.Launch, problem)
	state.Setback.AfterGrant = true
}

func (s *State) setBack(state *TypeState, askedAt Moment, launch events.UUID, problem events.Problem) {
	setback := &state.Setback
	setback.Problem, setback.Subnets = problem, 0
	if setback.Failures == 0 || askedAt.Seq > setback.At.Seq {
		setback.Failures++
	}
	setback.At, setback.Launch = s.is.At, launch
}

func (s *State) granted(launch *Launch) {
	if setback := &s.typeState(launch.Command.Type).Setback; !setback.AfterGrant && launch.Began.Seq >= setback.At.Seq {
		*setback = Setback{}
	}
}

// started ends a run of failures to join. A node that was granted earlier says nothing about a later refusal.
func (s *State) started(node *Node) {
	if at, found := s.findType(node.Type); found && !node.Launch.IsZero() {
		if setback := &s.is.Kinds[at].Setback; setback.AfterGrant || node.Created.Seq > setback.At.Seq {
			*setback = Setback{Subnets: setback.Subnets}
		}
	}
}

// freed ends a back-off for want of capacity or quota, as a node of the type has just given some back.
func (s *State) freed(name string) {
	if at, found := s.findType(name); found {
		setback := &s.is.Kinds[at].Setback
		if class := setback.Problem.Class; !setback.AfterGrant && (class == events.ProblemCapacity || class == events.ProblemQuota) {
			*setback = Setback{}
		}
	}
}
