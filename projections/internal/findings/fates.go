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

// A fate is what became of a worker.
type fate struct {
	ID           events.NodeID
	Type         string
	Began, Ended aggregate.Moment
	// Boot is how long it took to join, or 0 if it never did.
	Boot                        time.Duration
	Launched, Worked, Preempted bool
	// Blamed says that its failure to start was counted against its type.
	Blamed bool
	// Relapsed says that Ray died on it soon after it joined, and that it went soon after its recovery.
	Relapsed bool
	// Planned says that tidelog had a use for it when it ended.
	Planned bool
	// Meant says that it was launched or removed for headroom, a schedule or a planned replacement, which is no launch
	// loop.
	Meant   bool
	Removal events.RemovalReason
	Purpose events.DemandKey
	// Echo says that its purpose was Ray Data's echo.
	Echo bool
	// Problem is what went wrong, if anything did, and Step where its set-up had got to.
	Problem events.Problem
	Step    string
}

func fateOf(state *aggregate.State, node *aggregate.Node) fate {
	f := fate{
		ID: node.ID, Type: node.Type, Began: node.Created, Ended: node.Ended, Removal: node.Removal.Reason,
		Launched: !node.Launch.IsZero(), Worked: node.Worked, Blamed: node.Blamed, Problem: node.Instance.Problem,
		Preempted: node.Removal.Reason == events.RemovedPreempted,
		Planned:   node.Verdict.Wanted == "" && node.Verdict.Reasons.Has(events.KeepPlanned),
		Meant:     meant(state.Policy(), node),
	}
	if f.Removal == events.RemovedInterrupted {
		// Someone's drain for maintenance says nothing about the type.
		f.Preempted = node.Interruption == nil || node.Interruption.Notice != events.NoticeDrain
	}
	if len(node.Purpose) > 0 {
		f.Purpose = node.Purpose[0].Demand
		waiting := state.Demand(f.Purpose)
		f.Echo = waiting != nil && waiting.Verdict.Echo
	}
	own := func(code, message string) {
		f.Problem = cmp.Or(f.Problem, events.Problem{Class: events.ProblemUnknown, Code: code, Message: message})
	}
	if !node.Joined.IsZero() {
		f.Boot = max(time.Millisecond, node.Joined.Since(node.Created))
		f.Relapsed = node.YoungDeaths > 0 && !node.Revived.IsZero() && node.Ended.Since(node.Revived) < aggregate.Youth
		if f.Relapsed {
			own("died_young", "Ray died on "+node.Name()+" soon after it joined, and was started again")
		}
		own("died_young", fmt.Sprintf("%s went as %s, %s after it joined",
			node.Name(), f.Removal, words.Span(node.Ended.Since(node.Joined))))
		return f
	}
	f.Step = node.Update.Step
	switch {
	case node.Update.Error != "":
		f.Problem = events.Problem{Code: string(events.RemovedSetupFailed), Message: node.Update.Error}
	case f.Step != "" && node.Update.Exited.IsZero():
		own(string(events.RemovedStartTimeout), fmt.Sprintf("%s had been in step %s for %s",
			node.Name(), f.Step, words.Span(node.Removal.Began.Since(node.Update.StepBegan))))
	case f.Removal == events.RemovedVanished:
		own(string(f.Removal), node.Name()+" ended before it joined, and tidelog had not asked for that")
	case f.Blamed && (f.Removal == events.RemovedNotNeeded || f.Removal == events.RemovedReplaced):
		f.Problem = cmp.Or(f.Problem, aggregate.SlowStart(node))
	default:
		own(string(events.RemovedStartTimeout), fmt.Sprintf("%s had not joined after %s",
			words.Join(" in subnet ", node.Name(), node.Subnet), words.Span(node.Ended.Since(node.Created))))
	}
	return f
}

func meant(policy *events.Policy, node *aggregate.Node) bool {
	scheduled := func(keys ...string) bool { return advice.Scheduler(policy, keys...) != nil }
	switch reason := node.Removal.Reason; {
	case reason == events.RemovedReplaced && node.Successors > 0 && policy.ReturnToPreferred != nil:
		return true
	case reason.OverLimit():
		return scheduled("max_workers", advice.OfType(node.Type, "max_workers"))
	case reason == events.RemovedOutdated:
		return false
	case len(node.Purpose) == 0:
		return scheduled(advice.OfType(node.Type, "min_workers")) || node.Replaces != 0
	}
	kind, _, _ := strings.Cut(string(node.Purpose[0].Demand), " ")
	return kind == string(events.DemandHeadroom) || kind == string(events.DemandDisplaced)
}

// failed reports whether the node counts as a failure of its type. boot is the longest that others took to join, or 0.
func (f fate) failed(boot time.Duration) bool {
	lived := f.Ended.Since(f.Began)
	switch {
	case f.Preempted:
		// One that was found already preempted may have run for any time.
		return lived < 4*time.Hour && (f.Launched || f.Boot > 0)
	case !f.Launched:
		return false
	case f.Blamed || f.Relapsed:
		return true
	case f.Removal == events.RemovedLostContact || f.Removal == events.RemovedVanished:
		return f.Boot == 0 || lived-f.Boot < aggregate.Youth
	case f.Removal == events.RemovedNotNeeded:
		// Its work went elsewhere while it hung.
		return f.Boot == 0 && boot > 0 && lived > max(shortestReported, 3*boot)
	}
	return f.Removal == events.RemovedSetupFailed || f.Removal == events.RemovedStartTimeout
}

// series cuts fates, in the order of their ends, wherever none began or ended for a time.
func series(fates []fate, pause time.Duration) (all [][]fate) {
	start := 0
	for i := range fates {
		if i+1 == len(fates) || fates[i+1].Began.Since(fates[i].Ended) > pause {
			all, start = append(all, fates[start:i+1]), i+1
		}
	}
	return all
}

// rounds counts the generations in a series: nodes that overlapped in time count as one. A successor may start a little
// before its predecessor ends.
func rounds(fates []fate) (count int) {
	var first fate
	for _, each := range fates {
		if count == 0 || 2*each.Began.Since(first.Began) > first.Ended.Since(first.Began) {
			count, first = count+1, each
		}
	}
	return count
}

func (f *finder) lately(fates []fate) []fate {
	return slices.DeleteFunc(slices.Clone(fates), func(each fate) bool { return f.age(each.Ended) > LookBack })
}

// blame charges a finding with the whole lives of some nodes.
func (f *finder) blame(found *Finding, fates []fate) {
	for _, each := range fates {
		f.charge(found, each.ID)
		found.stretch(each.Began.Wall(), each.Ended.Wall())
	}
	first, last := fates[0], fates[len(fates)-1]
	found.Evidence = append(found.Evidence, first.Began.Seq, first.Ended.Seq, last.Ended.Seq)
}

func (found *Finding) overlaps(fates []fate) bool {
	return !fates[0].Began.Wall().After(found.To) && !fates[len(fates)-1].Ended.Wall().Before(found.From)
}

// jobsWaitingAs names the jobs whose work has waited as a demand.
func (f *finder) jobsWaitingAs(demands map[events.DemandKey]bool) (jobs []string) {
	for _, record := range f.ledger.Jobs {
		for _, wait := range record.Waits {
			if demands[wait.Demand] {
				jobs = append(jobs, work.JobName(record.Job))
			}
		}
	}
	slices.Sort(jobs)
	return union(nil, slices.Compact(jobs)...)
}
