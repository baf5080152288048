package aggregate

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// Policy returns the policy in force: the config's, with the prices that were looked up and the schedules that apply.
// Each type's limits and price count hosts, also where the config counts slices.
func (s *State) Policy() *events.Policy { return &s.is.Policy }

// Written returns the policy as the config has it.
func (s *State) Written() *events.Policy {
	if s.is.Written == nil {
		return &s.is.Policy
	}
	return s.is.Written
}

// Suppose puts a policy in force as if the config had always had it, for a what-if on a copy of the state.
func (s *State) Suppose(written events.Policy) { s.putInForce(written) }

func (s *State) configChanged(policy events.Policy) {
	earlier, cluster := *s.Written(), &s.is.Cluster
	cluster.Configured, cluster.ConfigError, cluster.Schedules = s.is.Now, "", nil
	cluster.Prices = slices.DeleteFunc(slices.Clone(cluster.Prices), func(price events.Price) bool {
		return policy.Type(price.Type) == nil
	})
	s.putInForce(policy)
	for i := range policy.Types {
		if before := earlier.Type(policy.Types[i].Name); before != nil {
			s.typeEdited(&earlier, before, &policy.Types[i])
		}
	}
	s.forgiveIfRaised(&earlier, &policy)
	for _, node := range s.is.Nodes {
		if policy.OnlyRehashes(&earlier, node.Type) && node.LaunchHash == earlier.Type(node.Type).LaunchHash {
			node.LaunchHash = policy.Type(node.Type).LaunchHash
		}
		s.markOutdated(node)
	}
}

func (s *State) schedulesTurned(active []int) {
	earlier := s.is.Policy
	s.is.Cluster.Schedules = active
	s.putInForce(*s.Written())
	s.forgiveIfRaised(&earlier, &s.is.Policy)
}

// forgiveIfRaised lets groups try a type again once its limit has risen. The old limit may be why a group could not
// get all of its nodes.
func (s *State) forgiveIfRaised(earlier, now *events.Policy) {
	for i := range now.Types {
		before, after := earlier.Type(now.Types[i].Name), &now.Types[i]
		if before != nil && (now.MaxWorkers > earlier.MaxWorkers || after.MaxWorkers > before.MaxWorkers) {
			s.forgive(after.Name, Dropped)
		}
	}
}

func (s *State) pricesSeen(seen *events.PricesSeen) {
	cluster := &s.is.Cluster
	renewed := func(old events.Price) bool {
		return slices.ContainsFunc(seen.Prices, func(price events.Price) bool { return price.Type == old.Type })
	}
	cluster.Prices = append(slices.DeleteFunc(slices.Clone(cluster.Prices), renewed), seen.Prices...)
	cluster.PriceProblem = seen.Problem
	s.putInForce(*s.Written())
}

func (s *State) putInForce(written events.Policy) {
	earlier, cluster := s.is.Policy.Types, &s.is.Cluster
	s.is.Policy, s.is.Written = written, nil
	if len(cluster.Schedules)+len(cluster.Prices) > 0 || written.HasSlices() {
		s.is.Policy, s.is.Written = written.InForce(cluster.Schedules, cluster.Prices), &written
	}
	samePrice := func(a, b events.NodeType) bool {
		return a.Name == b.Name && a.PricePerHour == b.PricePerHour && a.Free == b.Free
	}
	if cluster.Repriced.IsZero() || !slices.EqualFunc(earlier, s.is.Policy.Types, samePrice) {
		cluster.Repriced = s.is.Now
	}
}

func (s *State) markOutdated(node *Node) {
	nodeType := s.is.Policy.Type(node.Type)
	s.mark(&node.Outdated, nodeType == nil || nodeType.LaunchHash != node.LaunchHash)
}
