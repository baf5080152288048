package events

import (
	"slices"
	"strings"
)

// HostsPerWorker returns how many hosts count as one in the written limits and price: those of a slice, or else 1.
// The type may be nil.
func (t *NodeType) HostsPerWorker() int {
	if t == nil || !t.Slice {
		return 1
	}
	return max(1, t.Hosts)
}

// Workers returns a number of hosts as a config counts it, where a part of a slice is a whole one. The type may be nil.
func (t *NodeType) Workers(hosts int) int {
	if hosts >= Unlimited {
		return hosts
	}
	return (hosts + t.HostsPerWorker() - 1) / t.HostsPerWorker()
}

// HostsIn is the reverse of [NodeType.Workers].
func (t *NodeType) HostsIn(workers int) int { return min(Unlimited, workers*t.HostsPerWorker()) }

// HasSlices reports whether any type is a slice of several hosts.
func (p *Policy) HasSlices() bool {
	return slices.ContainsFunc(p.Types, func(t NodeType) bool { return t.HostsPerWorker() > 1 })
}

// perHost returns a written policy with each type's limits in hosts, and its price for one host.
// The cluster's MaxWorkers goes on counting a slice as one.
func (p *Policy) perHost() Policy {
	changed := *p
	changed.Types = slices.Clone(p.Types)
	for i := range changed.Types {
		t := &changed.Types[i]
		t.MinWorkers, t.MaxWorkers = t.HostsIn(t.MinWorkers), t.HostsIn(t.MaxWorkers)
		if t.PricePerHour > 0 {
			// Rounding down lets a cost cap of exactly so many slices have them all.
			t.PricePerHour = max(1, t.PricePerHour/Amount(t.HostsPerWorker()))
		}
	}
	return changed
}

// InForce returns what decisions read of a written policy: with some of its schedules applied, with looked-up prices,
// and with each type's limits and price in hosts.
func (p *Policy) InForce(active []int, prices []Price) Policy {
	scheduled := p.During(active)
	priced := scheduled.WithPrices(prices)
	return priced.perHost()
}

// IsSliceHead reports whether a resource is one that only the first host of a slice has, such as TPU-v4-16-head.
func IsSliceHead(resource string) bool {
	return strings.HasPrefix(resource, "TPU-") && strings.HasSuffix(resource, "-head")
}

// WithoutSliceHead returns what the other hosts of a slice have, given the resources of the first.
func (r Resources) WithoutSliceHead() Resources {
	return slices.DeleteFunc(slices.Clone(r), func(each Resource) bool { return IsSliceHead(each.Name) })
}

// LeadsSlice reports whether the instance is the first of a slice's several hosts, which bears the slice's name.
func (i *Instance) LeadsSlice() bool { return i.Replica != "" && i.Replica == i.ID }
