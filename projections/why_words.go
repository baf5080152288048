package projections

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// particulars describes each of a node's logged reasons, and says what would release it. It only words the verdict, and
// never decides anything itself.
func (v view) particulars(node *aggregate.Node) (details []string, next string) {
	add := func(detail string) {
		if detail != "" {
			details = append(details, detail)
		}
	}
	if node.Phase.Leaving() {
		add(v.whyRemoved(node, node.Removal.Reason))
		next = "it goes as soon as Ray and the provider have answered"
	}
	if node.Phase == aggregate.Terminated {
		if v.Policy().ReadOnly && node.Verdict.Wanted == "" && node.Verdict.Reasons != 0 && !node.Life.Head {
			add("tidelog would have kept it: " + node.Verdict.Reasons.String())
		}
		add(advice.PassedOver(node))
		return details, ""
	}
	if !node.Phase.Leaving() {
		add(v.describeClosing(node))
	}
	for left := node.Verdict.Reasons; left != 0; left &^= left.First() {
		detail, release := v.whyKept(node, left.First())
		add(detail)
		if left == node.Verdict.Reasons {
			next = release
		}
	}
	if wanted := node.Verdict.Wanted; wanted != "" && !node.Phase.Leaving() {
		add(fmt.Sprintf("it is due to go (%s): %s", wanted, v.whyRemoved(node, wanted)))
	}
	details = append(details, v.describeExpiries(node)...)
	if waits := node.Verdict.UpdateWaits; waits != 0 {
		reasons := strings.Join(waits.Codes(), ", ")
		add("its mounts or commands have changed, and the update waits, as it restarts Ray: " + reasons)
	}
	if update := cmp.Or(node.Behind, &node.Update); update.Error != "" && node.Alive {
		add(fmt.Sprintf("its last %s failed, and it runs as it was: %s", update.Mode, update.Error))
	}
	add(advice.PassedOver(node))
	if node.Note != "" {
		add("unexpected: " + node.Note)
	}
	return details, next
}

func (v view) whyKept(node *aggregate.Node, reason events.KeepReasons) (detail, next string) {
	name := shellescape.Quote(node.Name())
	force := fmt.Sprintf("`tidelog remove %s --force` removes it now", name)
	orForce := func(next string) string {
		if v.Policy().ReadOnly {
			return next
		}
		return next + "; " + force
	}
	switch reason {
	case events.KeepHead:
		return "it is the head", "tidelog never removes it"
	case events.KeepUnmanaged:
		return "it is not one of this cluster's workers at the provider",
			"tidelog never removes it; stop Ray on it, or end the machine, yourself"
	case events.KeepPinned:
		return v.describeHold("pinned", node.Pin), fmt.Sprintf("`tidelog unpin %s` releases it", name)
	case events.KeepTerminationFailing:
		calls := words.Count(node.Removal.Failures, "terminate call")
		return fmt.Sprintf("%s failed: %s", calls, advice.Problem(node.Removal.Problem)),
			v.dueOr(node, "tidelog tries again %s", "tidelog is trying again")
	case events.KeepStarting:
		return v.describeStart(node), v.dueOr(node, "unless it joins, it goes %s; ", "") + force
	case events.KeepUpdating:
		return words.Join("; ", "its mounts or commands changed", v.describeUpdater(node)),
			"it is judged afresh when the update ends"
	case events.KeepRecovering:
		return v.describeLoss(node), v.describeRecovery(node) + "; " + force
	case events.KeepStaleView:
		return advice.Doubt(v.State), "nothing is removed until both views are back; " + force
	case events.KeepBusy:
		if work.Serves(node.Holders) {
			return v.describeBusy(node), fmt.Sprintf("it goes %s Serve has scaled down and its work has ended; "+
				"change the application's replicas for that, as removing the node would fail requests", v.howSoon(node))
		}
		return v.describeBusy(node), orForce(v.goesAfter(node, whatMustEnd(work.On(node))))
	case events.KeepDriver:
		return "", orForce(v.goesAfter(node, "the driver exits"))
	case events.KeepOwner:
		return "it runs nothing, but what it owns is in use elsewhere and would end with it",
			"it can go once those actors have ended and those objects are no longer referred to; " + force
	case events.KeepRemovalQueue:
		return "other drains are under way, or Ray is read once more", "it goes in a moment"
	case events.KeepDrainRefused:
		refusal := cmp.Or(node.Refusal, &aggregate.Refusal{})
		return advice.Refusal(refusal.Message, refusal.Unchecked),
			v.dueOr(node, "if it is still idle, tidelog asks again %s; ", "") + force
	case events.KeepMinWorkers:
		key := advice.OfType(node.Type, "min_workers")
		t := v.typeOf(node)
		detail = fmt.Sprintf("node type %s has min_workers %d", node.Type, t.Workers(t.MinWorkers))
		return detail + advice.BySchedule(v.State, key), v.lower(key, "min_workers of that type")
	case events.KeepHeadroom:
		return v.describeHeadroom(node)
	case events.KeepInterrupted:
		return v.describeInterruption(node)
	case events.KeepReplacement:
		return v.describeReplacement(node)
	case events.KeepClosed:
		return "", "it is reopened if work needs it, and otherwise goes"
	case events.KeepRequestedResources:
		if v.holdsEcho(node) {
			return v.describeHolds(node, events.DemandRequest), "a Ray Data job renews that request while it runs; " +
				"resource_limits, in the execution_options of its DataContext, bound it"
		}
		return v.describeHolds(node, events.DemandRequest),
			"a request outlives its job; `ray.autoscaler.sdk.request_resources(bundles=[])` clears it"
	case events.KeepPendingPlacementGroup:
		return v.describeHolds(node, events.DemandGroup),
			"it stays until the group starts or is removed; `tidelog why --pending` says what the group waits for"
	case events.KeepPendingDemand:
		return v.describePlanned()
	case events.KeepIdleTimeoutNotReached:
		return v.describeIdle(node), v.dueOr(node, "it goes %s if it stays idle", "it goes if it stays idle")
	case events.KeepRemovalBudget:
		const budget = "at most %d%% of the workers go in a minute as lost, outdated or aged, " +
			"or are restarted for an update"
		return fmt.Sprintf(budget, v.Policy().RemovalBudgetPercent), "it goes when its turn comes; " + force
	case events.KeepPaused:
		return v.describePause("removals are paused", v.Cluster().RemovalsPaused)
	case events.KeepReadOnly:
		if v.Cluster().Foreign != "" {
			return advice.Watching(v.State), advice.ForeignCure
		}
		return advice.Watching(v.State), "tidelog would remove it now"
	case events.KeepReplicaInUse:
		return v.describeKeeper(node), "the hosts of a replica go together"
	case events.KeepUnclearRaylet:
		return "a raylet that has work names no instance, and may be running on this one",
			"it goes once that raylet is idle; to tell them apart, " + advice.NameTheInstance + "; " + force
	case events.KeepLivenessOff:
		return v.describeLoss(node) + ", and worker_liveness_check is off", force
	}
	return "", ""
}

