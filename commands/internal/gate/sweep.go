package gate

import (
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

const (
	largestSweep = 100
	// The waits before a worker that is still listed after a sweep is swept again.
	firstSweepRetry, longestSweepRetry = time.Minute, time.Hour
)

// Sweep terminates the stopped workers that can never be reused.
func Sweep(f *fleet.Fleet) []events.Event {
	cluster := f.State.Cluster()
	// An edit that does not load may be the one that would have made them reusable again.
	held := f.Doubt != 0 || f.RemovalsPaused || cluster.ConfigError != ""
	if held || cluster.Sweeping {
		return nil
	}
	var untried, again []events.StoppedWorker
	for _, each := range f.State.Stopped() {
		worker := each.Worker
		worker.Condition = events.Condition{}
		switch {
		case !sweepIsDue(f, each):
		case each.Sweeps == 0:
			untried = append(untried, worker)
		default:
			again = append(again, worker)
		}
	}
	switch {
	case len(untried)+len(again) == 0:
		return nil
	case !f.Overdue(cluster.Started, f.Policy.VanishTimeout):
		// Listings may still show as stopped a worker that the previous daemon has started.
		return nil
	case cluster.Provider.SeenAt <= cluster.Configured.Time:
		// The prospects are those under the config before this one.
		f.NeedsListing = true
		return nil
	case len(untried) > 0:
		return []events.Event{&events.Sweep{Workers: untried[:min(len(untried), largestSweep)]}}
	}
	// A sweep reports only one problem, so retries go one worker at a time, to give each its own.
	return []events.Event{&events.Sweep{Workers: again[:1]}}
}

// SweepDue returns the log time from which a stopped worker is swept, unless something holds all sweeps back.
// It is zero for a worker that stays.
func SweepDue(f *fleet.Fleet, stopped *aggregate.Stopped) time.Duration {
	if !toBeSwept(f, stopped) {
		return 0
	}
	return max(f.Now.Time, f.Deadline(graceStart(f, stopped), f.Policy.SweepGrace()), nextSweep(stopped))
}

func sweepIsDue(f *fleet.Fleet, stopped *aggregate.Stopped) bool {
	return toBeSwept(f, stopped) && f.Overdue(graceStart(f, stopped), f.Policy.SweepGrace()) &&
		(stopped.Sweeps == 0 || f.Reached(nextSweep(stopped)))
}

func toBeSwept(f *fleet.Fleet, stopped *aggregate.Stopped) bool {
	node := f.State.NodeOfInstance(stopped.Worker.Instance)
	return stopped.Worker.Prospect.Useless() && (node == nil || node.Phase == aggregate.Terminated)
}

func graceStart(f *fleet.Fleet, stopped *aggregate.Stopped) aggregate.Moment {
	// Another autoscaler may have had a use for it, and may only be restarting.
	if left := f.State.Cluster().RivalLeft; left.Seq > stopped.Since.Seq {
		return left
	}
	return stopped.Since
}

func nextSweep(stopped *aggregate.Stopped) time.Duration {
	if stopped.Sweeps == 0 {
		return 0
	}
	return stopped.Swept.Time + fleet.Doubled(firstSweepRetry, stopped.Sweeps-1, longestSweepRetry)
}
