package projections

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// Status is the whole cluster at one moment.
type Status struct {
	Cluster  string     `json:"cluster"`
	Provider string     `json:"provider"`
	At       time.Time  `json:"at"`
	Seq      events.Seq `json:"seq"`
	Nodes    []Node     `json:"nodes"`
	Demands  []Demand   `json:"demands"`
	// Problems need a person. Notes are worth knowing.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

// Status explains every node and every waiting demand.
func (h *History) Status(ctx context.Context, when When) (Status, error) {
	v, err := h.viewAt(ctx, when)
	if err != nil {
		return Status{}, err
	}
	return v.status(), nil
}

// StatusOf explains a state, such as one that [replay.Scan] visits.
func StatusOf(state *aggregate.State) Status { return viewOf(state).status() }

func (v view) status() Status {
	pending := v.pending()
	status := Status{
		Cluster: v.Policy().Cluster, Provider: v.Policy().Provider, At: v.at, Seq: v.Now().Seq,
		Nodes: make([]Node, len(v.Nodes())), Demands: pending.Demands, Problems: []string{}, Notes: []string{},
	}
	for i, node := range v.Nodes() {
		status.Nodes[i] = v.explain(node)
	}
	v.reviewCluster(&status)
	v.reviewLaunches(&status)
	v.reviewNodes(&status)
	for _, demand := range pending.Demands {
		if demand.Reason == events.WaitNoTypeFits || demand.Reason == events.WaitPinnedToDeadNode {
			status.problem("%s can never be served (%s); see `tidelog why --pending`", demand.what(), demand.Reason)
		}
	}
	if v.late {
		status.note("the log ends here, before the time that was asked for")
	}
	if pending.LowerBound {
		status.note("%s", lowerBoundNote)
	}
	return status
}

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
	if cluster.Rival != "" {
		status.problem("tidelog does not act while another autoscaler is live: %s", cluster.Rival)
	}
	if cluster.Foreign != "" {
		status.problem("%s. To fix: %s", v.describeWatching(), foreignCure)
	}
	if cluster.ConfigError != "" {
		status.problem("an edit to the config was refused, and the last good one stays in force: %s", cluster.ConfigError)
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
	// A failure that is older than this has not been tried since, so it may be long mended.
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
			// A lack of capacity and a young death may each be chance.
			chance := (setback.Problem.Class == events.ProblemCapacity && setback.Failures < persistent) ||
				(setback.Lasted > 0 && setback.Failures == 1)
			report := status.note
			if v.age(setback.At) < stale && !chance && !v.joinedSince(known.Name, setback) {
				report = status.problem
			}
			report("node type %s has failed %s, last %s ago: %s",
				known.Name, words.Count(setback.Failures, "time"), words.Span(v.age(setback.At)), describeProblem(setback.Problem))
		}
	}
	for _, launch := range v.Launches() {
		if launch.Failures >= persistent || launch.Problem.Class == events.ProblemDenied {
			status.problem("a launch of type %s has no outcome after %s: %s", launch.Command.Type, words.Count(launch.Failures, "call"), describeProblem(launch.Problem))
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
		wanted, inUse := node.Verdict.Wanted, node.Verdict.Reasons.Has(events.KeepWork)
		switch {
		case node.Verdict.Reasons.Has(events.KeepTerminationFailing):
			status.problem("%s cannot be terminated: %s", node.Name(), describeProblem(node.Removal.Problem))
		case wanted.OverLimit() && inUse && !v.Policy().ReadOnly:
			status.problem("%s is due to go (%s), and stays while it is in use: %s. %s",
				node.Name(), wanted, v.whyRemoved(node, wanted), v.dueOr(node, "It is evicted %s", "over_limit_grace_s would set a deadline"))
		case wanted == events.RemovedReplicaBroken && inUse:
			status.problem("%s stays while it is in use, but its replica has lost another host", node.Name())
		case node.Refusal != nil && node.Refusal.Unchecked && node.Alive:
			status.problem("%s is idle but stays, as %s", node.Name(), describeRefusal(node.Refusal.Message, true))
		case node.Behind != nil && !node.Phase.Leaving():
			status.problem("%s could not be updated: %s", node.Name(), node.Behind.Error)
		case node.Phase.Starting() && !node.Troubled.IsZero() && v.age(node.Troubled) >= v.Policy().BlockedTimeout:
			status.problem("%s cannot start: %s", node.Name(), describeProblem(node.Instance.Problem))
		case node.Verdict.Reasons.First() == events.KeepReadOnly && v.Cluster().Foreign == "":
			wouldGo = append(wouldGo, fmt.Sprintf("%s (%s)", node.Name(), node.Verdict.Wanted))
		}
	}
	if waiting := slices.DeleteFunc(slices.Clone(v.Nodes()), func(n *aggregate.Node) bool { return n.Verdict.UpdateWaits == 0 }); len(waiting) > 0 {
		status.note("an update that restarts Ray waits on %s, such as %s", words.Count(len(waiting), "node"), waiting[0].Name())
	}
	if len(wouldGo) > 0 {
		status.note("tidelog would remove %s now", strings.Join(wouldGo, ", "))
	}
}

func (s Status) String() string {
	const mostProblems = 20
	var page words.Page
	page.Line("%s (%s) at %s, @%d: %s", s.Cluster, s.Provider, words.Clock(s.At), s.Seq, s.tally())
	page.Field("PROBLEM", s.Problems[:min(len(s.Problems), mostProblems)]...)
	if more := len(s.Problems) - mostProblems; more > 0 {
		page.Field("", fmt.Sprintf("and %d more; --json lists them all", more))
	}
	page.Field("note", s.Notes...)
	if len(s.Nodes) > 0 {
		rows := [][]string{{"NODE", "TYPE", "IP", "STATE", "REASON", "FOR", "DETAIL"}}
		for _, node := range s.Nodes {
			rows = append(rows, []string{node.Node, node.Type, node.IP, node.State, node.Reason, words.Span(node.lasted), node.glance()})
		}
		page.Line("")
		page.Table("", rows)
	}
	if len(s.Demands) > 0 {
		rows := [][]string{{"DEMAND", "REASON", "FOR"}}
		for _, demand := range s.Demands {
			rows = append(rows, []string{demand.what(), string(demand.Reason), words.Span(demand.waited)})
		}
		page.Line("")
		page.Table("", rows)
	}
	return page.String()
}

func (s Status) tally() string {
	counts := map[string]int{}
	for _, node := range s.Nodes {
		counts[node.Reason]++
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[reason], reason))
	}
	if len(parts) == 0 {
		return "no nodes"
	}
	return fmt.Sprintf("%s (%s)", words.Count(len(s.Nodes), "node"), strings.Join(parts, ", "))
}

// glance is the one thing worth seeing about a node in a table.
func (n Node) glance() string {
	const longest = 90
	lines := slices.Concat(n.HeldBy, n.Details)
	if len(lines) == 0 || n.Reason == "head" {
		return ""
	}
	if text := []rune(lines[0]); len(text) > longest {
		return string(text[:longest]) + "…"
	}
	return lines[0]
}
