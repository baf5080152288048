package health

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// firstBar is how long a type is at first not launched for a demand that its nodes have failed to run. It doubles with
// each try.
const firstBar = 10 * time.Minute

// Bar is why, and until what log time, a type is not bought for a demand. The zero Bar is none.
type Bar struct {
	Until time.Duration
	// Misfit is nil if the type is only waiting out the refusal of a whole group.
	Misfit *aggregate.Misfit
}

// BarFor returns what keeps the type from being bought for a demand, although it seems to fit.
func (t *Type) BarFor(f *fleet.Fleet, w *aggregate.Waiting) (bar Bar) {
	for i := range w.Misfits {
		misfit := &w.Misfits[i]
		// One unfit node may be a faulty machine, so the bar begins with the second. For a dropped group it begins at
		// once.
		tries := misfit.Strikes - witnesses
		if misfit.Cause == aggregate.Dropped {
			tries = misfit.Strikes - 1
		}
		if misfit.Type != t.Name || tries < 0 || (misfit.Cause == aggregate.Ignored && !w.Stuck()) {
			continue
		}
		until := misfit.At.Time + fleet.Doubled(firstBar, tries, longestPenalty)
		if !f.Reached(until) && until > bar.Until {
			bar = Bar{Until: until, Misfit: misfit}
		}
	}
	if bar.Until == 0 && t.ShutToGroups && t.needsSeveral(w.Demand) && !t.asksForLess(w) {
		bar.Until = t.Retry
	}
	return bar
}

func (t *Type) needsSeveral(demand events.Demand) bool {
	if len(demand.Bundles) < 2 {
		return false
	}
	spread := demand.Strategy == events.StrictSpread
	demand.Strategy = events.StrictPack
	return spread || !t.Fits(demand.Need(0))
}

// asksForLess reports whether a group has come since the last refusal, and may need fewer nodes than were refused.
func (t *Type) asksForLess(w *aggregate.Waiting) bool {
	setback, group := &t.Known.Setback, w.Demand
	if w.Since.Seq <= setback.At.Seq {
		return false
	}
	if group.Strategy == events.StrictSpread {
		return len(group.Bundles) < setback.Asked
	}
	group.Strategy = events.StrictPack
	return t.Resources.Times(setback.Asked - 1).Covers(group.Need(0).Resources)
}

// Probe reports whether a node is worth trying for needs that the type is not expected to hold: because nothing is
// known of the type, or because a free host of its pool holds one or has never joined. hosts are those that will do.
func (t *Type) Probe(f *fleet.Fleet, needs []events.Need) (hosts []string, worthwhile bool) {
	if len(t.Pool) == 0 {
		return nil, len(t.Resources) == 0
	}
	if hosts, retry := t.HostsToTry(f, needs); retry == 0 {
		return hosts, len(hosts) > 0
	}
	return nil, false
}

// HostsToTry returns the free hosts of a pool that may hold what the type is not expected to. retry is the log time
// until which they are left alone because one could not be had, or zero.
func (t *Type) HostsToTry(f *fleet.Fleet, needs []events.Need) (hosts []string, retry time.Duration) {
	needs = slices.DeleteFunc(slices.Clone(needs), t.Fits)
	if len(needs) == 0 {
		return nil, 0
	}
	var untried []string
	for _, name := range t.Pool {
		if node := f.State.NodeOfInstance(name); node != nil && node.Phase != aggregate.Terminated {
			continue
		}
		at := slices.IndexFunc(t.Known.Shown, func(each aggregate.Showing) bool { return each.Of == name })
		fits := func(need events.Need) bool { return need.FitsEmpty(t.Known.Shown[at].Total, t.Known.Shown[at].Labels) }
		if at < 0 {
			untried = append(untried, name)
		} else if slices.ContainsFunc(needs, fits) {
			hosts = append(hosts, name)
		}
	}
	if len(hosts) == 0 {
		hosts = untried
	}
	if len(hosts) == 0 {
		return nil, 0
	}
	return hosts, retryAfter(f, &t.Known.HostSetback)
}
