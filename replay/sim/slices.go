package sim

import (
	"fmt"
	"path"
	"slices"

	"github.com/tidelog/tidelog/events"
)

// joinSlice names a machine as a host of a TPU slice, whose first host was the numbered machine.
func (c *cloud) joinSlice(m *machine, first, host int) {
	delete(c.byID, m.ID)
	m.slice = fmt.Sprintf("nodes/tpu-%d", first)
	m.ID = m.slice
	if host > 0 {
		m.ID += fmt.Sprint("/host-", host)
	}
	if c.hosts(m.Type) > 1 {
		m.Replica = m.slice
	}
	c.byID[m.ID], c.hostsOf[m.slice] = m, append(c.hostsOf[m.slice], m)
}

// follows reports whether the machine is a host of a slice other than the first.
func (m *machine) follows() bool { return m.slice != "" && m.slice != m.ID }

// restOfSlice returns the other living hosts of a machine's slice.
func (c *cloud) restOfSlice(m *machine) []*machine {
	hosts := slices.Clone(c.hostsOf[m.slice])
	return slices.DeleteFunc(hosts, func(host *machine) bool { return host == m || host.gone() })
}

// listed returns the machine as a provider shows it. A slice has no addresses while it is being created.
func (m *machine) listed() events.Instance {
	instance := m.Instance
	if m.slice != "" && m.State == events.InstancePending {
		instance.IP = ""
	}
	return instance
}

// showSlice makes a raylet one of a slice's: all have the slice's name, and only the first its head resource.
func (m *machine) showSlice() {
	m.life.Total = m.life.Total.With(path.Base(m.slice), events.One)
	if m.follows() {
		m.life.Total = m.life.Total.WithoutSliceHead()
	}
	if m.life.InstanceID != "" {
		m.life.InstanceID = m.slice
	}
}
