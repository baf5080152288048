package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// A Promise is something that the daemon must keep to. Its text begins each failure that breaks it.
type Promise string

// The promises, which the package comment explains.
const (
	workIsSafe       Promise = "unsafe action"
	workRuns         Promise = "starved work"
	clusterRests     Promise = "no fixed point"
	replicasAreWhole Promise = "partial replica"
	nodesReopen      Promise = "left closed"
	callsAreFresh    Promise = "old decision"
	troubleIsFound   Promise = "wrong findings"
	curesWork        Promise = "failed cure"
)

// Promises returns all promises, in order.
func Promises() []Promise {
	return []Promise{
		workIsSafe, workRuns, clusterRests, replicasAreWhole, nodesReopen, callsAreFresh, troubleIsFound, curesWork,
	}
}

// watch is what the world remembers in order to hold the daemon to its promises, in every run.
type watch struct {
	// state is the daemon's, as of its latest step. Expectations read it, and no promise relies on it.
	state *aggregate.State
	// ended has the nodes that removed has counted by reason.
	ended   map[events.NodeID]bool
	removed map[string]int

	orders
	interventions interventions
	config        configHistory
	views         views
	// lastCall is when a call last launched, drained, terminated or updated.
	lastCall time.Duration
	// failed counts the failures by promise, and the others under "".
	failed map[Promise]int
}

func newWatch() watch {
	return watch{
		ended: map[events.NodeID]bool{}, removed: map[string]int{}, failed: map[Promise]int{}, orders: newOrders(),
		interventions: interventions{
			pins: map[events.NodeID]*hold{}, forced: map[events.NodeID]bool{},
			evictable: map[events.NodeID]time.Duration{},
		},
		config: configHistory{replaced: map[string][]time.Duration{}, limits: map[string]*excess{}},
	}
}

// breach records a broken promise. The number of messages is limited for each promise, so that many of one hide no
// other.
func (w *world) breach(promise Promise, format string, args ...any) {
	const enough = 5
	w.watch.failed[promise]++
	if w.watch.failed[promise] <= enough {
		w.result.Failures = append(w.result.Failures, fmt.Sprintf("%s %s", promise, w.stamp(format, args...)))
	}
}

// observe checks that the daemon has a reason for everything, and counts the nodes that have ended.
func (w *world) observe(step dispatch.Step) {
	state := step.State
	w.watch.state = state
	w.tellProgress()
	w.answers.workIsLogged = w.answers.workIsLogged && !slices.ContainsFunc(step.Events, isNews)
	if w.options.unjudged {
		return
	}
	for _, node := range state.Nodes() {
		if node.Verdict.Reasons == 0 && !node.Phase.Leaving() {
			w.fail("%s has no reason to be there", node.Name())
		}
	}
	for _, waiting := range state.Demands() {
		if waiting.Verdict.Reason == "" {
			w.fail("%s has no reason to wait", waiting.Key)
		}
	}
	for _, node := range slices.Backward(state.Ended()) {
		if w.watch.ended[node.ID] {
			break
		}
		w.watch.ended[node.ID] = true
		if node.MergedInto == 0 && state.RoleOf(node) == events.RoleWorker {
			w.watch.removed[string(node.Removal.Reason)]++
			w.result.Codes[removedAs+string(node.Removal.Reason)] = true
		}
	}
}
