package launch

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// The waits before a launch with no outcome is repeated.
const firstRetry, longestRetry = time.Second, time.Minute

// settleLaunches deals with the launches whose call was throttled or got no answer. A listing may lag, so it cannot
// show that such a call had no effect. The call is repeated with the same token or, if its nodes are no longer wanted,
// abandoned after a wait.
func (l *launcher) settleLaunches() {
	f := l.Fleet
	for _, launch := range f.State.Launches() {
		if launch.InFlight || f.Doubt != 0 {
			continue
		}
		id := launch.Command.ID
		switch {
		case l.repeatable(launch):
			retry := launch.LastCall.Time + fleet.Backoff(launch.Failures, firstRetry, longestRetry, id)
			if l.stopped == "" && (launch.Failures == 0 || f.Reached(retry)) {
				l.Commands = append(l.Commands, &events.RepeatLaunch{Launch: id})
			}
		case !launch.Uncertain || f.Overdue(launch.LastCall, 2*f.Policy.VanishTimeout):
			l.Commands = append(l.Commands, &events.AbandonLaunch{Launch: id})
		}
	}
}

// repeatable reports whether the same call can be made, and all of its nodes are still wanted.
func (l *launcher) repeatable(launch *aggregate.Launch) bool {
	t := l.Fleet.Policy.Type(launch.Command.Type)
	cancelled := func(unit *fleet.Unit) bool {
		asked := func(h fleet.Host) bool { return h.Launch == launch.Command.ID && h.Instance.ID == "" }
		return (l.Going[unit.Index] || unit.Standing >= fleet.Broken) && unit.Any(asked)
	}
	return t != nil && t.LaunchHash == launch.LaunchHash && !slices.ContainsFunc(l.Fleet.Attention, cancelled)
}
