// Package room counts what the limits leave, in hosts, resources and money. No other stage does.
//
// It keeps three counts. The nodes that are paid for bound launches, those that run or are coming meet the minimums,
// and those that are staying decide what is above a limit.
package room

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// Space is how much may be added: in all, and of each type. It is negative above a limit.
type Space struct {
	// Slots counts a slice as one, and ByType counts its hosts.
	Slots  int
	ByType []int
	// Caps are the limits on money and resources. They bound launches only.
	Caps []Cap

	types []events.NodeType
}

func limits(f *fleet.Fleet) Space {
	space := Space{Slots: f.Policy.MaxWorkers, ByType: make([]int, len(f.Types)), types: f.Types}
	for i, t := range f.Types {
		space.ByType[i] = t.MaxWorkers
	}
	return space
}

// Take returns what is left after some hosts of a type have been added.
func (s Space) Take(typeIndex, hosts int) Space {
	s.ByType, s.Caps = slices.Clone(s.ByType), slices.Clone(s.Caps)
	s.Slots -= s.types[typeIndex].Workers(hosts)
	s.ByType[typeIndex] -= hosts
	for i := range s.Caps {
		s.Caps[i].spend(s.Caps[i].Takes[typeIndex], hosts)
	}
	return s
}

// take counts some of a unit's hosts, or with a negative number gives their places back. Any of a slice's count as all.
func (s *Space) take(unit *fleet.Unit, hosts int) {
	slots := hosts
	if unit.Slice {
		slots = cmp.Compare(hosts, 0)
		hosts = slots * unit.Size()
	}
	s.Slots -= slots
	if unit.TypeIndex != fleet.NoType {
		s.ByType[unit.TypeIndex] -= hosts
	}
}

// Room is the cluster against its limits.
type Room struct {
	// Now is what may be launched at once.
	// A leaving node keeps its place until it is gone, as its drain may be refused.
	Now Space
	// Soon is what may be planned: Now, and the places of the units that are going.
	Soon Space
	// Have counts, by type, the hosts that serve or are coming, and Min how many should.
	Have, Min []int

	f *fleet.Fleet
}

// Count counts a fleet. going says, by unit, which ones are being removed.
func Count(f *fleet.Fleet, going []bool) *Room {
	r := &Room{Now: limits(f), Soon: limits(f), Have: make([]int, len(f.Types)), Min: make([]int, len(f.Types)), f: f}
	for i, t := range f.Types {
		r.Min[i] = t.MinWorkers
	}
	r.Now.Caps = caps(f)
	r.Soon.Caps = slices.Clone(r.Now.Caps)
	for i := range f.Units {
		unit := &f.Units[i]
		hosts := billed(unit)
		r.Now.bill(unit, hosts)
		if !going[i] {
			r.Soon.bill(unit, hosts)
		}
		// An aged unit and its successor count as one until the successor has joined.
		doubles := unit.Standing == fleet.Coming && unit.Predecessor != nil && unit.Predecessor.Aged &&
			!going[unit.Predecessor.Index]
		if !going[i] && unit.Counts() && unit.Type != nil && !doubles {
			r.Have[unit.TypeIndex] += unit.Size()
		}
	}
	// Half of what a state can hold is left for the nodes that turn up unasked.
	free := aggregate.MaxNodes/2 - len(f.State.Nodes()) - len(f.State.Ended())
	r.Now.Slots = min(r.Now.Slots, free)
	for i := range f.Types {
		if f.Types[i].Slice {
			r.Now.ByType[i] = min(r.Now.ByType[i], free)
		}
	}
	return r
}

// billed leaves out the hosts that the cloud has taken back or is about to.
func billed(unit *fleet.Unit) []fleet.Host {
	takenBack := func(h fleet.Host) bool { return h.Instance.Preempted && h.Instance.State == events.InstanceFailed }
	switch {
	case unit.Doomed:
		return nil
	case unit.Standing >= fleet.Broken:
		return slices.DeleteFunc(slices.Clone(unit.Hosts), takenBack)
	}
	return unit.Hosts
}

func (s *Space) bill(unit *fleet.Unit, hosts []fleet.Host) {
	s.take(unit, len(hosts))
	for i := range s.Caps {
		for _, host := range hosts {
			s.Caps[i].spend(s.Caps[i].takenBy(unit, host), 1)
		}
	}
}

// Short returns how many hosts a type lacks of its minimum.
func (r *Room) Short(typeIndex int) int { return max(0, r.Min[typeIndex]-r.Have[typeIndex]) }

// Limit names the limit that leaves a type less room in a space, and returns how many hosts that room is.
func (r *Room) Limit(space Space, typeIndex int) (hosts int, limit events.WaitReason) {
	t := &r.f.Types[typeIndex]
	own, shared := space.ByType[typeIndex], t.HostsIn(space.Slots)
	hosts, limit = max(0, shared), events.WaitMaxWorkers
	if own < shared || (own == shared && t.MaxWorkers < t.HostsIn(r.f.Policy.MaxWorkers)) {
		hosts, limit = max(0, own), events.WaitMaxWorkersPerType
	}
	if tightest := space.Tightest(typeIndex); tightest != nil && tightest.hosts(typeIndex) < hosts {
		return tightest.hosts(typeIndex), tightest.Limit
	}
	return hosts, limit
}

// AboveMinimum returns, by type, how many running hosts there are above min_workers, which may be negative. Units for
// which gone is true are left out.
func AboveMinimum(f *fleet.Fleet, gone func(*fleet.Unit) bool) []int {
	above := make([]int, len(f.Types))
	for i, t := range f.Types {
		above[i] = -t.MinWorkers
	}
	for i := range f.Units {
		if unit := &f.Units[i]; unit.Type != nil && unit.Standing <= fleet.Serving && unit.Counts() && !gone(unit) {
			above[unit.TypeIndex] += unit.Size()
		}
	}
	return above
}

// ForWorkers is false for a head's type that no worker may have.
func ForWorkers(f *fleet.Fleet, t *events.NodeType) bool {
	return t.MaxWorkers > 0 || t.Name != f.Policy.HeadType
}

// HasMinimums reports whether any type has a min_workers.
func HasMinimums(f *fleet.Fleet) bool {
	return slices.ContainsFunc(f.Types, func(t events.NodeType) bool { return t.MinWorkers > 0 })
}
