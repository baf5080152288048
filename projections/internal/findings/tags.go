package findings

import (
	"math"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// These tags are not finding codes. Their node time is a symptom, and is charged to a finding of another code.
const (
	keptForDemand = "kept_for_demand"
	wouldRemove   = "would_remove"
	reserved      = "reserved"
	warmPool      = "warm_pool"
)

const (
	longIdle         = time.Hour
	suspiciousResets = 2
)

func tag(code, subject string) money.Tag { return money.Tag{Code: code, Subject: subject} }

// IsLeak reports whether a tag is that of a node which an ended job keeps.
func IsLeak(t money.Tag) bool { return t.Code == heldByEndedJob }

// IsFault reports whether a tag is that of a node with which something is wrong, as opposed to one that is just dear.
func IsFault(t money.Tag) bool {
	return t.Code == nodeStuck || t.Code == typeFails || t.Code == cannotAct
}

// TagOf says what pattern a node's time may be part of from now on.
func TagOf(state *aggregate.State, node *aggregate.Node) money.Tag {
	switch reasons := node.Verdict.Reasons; {
	case reasons.Has(events.KeepTerminationFailing | events.KeepLivenessOff):
		return tag(nodeStuck, (reasons & (events.KeepTerminationFailing | events.KeepLivenessOff)).String())
	case reasons.Has(events.KeepUnclearRaylet):
		return tag(nodeStuck, events.KeepUnclearRaylet.String())
	case state.RoleOf(node) != events.RoleWorker || node.Phase.Leaving() || reasons == 0:
		return money.Tag{}
	case node.Interruption != nil && !state.Doomed(node) && node.Verdict.Wanted.OverLimit() && !state.Policy().ReadOnly:
		return tag(overLimit, overdueEnd)
	case reasons.Has(events.KeepInterrupted):
		return money.Tag{}
	case keepsRelapsing(state, node):
		return tag(typeFails, node.Type)
	case node.Phase != aggregate.Running || !node.Alive:
		return tagOfAbsent(node)
	}
	switch resize := tagOfResize(state, node); {
	case resize.Subject == stuckClosed:
		return resize
	case node.Verdict.Reasons.Has(events.KeepWork):
		return tagOfBusy(state, node, resize)
	}
	return tagOfIdle(state, node)
}

// tagOfAbsent is for a node that has not joined Ray, or that Ray has lost. A hold keeps it past its deadline.
func tagOfAbsent(node *aggregate.Node) money.Tag {
	switch reasons := node.Verdict.Reasons; {
	case reasons.Has(events.KeepPinned) && (node.Verdict.Wanted != "" || !node.Phase.Starting()):
		return tag(pinned, node.Name())
	case reasons.Has(events.KeepPaused):
		return tag(paused, "")
	case reasons.Has(events.KeepRecovering) && !reasons.Has(events.KeepStaleView):
		return tag(nodeStuck, events.KeepRecovering.String())
	}
	return money.Tag{}
}

// keptByLeftovers reports whether nothing runs on a node but leftovers. Objects that it stores do not make it useful.
func keptByLeftovers(holders []events.Holder) bool {
	inUse := func(h events.Holder) bool { return !work.Leftover(h) && (h.Kind != events.HolderObjects || h.Owned) }
	return slices.ContainsFunc(holders, work.Leftover) && !slices.ContainsFunc(holders, inUse)
}

// mostlyLeftovers reports whether leftovers have half of a node, or all of its accelerators that are in use.
func mostlyLeftovers(node *aggregate.Node) bool {
	var left events.Resources
	for _, holder := range node.Holders {
		if work.Leftover(holder) {
			left = left.Plus(work.Reserved(holder))
		}
	}
	devices := left.Accelerators()
	return work.Fullness(left, node.Life.Total) >= 0.5 || (devices > 0 && devices >= node.InUse.Accelerators())
}

// keepsRelapsing reports whether Ray has just been recovered on a node once more. Policy version 1 did so for ever.
func keepsRelapsing(state *aggregate.State, node *aggregate.Node) bool {
	recovered := len(node.FormerLives) >= repeated && node.Update.Mode == events.UpdateRecover && node.Behind == nil
	return recovered && state.Now().Since(node.Revived) < aggregate.Youth
}

func leakTag(state *aggregate.State, job string) money.Tag {
	return tag(heldByEndedJob, state.Cluster().RayID+" "+job)
}

func tagOfBusy(state *aggregate.State, node *aggregate.Node, resize money.Tag) money.Tag {
	holders, accelerators := node.Holders, node.InUse.Accelerators()
	switch {
	case node.Verdict.Reasons.Has(events.KeepStaleView) && !state.Cluster().Ray.Failing.IsZero():
		// What it holds now is not known.
		return money.Tag{}
	case len(holders) > 0 && (keptByLeftovers(holders) || mostlyLeftovers(node)):
		return leakTag(state, holders[slices.IndexFunc(holders, work.Leftover)].Job)
	case node.Verdict.Wanted.OverLimit() && !state.Policy().ReadOnly:
		return tag(overLimit, "")
	case node.Verdict.Wanted == events.RemovedReplicaBroken:
		return tag(nodeStuck, string(events.RemovedReplicaBroken))
	case resize.Code != "":
		return resize
	case work.Serves(holders):
		return money.Tag{}
	case work.Only(events.HolderObjects, holders):
		return tag(heldByObjects, "")
	case node.Activity != events.Busy:
		return money.Tag{}
	case isDearStandIn(state, node):
		return tag(dearStandIn, node.Type)
	case accelerators > 0 && work.Only(events.HolderPlacementGroup, holders):
		return tag(reserved, holders[0].Job)
	case node.Instance.Replica != "" && accelerators == 0:
		return money.Tag{}
	case accelerators == 0 && node.Life.Total.Accelerators() > 0:
		return tag(acceleratorsUnused, node.Type)
	case work.Fullness(node.InUse, node.Life.Total) < 0.5 && node.Instance.Replica == "":
		return tag(mostlyUnused, node.Type)
	}
	return money.Tag{}
}

// tagOfIdle gives no tag to a node that headroom or a scheduled minimum keeps, as the user asked for that.
func tagOfIdle(state *aggregate.State, node *aggregate.Node) money.Tag {
	reasons, policy := node.Verdict.Reasons, state.Policy()
	switch {
	case reasons.Has(events.KeepPinned) && !reasons.Has(events.KeepPlanned):
		return tag(pinned, node.Name())
	case reasons.Has(events.KeepMinWorkers) && advice.SetBy(state, advice.OfType(node.Type, "min_workers")) != nil:
		return money.Tag{}
	case reasons.Has(events.KeepMinWorkers) && node.Life.Total.Accelerators() > 0:
		return tag(warmPool, node.Type)
	case reasons.Has(events.KeepMinWorkers):
		return money.Tag{}
	case reasons.Has(events.KeepRequestedResources):
		return tag(heldByRequest, "")
	case reasons.Has(events.KeepPendingPlacementGroup) && len(node.Verdict.Shares) > 0:
		return tag(keptForDemand, string(node.Verdict.Shares[0].Demand))
	case reasons.Has(events.KeepDrainRefused):
		return tag(nodeStuck, events.KeepDrainRefused.String())
	case reasons.Has(events.KeepHeadroom | events.KeepReplacement):
		return money.Tag{}
	case reasons.Has(events.KeepIdleTimeoutNotReached) && node.IdleResets >= suspiciousResets && node.Closing == nil:
		return tag(idleClockResets, "")
	case reasons.Has(events.KeepIdleTimeoutNotReached) && policy.IdleTimeoutOf(policy.Type(node.Type)) > longIdle:
		return tag(idleTooLong, node.Type)
	case reasons.Has(events.KeepIdleTimeoutNotReached | events.KeepPlanned | events.KeepReplicaInUse):
		return money.Tag{}
	case reasons.Has(events.KeepPaused):
		return tag(paused, "")
	case reasons.Has(events.KeepReadOnly) && policy.ReadOnly:
		return tag(wouldRemove, "")
	case reasons.Has(events.KeepReadOnly | events.KeepStaleView):
		return tag(cannotAct, "")
	}
	return money.Tag{}
}

// nodesToHold returns how many nodes with some totals it takes to hold an amount, or +Inf.
func nodesToHold(used, total events.Resources) float64 {
	nodes := 1.0
	for _, part := range used {
		if part.Name != events.ObjectStoreMemory && (part.Name != events.Memory || total.Get(part.Name) > 0) {
			nodes = max(nodes, math.Ceil(part.Amount.Float()/total.Get(part.Name).Float()))
		}
	}
	return nodes
}

// isDearStandIn reports whether the type that a node was launched in place of would hold its work for much less.
func isDearStandIn(state *aggregate.State, node *aggregate.Node) bool {
	if node.Instead == nil {
		return false
	}
	own, other := state.Policy().Type(node.Type), state.Policy().Type(node.Instead.Type)
	return own != nil && other != nil && muchCheaper(state, other, own, node)
}

// muchCheaper judges by prices or, without them, by size.
func muchCheaper(state *aggregate.State, other, own *events.NodeType, node *aggregate.Node) bool {
	room, _ := work.Capacity(state, other)
	nodes := nodesToHold(node.InUse, room)
	switch {
	case math.IsInf(nodes, 1):
		return false
	case own.Priced() && other.Priced():
		return 1.5*nodes*other.PricePerHour.Float() < own.PricePerHour.Float()
	case room.Accelerators() != node.Life.Total.Accelerators():
		return 2*nodes*room.Accelerators().Float() <= node.Life.Total.Accelerators().Float()
	}
	return 4*nodes*room.Get(events.CPU).Float() <= node.Life.Total.Get(events.CPU).Float() && room.Get(events.CPU) > 0
}

// tagOfResize gives the zero tag unless the calls that close or reopen a node keep failing, or have no effect.
func tagOfResize(state *aggregate.State, node *aggregate.Node) money.Tag {
	const manyTries = 10
	failing := node.Resize.Error != "" && node.Resize.Tries >= repeated
	switch {
	case node.DoorIsAsMeant(), !state.Cluster().Stopped.IsZero():
	case node.Closing == nil && (failing || node.Resize.Tries >= manyTries):
		return tag(nodeStuck, stuckClosed)
	case node.Closing != nil && failing:
		return tag(nodeStuck, stuckOpen)
	}
	return money.Tag{}
}
