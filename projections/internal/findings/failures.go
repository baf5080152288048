package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// repeated is how many times something must happen before it is no longer taken for chance.
const repeated = 3

// Alarming reports whether a type's run of failures needs a person.
func Alarming(state *aggregate.State, nodeType string, setback aggregate.Setback) bool {
	policy := state.Policy()
	// A type whose last failure is older than this has not been launched since, so the cause may have been mended.
	stale := state.Now().Since(setback.At) >= 2*max(policy.BackoffMax, policy.StartTimeoutOf(policy.Type(nodeType)))
	// A few refusals for capacity, or one node that died soon after joining, are normal in a cloud.
	chance := (setback.Problem.Class == events.ProblemCapacity && setback.Failures < repeated) ||
		(setback.Lasted > 0 && setback.Failures == 1)
	joined := func(n *aggregate.Node) bool {
		return n.Type == nodeType && n.Alive && !n.Launch.IsZero() && n.Joined.Seq > setback.At.Seq
	}
	mended := setback.AfterGrant && setback.Lasted == 0 && slices.ContainsFunc(state.Nodes(), joined)
	return setback.Failures > 0 && policy.Type(nodeType) != nil && !stale && !chance && !mended
}

func (r *reading) readTypes() {
	for _, launch := range r.Launches() {
		if name := launch.Command.Type; launch.Failures >= repeated || launch.Problem.Class == events.ProblemDenied {
			s := failure(r.Policy(), name, launch.Problem, 0)
			s.Summary = fmt.Sprintf("a launch of type %s has no outcome after %s",
				name, words.Count(launch.Failures, "call"))
			s.Lasted = r.age(launch.Began)
			r.add(tag(typeFails, name), s).cite(launch.Began)
		}
	}
	for _, known := range r.Types() {
		for _, setback := range []aggregate.Setback{known.HostSetback, known.Setback} {
			if !Alarming(r.State, known.Name, setback) {
				continue
			}
			s := failure(r.Policy(), known.Name, setback.Problem, 0)
			if setback.Problem.Code == "died_young" && strings.Contains(setback.Problem.Message, "(preempted)") {
				s = preemption(r.State, known.Name)
				s.Cause = setback.Problem.Message
			}
			s.Summary = fmt.Sprintf("node type %s has failed %s", known.Name, words.Count(setback.Failures, "time"))
			s.Lasted = r.age(setback.Since)
			r.add(tag(typeFails, known.Name), s).cite(setback.Since, setback.At)
		}
	}
}

// failure gives the cause and cure of a type's problem. boot is the longest that its nodes took to join, or 0.
func failure(policy *events.Policy, name string, problem events.Problem, boot time.Duration) sign {
	s := sign{Code: typeFails, Cause: problem.Error(), Cure: problem.Fix}
	deadline := policy.StartTimeoutOf(policy.Type(name))
	switch {
	case s.Cure != "":
	case problem.Code == string(events.RemovedStartTimeout) && (boot == 0 || boot > deadline/2):
		settings := advice.Settings{advice.OfType(name, "start_timeout_s"): int(max(2*deadline, 2*boot).Seconds())}
		s.Code, s.Remedy.Settings = slowBoot, settings
		s.Cause = fmt.Sprintf("its nodes do not join within start_timeout_s, which is %s: %s",
			words.Span(deadline), problem.Message)
		s.Cure = settings.In(policy) + ". If they do not join then either, their start hangs at that point"
	case problem.Code == "died_young":
		s.Cause = problem.Message
		s.Cure = "look at the raylet's log and the memory of its next node, or use another type"
	case problem.Code == string(events.RemovedSetupFailed) || problem.Code == string(events.RemovedStartTimeout):
		s.Cause, s.Cure = problem.Message, "mend that step of its set-up"
	case problem.Class == events.ProblemCapacity && !hasSubnets(policy, name):
		s.Cure = "add another node type that fits"
	case problem.Class == events.ProblemCapacity:
		s.Cure = "add another subnet, or another node type that fits"
	case problem.Class == events.ProblemQuota:
		s.Cure = "raise that quota, or add another node type that fits"
	case problem.Class == events.ProblemDenied:
		s.Cure = "give the head's credentials that permission"
	case problem.Class == events.ProblemThrottled:
		s.Cure = "it is tried again; if it lasts, raise the provider's rate limit, or find what else uses it up"
	default:
		s.Cure = "mend that, in the node_config of type " + name + " or at the provider; an edit is tried at once"
	}
	// One error on every type, such as a refused credential, is one cause.
	if problem.Class == events.ProblemDenied || problem.Code == string(events.RemovedSetupFailed) {
		s.CauseKey = problem.Error()
	}
	return s
}

