package fleet

import "github.com/tidelog/tidelog/events"

// Size returns how many hosts the unit counts as against its type's limits. A slice counts as one of its type, also
// while the policy is wrong about its hosts.
func (u *Unit) Size() int {
	if u.Slice && u.Type != nil {
		return max(1, u.Type.Hosts)
	}
	return len(u.Hosts)
}

// Leads reports whether a host is the first of its slice, or is expected to become that.
func (u *Unit) Leads(host Host) bool {
	if host.Instance.Replica != "" {
		return host.Instance.LeadsSlice()
	}
	return host.ID == u.Hosts[0].ID
}

func isSlice(unit *Unit) bool {
	if unit.Type != nil {
		return unit.Type.Slice
	}
	return unit.Any(func(h Host) bool { return h.Instance.LeadsSlice() })
}

// holdForStrays marks a slice busy if a raylet with work names it, but matches the address of none of its hosts. The
// raylet may run on any of them, and terminating one ends them all.
func (f *Fleet) holdForStrays(unit *Unit) {
	for _, stray := range f.Others {
		named := func(h Host) bool { return h.Instance.ID != "" && h.Instance.ID == stray.Life.InstanceID }
		if stray.Instance.ID != "" || !stray.Alive || !stray.HasWork() || !unit.Any(named) {
			continue
		}
		for i := range unit.Hosts {
			host := &unit.Hosts[i]
			host.Reasons, host.yields = host.Reasons|events.KeepBusy, false
			host.Standing = max(host.Standing, Serving)
		}
	}
}