func (v view) whyRemoved(node *aggregate.Node, reason events.RemovalReason) string {
	switch reason {
	case events.RemovedIdle:
		if v.Policy().ReadOnly && node.Phase == aggregate.Terminated {
			return "the cluster's own autoscaler drained it as idle"
		}
		timeout := words.Span(v.idleTimeout(node))
		return fmt.Sprintf("it was idle for longer than its timeout of %s, and nothing needed it", timeout)
	case events.RemovedOutdated:
		return "its type's node_config has changed, or the type is gone"
	case events.RemovedMaxWorkers:
		return fmt.Sprintf("the cluster was above max_workers %d", v.Policy().MaxWorkers) +
			advice.BySchedule(v.State, "max_workers")
	case events.RemovedMaxWorkersPerType:
		t := v.typeOf(node)
		return fmt.Sprintf("node type %s was above its max_workers %d", node.Type, t.Workers(t.MaxWorkers)) +
			advice.BySchedule(v.State, advice.OfType(node.Type, "max_workers"))
	case events.RemovedConsolidated:
		return fmt.Sprintf("it was closed as under-used, its work ended, and the cluster did without it for %s",
			words.Span(v.idleTimeout(node)))
	case events.RemovedMaxAge:
		if age := v.Policy().MaxNodeAge; age != nil {
			return "it had run for longer than max_node_age_s, which is " + words.Span(*age)
		}
		return "it had run for longer than max_node_age_s"
	case events.RemovedInterrupted:
		notice := cmp.Or(node.Interruption, &aggregate.Interruption{})
		return "its end was announced: " + describeNotice(notice.Notice, notice.DeadlineMS)
	case events.RemovedDelisted:
		return "it was taken off worker_ips"
	case events.RemovedReplaced:
		if cause := v.describeReturn(node); cause != "" {
			return cause
		}
		cause := "it ran nothing, and its place under a limit was needed for waiting work or a minimum"
		return words.Join("; ", cause, advice.Problem(node.Instance.Problem))
	case events.RemovedReplicaBroken:
		return "its replica had lost another host, and the hosts of a replica go together"
	case events.RemovedSetupFailed:
		return cmp.Or(node.Update.Error, advice.Problem(node.Instance.Problem))
	case events.RemovedStartTimeout:
		cause := "it had not joined by its start deadline"
		return words.Join("; ", cause, v.describeUpdater(node), advice.Problem(node.Instance.Problem))
	case events.RemovedNotNeeded:
		cause := "nothing needed it any more while it was starting"
		return words.Join("; ", cause, v.describeUpdater(node), advice.Problem(node.Instance.Problem))
	case events.RemovedLostContact:
		return words.Join("; ", v.describeLoss(node), node.Update.Error, advice.Problem(node.Instance.Problem))
	case events.RemovedPreempted:
		return words.Join(": ", "the provider took it back", advice.Problem(node.Instance.Problem))
	case events.RemovedVanished:
		return words.Join(": ", "it went without tidelog asking", advice.Problem(node.Instance.Problem))
	case events.RemovedOperator:
		dismissal := cmp.Or(node.Dismissal, &aggregate.Dismissal{})
		return advice.By("its removal"+within(dismissal.Within)+" was asked for", dismissal.By)
	case events.RemovedLaunchFailed:
		return advice.Problem(node.Removal.Problem)
	}
	return ""
}

