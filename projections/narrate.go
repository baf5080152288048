package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// Narrate puts an event into words, given the state just before it. Routine events are those that a story leaves out.
func Narrate(state *aggregate.State, event events.Event) (text string, routine bool) {
	return viewOf(state).narrate(event)
}

func (v view) narrate(event events.Event) (text string, routine bool) {
	if id := NodeOf(event); id != 0 {
		return v.narrateNode(cmp.Or(v.Node(id), &aggregate.Node{}), event)
	}
	switch e := event.(type) {
	case *events.Launch:
		return v.narrateLaunch(e), false
	case *events.RepeatLaunch:
		return "repeating " + v.nameLaunch(e.Launch), false
	case *events.AbandonLaunch:
		return "giving up on " + v.nameLaunch(e.Launch), false
	case *events.LaunchSucceeded:
		launch := v.Launch(e.Launch)
		inFull := launch == nil || launch.Command.Count == e.Granted
		return fmt.Sprintf("%s was granted %d", v.nameLaunch(e.Launch), e.Granted), inFull
	case *events.LaunchFailed:
		return fmt.Sprintf("%s failed (%s): %s", v.nameLaunch(e.Launch), e.Problem.Class, e.Problem.Error()), false
	case *events.DemandChanged:
		return v.narrateDemand(e)
	case *events.JobsChanged:
		return narrateJobs(e)
	case *events.WaitersChanged:
		return v.narrateWaiters(e), true
	case *events.DemandOmitted:
		return fmt.Sprintf("%s too large or too many to log", words.Count(e.Count, "waiting shape")), false
	case *events.DemandVerdict:
		waiting := v.Demand(e.Demand)
		unchanged := waiting != nil && waiting.Verdict.Reason == e.Reason
		return fmt.Sprintf("%s: %s", e.Demand, e.Reason), e.Reason == events.WaitSettling || unchanged
	case *events.Shortfall:
		return fmt.Sprintf("%s: %d find no room now, %d at recent peaks", e.Demand, e.Now, e.AtPeak), true
	case *events.Fit:
		if e.Fits {
			return fmt.Sprintf("%s has stopped moving, although running nodes seem to have room", e.Demand), true
		}
		return fmt.Sprintf("%s no longer seems to fit", e.Demand), true
	case *events.FitExpired:
		where := "nodes in use"
		if len(e.Types) > 0 {
			where = "idle nodes of type " + strings.Join(e.Types, ", ")
		}
		return fmt.Sprintf("Ray has not placed %s on the %s that seemed to have room; they no longer count",
			e.Demand, where), false
	case *events.StoppedChanged:
		return v.narrateStopped(e)
	case *events.Sweep:
		return narrateSweep(e), false
	case *events.Swept:
		return narrateSwept(e), false
	case *events.NotRun:
		if e.Command == "sweep" {
			return "the sweep was not run: " + e.Why, false
		}
		if e.Command == "expire" {
			what, _ := advice.Expiring(v.State, e.Job)
			return fmt.Sprintf("the expiry of %s was not run: %s", what, e.Why), false
		}
		return fmt.Sprintf("%s was not run: %s", v.nameLaunch(e.Launch), e.Why), false
	case *events.ExpiryWarning, *events.Expire, *events.Expired:
		return v.narrateExpiry(event)
	case *events.PricesSeen:
		return v.narratePrices(e)
	case *events.SchedulesTurned:
		return v.narrateSchedules(e.Active), false
	case *events.HeadroomShort:
		return v.narrateHeadroom(e.Shares)
	case *events.ReportInfeasible:
		demands := words.Count(len(e.Demands), "demand")
		return fmt.Sprintf("telling Ray that %s can never be met", demands), len(e.Demands) == 0
	case *events.Advice:
		return "tidelog would launch " + v.countHosts(e.Type, e.Launch) + " of type " + e.Type, e.Launch == 0
	case *events.Paused:
		var paused []string
		if e.Launches {
			paused = append(paused, "launches")
		}
		if e.Removals {
			paused = append(paused, "removals")
		}
		return advice.By(strings.Join(paused, " and ")+" paused", e.By), false
	case *events.Resumed:
		return advice.By("resumed", e.By), false
	}
	return v.narrateDaemon(event)
}

