package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

const (
	// margin covers the short waits of the rules: settling, a fit that expires, a drain or a call that is retried.
	margin = 5 * time.Minute
	// shortestDistrust is the shortest time for which a type that failed ranks behind the others.
	shortestDistrust = 5 * time.Minute
	// droppedGroupWaits covers two back-offs of a placement group that got only some of its nodes, and gave them up.
	droppedGroupWaits = (10 + 20) * time.Minute
)

// lastingFault returns the permanent fault of a type, or nil. A fault in one subnet does not count, as the type can use
// another.
func (w *world) lastingFault(nodeType string) *fault {
	for _, f := range w.faults {
		if f.lasts && f.Type == nodeType && f.Subnet == "" {
			return f
		}
	}
	return nil
}

// disappoints reports whether a launch of a type may fail to give what the daemon expects of it.
func (w *world) disappoints(t events.NodeType) bool {
	kind := w.scenario.kinds[t.Name]
	differs := !slices.Equal(kind.resources, t.Resources) || !maps.Equal(kind.labels, t.Labels)
	fails := w.cloud.stock[t.Name] != nil || w.lastingFault(t.Name) != nil
	return differs || fails || slices.ContainsFunc(w.ray.jobs, (*job).misleads)
}

// misleads reports whether the job needs more than the demand that Ray shows for it.
func (j *job) misleads() bool {
	return j.waiting > 0 && !j.isNeverDemand() && (j.HideSelector || j.owner != nil)
}

func (w *world) disappointing() (types []events.NodeType) {
	for _, t := range w.policy.Types {
		if w.disappoints(t) {
			types = append(types, t)
		}
	}
	return types
}

func (w *world) startTimeout(nodeType string) time.Duration {
	return *cmp.Or(w.policy.Type(nodeType).StartTimeout, &w.policy.StartTimeout)
}

// longestStart is how long a healthy node can take to join, behind all others in the updaters' queue.
func (w *world) longestStart() time.Duration {
	var boot, setup time.Duration
	for _, kind := range w.scenario.kinds {
		boot, setup = max(boot, kind.boot), max(setup, kind.setup+5*time.Second)
	}
	if !w.policy.Updaters {
		return boot
	}
	return boot + setup*time.Duration(1+w.policy.MaxWorkers/w.policy.MaxConcurrentUpdates)
}

// longestClearing is how long it can take to get rid of lost nodes, at the least that the removal budget allows.
func (w *world) longestClearing() time.Duration {
	return 2*w.policy.HeartbeatTimeout + time.Duration(w.policy.MaxWorkers)*time.Minute
}

// patience is how long the daemon may take to get a node of a healthy type that is wanted.
func (w *world) patience() time.Duration {
	stuck := w.longestStartTimeout()
	// A passing fault may have left a node that never joins, and its type then backs off.
	backoff := max(w.policy.BackoffMax, shortestDistrust, w.scenario.length()+stuck)
	total := margin + w.longestClearing() + stuck + backoff + w.longestStart()
	for _, t := range w.disappointing() {
		young := w.longestStart() + 2*w.policy.HeartbeatTimeout + time.Minute
		if f := w.lastingFault(t.Name); f != nil && (f.Kind == diesAfterJoining || f.Kind == preemptedAfterJoining) {
			young += time.Duration(f.By)
		}
		total += max(w.startTimeout(t.Name), 2*young)
	}
	return total
}