func within(length time.Duration) string {
	if length == 0 {
		return ""
	}
	return " within " + words.Span(length)
}

func (v view) typeOf(node *aggregate.Node) *events.NodeType {
	return cmp.Or(v.Policy().Type(node.Type), &events.NodeType{})
}

func (v view) idleTimeout(node *aggregate.Node) time.Duration {
	return v.Policy().IdleTimeoutOf(v.typeOf(node))
}

// howSoon says when a node in use goes, once its use has ended. One that is due to go has no idle timeout to wait for.
func (v view) howSoon(node *aggregate.Node) string {
	if node.Verdict.Wanted != "" {
		return "as soon as"
	}
	return words.Span(v.idleTimeout(node)) + " after"
}

// dueOr puts the node's deadline into a format, or gives other words if it has none.
func (v view) dueOr(node *aggregate.Node, format, otherwise string) string {
	if node.Verdict.Due == 0 {
		return otherwise
	}
	return fmt.Sprintf(format, v.in(node.Verdict.Due))
}

func (v view) describeStart(node *aggregate.Node) string {
	var phase string
	switch node.Phase {
	case aggregate.Requested:
		phase = "the provider has not granted it"
		if launch := v.Launch(node.Launch); launch != nil && launch.Failures > 0 {
			phase += fmt.Sprintf(" after %s: %s", words.Count(launch.Failures, "call"), advice.Problem(launch.Problem))
		}
	case aggregate.Booting:
		phase = "its instance is " + string(node.Instance.State)
		if !node.Queued.IsZero() {
			phase += ", and waits for its set-up to begin"
		}
	case aggregate.SettingUp:
		phase = v.describeUpdater(node)
	default:
		phase = "its instance runs, but Ray has not heard from it"
	}
	if !node.Missing.IsZero() {
		phase += "; listings have missed it for " + words.Span(v.age(node.Missing))
	}
	return words.Join("; ", node.Phase.String()+": "+phase, advice.Problem(node.Instance.Problem))
}

func (v view) describeUpdater(node *aggregate.Node) string {
	switch update := node.Update; {
	case update.Error != "":
		return update.Error
	case update.Step == "" || !update.Exited.IsZero():
		return ""
	case node.Phase.Leaving():
		lasted := words.Span(node.Removal.Began.Since(update.StepBegan))
		return fmt.Sprintf("the updater had been in step %s for %s", update.Step, lasted)
	default:
		return fmt.Sprintf("the updater has been in step %s for %s", update.Step, words.Span(v.age(update.StepBegan)))
	}
}

func (v view) describeLoss(node *aggregate.Node) string {
	switch {
	case node.CutOff && v.Cluster().Foreign != "":
		return "the Ray that tidelog reads does not know it"
	case node.KeepsDying():
		times := words.Count(node.YoungDeaths, "time")
		return fmt.Sprintf("Ray has died on it %s in a row, each soon after its start", times)
	case node.CutOff:
		return "the head was replaced, and the new one does not know it"
	case node.Joined.IsZero():
		return "it was found set up, but Ray has never heard from it"
	case node.Death != "":
		return fmt.Sprintf("Ray declared it dead (%s)", node.Death)
	}
	return "Ray lost it"
}