func (v view) narrateDaemon(event events.Event) (text string, routine bool) {
	switch e := event.(type) {
	case *events.DaemonStarted:
		if e.Crash != "" {
			return words.Join(" ", "tidelog", e.Version, "started again after a crash ("+e.Crash+")"), false
		}
		return words.Join(" ", "tidelog", e.Version, "started"), false
	case *events.DaemonStopped:
		if slices.ContainsFunc(v.Nodes(), func(n *aggregate.Node) bool { return n.Closing != nil }) {
			return "tidelog stopped, leaving the nodes and reopening the closed ones", false
		}
		return "tidelog stopped, leaving the nodes", false
	case *events.Gap:
		return fmt.Sprintf("%s passed unseen (%s)", words.Span(e.Length), e.Cause), false
	case *events.ConfigChanged:
		return v.narrateConfig(&e.Policy), false
	case *events.ConfigRejected:
		return "an edit to the config was refused: " + e.Error, false
	case *events.ViewSeen:
		if !v.Cluster().View(e.View).Failing.IsZero() {
			return fmt.Sprintf("the view of %s is back", e.View), false
		}
		return fmt.Sprintf("%s read: %s", e.View, words.Count(e.Nodes, "node")), true
	case *events.ViewFailed:
		return fmt.Sprintf("the view of %s failed: %s", e.View, e.Problem.Error()), false
	case *events.RayClusterChanged:
		if v.Cluster().RayID == "" {
			return "connected to Ray", false
		}
		return "Ray's head was replaced", false
	case *events.RayVersionSeen:
		return advice.RayVersion(e.Version), false
	case *events.RayCallsFailing:
		if len(e.Calls) == 0 {
			return "no call to Ray keeps failing", false
		}
		return "calls to Ray keep failing: " + advice.FailingCalls(e.Calls), false
	case *events.RayIdentified:
		if e.Doubt != "" {
			return "this Ray may not be the cluster's own: " + e.Doubt, false
		}
		return "this Ray is the cluster's own", v.Cluster().Foreign == ""
	case *events.RivalChanged:
		if e.Rival == "" {
			return "the other autoscaler is gone", false
		}
		return "another autoscaler is live: " + advice.Rival(v.Policy(), e.Rival), false
	case *events.Repaired:
		if e.To == 0 {
			return advice.By("the log was repaired", e.By), false
		}
		return advice.By(fmt.Sprintf("@%d to @%d are lost; the log was repaired", e.From, e.To), e.By), false
	case *events.CheckpointPart:
		return fmt.Sprintf("checkpoint, part %d of %d", e.Index+1, e.Count), true
	}
	return "an event of a later version of tidelog", true
}

