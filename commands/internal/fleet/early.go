package fleet

import (
	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// markEarly marks the raylets that have probably joined before their launch call returned, so that they are not counted
// twice. Of each type it marks as many as there are open requests, among those that joined after the oldest request.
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
