package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	// A round tries each of a type's subnets once. It is abandoned roundLasts after its latest refusal.
	roundLasts = 10 * time.Minute
	// A subnet in which nodes did not start comes last for a time that doubles. Capacity tends to return by itself,
	// while a missing route or a firewall rule does not.
	firstShunForCapacity, firstShun, longestShun = 10 * time.Minute, time.Hour, 24 * time.Hour
)

// SubnetTrouble is what has gone wrong in one of a type's subnets since it last worked.
type SubnetTrouble struct {
	Subnet string `cbor:"1,keyasint"`
	// Problem is the latest, and came At.
	Problem events.Problem `cbor:"2,keyasint,omitzero"`
	At      Moment         `cbor:"3,keyasint,omitzero"`
	// Refused says that it has refused a launch in the current round.
	Refused bool `cbor:"4,keyasint,omitempty"`
	// Wasted is when a node that was granted there last failed to start, and Shun how long it comes last for that.
	Wasted Moment        `cbor:"5,keyasint,omitzero"`
	Shun   time.Duration `cbor:"6,keyasint,omitempty"`
	// Excused says that this failure did not count against the type.
	Excused bool `cbor:"7,keyasint,omitempty"`
	// A node that joins there clears this trouble if it was asked for at ClearedBy or later.
	ClearedBy events.Seq `cbor:"8,keyasint,omitempty"`
}

// Shunned reports whether the subnet is tried only after the others.
func (t SubnetTrouble) Shunned(now Moment) bool { return t.Shun > 0 && now.Time < t.Wasted.Time+t.Shun }

// Trouble returns what is known against one of the type's subnets, which may be nothing.
func (t *TypeState) Trouble(subnet string) SubnetTrouble {
	if at := t.findTrouble(subnet); at >= 0 {
		return t.Subnets[at]
	}
	return SubnetTrouble{Subnet: subnet}
}

// InRound reports whether a round of the subnets is under way, so that those which have refused are passed over.
func (t *TypeState) InRound(now Moment) bool {
	recent := func(each SubnetTrouble) bool { return each.Refused && now.Time-each.At.Time < roundLasts }
	return slices.ContainsFunc(t.Subnets, recent)
}

func (t *TypeState) findTrouble(subnet string) int {
	return slices.IndexFunc(t.Subnets, func(each SubnetTrouble) bool { return each.Subnet == subnet })
}

func (t *TypeState) noteTrouble(subnet string, now Moment, problem events.Problem) *SubnetTrouble {
	at := t.findTrouble(subnet)
	if at < 0 {
		at, t.Subnets = len(t.Subnets), append(t.Subnets, SubnetTrouble{Subnet: subnet})
	}
	trouble := &t.Subnets[at]
	trouble.At, trouble.Problem, trouble.ClearedBy = now, problem, now.Seq
	return trouble
}

// endRound forgets which subnets had refused by a moment.
func (t *TypeState) endRound(by Moment) {
	for i := range t.Subnets {
		if trouble := &t.Subnets[i]; trouble.At.Seq <= by.Seq {
			trouble.Refused = false
		}
	}
}

// choiceOf returns a type's subnets, if it has several and this is one of them.
func (s *State) choiceOf(nodeType, subnet string) []string {
	if t := s.is.Policy.Type(nodeType); t != nil && len(t.Subnets) > 1 && slices.Contains(t.Subnets, subnet) {
		return t.Subnets
	}
	return nil
}