func hasSubnets(policy *events.Policy, name string) bool {
	t := policy.Type(name)
	return policy.Provider == "aws" || t != nil && len(t.Subnets) > 0
}

// preemption names the type to prefer to one that the provider keeps taking back.
func preemption(state *aggregate.State, name string) sign {
	policy := state.Policy()
	s := sign{Code: typePreempted, Cure: "add an on-demand node type of the same size, with a higher priority"}
	own := policy.Type(name)
	if own == nil {
		return s
	}
	var better []*events.NodeType
	for i := range policy.Types {
		other := &policy.Types[i]
		room, _ := work.Capacity(state, other)
		// Accelerators are too dear to stand in for a plain type.
		sound := state.Type(other.Name).Setback.Failures == 0 &&
			(room.Accelerators() == 0 || own.Resources.Accelerators() > 0)
		if other != own && other.MaxWorkers > 0 && sound && room.Covers(withoutMemory(own.Resources)) {
			better = append(better, other)
		}
	}
	if len(better) == 0 {
		return s
	}
	best := slices.MinFunc(better, func(a, b *events.NodeType) int {
		return cmp.Or(cmp.Compare(a.Resources.Accelerators(), b.Resources.Accelerators()),
			cmp.Compare(a.PricePerHour, b.PricePerHour))
	})
	others := slices.DeleteFunc(slices.Clone(state.Nodes()), func(n *aggregate.Node) bool {
		return n.Type != best.Name
	})
	switch {
	case best.Priority <= own.Priority:
		s.Remedy.Settings = advice.Settings{advice.OfType(best.Name, "priority"): own.Priority + 1}
	case len(others) >= best.MaxWorkers:
		enough := best.Workers(best.MaxWorkers + own.MaxWorkers)
		s.Remedy.Settings = advice.Settings{advice.OfType(best.Name, "max_workers"): enough}
	case policy.OverLimitGrace != nil:
		// A lower limit would end the work on the nodes that are left.
		return s
	default:
		s.Remedy.Settings = advice.Settings{advice.OfType(name, "max_workers"): 0}
	}
	if own.MinWorkers > 0 {
		s.Remedy.Settings[advice.OfType(name, "min_workers")] = 0
	}
	s.Cure = fmt.Sprintf("prefer type %s: %s", best.Name, s.Remedy.Settings.In(policy))
	if best.Priced() && own.Priced() {
		s.Cure += fmt.Sprintf(". It costs %s an hour, against %s",
			words.Money(best.PricePerHour.Float()*float64(best.HostsPerWorker())),
			words.Money(own.PricePerHour.Float()*float64(own.HostsPerWorker())))
	}
	return s
}