func (v view) narrateNode(node *aggregate.Node, event events.Event) (text string, routine bool) {
	switch e := event.(type) {
	case *events.Heartbeat:
		text = fmt.Sprintf("%s, %s in use", e.Activity, e.InUse)
		if e.Activity == events.Idle {
			text = "idle for " + words.Span(e.IdleFor)
		}
		if e.Door != events.DoorOpen {
			text += ", " + e.Door.String()
		}
		return text, true
	case *events.NodeVerdict:
		return narrateVerdict(node, e)
	case *events.HoldersChanged:
		var parts []string
		for _, holder := range e.Holders {
			parts = append(parts, work.Describe(v.State, holder, v.at))
		}
		return "held by " + cmp.Or(strings.Join(parts, "; "), "nothing"), len(parts) == 0
	case *events.RayJoined:
		total := e.Life.Total.With(events.Memory, 0).With(events.ObjectStoreMemory, 0)
		return fmt.Sprintf("joined Ray with %s", total), node.Alive && node.Life.RayID == e.Life.RayID
	case *events.RayLost:
		text = words.Join(": ", "lost by Ray", string(e.Death))
		if v.Policy().ReadOnly && node.Verdict.Wanted == "" {
			text += "; tidelog would have kept it: " + node.Verdict.Reasons.String()
		}
		return text, node.Phase.Leaving()
	case *events.InstanceSeen:
		return narrateInstance(node, e.Instance)
	case *events.InstanceMissing:
		return "missing from the provider's listing", node.Phase.Leaving() || node.Phase == aggregate.Booting
	case *events.NodeMerged:
		return "turned out to be " + alias(e.Into), true
	case *events.Update:
		return fmt.Sprintf("updater started (%s)", e.Mode), false
	case *events.UpdaterStep:
		return "updater step " + e.Step, true
	case *events.UpdaterExited:
		if e.Interrupted {
			return "updater stopped", true
		}
		return cmp.Or(e.Error, "updater succeeded"), false
	case *events.NotRun:
		return fmt.Sprintf("the %s was not run: %s", e.Command, e.Why), false
	case *events.Nudge:
		if e.Undo {
			return fmt.Sprintf("giving back the %s that a nudge may have left reserved", e.Resource), false
		}
		return fmt.Sprintf("reserving its free %s for a moment, so that Ray looks elsewhere for %s",
			e.Resource, e.Demand), false
	case *events.Nudged:
		if e.Error != "" {
			return "the nudge failed: " + e.Error, false
		}
		return "the nudge is over", true
	case *events.Outcome:
		if e.Failure == "" {
			return "it has served, so its type is trusted again", false
		}
		return "it will not join, which counts against its type: " + string(e.Failure), true
	case *events.Drain:
		if e.ForUpdate {
			return "draining, to restart Ray with an update", false
		}
		return "draining: " + string(e.Reason), false
	case *events.DrainAnswered:
		if e.Accepted {
			return "Ray accepted the drain", true
		}
		return advice.Refusal(e.Message, e.Unchecked), false
	case *events.Terminate:
		return "terminating: " + string(e.Reason), node.Phase.Leaving()
	case *events.Terminated:
		return "terminated: " + string(node.Removal.Reason), false
	case *events.TerminateFailed:
		return "the terminate call failed: " + e.Problem.Error(), false
	case *events.Pinned:
		return advice.By("pinned", e.By), false
	case *events.Unpinned:
		return advice.By("unpinned", e.By), false
	case *events.RemovalRequested:
		return advice.By("removal"+within(e.Within)+" asked for", e.By), false
	case *events.RemovalCancelled:
		return advice.By("removal cancelled", e.By), false
	}
	return narrateClosing(node, event)
}

func narrateVerdict(node *aggregate.Node, verdict *events.NodeVerdict) (text string, routine bool) {
	if verdict.Reasons == 0 {
		return "going: " + string(verdict.Wanted), true
	}
	text = "kept: " + strings.Join(verdict.Reasons.Codes(), ", ")
	if verdict.Reasons.First() == events.KeepReadOnly {
		text = "tidelog would remove it now: " + string(verdict.Wanted)
	}
	// These reasons repeat what other events say, such as a launch or a failed view, so they are routine.
	const told = events.KeepStarting | events.KeepStaleView | events.KeepHead
	return text, verdict.Reasons.First() == node.Verdict.Reasons.First() || verdict.Reasons.First().Has(told)
}

func narrateInstance(node *aggregate.Node, instance events.Instance) (text string, routine bool) {
	text = words.Join(": ", "instance "+string(instance.State), instance.Problem.Error())
	switch {
	case instance.Preempted:
		return "preempted; " + text, false
	case node.Instance.ID != "":
		ended := instance.State == events.InstanceGone || instance.State == events.InstanceFailed
		return text, instance.Problem == node.Instance.Problem && !ended
	case node.Launch.IsZero():
		return fmt.Sprintf("adopted as %s of type %s", instance.Role, instance.Type), false
	}
	return "granted, of type " + instance.Type, false
}

