package commands

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// settleDemand takes out of the plan the demand that only seems unserved.
//
// Ray's figures for demand and for free capacity come from different moments, so work that was just
// placed can still show as waiting. A shortfall therefore counts only once it has lasted: briefly if
// it stands against the most that each node had free within the settle window, and else for longer
// than the window, which catches the real excess that constant churn hides among the peaks.
func (d *decision) settleDemand() {
	if d.policy.SettleWindow == 0 || !d.fresh {
		return
	}
	var tasks []*work
	for _, each := range d.demands {
		switch {
		case each.works == 0:
		case each.Demand.Kind == events.DemandTasks:
			tasks = append(tasks, &d.works[each.first])
		case each.Demand.Kind == events.DemandGroup:
			d.settleGroup(each)
		}
	}
	if len(tasks) == 0 {
		return
	}
	now, atPeak := d.shortfallsOf(tasks)
	for i, w := range tasks {
		current := aggregate.ShortfallSample{At: d.state.Cluster().Ray.SeenAt, Now: now[i], AtPeak: min(now[i], atPeak[i])}
		if unconfirmed := current.Now - d.confirmed(w.of, current); unconfirmed > 0 && d.onLivingNode(w) {
			w.Count -= unconfirmed
			w.of.settling, d.Settling = true, true
		}
	}
}

// settleGroup holds back launches for a group that Ray may still be placing on the living nodes.
func (d *decision) settleGroup(each *demand) {
	if d.state.Cluster().Ray.SeenAt-each.Since.Time >= d.policy.SettleWindow {
		return
	}
	works := d.worksOf(each)
	for i := range works {
		if d.onLivingNode(&works[i]) {
			each.settling, d.Settling = true, true
			return
		}
	}
}

// shortfallsOf counts the copies of each task that find no room on the living nodes.
func (d *decision) shortfallsOf(tasks []*work) (now, atPeak []int) {
	var problem packing.Problem
	for _, w := range tasks {
		problem.Works = append(problem.Works, w.Work)
	}
	var living []*node
	for _, n := range d.takingWork() {
		if n.Alive {
			living = append(living, n)
			problem.Nodes = append(problem.Nodes, d.asBin(n))
		}
	}
	now = packing.Unplaced(problem)
	peaked := false
	oldest := d.state.Cluster().Ray.SeenAt - d.policy.SettleWindow
	for i, n := range living {
		for _, past := range n.Recent {
			if inUse := problem.Nodes[i].InUse; past.Until > oldest && !past.InUse.Covers(inUse) {
				problem.Nodes[i].InUse, peaked = inUse.Minus(inUse.Minus(past.InUse)), true
			}
		}
	}
	if !peaked || slices.Max(now) == 0 {
		return now, now
	}
	return now, packing.Unplaced(problem)
}

// confirmed logs a demand's shortfall if it changed, and returns the part of it that has lasted.
func (d *decision) confirmed(each *demand, current aggregate.ShortfallSample) int {
	history := each.Shortfalls
	var last aggregate.ShortfallSample
	if len(history) > 0 {
		last = history[len(history)-1]
	}
	if last.Now != current.Now || last.AtPeak != current.AtPeak {
		d.early = append(d.early, &events.Shortfall{Demand: each.Key, Now: current.Now, AtPeak: current.AtPeak})
		history = append(slices.Clip(history), current)
	}
	// With the default window of 1.25 s these are 200 ms and 1.5 s.
	window := d.policy.SettleWindow
	brief, long := min(window, 200*time.Millisecond), window+min(window, 250*time.Millisecond)
	return max(leastSince(history, current.At-brief).AtPeak, leastSince(history, current.At-long).Now)
}

// leastSince returns the smallest shortfalls from a log time on.
func leastSince(history []aggregate.ShortfallSample, since time.Duration) aggregate.ShortfallSample {
	least := aggregate.ShortfallSample{Now: events.Unlimited, AtPeak: events.Unlimited}
	for _, sample := range slices.Backward(history) {
		least.Now, least.AtPeak = min(least.Now, sample.Now), min(least.AtPeak, sample.AtPeak)
		if sample.At <= since {
			return least
		}
	}
	return aggregate.ShortfallSample{}
}

// justJoined reports whether a node joined so lately that the work it took may still show as waiting.
// Until that is over, it counts as empty.
func (d *decision) justJoined(n *node) bool {
	const windows = 3
	return !n.Launch.IsZero() && !d.reached(n.Joined.Time+windows*d.policy.SettleWindow)
}
