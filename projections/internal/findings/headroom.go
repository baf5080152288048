package findings

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// readHeadroom is silent while work waits at a limit, as that work is meant to come first.
func (r *reading) readHeadroom() {
	cluster := r.Cluster()
	comesFirst := func(w *aggregate.Waiting) bool {
		return w.Demand.Kind != events.DemandRequest && work.AtLimit(w.Verdict.Reason)
	}
	if len(cluster.HeadroomShort) == 0 || slices.ContainsFunc(r.Demands(), comesFirst) {
		return
	}
	var causes []string
	for _, each := range r.Policy().Headroom {
		key := events.Demand{Kind: events.DemandHeadroom, Shape: events.Shape{Resources: each.Resources}}.Key()
		if slices.ContainsFunc(cluster.HeadroomShort, func(s events.Share) bool { return s.Demand == key }) {
			causes = union(causes, r.obstaclesTo(each.Resources)...)
		}
	}
	r.add(tag(headroomUnmet, ""), sign{
		Summary:  "no room can be had for headroom of " + advice.Headroom(cluster.HeadroomShort),
		Cause:    cmp.Or(words.Some(causes, mostListed), "no node can be launched for it"),
		Cure:     "raise that limit or mend that type, or lower headroom" + advice.BySchedule(r.State, "headroom"),
		Advisory: true, Lasted: r.age(cluster.ShortSince), Patience: longWait,
	}).cite(cluster.ShortSince)
}

// obstaclesTo says what keeps each type that could hold a shape from being launched, as far as the state shows.
func (r *reading) obstaclesTo(shape events.Resources) (causes []string) {
	policy, fits := r.Policy(), false
	for i := range policy.Types {
		t := &policy.Types[i]
		room, _ := work.Capacity(r.State, t)
		if room.Covers(shape) && (t.Name != policy.HeadType || t.MaxWorkers > 0) {
			causes, fits = append(causes, r.obstaclesOf(t)...), true
		}
	}
	if !fits {
		return []string{fmt.Sprintf("no type of worker is known to hold %s", shape)}
	}
	return causes
}

func (r *reading) obstaclesOf(t *events.NodeType) (causes []string) {
	policy, hosts := r.Policy(), max(1, t.Hosts)
	ofType, all := hosts, t.Workers(hosts)
	for _, node := range r.Nodes() {
		if r.RoleOf(node) != events.RoleWorker || r.Doomed(node) {
			continue
		}
		if lead := r.LeadOf(node); lead == nil || lead == node {
			all++
		}
		if node.Type == t.Name {
			ofType++
		}
	}
	if ofType > t.MaxWorkers {
		causes = append(causes, fmt.Sprintf("max_workers of type %s is %d", t.Name, t.Workers(t.MaxWorkers)))
	}
	if all > policy.MaxWorkers {
		causes = append(causes, fmt.Sprintf("the cluster's max_workers is %d", policy.MaxWorkers))
	}
	for _, c := range work.CapsOf(r.State) {
		c.Needed = c.Takes(r.State, t, hosts)
		if c.Exceeded() {
			causes = append(causes, advice.Cap(c))
		}
	}
	if work.NeedsPrice(policy, t) {
		causes = append(causes, "max_cost_per_hour is set and type "+t.Name+" has no price")
	}
	if setback := r.Type(t.Name).Setback; setback.Failures > 0 && len(causes) == 0 {
		causes = append(causes, fmt.Sprintf("type %s is unavailable: %s", t.Name, setback.Problem.Error()))
	}
	return causes
}

// headroomOn returns the headroom that nodes like one may be holding.
func headroomOn(state *aggregate.State, node *aggregate.Node) (room events.Resources) {
	for _, each := range state.Policy().Headroom {
		if node.Life.Total.Covers(each.Resources) {
			room = room.Plus(each.Resources.Times(each.Count))
		}
	}
	return room
}
