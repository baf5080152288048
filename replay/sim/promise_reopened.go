package sim

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// checkReopened runs in the epilogue, where calls and views no longer fail.
func (w *world) checkReopened() {
	earlier := w.epilogue.closedSince
	w.epilogue.closedSince = map[*life]time.Duration{}
	for _, l := range w.ray.closed() {
		why := w.whyOpen(l)
		if why == "" || w.loop == nil || l.draining {
			continue
		}
		since, known := earlier[l]
		if !known {
			since = w.clock.now
		}
		if lasted := w.clock.now - since; lasted > margin {
			w.breach(nodesReopen, "%s has been closed for %s while %s", l.machine.ID, lasted, why)
			since = w.clock.now
		}
		w.epilogue.closedSince[l] = since
	}
}

// whyOpen returns the reason for which a closed node must be reopened, or "".
func (w *world) whyOpen(l *life) string {
	node := l.machine.node()
	if held := w.watch.interventions.holding(node, w.clock.now); held != "" {
		return held
	}
	if !w.policy.Consolidate && !w.dismissedWithin(l.machine) {
		return "consolidate was off"
	}
	if w.watch.latest[orderKey{closeCall, node}].reason != events.RemovedConsolidated {
		return ""
	}
	opened := *l
	opened.withheld = 0
	fits := func(j *job) bool {
		return j.waiting > 0 && !j.misleads() && !j.isGroup() && j.stuckOn == nil && j.room(&opened) > j.room(l)
	}
	if slices.ContainsFunc(w.ray.jobs, fits) {
		return "work that it could hold was waiting"
	}
	return ""
}

// checkOrderlyStop is called when a daemon has ended. If it could reach its Ray, it must have tried to reopen every
// closed node.
func (w *world) checkOrderlyStop() {
	views := w.watch.views
	if w.crashed || !views.ray.good || views.wrong || w.strikes(rival, "") != nil {
		return
	}
	for _, l := range w.ray.closed() {
		if !l.reopenFailed {
			w.breach(nodesReopen, "%s is closed after an orderly stop", l.machine.ID)
		}
	}
}
