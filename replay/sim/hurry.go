package sim

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

const (
	// shortestLeap is the least quiet time that is worth the two decisions that a leap costs.
	shortestLeap = 12 * time.Second
	// runUp is how long before the next change a leap ends at the latest, which is time enough to read all views.
	runUp = time.Second
)

// hurry is what a run with [Options.Hurry] remembers in order to tell that the daemon has seen every change.
type hurry struct {
	// workRead is when the latest read of the holders began.
	workRead time.Duration
	// refused is the latest step after which a leap was refused, as the daemon had something to do.
	refused events.Seq
}

// mayHurry reports whether one daemon lasts for the whole story. Another would start from a log that has holes.
func (s *Scenario) mayHurry() bool {
	endsDaemon := func(c entry) bool {
		return c.Fault != nil && slices.Contains([]string{daemonCrashes, daemonStops, crashesOnAppend}, c.Fault.Kind)
	}
	return s.ending == withStory && !slices.ContainsFunc(s.story, endsDaemon)
}

// leap moves the clock over the polls that cannot show a change, and reports whether it has. It stops short of the
// world's next change and of the daemon's next deadline, at a moment at which Ray would have been polled anyway. So Ray
// is read at the same moments as without leaps, but a listing or a read of the holders can come some seconds sooner or
// later.
func (w *world) leap() bool {
	state, horizon := w.watch.state, w.nextChange()
	if state == nil || horizon-w.clock.now < shortestLeap || !w.allIsSeen() || state.Now().Seq == w.hurry.refused {
		return false
	}
	ray, provider := state.Cluster().Ray.SeenAt, state.Cluster().Provider.SeenAt
	w.extendViews(horizon, horizon)
	next := commands.Decide(state)
	if next.Wake != 0 {
		horizon = min(horizon, next.Wake)
	}
	if len(next.Events) > 0 || next.Settling || next.Missing || horizon-w.clock.now < shortestLeap {
		w.extendViews(ray, provider)
		w.hurry.refused = state.Now().Seq
		return false
	}
	polled, interval := w.watch.views.ray.began, w.scenario.rayInterval
	w.clock.now = polled + (horizon-runUp-polled)/interval*interval
	w.extendViews(w.clock.now, w.clock.now)
	// The loop holds a listing from before the leap, which it would log beside the first new view of Ray.
	w.clock.deafUntil = w.clock.now + 2*callTime
	return true
}

// extendViews tells the daemon's state that its views hold at some log times, which here are those of the clock.
// Deadlines count only time with fresh views, so they would otherwise stand still during a leap.
func (w *world) extendViews(ray, provider time.Duration) {
	state := w.watch.state
	state.Apply(&events.ViewSeen{View: events.ViewRay, Age: state.Now().Time - ray})
	state.Apply(&events.ViewSeen{View: events.ViewProvider, Age: state.Now().Time - provider})
}

// nextChange returns the time of the next appointment or of the next end of a job. A call in flight always has an
// appointment.
func (w *world) nextChange() time.Duration {
	if len(w.clock.agenda) == 0 {
		return w.clock.now
	}
	next := w.clock.agenda[0].at
	for i := 0; i < len(w.ray.jobs) && next-w.clock.now >= shortestLeap; i++ {
		if run := w.ray.jobs[i].run; run.ending && run.ends > w.hurry.workRead {
			next = min(next, run.ends)
		}
	}
	return next
}

// allIsSeen reports whether each view has been read since the world last changed, and no fault could spoil the next.
func (w *world) allIsSeen() bool {
	views, changed := w.watch.views, max(w.changedAt, w.clock.happened)
	inForce := func(f *fault) bool { return f.For <= 0 || w.clock.now < f.until }
	return views.ray.good && views.listing.good && !views.wrong && w.watch.state.Fresh() &&
		min(views.ray.began, views.listing.began, w.hurry.workRead-ownedListedAfter) > changed &&
		!slices.ContainsFunc(w.faults, inForce)
}
