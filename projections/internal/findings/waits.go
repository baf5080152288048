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

// A wait is a finding after longWait, or after standstill if nothing runs whose end would make room.
const longWait, standstill = work.LongWait, time.Minute

// stalledSince returns since when none of a demand has got anywhere.
func stalledSince(waiting *aggregate.Waiting) aggregate.Moment {
	return cmp.Or(waiting.Moved, waiting.Since)
}

// readWaits looks into the demands of each reason that have been stalled longest. The others have the same cause.
func (r *reading) readWaits() {
	const mostOfReason = 20
	demands := slices.Clone(r.Demands())
	slices.SortStableFunc(demands, func(a, b *aggregate.Waiting) int {
		return cmp.Compare(stalledSince(a).Seq, stalledSince(b).Seq)
	})
	seen := map[events.WaitReason]int{}
	for _, waiting := range demands {
		reason := waiting.Verdict.Reason
		seen[reason]++
		if seen[reason] > mostOfReason {
			continue
		}
		for _, s := range r.causesOf(waiting) {
			stalled := r.age(stalledSince(waiting))
			// A short wait beside a failure may have nothing to do with it.
			sure := stalled >= standstill || s.Code == heldByEndedJob || s.Code == workCannotRun
			if sure && stalled >= s.Blocked {
				s.Blocks, s.Blocked = work.Label(r.State, waiting), stalled
			}
			s.Jobs, s.Apps = union(s.Jobs, r.jobsOf(waiting.Waiters)...), union(s.Apps, appsOf(waiting.Waiters)...)
			s.Evidence = append(s.Evidence, waiting.VerdictSeq)
			s.Covers = append(s.Covers, tag(keptForDemand, string(waiting.Key)), tag(launchLoop, string(waiting.Key)))
		}
	}
}

// causesOf returns the signs that a demand's wait is a symptom of, or makes one.
func (r *reading) causesOf(waiting *aggregate.Waiting) []*sign {
	reason, stalled := waiting.Verdict.Reason, r.age(stalledSince(waiting))
	var cause *sign
	switch {
	case work.OnlyLeftovers(waiting.Waiters):
		return r.orphans(waiting)
	case work.AwaitsGroup(waiting.Demand):
		return nil
	case reason == events.WaitNoTypeFits || reason == events.WaitPinnedToDeadNode:
		return []*sign{r.impossible(waiting)}
	case waiting.Demand.Kind == events.DemandRequest:
		return nil
	case work.AtLimit(reason):
		return r.causesAtLimit(waiting)
	case reason == events.WaitStaleView:
		cause = r.signs[tag(cannotAct, "")]
	case reason == events.WaitReadOnly:
		cause = cmp.Or(r.signs[tag(cannotAct, "")], r.signs[tag(autoscalerDied, "")])
	case reason == events.WaitPaused:
		cause = r.signs[tag(paused, "")]
	default:
		for _, verdict := range waiting.Verdict.Types {
			if verdict.Reason == events.TypeUnavailable || verdict.Reason == events.TypeChosen {
				cause = cmp.Or(cause, r.signs[tag(typeFails, verdict.Type)])
			}
		}
		if reason == events.WaitNodesOnTheWay && stalled >= longWait {
			cause = cmp.Or(cause, r.signs[tag(nodeStuck, events.KeepRecovering.String())])
		}
	}
	if cause == nil && stalled >= standstill {
		if leaks := r.leaksInTheWay(waiting); len(leaks) > 0 {
			return leaks
		}
		cause = r.shortage(waiting)
		if cause == nil {
			cause = r.plainWait(waiting)
		}
	}
	if cause == nil {
		return nil
	}
	if stalled >= longWait && cause.Code == paused {
		cause.Patience, cause.Advisory = min(cause.Patience, longWait), false
	}
	return []*sign{cause}
}

func (r *reading) impossible(waiting *aggregate.Waiting) *sign {
	s := sign{
		Summary: fmt.Sprintf("work can never be served (%s)", waiting.Verdict.Reason),
		Lasted:  r.age(waiting.ReasonSince),
	}
	s.Cause, s.Cure = advice.Impossible(waiting)
	s.CauseKey = s.Cause
	if waiting.Demand.Kind == events.DemandRequest {
		s.Cure += "; to withdraw the request, run " + quoted(advice.ClearRequest)
		s.CauseKey, s.Remedy.Commands = string(events.DemandRequest), []string{advice.ClearRequest}
	}
	return r.add(tag(workCannotRun, string(waiting.Key)), s)
}

func (r *reading) leaksInTheWay(waiting *aggregate.Waiting) (leaks []*sign) {
	for _, blocker := range work.Blockers(r.State, waiting) {
		if !blocker.Decisive {
			break
		}
		// What is not detached ends by itself, moments after its job.
		patience := standstill
		if blocker.Detached {
			patience = 0
		}
		s := r.leftover(blocker.Holder, patience, blocker.Node.Created, blocker.Node.HoldersSeq)
		s.addNode(blocker.Node)
		s.Memorable, leaks = standstill, union(leaks, s)
	}
	return leaks
}

