package projections

import (
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// previewAge says as of when the cluster is known, where that is not the moment asked about.
func (v view) previewAge(current bool) (notes []string) {
	cluster, last := v.Cluster(), words.Clock(v.Now().Wall())
	switch {
	case !cluster.Stopped.IsZero():
		notes = append(notes, "the daemon stopped at "+last+
			": the cluster is not known since, and an edit takes effect when a daemon next runs")
	case !current || v.late || v.age(v.Now()) > money.Silence:
		notes = append(notes, "the log's last word is of "+last+": the cluster is not known since")
	}
	for _, each := range []struct {
		view events.View
		who  string
	}{{events.ViewRay, "Ray"}, {events.ViewProvider, "the provider"}} {
		if v.Now().Time < v.FreshUntil(each.view) {
			continue
		}
		since := "the daemon started at " + words.Clock(cluster.Started.Wall())
		if seen := cluster.View(each.view).SeenAt; seen != 0 {
			since = words.Clock(v.wallOf(seen))
		}
		notes = append(notes, fmt.Sprintf("%s has not been read since %s: nothing happens until it is, "+
			"and the preview assumes that nothing has changed there", each.who, since))
	}
	return notes
}

func (v view) previewHolds(policy *events.Policy) (notes []string) {
	cluster := v.Cluster()
	if policy.ReadOnly || cluster.Rival != "" || cluster.Foreign != "" {
		notes = append(notes, advice.Watching(v.State)+", so this is what it would do if it were in charge")
	}
	if policy.ReadOnly {
		notes = append(notes, "a log of watching does not say how nodes were made or set up, "+
			"so no replacement or update for an edit to node_config or commands is shown")
	}
	if policy.Suspended {
		notes = append(notes, "the file suspends the cluster: tidelog launches and removes nothing, "+
			"and KubeRay itself deletes every pod")
	}
	if cluster.LaunchesPaused.InForce(v.Now()) {
		notes = append(notes, v.describeHold("launches are paused", cluster.LaunchesPaused))
	}
	if cluster.RemovalsPaused.InForce(v.Now()) {
		notes = append(notes, v.describeHold("removals are paused", cluster.RemovalsPaused))
	}
	return notes
}

// previewSettings says which schedules and prices the preview has applied to a file's policy.
func (v view) previewSettings(policy *events.Policy) (notes []string) {
	active := policy.SchedulesAt(v.Now().Wall())
	for i, schedule := range policy.Schedules {
		if slices.Contains(active, i) {
			notes = append(notes, fmt.Sprintf("the schedule %s is in force, and sets %s", schedule, schedule.Changes()))
		} else {
			notes = append(notes, fmt.Sprintf("the schedule %s is not in force, and is not previewed", schedule))
		}
	}
	scheduled := policy.During(active)
	priced := scheduled.WithPrices(v.Cluster().Prices)
	var unpriced []string
	for i, t := range priced.Types {
		if t.MaxWorkers > 0 && work.NeedsPrice(&priced, &priced.Types[i]) {
			unpriced = append(unpriced, t.Name)
		}
	}
	if len(unpriced) > 0 {
		notes = append(notes, fmt.Sprintf("no price is known for %s as the file has it, so under max_cost_per_hour "+
			"the preview launches none; the daemon looks prices up after the edit", words.Some(unpriced, 5)))
	}
	if why := advice.CannotResize(v.State); why != "" && priced.Consolidate {
		notes = append(notes, "consolidate closes no node: "+why)
	}
	return notes
}