// refusedInSubnet reports whether a refusal completes a round, and returns the problem that stands for the round.
func (s *State) refusedInSubnet(state *TypeState, launch *Launch) (_ events.Problem, complete bool) {
	subnets := s.choiceOf(state.Name, launch.Command.Subnet)
	switch {
	case subnets == nil:
		return launch.Problem, true
	case s.firstPolicy:
		return launch.Problem, state.turnSubnet(subnets, launch)
	case launch.Began.Seq < max(state.Setback.At.Seq, state.Narrowing.At.Seq):
		// This call was already in flight when the last round ended.
		return launch.Problem, false
	case !state.InRound(s.is.Now):
		state.endRound(s.is.Now)
	}
	state.noteTrouble(launch.Command.Subnet, s.is.Now, launch.Problem).Refused = true
	problem := launch.Problem
	for _, subnet := range subnets {
		trouble := state.Trouble(subnet)
		if !trouble.Refused {
			return problem, false
		}
		if refusalRank(trouble.Problem) > refusalRank(problem) {
			problem = trouble.Problem
		}
	}
	state.endRound(s.is.Now)
	return problem, true
}

// refusalRank ranks the refusals of a round, to pick the one that is reported. A subnet that only lacks capacity shows
// that the type itself can work.
func refusalRank(problem events.Problem) int {
	switch {
	case problem.TooMany:
		return 2
	case isShortage(problem.Class):
		return 1
	}
	return 0
}

// turnSubnet is how a round goes in a commit of policy version 1.
func (t *TypeState) turnSubnet(subnets []string, launch *Launch) (complete bool) {
	if launch.Problem.Class != events.ProblemCapacity {
		return true
	}
	if launch.Command.Subnet != subnets[uint(t.SubnetTurn)%uint(len(subnets))] {
		return false
	}
	t.SubnetTurn++
	t.Setback.Subnets++
	return t.Setback.Subnets >= len(subnets)
}

// grantedInSubnet sends the next launch back to the first subnet, as traffic between zones is billed.
func (t *TypeState) grantedInSubnet(launch *Launch) {
	t.endRound(launch.Began)
	t.Subnets = slices.DeleteFunc(t.Subnets, func(each SubnetTrouble) bool {
		return each.Subnet == launch.Command.Subnet && each.Shun == 0 && !each.Refused
	})
}

// failedInSubnet notes a node that was granted and did not start, and reports whether its type is excused from a
// back-off. It is if the provider ended the instance for lack of capacity, and another subnet may do better. A subnet
// that is already shunned gives no excuse, so a type that starts nowhere backs off.
func (s *State) failedInSubnet(node *Node, problem events.Problem) (excused bool) {
	subnets := s.choiceOf(node.Type, node.Subnet)
	if subnets == nil || node.Instance.ID == "" {
		return false
	}
	state, now := s.typeState(node.Type), s.is.Now
	takenBack := node.Instance.State == events.InstanceGone && problem.Class == events.ProblemCapacity
	if earlier := state.Trouble(node.Subnet); node.Created.Seq < earlier.Wasted.Seq {
		return earlier.Excused && takenBack
	}
	joinedBeside := func(other *Node) bool {
		alike := other.Type == node.Type && other.Subnet == node.Subnet
		return alike && other.Created.Seq >= node.Created.Seq && !other.Joined.IsZero()
	}
	if !takenBack && slices.ContainsFunc(s.is.Nodes, joinedBeside) {
		return false
	}
	hopeful := func(subnet string) bool { return subnet != node.Subnet && !state.Trouble(subnet).Shunned(now) }
	excused = takenBack && !state.Trouble(node.Subnet).Shunned(now) && slices.ContainsFunc(subnets, hopeful)
	trouble, first := state.noteTrouble(node.Subnet, now, problem), firstShunForCapacity
	if !takenBack {
		// If another of the same launch joins, the fault was this node's own.
		first, trouble.ClearedBy = firstShun, node.Created.Seq
	}
	trouble.Wasted, trouble.Shun, trouble.Excused = now, min(cmp.Or(2*trouble.Shun, first), longestShun), excused
	return excused
}

// joinedInSubnet clears the subnet of a node that shows it to work.
func (s *State) joinedInSubnet(node *Node) {
	if at, found := s.findType(node.Type); found {
		s.is.Types[at].Subnets = slices.DeleteFunc(s.is.Types[at].Subnets, func(each SubnetTrouble) bool {
			return each.Subnet == node.Subnet && node.Created.Seq >= each.ClearedBy
		})
	}
}
