package aggregate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// showingsKept allows for a type whose nodes land in several zones.
const showingsKept = 8

// Showing is what a node, or all hosts of a replica together, told Ray that it has.
type Showing struct {
	// Of is the instance or the replica.
	Of     string           `cbor:"1,keyasint"`
	Total  events.Resources `cbor:"2,keyasint,omitempty"`
	Labels events.Labels    `cbor:"3,keyasint,omitempty"`
	// Launched says that it was made from the config as it stands. An adopted node may stem from any.
	Launched bool `cbor:"4,keyasint,omitempty"`
	// At is a log time.
	At time.Duration `cbor:"5,keyasint,omitempty"`
}

func (s *State) learn(node *Node) {
	if life, found := s.prediction(node); found {
		s.typeState(node.Type).Learnt = life.Total
		s.noteShowing(node, life)
	}
}

func (s *State) noteShowing(node *Node, life events.Life) {
	nodeType := s.is.Policy.Type(node.Type)
	if nodeType == nil || !node.Outdated.IsZero() || s.RoleOf(node) != events.RoleWorker {
		return
	}
	state, pooled := s.typeState(node.Type), len(nodeType.Pool) > 0
	if node.Created.Seq < state.Edited.Seq && !pooled && !node.Launch.IsZero() {
		return
	}
	showing := Showing{
		Of: node.Name(), Total: life.Total, Labels: life.Labels,
		Launched: !node.Launch.IsZero(), At: s.is.Now.Time,
	}
	if nodeType.Hosts > 1 {
		showing.Of = cmp.Or(node.Instance.Replica, showing.Of)
	}
	if at := slices.IndexFunc(state.Shown, func(other Showing) bool { return other.Of == showing.Of }); at >= 0 {
		if nodeType.Hosts > 1 {
			// Only one host of a TPU slice has the resource that names the slice.
			showing.Total = showing.Total.Max(state.Shown[at].Total)
		}
		state.Shown = slices.Delete(state.Shown, at, at+1)
	}
	state.Shown = append(state.Shown, showing)
	if len(state.Shown) > showingsKept+len(nodeType.Pool) {
		at := leastTelling(state.Shown, nodeType.Pool)
		state.Shown = slices.Delete(state.Shown, at, at+1)
	}
}

// leastTelling picks the showing to forget: the oldest that is of a host outside the pool or, where there is no pool,
// whose labels a later one repeats. It is never one of the last two.
func leastTelling(shown []Showing, pool []string) int {
	for i, each := range shown[:len(shown)-2] {
		repeats := func(later Showing) bool { return maps.Equal(later.Labels, each.Labels) }
		if len(pool) > 0 && !slices.Contains(pool, each.Of) {
			return i
		}
		if len(pool) == 0 && slices.ContainsFunc(shown[i+1:], repeats) {
			return i
		}
	}
	return 0
}
