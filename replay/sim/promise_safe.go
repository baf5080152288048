package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// excessNoticedWithin is how long the daemon may go on counting an instance that has ended.
const excessNoticedWithin = 90 * time.Second

// configHistory is the world's own record of the edits that can start a grace.
type configHistory struct {
	// replaced has the times of the edits to each type's node_config.
	replaced map[string][]time.Duration
	// limits has the max_workers of each type, and the cluster's under "".
	limits map[string]*excess
}

// An excess is the latest stretch of time in which the cloud was above a limit.
type excess struct {
	occurred     bool
	since, until time.Duration
	// lowered is when the limit was last lowered.
	lowered time.Duration
}

// limitOf returns a type's max_workers, or with "" the cluster's.
func limitOf(policy *events.Policy, nodeType string) int {
	if nodeType == "" {
		return policy.MaxWorkers
	}
	return cmp.Or(policy.Type(nodeType), &events.NodeType{}).MaxWorkers
}

func (w *world) excessOf(nodeType string) *excess {
	if w.watch.config.limits[nodeType] == nil {
		w.watch.config.limits[nodeType] = &excess{}
	}
	return w.watch.config.limits[nodeType]
}

func (w *world) noteEdit(earlier *events.Policy) {
	replaced := w.watch.config.replaced
	for _, before := range earlier.Types {
		if after := w.policy.Type(before.Name); after == nil || after.LaunchHash != before.LaunchHash {
			replaced[before.Name] = append(replaced[before.Name], w.clock.now)
		}
	}
	for _, name := range w.limitNames() {
		if limitOf(&w.policy, name) < limitOf(earlier, name) {
			w.excessOf(name).lowered = w.clock.now
		}
	}
	w.noteExcess()
}

func (w *world) limitNames() []string {
	names := []string{""}
	for _, t := range w.policy.Types {
		names = append(names, t.Name)
	}
	return names
}

// noteExcess is called around every change to the number of instances or to a limit.
func (w *world) noteExcess() {
	w.noteExcessOf("", w.policy.MaxWorkers)
	for i := range w.policy.Types {
		w.noteExcessOf(w.policy.Types[i].Name, w.policy.Types[i].MaxWorkers)
	}
}

func (w *world) noteExcessOf(nodeType string, limit int) {
	if w.cloud.billed(nodeType) <= limit {
		return
	}
	e := w.excessOf(nodeType)
	// Launches that were under way count against a limit from when it is lowered.
	if !e.occurred || (e.until < e.lowered && e.lowered-e.until > excessNoticedWithin) {
		e.since = e.lowered
	}
	e.occurred, e.until = true, w.clock.now
}

// graceOver reports whether a grace that was set had run out for a machine at a decision.
func (w *world) graceOver(m *machine, d *decision) bool {
	ranOut := func(grace *time.Duration, since time.Duration) bool {
		return grace != nil && d.at-since >= *grace-time.Millisecond
	}
	for _, edited := range w.watch.config.replaced[m.Type] {
		if edited >= m.ordered && ranOut(d.policy.OutdatedGrace, edited) {
			return true
		}
	}
	if m.Delisted && ranOut(d.policy.OverLimitGrace, m.delisted) {
		return true
	}
	w.noteExcess()
	return slices.ContainsFunc([]*excess{w.excessOf(""), w.excessOf(m.Type)}, func(e *excess) bool {
		return e.occurred && d.at-e.until <= excessNoticedWithin && ranOut(d.policy.OverLimitGrace, e.since)
	})
}

// checkWorkMayEnd is called just before a call ends the raylet of its machine.
func (w *world) checkWorkMayEnd(c call) {
	m := c.machine
	w.checkCureIsSafe(m)
	if !m.alive() || !m.life.hasWork() || (m.Replica != "" && m.life.onlyReserved() && !m.life.owns()) {
		return
	}
	// The daemon cannot know of a raylet that joined after its view began. That does not excuse a drain, which names
	// its raylet.
	unseen := c.verb != drainCall && m.life.born >= c.views.shownUpTo
	forced := slices.ContainsFunc(append(w.cloud.restOfSlice(m), m), w.watch.interventions.isForced)
	if unseen || forced || w.graceOver(m, c.decision) || c.at >= w.evictableFrom(m) {
		return
	}
	var victim *job
	if running := slices.Concat(m.life.tasks, m.life.owned); len(running) > 0 {
		victim = running[0].job
	} else {
		victim = m.life.left[slices.IndexFunc(m.life.left, (*job).lives)]
	}
	w.breach(workIsSafe, "%s had work (%s %q, owned: %t), and the %s for %q ended it",
		m.ID, victim.Kind, victim.Name, len(m.life.tasks) == 0, c.verb, cmp.Or(string(c.reason), "restart"))
}

// checkHolds is for a call that begins a removal or a restart.
func (w *world) checkHolds(c call) {
	m := c.machine
	if c.held == "" || w.watch.interventions.isForced(m) {
		return
	}
	// A replica is removed whole, so the removal of one host began that of all.
	begunBefore := func(host *machine) bool {
		first := w.watch.latest[orderKey{drainCall, host.node()}]
		if first.decision == nil {
			first = w.watch.latest[orderKey{terminateCall, host.node()}]
		}
		return host != m && host.unit() == m.unit() && w.watch.leaving[host.node()] && first.held == ""
	}
	if c.held == byPause && slices.ContainsFunc(w.cloud.machines, begunBefore) {
		return
	}
	w.breach(workIsSafe, "the %s of %s began while %s", c.verb, m.ID, c.held)
}

// counted returns the machines that count towards the limits. One interrupted host takes its whole replica out.
func (c *cloud) counted() []*machine {
	interrupted := map[string]bool{}
	for _, m := range c.machines {
		if m.interrupted() {
			interrupted[m.unit()] = true
		}
	}
	return slices.DeleteFunc(c.living(), func(m *machine) bool { return interrupted[m.unit()] })
}

// checkLimits is called after a grant. A launch that was under way when a limit was lowered may keep to the old one.
func (w *world) checkLimits(nodeType string, d *decision) {
	for _, name := range []string{nodeType, ""} {
		limit := max(limitOf(&d.policy, name), limitOf(&w.policy, name))
		if w.cloud.billed(name) <= limit {
			continue
		}
		if billed := countOf(w.cloud.counted(), name); billed > limit {
			w.breach(workIsSafe, "a launch went above a limit: %d instances of %s, where max_workers is %d",
				billed, cmp.Or(name, "all types"), limit)
			return
		}
	}
}
