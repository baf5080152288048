package aggregate

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// TypeState is what the log has shown about a node type.
type TypeState struct {
	Name string `cbor:"1,keyasint"`
	// Learnt is what the latest node of the type told Ray that it has.
	Learnt  events.Resources `cbor:"2,keyasint,omitempty"`
	Setback Setback          `cbor:"3,keyasint,omitzero"`
	// SubnetTurn counts the moves to the next subnet under policy version 1.
	SubnetTurn int `cbor:"4,keyasint,omitempty"`
	// Advice is how many nodes tidelog would launch, were it allowed to.
	Advice int `cbor:"5,keyasint,omitempty"`
	// Shown is what some of its nodes have told Ray, oldest first. For a pool it is one entry for each host.
	Shown []Showing `cbor:"6,keyasint,omitempty"`
	// Edited is when the config last changed what its nodes will show.
	Edited Moment `cbor:"7,keyasint,omitzero"`
	// HostSetback is the run of refusals of launches that asked for particular hosts.
	HostSetback Setback    `cbor:"8,keyasint,omitzero"`
	ShortLives  ShortLives `cbor:"9,keyasint,omitzero"`
	// Subnets has those in which something has gone wrong, if the type has a choice.
	Subnets   []SubnetTrouble `cbor:"10,keyasint,omitempty"`
	Narrowing Narrowing       `cbor:"11,keyasint,omitzero"`
}

// Types returns the types that something is known about, sorted by name.
func (s *State) Types() []*TypeState { return s.is.Types }

// Type returns what is known about a type, which may be nothing.
func (s *State) Type(name string) TypeState {
	if at, found := s.findType(name); found {
		return *s.is.Types[at]
	}
	return TypeState{Name: name}
}

func (s *State) findType(name string) (int, bool) {
	byName := func(t *TypeState, name string) int { return strings.Compare(t.Name, name) }
	return slices.BinarySearchFunc(s.is.Types, name, byName)
}

func (s *State) typeState(name string) *TypeState {
	at, found := s.findType(name)
	if !found {
		s.is.Types = slices.Insert(s.is.Types, at, &TypeState{Name: name})
	}
	return s.is.Types[at]
}

// typeEdited forgets what an edit may have made untrue. The edit may have fixed a fault, so the type is tried again at
// once.
func (s *State) typeEdited(earlier *events.Policy, before, after *events.NodeType) {
	now := s.Written()
	recipe := before.LaunchHash != after.LaunchHash || before.SetupHash != after.SetupHash
	promise := !slices.Equal(before.Resources, after.Resources) || !maps.Equal(before.Labels, after.Labels)
	circumstances := earlier.RecipeHash != now.RecipeHash ||
		earlier.StartTimeoutOf(before) != now.StartTimeoutOf(after) || earlier.BlockedTimeout != now.BlockedTimeout ||
		!slices.Equal(before.Subnets, after.Subnets) || !slices.Equal(before.Pool, after.Pool)
	at, known := s.findType(after.Name)
	if known && (recipe || (!s.firstPolicy && (promise || circumstances))) {
		state := s.is.Types[at]
		state.Setback, state.HostSetback, state.ShortLives = Setback{}, Setback{}, ShortLives{}
		state.Subnets, state.Narrowing = nil, Narrowing{}
		s.forgive(after.Name, Lacked, Ignored, Dropped)
	}
	if known && before.LaunchHash != after.LaunchHash {
		s.is.Types[at].Learnt = nil
	}
	if known && (recipe || promise) {
		s.is.Types[at].Shown, s.is.Types[at].Edited = nil, s.is.Now
	}
}
