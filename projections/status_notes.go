package projections

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/findings"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

func (s *Status) problem(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

func (s *Status) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (s *Status) addFindings(open []Finding) {
	s.Findings = open
	for _, found := range open {
		if found.Advisory {
			s.note("%s; see `tidelog why`", found.Summary)
		} else {
			s.problem("%s: %s", found.Summary, advice.WithCure(found.Cause, found.Cure))
		}
	}
}

func (v view) reviewCluster(status *Status) {
	cluster := v.Cluster()
	failing := !cluster.Ray.Failing.IsZero() || !cluster.Provider.Failing.IsZero()
	switch {
	case failing:
	case v.age(v.Now()) > money.Silence:
		status.problem("nothing has been logged for %s, so no daemon was at work", words.Span(v.age(v.Now())))
	case !v.Fresh() && v.age(cluster.Started) <= money.Silence:
		status.note("the daemon has just started: %s", advice.Doubt(v.State))
	}
	if cluster.Rival != "" && v.Policy().ReadOnly {
		status.note("%s", advice.Watching(v.State))
	}
	if guess := advice.Guess(v.Policy()); guess != "" {
		status.note("%s", guess)
	}
	if cluster.RayVersion.Untested() {
		status.note("%s", advice.RayVersion(cluster.RayVersion))
	}
	if v.Policy().Suspended {
		status.note("the cluster is suspended")
	}
	for _, schedule := range status.Schedules {
		status.note("the schedule %s is in force: %s", schedule, schedule.Changes())
	}
	if cluster.LaunchesPaused.InForce(v.Now()) {
		status.note("%s", v.describeHold("launches are paused", cluster.LaunchesPaused))
	}
	if cluster.RemovalsPaused.InForce(v.Now()) {
		status.note("%s", v.describeHold("removals are paused", cluster.RemovalsPaused))
	}
}

func (v view) reviewLaunches(status *Status) {
	for _, known := range v.Types() {
		if known.Advice > 0 {
			status.note("tidelog would launch %s of type %s now", words.Count(known.Advice, "node"), known.Name)
		}
		v.reviewSubnets(status, known)
		for _, setback := range []aggregate.Setback{known.Setback, known.HostSetback} {
			current := setback.Failures > 0 && v.Policy().Type(known.Name) != nil
			if !current || findings.Alarming(v.State, known.Name, setback) {
				continue
			}
			status.note("node type %s has failed %s, last %s ago: %s",
				known.Name, words.Count(setback.Failures, "time"), words.Span(v.age(setback.At)),
				advice.Problem(setback.Problem))
		}
	}
}

// reviewSubnets notes the failures in one subnet of a type that still launches in others.
func (v view) reviewSubnets(status *Status, known *aggregate.TypeState) {
	for _, trouble := range known.Subnets {
		class := trouble.Problem.Class
		faulty := (class == events.ProblemConfig || class == events.ProblemDenied) && v.age(trouble.At) < 24*time.Hour
		toldOfType := known.Setback.Failures > 0 && known.Setback.Problem.Code == trouble.Problem.Code
		if (faulty || trouble.Shunned(v.Now())) && !toldOfType && v.Policy().Type(known.Name) != nil {
			status.note("node type %s failed in %s %s ago, and uses its other subnets: %s",
				known.Name, trouble.Subnet, words.Span(v.age(trouble.At)), advice.Problem(trouble.Problem))
		}
	}
}

func (v view) reviewNodes(status *Status) {
	var wouldGo []string
	var interrupted []*aggregate.Node
	for _, node := range v.Nodes() {
		if node.Dismissal != nil && !node.Phase.Leaving() {
			fate := node.Name() + " goes as soon as it is idle"
			if node.Dismissal.Within > 0 {
				fate += ", or else is evicted " + v.evictionOf(node)
			}
			status.note("%s; `tidelog remove %s --cancel` takes that back",
				advice.By(fate+", as asked for", node.Dismissal.By), node.Name())
		}
		if node.Verdict.Reasons.Has(events.KeepInterrupted) && node.Interruption != nil {
			interrupted = append(interrupted, node)
		}
		switch {
		case node.Verdict.Wanted == events.RemovedLostContact && node.Verdict.Reasons.Has(events.KeepPinned):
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
	if len(interrupted) > 0 {
		detail, _ := v.describeInterruption(interrupted[0])
		who := interrupted[0].Name() + " is interrupted"
		if len(interrupted) > 1 {
			who = fmt.Sprintf("%d nodes are interrupted, such as %s", len(interrupted), interrupted[0].Name())
		}
		status.note("%s: %s", who, detail)
	}
	if len(wouldGo) > 0 {
		status.note("tidelog would remove %s now", strings.Join(wouldGo, ", "))
	}
}

// reviewOutdated tells of the workers that an edit has not reached. Ray goes on giving them work, so they may never be
// idle.
func (v view) reviewOutdated(status *Status) {
	outdated := slices.DeleteFunc(slices.Clone(v.Nodes()), func(n *aggregate.Node) bool {
		return n.Verdict.Wanted != events.RemovedOutdated || n.Phase.Leaving()
	})
	if len(outdated) == 0 {
		return
	}
	cure := ""
	if !v.Policy().Consolidate {
		cure = "; `consolidate: true` or `tidelog remove NODE --within 1h` keeps new work off a node"
	}
	status.note("an old node_config is still on %s, such as %s, and each goes once it is idle%s",
		words.Count(len(outdated), "node"), outdated[0].Name(), cure)
}

func (v view) reviewMinimums(status *Status) {
	have := map[string]int{}
	for _, node := range v.Nodes() {
		if v.RoleOf(node) == events.RoleWorker && !node.Verdict.Reasons.Has(events.KeepInterrupted) {
			have[node.Type]++
		}
	}
	caps := work.CapsOf(v.State)
	for _, t := range v.Policy().Types {
		if have[t.Name] >= t.MinWorkers {
			continue
		}
		units := "nodes"
		if t.Slice {
			units = "slices"
		}
		text := fmt.Sprintf("node type %s has %d of the %d %s of its min_workers",
			t.Name, t.Workers(have[t.Name]), t.Workers(t.MinWorkers), units)
		for _, c := range caps {
			c.Needed = c.Takes(v.State, &t, t.MinWorkers-have[t.Name])
			if c.Exceeded() {
				text += "; " + advice.Cap(c)
			}
		}
		status.note("%s", text)
	}
}
