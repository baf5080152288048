package demand

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// settle takes out the demand that only seems unserved.
//
// Ray's figures for demand and for free capacity come from different moments, so work that was just placed can still
// show as waiting. A shortfall therefore counts only once it has lasted. A short time is enough if the work would not
// fit even with the most that each node had free within the settle window. Otherwise it must outlast the window, which
// catches a real backlog while short tasks keep starting and ending. Work that no living node could hold is launched
// for at once.
func (q *Queue) settle() {
	if q.f.Policy.SettleWindow == 0 || !q.f.Fresh {
		return
	}
	anyTasks := false
	for _, each := range q.Demands {
		switch {
		case len(each.Works) == 0:
		case each.Demand.Kind == events.DemandTasks:
			anyTasks = true
		case each.Demand.Kind == events.DemandGroup:
			q.settleGroup(each)
		}
	}
	q.settleHeadroom()
	if !anyTasks {
		return
	}
	now, atPeak := q.shortfalls()
	for i := range q.Works {
		w := &q.Works[i]
		if w.Kind != packing.Task {
			continue
		}
		current := aggregate.ShortfallSample{At: q.seenAt(), Now: now[i], AtPeak: min(now[i], atPeak[i])}
		if unconfirmed := current.Now - q.confirmed(w.Of, current); unconfirmed > 0 && q.OnLivingNode(w) {
			w.Count -= unconfirmed
			w.Of.Settling = true
		}
	}
}

func (q *Queue) seenAt() time.Duration { return q.f.State.Cluster().Ray.SeenAt }

// settleGroup holds back launches for a group that Ray may still be placing on the living nodes.
func (q *Queue) settleGroup(each *Demand) {
	if q.seenAt()-each.Since.Time < q.f.Policy.SettleWindow {
		each.Settling = slices.ContainsFunc(each.Works, func(w Work) bool { return q.OnLivingNode(&w) })
	}
}

// onRunningNodes returns the problem of placing the works of one kind alone, and the nodes in it.
func (q *Queue) onRunningNodes(kind packing.Kind) (problem packing.Problem, living []*aggregate.Node) {
	problem.Works = make([]packing.Work, len(q.Works))
	for i, w := range q.Works {
		problem.Works[i].Kind = kind
		if w.Kind == kind {
			problem.Works[i] = w.Work
		}
	}
	living = make([]*aggregate.Node, 0, len(q.f.State.Nodes()))
	problem.Nodes = make([]packing.Node, 0, cap(living))
	q.eachRunning(func(host fleet.Host) bool {
		living, problem.Nodes = append(living, host.Node), append(problem.Nodes, q.Bin(host))
		return false
	})
	return problem, living
}

// shortfalls counts, by work, the copies of each task that find no room on the nodes that run.
func (q *Queue) shortfalls() (now, atPeak []int) {
	problem, living := q.onRunningNodes(packing.Task)
	now = packing.Unplaced(problem)
	peaked := false
	oldest := q.seenAt() - q.f.Policy.SettleWindow
	for i, node := range living {
		for _, past := range node.Recent {
			if inUse := problem.Nodes[i].InUse; past.Until > oldest && !past.InUse.Covers(inUse) {
				problem.Nodes[i].InUse, peaked = inUse.Min(past.InUse), true
			}
		}
	}
	if !peaked || slices.Max(now) == 0 {
		return now, now
	}
	return now, packing.Unplaced(problem)
}

// confirmed logs a demand's shortfall if it changed, and returns the part of it that has lasted.
func (q *Queue) confirmed(each *Demand, current aggregate.ShortfallSample) int {
	history := each.Shortfalls
	var last aggregate.ShortfallSample
	if len(history) > 0 {
		last = history[len(history)-1]
	}
	if last.Now != current.Now || last.AtPeak != current.AtPeak {
		shortfall := &events.Shortfall{Demand: each.Key, Now: current.Now, AtPeak: current.AtPeak}
		q.Shortfalls = append(q.Shortfalls, shortfall)
		history = append(slices.Clip(history), current)
	}
	// With the default window of 1.25 s these are 200 ms and 1.5 s.
	window := q.f.Policy.SettleWindow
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

// JustJoined reports whether a node joined so lately that the work it took may still show as waiting.
// Until that is over, it counts as empty.
func (q *Queue) JustJoined(host fleet.Host) bool {
	return !host.Launch.IsZero() && !q.f.Reached(host.Joined.Time+q.showsWithin())
}

// showsWithin is how long work that a node has taken may go on showing as waiting.
func (q *Queue) showsWithin() time.Duration {
	const windows = 3
	return windows * q.f.Policy.SettleWindow
}