// countHosts words some hosts of a type, as in "3 nodes" or "2 slices (8 hosts)".
func (v view) countHosts(nodeType string, hosts int) string {
	if t := v.Policy().Type(nodeType); t.HostsPerWorker() > 1 {
		return fmt.Sprintf("%s (%d hosts)", words.Count(t.Workers(hosts), "slice"), hosts)
	}
	return words.Count(hosts, "node")
}

func (v view) narrateLaunch(launch *events.Launch) string {
	var total []events.Share
	for _, purpose := range launch.Purposes {
		for _, share := range purpose.Shares {
			at := slices.IndexFunc(total, func(s events.Share) bool { return s.Demand == share.Demand })
			if at < 0 {
				at, total = len(total), append(total, events.Share{Demand: share.Demand})
			}
			total[at].Count += share.Count * purpose.Nodes
		}
	}
	text := fmt.Sprintf("launching %s of type %s",
		v.countHosts(launch.Type, launch.Count), words.Join(" in ", launch.Type, launch.Subnet))
	if len(total) > 0 || len(launch.Replaces) == 0 {
		text += " for " + describeShares(total)
	}
	var replaced []string
	for _, id := range launch.Replaces {
		if node := v.Node(id); node != nil {
			replaced = append(replaced, node.Name())
		}
	}
	return words.Join(" to replace ", text, words.Some(replaced, 3))
}

func (v view) nameLaunch(id events.UUID) string {
	if launch := v.Launch(id); launch != nil {
		command := &launch.Command
		if v.Policy().Type(command.Type).HostsPerWorker() > 1 {
			return fmt.Sprintf("the launch of %d hosts of type %s", command.Count, command.Type)
		}
		return fmt.Sprintf("the launch of %d x %s", command.Count, command.Type)
	}
	return "launch " + id.String()
}

func (v view) narrateDemand(change *events.DemandChanged) (text string, routine bool) {
	var parts []string
	routine = len(change.Gone) == 0
	for _, demand := range change.Set {
		parts = append(parts, fmt.Sprintf("%d x %s waiting", demand.Count, demand.Key()))
		routine = routine && v.Demand(demand.Key()) != nil
	}
	for _, key := range change.Gone {
		parts = append(parts, string(key)+" no longer waits")
	}
	return strings.Join(parts, "; "), routine
}

func (v view) narrateConfig(policy *events.Policy) string {
	if v.Cluster().Configured.IsZero() {
		types := words.Count(len(policy.Types), "node type")
		return fmt.Sprintf("config loaded: %s, provider %s", types, policy.Provider)
	}
	// An upgrade logs its policy as it starts, and the first release's has no keys of job metadata.
	upgrade := v.Cluster().Started.Seq == v.Now().Seq && v.Policy().JobMetadataKeys == nil
	var parts []string
	for _, each := range differences(*v.Written(), *policy, upgrade) {
		parts = append(parts, each.narrate())
	}
	return "config changed: " + cmp.Or(strings.Join(parts, ", "), "no setting differs")
}

func narrateJobs(changed *events.JobsChanged) (text string, routine bool) {
	var parts []string
	for _, job := range changed.Set {
		what := " started"
		if job.Ended {
			what = " ended"
		}
		who := work.DescribeJob(job)
		if job.Submission != "" && !money.IsSubmission(job) {
			who = fmt.Sprintf("driver %s of job %s", job.ID, job.Submission)
		}
		parts = append(parts, who+what)
	}
	if len(parts) == 0 {
		return "nothing is left of " + words.Count(len(changed.Gone), "ended job"), true
	}
	return words.Some(parts, 5), false
}

func (v view) narrateWaiters(changed *events.WaitersChanged) string {
	var parts []string
	for _, waiter := range changed.Waiters {
		parts = append(parts, words.Join(" of ", work.Name(waiter), work.Owner(v.State, waiter)))
	}
	return fmt.Sprintf("%s stands for %s", changed.Demand, cmp.Or(words.Some(parts, 3), "nothing that Ray names"))
}