func (v view) describeRecovery(node *aggregate.Node) string {
	switch {
	case v.Cluster().Foreign != "":
		return advice.ForeignCure
	case node.Update.InFlight:
		return words.Join(": ", "Ray is being restarted on it", v.describeUpdater(node))
	case v.Policy().Updaters && node.Phase != aggregate.Recovering:
		return v.dueOr(node, "unless it comes back, Ray is restarted on it %s", "Ray will be restarted on it")
	}
	const fate = "unless it comes back, it goes as lost_contact"
	return v.dueOr(node, fate+" %s", fate)
}

func (v view) describeBusy(node *aggregate.Node) string {
	switch {
	case node.Activity == events.Draining:
		return "Ray is draining it"
	case len(work.On(node)) > 0:
		return ""
	case len(node.InUse) > 0:
		return fmt.Sprintf("Ray reports %s in use; its tables name no holder yet", node.InUse)
	}
	return "Ray reports it busy with no resource in use; its tables name no holder yet"
}

func (v view) describeIdle(node *aggregate.Node) string {
	if node.Closing != nil && node.Door != events.DoorOpen {
		spare := v.at.Sub(v.wallOf(min(node.Closing.Spare, node.LastUsed())))
		return fmt.Sprintf("it is idle, and the cluster has done without it for %s of %s",
			words.Span(spare), words.Span(v.idleTimeout(node)))
	}
	idle := v.at.Sub(v.wallOf(node.LastUsed()))
	text := fmt.Sprintf("it has been idle for %s of %s", words.Span(idle), words.Span(v.idleTimeout(node)))
	if node.IdleResets > 0 {
		times := words.Count(node.IdleResets, "time")
		text += fmt.Sprintf("; Ray has restarted its idle clock %s with no work in sight", times)
	}
	return text
}

func (v view) holdsEcho(node *aggregate.Node) bool {
	return slices.ContainsFunc(node.Verdict.Shares, func(share events.Share) bool {
		waiting := v.Demand(share.Demand)
		return waiting != nil && waiting.Verdict.Echo
	})
}

func (v view) describeHolds(node *aggregate.Node, kind events.DemandKind) string {
	var parts []string
	for _, share := range node.Verdict.Shares {
		waiting := v.Demand(share.Demand)
		switch {
		case waiting == nil || waiting.Demand.Kind != kind:
		case kind == events.DemandRequest:
			age := words.Span(v.age(waiting.Since))
			parts = append(parts, fmt.Sprintf(
				"%d of the %d x %s that request_resources has asked for since %s ago (@%d)",
				share.Count, waiting.Demand.Count, waiting.Demand.Shape, age, waiting.Since.Seq))
		default:
			parts = append(parts, fmt.Sprintf("%s of %s, pending for %s",
				words.Count(share.Count, "bundle"), waiting.Key, words.Span(v.age(waiting.Since))))
		}
	}
	return "it holds " + strings.Join(parts, ", and ")
}

func (v view) describeHold(what string, hold *aggregate.Intervention) string {
	if hold == nil {
		return what
	}
	what = advice.By(what, hold.By)
	if hold.Until != 0 {
		what += "; that ends " + v.in(hold.Until)
	}
	return what
}

func (v view) describePause(what string, hold *aggregate.Intervention) (detail, next string) {
	if v.Policy().Suspended {
		return "the cluster is suspended", "end the suspension in its config"
	}
	return v.describeHold(what, hold), "`tidelog resume` ends the pause"
}

// describeKeeper names the host that keeps a node's replica.
func (v view) describeKeeper(node *aggregate.Node) string {
	for _, host := range v.Nodes() {
		own := host.Verdict.Reasons &^ events.KeepReplicaInUse
		if host == node || host.Instance.Replica != node.Instance.Replica || own == 0 ||
			host.Verdict.Reasons.Has(events.KeepReplicaInUse) {
			continue
		}
		text := fmt.Sprintf("host %s of replica %s is kept (%s)", host.Name(), node.Instance.Replica, own)
		if holders := work.On(host); len(holders) > 0 {
			text += " by " + work.Describe(v.State, holders[0], v.at)
		}
		return text
	}
	return "another host of replica " + node.Instance.Replica + " is kept"
}

// whatMustEnd completes "it goes 1m after ...".
func whatMustEnd(holders []events.Holder) string {
	if len(holders) != 1 || (holders[0].Count > 1 && holders[0].Kind == events.HolderActor) {
		return "its work ends"
	}
	switch holders[0].Kind {
	case events.HolderActor:
		return "the actor does"
	case events.HolderPlacementGroup:
		return "the group is removed"
	case events.HolderObjects:
		return "the last reference to its objects does"
	}
	return "its work ends"
}
