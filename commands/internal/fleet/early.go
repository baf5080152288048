package fleet

import (
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// markEarly finds the raylets that have probably joined before the answer to their launch: as many as their type has
// open requests, of those that came after the oldest.
func (f *Fleet) markEarly() {
	if len(f.State.Launches()) == 0 {
		return
	}
	open, oldest := map[string]int{}, map[string]events.Seq{}
	for _, unit := range f.Attention {
		for _, host := range unit.Hosts {
			if host.Phase != aggregate.Requested {
				continue
			}
			if open[host.Type] == 0 {
				oldest[host.Type] = host.Created.Seq
			}
			open[host.Type]++
		}
	}
	for i := range f.Others {
		host := &f.Others[i]
		if host.Instance.ID == "" && !host.Life.Head && open[host.Type] > 0 && host.Created.Seq > oldest[host.Type] {
			host.Early = true
			open[host.Type]--
		}
	}
}
