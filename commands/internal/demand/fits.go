package demand

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

const (
	// stuckAfter is how long no copy of a demand must have been placed before its fit is watched. That keeps
	// a queue that moves out of the log.
	stuckAfter = 10 * time.Second
	// fitLasts is how long Ray then has to place it.
	fitLasts = 20 * time.Second
)

// JudgeFits puts a deadline on work that seems to fit on running nodes. Ray does not report all that decides a
// placement, such as what is left of each GPU, or which nodes hold the rest of a STRICT_SPREAD group. Past the deadline
// the work gets a node of its own. hosts and loads are the plan's.
func (q *Queue) JudgeFits(hosts []*fleet.Host, loads [][]packing.Load) (verdicts []events.Event) {
	watched := map[*Demand][]*fleet.Host{}
	for _, each := range q.Demands {
		waits := len(each.Works) > 0 && each.Demand.Kind != events.DemandRequest && !each.Reserve()
		if waits && q.f.Overdue(cmp.Or(each.Moved, each.Since), stuckAfter) {
			watched[each] = nil
		}
	}
	if len(watched) == 0 {
		return nil
	}
	placed := make([]int, len(q.Works))
	for i, host := range hosts {
		for _, load := range loads[i] {
			of := q.Works[load.Work].Of
			if _, found := watched[of]; found && host.Runs() {
				watched[of], placed[load.Work] = append(watched[of], host), placed[load.Work]+load.Count
			}
		}
	}
	for _, each := range q.Demands {
		on, found := watched[each]
		fits := len(on) > 0
		for i, w := range each.Works {
			// Ray places a group only whole.
			fits = fits && (w.Kind != packing.Bundle || placed[each.First+i] == w.Count)
		}
		switch {
		case !found:
		case fits == each.FitsSince.IsZero():
			verdicts = append(verdicts, &events.Fit{Demand: each.Key, Fits: fits})
			q.f.WakeAt(q.f.Now.Time + fitLasts)
		case fits && q.f.Overdue(each.FitsSince, fitLasts):
			verdicts = append(verdicts, &events.FitExpired{Demand: each.Key, Types: q.ignoredTypes(each, on)})
			q.f.WakeSoon()
		}
	}
	return verdicts
}

// ignoredTypes returns the types of the nodes on which a demand seemed to fit, if they were all idle and
// nothing else explains its wait.
func (q *Queue) ignoredTypes(each *Demand, on []*fleet.Host) (types []string) {
	if each.Nudges < fairNudges && q.f.Doubt == 0 && len(q.findScraps(each).nudges) > 0 {
		return nil
	}
	for _, host := range on {
		if q.inUse(*host) {
			return nil
		}
		if !slices.Contains(types, host.Type) {
			types = append(types, host.Type)
		}
	}
	return types
}