func (r *reading) causesAtLimit(waiting *aggregate.Waiting) []*sign {
	if cause := r.missingPrice(waiting); cause != nil {
		return []*sign{cause}
	}
	size := work.SizeOf(r.State, waiting)
	s := sign{Cause: advice.Limits(size), Cure: advice.HigherLimits(r.Policy(), size)}
	s.Remedy.Settings = advice.Raise(size)
	if size.Never {
		s.Summary, s.Lasted = "work is too large for the limits, and can never run", r.age(waiting.ReasonSince)
		if size.Until != "" {
			s.Summary = "work is too large for the limits until " + size.Until
		}
		return []*sign{r.add(tag(workCannotRun, string(waiting.Key)), s)}
	}
	if leaks := r.leaksInTheWay(waiting); len(leaks) > 0 {
		return leaks
	}
	stalled := min(r.age(stalledSince(waiting)), r.age(waiting.ReasonSince))
	if stalled < standstill {
		return nil
	}
	if cause := r.placeHolder(waiting); cause != nil {
		cause.Patience, cause.Advisory = 0, false
		return []*sign{cause}
	}
	t := tag(workWaits, "limit")
	if earlier := r.signs[t]; earlier != nil {
		r.raiseFurther(earlier, s.Remedy.Settings)
		return []*sign{earlier}
	}
	// The reason of a group changes each time that it is tried, so the wait counts from its start.
	s.Summary, s.Lasted, s.Patience = "work waits at a limit", r.age(stalledSince(waiting)), longWait
	var holders []events.Holder
	for _, blocker := range work.Blockers(r.State, waiting) {
		if len(holders) < mostNames {
			holders = append(holders, blocker.Holder)
		}
	}
	if len(holders) > 0 {
		s.Cause = fmt.Sprintf("what it needs is held by %s; %s", r.describe(holders), s.Cause)
		s.Cure, s.Jobs = askForRoom+s.Cure, r.jobsOf(holders)
	}
	if !slices.ContainsFunc(r.Nodes(), r.isActive) {
		s.Cause, s.Patience = s.Cause+", and no worker runs anything whose end would make room", standstill
	}
	return []*sign{r.add(t, s)}
}

const askForRoom = "ask their owners for room, or "

// raiseFurther makes the cure of a wait at a limit do for one more demand.
func (r *reading) raiseFurther(s *sign, settings advice.Settings) {
	if s.Remedy.Settings.Reach(settings) {
		return
	}
	for key, value := range settings {
		s.Remedy.Settings[key] = max(s.Remedy.Settings[key], value)
	}
	cure := s.Remedy.Settings.In(r.Policy())
	if strings.HasPrefix(s.Cure, askForRoom) {
		cure = askForRoom + cure
	}
	s.Cure = cure
}

func (r *reading) isActive(node *aggregate.Node) bool {
	active := node.Phase != aggregate.Running || node.Verdict.Reasons.Has(events.KeepBusy)
	return r.RoleOf(node) == events.RoleWorker && active
}

// placeHolder returns the sign of a node that runs nothing, and has a place under the limit that a demand waits for.
func (r *reading) placeHolder(waiting *aggregate.Waiting) *sign {
	for _, node := range r.Nodes() {
		t := TagOf(r.State, node)
		idle := slices.Contains([]string{heldByRequest, pinned, paused, nodeStuck, heldByObjects}, t.Code)
		if s := r.signs[t]; s != nil && idle && work.HoldsPlace(waiting, node) {
			if !strings.HasSuffix(s.Summary, fillsLimit) {
				s.Summary += fillsLimit
			}
			return s
		}
	}
	return nil
}

const fillsLimit = ", under a limit that is full"

// plainWait is for a wait that is no symptom of anything else.
func (r *reading) plainWait(waiting *aggregate.Waiting) *sign {
	reason := waiting.Verdict.Reason
	t := tag(workWaits, string(reason))
	if earlier := r.signs[t]; earlier != nil {
		return earlier
	}
	s := sign{
		Summary: fmt.Sprintf("work waits long (%s)", reason),
		Lasted:  min(r.age(stalledSince(waiting)), r.age(waiting.ReasonSince)), Patience: longWait,
	}
	switch reason {
	case events.WaitReadOnly:
		s.Cause = "the cluster's own autoscaler launches nothing for it"
		s.Cure = "`ray status` and that autoscaler's log say why; `tidelog why --pending` says what would fit"
	case events.WaitPinnedToBusyNode:
		s.Cause, s.Cure = "it names one node, which has no room", "submit it without naming the node"
	case events.WaitInsidePlacementGroup:
		s.Cause, s.Cure = "its placement group has no room, or has been removed", "enlarge the group, or cancel it"
		s.Patience, s.Advisory = time.Hour, true
	case events.WaitFitsExisting, events.WaitSettling:
		s.Cause, s.Cure = "the nodes have room, and Ray does not place it", "look at its scheduling strategy"
	default:
		s.Cause = "its nodes are still starting"
		s.Cure = "`tidelog status` shows how far they are; a higher upscaling_speed starts more at once"
		for _, verdict := range waiting.Verdict.Types {
			if verdict.Reason == events.TypeChosen {
				s.Patience = max(s.Patience, r.Policy().StartTimeoutOf(r.Policy().Type(verdict.Type)))
			}
		}
	}
	return r.add(t, s)
}

// shortage gives a sign to a type that work keeps waiting for, even if its failures are not alarming by themselves.
func (r *reading) shortage(waiting *aggregate.Waiting) *sign {
	at := slices.IndexFunc(waiting.Verdict.Types, func(t events.TypeVerdict) bool {
		return t.Reason == events.TypeUnavailable
	})
	if at < 0 || waiting.Verdict.Reason != events.WaitTypeUnavailable {
		return nil
	}
	verdict := waiting.Verdict.Types[at]
	problem := r.Type(verdict.Type).Setback.Problem
	s := failure(r.Policy(), verdict.Type, cmp.Or(problem, events.Problem{Class: events.ProblemCapacity}), 0)
	s.Summary = "work waits for nodes that cannot be had, of type " + verdict.Type
	s.Cause = words.Join(": ", verdict.Detail, s.Cause)
	s.Lasted, s.Patience = r.age(stalledSince(waiting)), longWait
	return r.add(tag(typeFails, verdict.Type), s)
}
