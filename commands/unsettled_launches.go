package commands

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// The waits before a launch with no outcome is repeated.
const firstLaunchRetry, longestLaunchRetry = time.Second, time.Minute

// settleLaunches deals with the launches whose call was throttled or had no outcome. Absence from a
// listing settles nothing, so one that may have taken effect is repeated identically or waited out.
func (d *decision) settleLaunches() {
	for _, launch := range d.state.Launches() {
		if launch.InFlight || !d.mayAct() {
			continue
		}
		id, ungranted := launch.Command.ID, d.state.Ungranted(launch)
		wanted := 0
		for _, each := range ungranted {
			if !d.nodeOf(each).leaving {
				wanted++
			}
		}
		t := d.typeNamed(launch.Command.Type)
		// A repeat asks for all of the nodes, the cancelled ones too.
		repeatable := t != nil && t.LaunchHash == launch.LaunchHash && wanted == len(ungranted)
		switch {
		case repeatable:
			if d.launchHold == "" && d.retryDue(launch) {
				d.emit(&events.RepeatLaunch{Launch: id})
			}
		case !launch.Uncertain || d.overdue(nil, launch.LastCall, 2*d.policy.VanishTimeout):
			d.emit(&events.AbandonLaunch{Launch: id})
		}
	}
}

func (d *decision) retryDue(launch *aggregate.Launch) bool {
	return launch.Failures == 0 ||
		d.reached(launch.LastCall.Time+Backoff(launch.Failures, firstLaunchRetry, longestLaunchRetry, launch.Command.ID))
}

func (d *decision) nodeOf(living *aggregate.Node) *node {
	at, _ := slices.BinarySearchFunc(d.nodes, living.ID, func(n node, id events.NodeID) int { return int(n.ID) - int(id) })
	return &d.nodes[at]
}
