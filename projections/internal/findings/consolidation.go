package findings

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Closing nodes has a risk, so a saving is reported only from this length, and this share of the workers' time.
const leastSaving, leastShare = 2 * time.Hour, 0.1

// saved returns how much of the time a closed node would have been gone. It would have stayed for its idle timeout,
// and until its tasks had ended. Their mean length is Used/Released, and the last of n takes about 1 + ln n of those.
func (s *spare) saved() time.Duration {
	length := s.Last.Since(s.First)
	emptying := length.Seconds()
	if !s.Emptied.IsZero() {
		emptying = s.Emptied.Since(s.First).Seconds()
	}
	// Until its tasks have released twice its peak, one long task may be hidden among short ones.
	if s.Released > 2*s.Peak && s.Peak > 0 {
		emptying = min(emptying, s.Used/s.Released*(1+math.Log(max(1, s.Peak))))
	}
	return max(0, length-max(s.Timeout, time.Duration(emptying*float64(time.Second))))
}

// consolidation estimates what consolidate would have saved. Its spend is that saving. The estimate is low on purpose:
// it leaves out room on other types and on the head, multi-host replicas, and nodes with an actor. It does not count
// waiting, which `replay --set` simulates.
func (f *finder) consolidation() {
	policy := f.state.Policy()
	if policy.Consolidate || advice.Scheduler(policy, "consolidate") != nil || advice.CannotResize(f.state) != "" {
		return
	}
	found := f.blank(consolidationPays)
	var all, lately float64
	now := f.state.Now().Since(aggregate.Moment{})
	for _, id := range slices.Sorted(maps.Keys(f.notes.Spares)) {
		for each := range f.notes.Spares[id].savings {
			all, lately = all+each.Length.Hours(), lately+max(0, min(each.Length, LookBack-(now-each.LastAt))).Hours()
			found.spent.Add(f.ledger.Prices.Charge(each.Type, each.Last, each.Length))
			found.stretch(time.UnixMilli(each.FirstMS), time.UnixMilli(each.LastMS))
			found.Evidence = union(found.Evidence, each.First)
			if len(found.ids) == 0 || found.ids[len(found.ids)-1] != id {
				found.ids = append(found.ids, id)
			}
		}
	}
	paid, paidLately := f.workerHours()
	worthwhile := func(saved, paid float64) bool { return saved >= leastSaving.Hours() && saved >= leastShare*paid }
	found.Open, found.Advisory = worthwhile(lately, paidLately), true
	if !found.Open && !worthwhile(all, paid) {
		return
	}
	f.wordConsolidation(found, all, paid)
	f.found = append(slices.DeleteFunc(f.found, found.explains), found)
}

func (f *finder) wordConsolidation(found *Finding, saved, paid float64) {
	amount := fmt.Sprintf("%.0f of %.0f worker-hours", saved, paid)
	if spend := found.spent.Spend(); spend.Cost != nil && spend.UnpricedHours == 0 {
		amount = fmt.Sprintf("%s (%s)", words.Money(money.Dollars(spend)), amount)
	}
	found.Summary = "consolidate would have saved about " + amount
	found.Cause = "Ray spreads tasks over more nodes than they need, so that none stays idle for its timeout"
	found.Remedy.Settings = advice.Settings{"consolidate": 1}
	found.Cure = found.Remedy.Settings.In(f.state.Policy()) + ", unless work is pinned to nodes: a task that names " +
		"a closed node and may run nowhere else fails. " +
		"`tidelog replay --set consolidate=true` also estimates the waiting"
	if f.state.Policy().ReadOnly {
		found.Cure = "let tidelog size the cluster, and " + found.Cure
	}
}

// explains reports whether another finding is about the same under-used nodes.
func (found *Finding) explains(other *Finding) bool {
	if other.Code != mostlyUnused || other.Open && !found.Open {
		return false
	}
	ids := slices.Compact(slices.Sorted(slices.Values(other.ids)))
	besides := slices.DeleteFunc(slices.Clone(ids), func(id events.NodeID) bool {
		_, spared := slices.BinarySearch(found.ids, id)
		return spared
	})
	return 2*len(besides) <= len(ids)
}

// workerHours returns the workers' observed time, and the part of it within LookBack.
func (f *finder) workerHours() (all, lately float64) {
	var allMS, latelyMS int64
	start := f.state.Now().Wall().Add(-LookBack).UnixMilli()
	for _, account := range f.ledger.Nodes {
		for _, stretch := range account.Stretches {
			if length := stretch.Length.Milliseconds(); account.Worker && !stretch.Unseen {
				allMS, latelyMS = allMS+length, latelyMS+max(0, min(length, stretch.StartMS+length-start))
			}
		}
	}
	hour := float64(time.Hour.Milliseconds())
	return float64(allMS) / hour, float64(latelyMS) / hour
}
