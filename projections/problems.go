package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

func (s *Status) problem(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

func (s *Status) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (v view) reviewCluster(status *Status) {
	// silence is well above the ten seconds within which a daemon that sees Ray logs something.
	const silence = time.Minute
	cluster := v.Cluster()
	switch failing := !cluster.Ray.Failing.IsZero() || !cluster.Provider.Failing.IsZero(); {
	case failing || (!v.Fresh() && v.age(cluster.Started) > silence):
		status.problem("nothing is launched or removed: %s", v.describeDoubt())
	case v.age(v.Now()) > silence:
		status.problem("nothing has been logged for %s, so no daemon was at work", words.Span(v.age(v.Now())))
	case !v.Fresh():
		status.note("the daemon has just started: %s", v.describeDoubt())
	}
	if cluster.Rival != "" && !v.Policy().ReadOnly {
		status.problem("tidelog does not act while another autoscaler is live: %s", cluster.Rival)
	}
	if cluster.Foreign != "" {
		status.problem("%s. To fix: %s", v.describeWatching(), foreignCure)
	}
	if cluster.ConfigError != "" {
		status.problem("an edit to the config was refused, and the last good one stays in force: %s",
			cluster.ConfigError)
	}
	if omitted := cluster.OmittedDemands; omitted > 0 {
		status.problem("nothing is launched for %s, too large or too many to log: use fewer and shorter selectors",
			words.Count(omitted, "waiting shape"))
	}
	if v.Policy().Suspended {
		status.note("the cluster is suspended")
	}
	if cluster.LaunchesPaused.InForce(v.Now()) {
		status.note("%s", v.describeHold("launches are paused", cluster.LaunchesPaused))
	}
	if cluster.RemovalsPaused.InForce(v.Now()) {
		status.note("%s", v.describeHold("removals are paused", cluster.RemovalsPaused))
	}
}

func (v view) reviewLaunches(status *Status) {
	// A type whose last failure is older than this has not been launched since, so the cause may have been mended.
	stale := 2 * max(v.Policy().BackoffMax, v.Policy().StartTimeout)
	const persistent = 3
	for _, known := range v.Types() {
		if known.Advice > 0 {
			status.note("tidelog would launch %s of type %s now", words.Count(known.Advice, "node"), known.Name)
		}
		for _, setback := range []aggregate.Setback{known.Setback, known.HostSetback} {
			if setback.Failures == 0 || v.Policy().Type(known.Name) == nil {
				continue
			}
			// A few refusals for capacity, or one node that died soon after joining, are normal in a cloud and need
			// no person.
			chance := (setback.Problem.Class == events.ProblemCapacity && setback.Failures < persistent) ||
				(setback.Lasted > 0 && setback.Failures == 1)
			report := status.note
			if v.age(setback.At) < stale && !chance && !v.joinedSince(known.Name, setback) {
				report = status.problem
			}
			report("node type %s has failed %s, last %s ago: %s",
				known.Name, words.Count(setback.Failures, "time"), words.Span(v.age(setback.At)),
				describeProblem(setback.Problem))
		}
	}
	for _, launch := range v.Launches() {
		if launch.Failures >= persistent || launch.Problem.Class == events.ProblemDenied {
			status.problem("a launch of type %s has no outcome after %s: %s",
				launch.Command.Type, words.Count(launch.Failures, "call"), describeProblem(launch.Problem))
		}
	}
}

// joinedSince reports whether a type whose nodes did not join has got one to join since.
func (v view) joinedSince(nodeType string, setback aggregate.Setback) bool {
	return setback.AfterGrant && setback.Lasted == 0 && slices.ContainsFunc(v.Nodes(), func(n *aggregate.Node) bool {
		return n.Type == nodeType && n.Alive && !n.Launch.IsZero() && n.Joined.Seq > setback.At.Seq
	})
}

func (v view) reviewNodes(status *Status) {
	var wouldGo []string
	for _, node := range v.Nodes() {
		if node.Dismissal != nil && !node.Phase.Leaving() {
			status.note("%s; `tidelog remove %s --cancel` takes that back",
				describeAuthor(node.Name()+" goes as soon as it is idle, as asked for", node.Dismissal.By), node.Name())
		}
		wanted, inUse := node.Verdict.Wanted, node.Verdict.Reasons.Has(events.KeepWork)
		switch {
		case node.Verdict.Reasons.Has(events.KeepTerminationFailing):
			status.problem("%s cannot be terminated: %s", node.Name(), describeProblem(node.Removal.Problem))
		case wanted.OverLimit() && inUse && !v.Policy().ReadOnly:
			deadline := v.dueOr(node, "It is evicted %s", "over_limit_grace_s would set a deadline")
			status.problem("%s is due to go (%s), and stays while it is in use: %s. %s",
				node.Name(), wanted, v.whyRemoved(node, wanted), deadline)
		case wanted == events.RemovedReplicaBroken && inUse:
			status.problem("%s stays while it is in use, but its replica has lost another host", node.Name())
		case node.Refusal != nil && node.Refusal.Unchecked && node.Alive:
			status.problem("%s is idle but stays, as %s", node.Name(), describeRefusal(node.Refusal.Message, true))
		case node.Behind != nil && !node.Phase.Leaving():
			status.problem("%s could not be updated: %s", node.Name(), node.Behind.Error)
		case node.Phase.Starting() && !node.Troubled.IsZero() && v.age(node.Troubled) >= v.Policy().BlockedTimeout:
			status.problem("%s cannot start: %s", node.Name(), describeProblem(node.Instance.Problem))
		case wanted == events.RemovedLostContact && node.Verdict.Reasons.Has(events.KeepPinned):
			status.note("Ray has lost %s, and only its pin keeps it", node.Name())
		case node.Verdict.Reasons.First() == events.KeepReadOnly && v.Cluster().Foreign == "":
			wouldGo = append(wouldGo, fmt.Sprintf("%s (%s)", node.Name(), node.Verdict.Wanted))
		}
	}
	waiting := slices.DeleteFunc(slices.Clone(v.Nodes()), func(n *aggregate.Node) bool {
		return n.Verdict.UpdateWaits == 0
	})
	if len(waiting) > 0 {
		status.note("an update that restarts Ray waits on %s, such as %s",
			words.Count(len(waiting), "node"), waiting[0].Name())
	}
	if len(wouldGo) > 0 {
		status.note("tidelog would remove %s now", strings.Join(wouldGo, ", "))
	}
}

func (v view) reviewDemands(status *Status) {
	// Waiting work counts as a problem after standstill if the cluster is full and no worker is busy,
	// and after shortage if the types that fit keep backing off.
	const standstill, shortage = time.Minute, 15 * time.Minute
	stirs := slices.ContainsFunc(v.Nodes(), func(n *aggregate.Node) bool {
		active := n.Phase != aggregate.Running || n.Verdict.Reasons.Has(events.KeepBusy)
		return v.RoleOf(n) == events.RoleWorker && active
	})
	for _, demand := range status.Demands {
		waiting := v.Demand(demand.Demand)
		switch waited := v.age(cmp.Or(waiting.Moved, waiting.Since)); demand.Reason {
		case events.WaitNoTypeFits, events.WaitPinnedToDeadNode:
			status.problem("%s can never be served (%s); see `tidelog why --pending`", demand.what(), demand.Reason)
		case events.WaitMaxWorkers, events.WaitMaxWorkersPerType:
			if !stirs && demand.Kind != events.DemandRequest && v.age(waiting.ReasonSince) >= standstill {
				status.problem("%s waits for %s, and no worker runs anything whose end would make room; "+
					"see `tidelog why --pending`", demand.what(), demand.Reason)
			}
		case events.WaitTypeUnavailable:
			if waited >= shortage {
				status.problem("%s has waited %s for nodes that cannot be had; see `tidelog why --pending`",
					demand.what(), words.Span(waited))
			}
		}
	}
}

func (v view) reviewMinimums(status *Status) {
	have := map[string]int{}
	for _, node := range v.Nodes() {
		if v.RoleOf(node) == events.RoleWorker {
			have[node.Type]++
		}
	}
	for _, t := range v.Policy().Types {
		if have[t.Name] < t.MinWorkers {
			status.note("node type %s has %d of the %d nodes of its min_workers", t.Name, have[t.Name], t.MinWorkers)
		}
	}
}