// failingType makes a finding of a type's nodes that failed, or adds them to the one that its signs have made.
func (f *finder) failingType(name string, fates []fate) {
	var boot time.Duration
	for _, each := range fates {
		boot = max(boot, each.Boot)
	}
	for _, node := range f.state.Nodes() {
		if node.Type == name && !node.Launch.IsZero() && !node.Joined.IsZero() {
			boot = max(boot, node.Joined.Since(node.Created))
		}
	}
	failed := slices.DeleteFunc(slices.Clone(fates), func(each fate) bool { return !each.failed(boot) })
	found := f.byTag[tag(typeFails, name)]
	failed = slices.Concat(slices.DeleteFunc(series(failed, 3*time.Hour), func(run []fate) bool {
		return !f.isPattern(run) && (found == nil || !found.overlaps(run))
	})...)
	if len(failed) == 0 {
		return
	}
	last := failed[len(failed)-1]
	if found == nil {
		found = f.blank(typeFails)
		f.found = append(f.found, found)
	}
	f.blame(found, failed)
	if wait := f.byTag[tag(workWaits, string(events.WaitNodesOnTheWay))]; wait != nil && !wait.Open {
		// The nodes that the work waited for turned out to be these.
		if wait.overlaps(failed) && slices.Contains(f.found, wait) {
			found.absorb(wait)
			f.found = slices.DeleteFunc(f.found, func(other *Finding) bool { return other == wait })
		}
	}
	if !found.Open || f.state.Type(name).Setback.AfterGrant {
		f.wordFailures(found, name, failed, boot)
	}
	// Spot nodes work between preemptions, so their type has no run of failures that would keep the finding open. Nor
	// does a type whose nodes are recovered each time that Ray dies on them.
	recent := found.Code == typePreempted && f.age(last.Ended) < time.Hour
	recent = recent || (last.Relapsed && f.age(last.Ended) < aggregate.Youth)
	unchanged := f.state.Cluster().Configured.Seq < last.Ended.Seq
	found.Open = found.Open || (recent && unchanged && rounds(f.lately(failed)) >= repeated)
}

// isPattern reports whether a series of failures is more than the few that any large cluster has. That takes a tenth of
// the type's nodes at the time, or a third for preemptions.
func (f *finder) isPattern(run []fate) bool {
	first, last, beside := run[0], run[len(run)-1], 0
	hung := last.Boot == 0 && last.Ended.Since(last.Began) >= aggregate.Youth
	if (len(run) < repeated && !hung) || (last.Preempted && rounds(run) < repeated) {
		return false
	}
	for _, account := range f.ledger.Nodes {
		gone := !account.Ended.IsZero() && account.Ended.Seq < first.Began.Seq
		if account.Type == first.Type && account.Began.Seq <= last.Ended.Seq && !gone {
			beside++
		}
	}
	if last.Preempted {
		return 3*len(run) >= beside
	}
	return 10*len(run) >= beside
}

func (f *finder) wordFailures(found *Finding, name string, failed []fate, boot time.Duration) {
	last, nodes := failed[len(failed)-1], words.Count(len(failed), "node")
	s := failure(f.state.Policy(), name, last.Problem, boot)
	deadline := f.state.Policy().StartTimeoutOf(f.state.Policy().Type(name))
	summary := fmt.Sprintf("%s of type %s never joined", nodes, name)
	switch {
	case last.Preempted:
		var lived time.Duration
		for _, each := range failed {
			lived += each.Ended.Since(each.Began) / time.Duration(len(failed))
		}
		s, summary = preemption(f.state, name), fmt.Sprintf("%s of type %s got preempted", nodes, name)
		s.Cause = "the provider takes them back after about " + words.Span(lived)
	case last.Removal == events.RemovedStartTimeout && deadline > 2*last.Ended.Since(last.Began):
		s = sign{Code: slowBoot, Cause: "its start_timeout_s was too short: " + last.Problem.Message}
		s.Cure = "keep start_timeout_s at " + words.Span(deadline) + ", to which it has since been raised"
	case last.Boot > 0:
		summary = fmt.Sprintf("%s of type %s got lost soon after joining", nodes, name)
	case last.Step != "":
		s.Cure += fmt.Sprintf("; `tidelog why node-%d` shows its output", last.ID)
	case last.Problem.Code == string(events.RemovedStartTimeout) && s.Code != slowBoot:
		s.Cure = "others of the type have joined in time, so look at what differs for these: " +
			"their console output, and the routes and firewall rules between their subnet and the head"
	}
	found.Code, found.Cause, found.Cure, found.Remedy, found.causeKey = s.Code, s.Cause, s.Cure, s.Remedy, s.CauseKey
	if found.Open {
		summary = fmt.Sprintf("%s (%s)", found.Summary, strings.Replace(summary, " of type "+name, "", 1))
	}
	found.Summary = summary
}
