package events

import (
	"encoding/json"
	"math/bits"
	"slices"
)

// KeepReasons is a set of reasons for which a node is kept. The bits are part of the stored format,
// and say nothing about precedence.
type KeepReasons uint64

// The reasons to keep a node.
const (
	KeepHead KeepReasons = 1 << iota
	KeepUnmanaged
	KeepPinned
	KeepTerminationFailing
	KeepStarting
	KeepUpdating
	KeepRecovering
	KeepStaleView
	KeepBusy
	KeepDriver
	KeepDrainRefused
	KeepMinWorkers
	KeepRequestedResources
	KeepPendingPlacementGroup
	KeepPendingDemand
	KeepIdleTimeoutNotReached
	KeepRemovalBudget
	KeepPaused
	KeepReadOnly
	KeepReplicaInUse // another host of the same multi-host replica is kept
	KeepLivenessOff  // Ray has lost the node, and worker_liveness_check is off
	KeepOwner        // it owns actors or objects that are in use elsewhere
	KeepRemovalQueue // it goes in a moment: after the drains under way, or after one more look at Ray
	KeepHeadroom
	KeepInterrupted   // its end has been announced, and its work runs until then
	KeepClosed        // it takes no new work
	KeepReplacement   // it waits for the node that is to take its place, or is that node
	KeepUnclearRaylet // a raylet with work may run on it, though it is matched to another node or to none
)

// The sets of reasons that rules and queries ask about together.
const (
	// KeepWork says that removing the node would end work.
	KeepWork = KeepBusy | KeepDriver | KeepOwner
	// KeepPlanned says that the plan has a use for the node.
	KeepPlanned = KeepMinWorkers | KeepRequestedResources | KeepPendingPlacementGroup | KeepPendingDemand |
		KeepHeadroom | KeepReplacement
)

// keepCodes is in order of precedence.
var keepCodes = []struct {
	reason KeepReasons
	code   string
}{
	{KeepHead, "head"},
	{KeepUnmanaged, "unmanaged"},
	{KeepPinned, "pinned"},
	{KeepTerminationFailing, "termination_failing"},
	{KeepInterrupted, "interrupted"},
	{KeepUnclearRaylet, "unclear_raylet"},
	{KeepStarting, "starting"},
	{KeepUpdating, "updating"},
	{KeepRecovering, "recovering"},
	{KeepStaleView, "stale_view"},
	{KeepBusy, "busy"},
	{KeepDriver, "driver"},
	{KeepOwner, "owner"},
	{KeepDrainRefused, "drain_refused"},
	{KeepMinWorkers, "min_workers"},
	{KeepRequestedResources, "requested_resources"},
	{KeepPendingPlacementGroup, "pending_placement_group"},
	{KeepPendingDemand, "pending_demand"},
	{KeepHeadroom, "headroom"},
	{KeepReplacement, "replacement"},
	{KeepIdleTimeoutNotReached, "idle_timeout_not_reached"},
	{KeepRemovalBudget, "removal_budget"},
	{KeepPaused, "paused"},
	{KeepReadOnly, "read_only"},
	{KeepReplicaInUse, "replica_in_use"},
	{KeepLivenessOff, "liveness_check_off"},
	{KeepRemovalQueue, "removal_queue"},
	{KeepClosed, "closed"},
}

// Has reports whether any of the given reasons is in the set.
func (k KeepReasons) Has(some KeepReasons) bool { return k&some != 0 }

// First returns the reason that takes precedence, or none.
func (k KeepReasons) First() KeepReasons {
	if k&(k-1) == 0 {
		return k
	}
	for _, each := range keepCodes {
		if k.Has(each.reason) {
			return each.reason
		}
	}
	// Only a later version knows these.
	return k & -k
}

// Codes returns the reason codes in order of precedence.
func (k KeepReasons) Codes() []string {
	codes := []string{}
	for _, each := range keepCodes {
		if k.Has(each.reason) {
			codes = append(codes, each.code)
		}
	}
	return codes
}

// String returns the code of the first reason, or "".
func (k KeepReasons) String() string { return codeOfBit[bits.TrailingZeros64(uint64(k.First()))] }

var codeOfBit = func() (codes [65]string) {
	for _, each := range keepCodes {
		codes[bits.TrailingZeros64(uint64(each.reason))] = each.code
	}
	return codes
}()

// MarshalJSON writes the list of codes.
func (k KeepReasons) MarshalJSON() ([]byte, error) { return json.Marshal(k.Codes()) }

// UnmarshalJSON reads a list of codes, skipping those that it does not know.
func (k *KeepReasons) UnmarshalJSON(data []byte) error {
	var codes []string
	err := json.Unmarshal(data, &codes)
	*k = 0
	for _, each := range keepCodes {
		if slices.Contains(codes, each.code) {
			*k |= each.reason
		}
	}
	return err
}

// RemovalReason says why a node's tenure ends.
type RemovalReason string

// The reasons to remove a node.
const (
	RemovedIdle              RemovalReason = "idle"
	RemovedOutdated          RemovalReason = "outdated"
	RemovedMaxWorkers        RemovalReason = "max_workers"
	RemovedMaxWorkersPerType RemovalReason = "max_workers_per_type"
	RemovedSetupFailed       RemovalReason = "setup_failed"
	RemovedStartTimeout      RemovalReason = "start_timeout"
	RemovedLostContact       RemovalReason = "lost_contact"
	RemovedNotNeeded         RemovalReason = "not_needed"
	RemovedPreempted         RemovalReason = "preempted"
	RemovedVanished          RemovalReason = "vanished"
	RemovedOperator          RemovalReason = "operator"
	RemovedLaunchFailed      RemovalReason = "launch_failed"  // the provider never granted an instance
	RemovedReplaced          RemovalReason = "replaced"       // it gave way to a node that was needed or preferred
	RemovedReplicaBroken     RemovalReason = "replica_broken" // its replica lost another host
	RemovedDelisted          RemovalReason = "delisted"       // it was taken off worker_ips
	RemovedConsolidated      RemovalReason = "consolidated"   // it was closed as under-used
	RemovedMaxAge            RemovalReason = "max_age"
	RemovedInterrupted       RemovalReason = "interrupted" // it ended after a notice
)

// RemovalReasons lists every reason to remove a node.
func RemovalReasons() []RemovalReason {
	return []RemovalReason{
		RemovedIdle, RemovedOutdated, RemovedMaxWorkers, RemovedMaxWorkersPerType, RemovedSetupFailed,
		RemovedStartTimeout, RemovedLostContact, RemovedNotNeeded, RemovedPreempted, RemovedVanished, RemovedOperator,
		RemovedLaunchFailed, RemovedReplaced, RemovedReplicaBroken, RemovedDelisted, RemovedConsolidated, RemovedMaxAge,
		RemovedInterrupted,
	}
}

// OverLimit reports whether the reason is one that over_limit_grace_s applies to.
func (r RemovalReason) OverLimit() bool {
	return r == RemovedMaxWorkers || r == RemovedMaxWorkersPerType || r == RemovedDelisted
}

// WaitReason says why a demand has not got its resources.
type WaitReason string

// The reasons for demand to wait.
const (
	WaitFitsExisting         WaitReason = "fits_existing"
	WaitSettling             WaitReason = "settling"
	WaitNodesOnTheWay        WaitReason = "nodes_on_the_way"
	WaitNoTypeFits           WaitReason = "no_type_fits"
	WaitMaxWorkers           WaitReason = "max_workers"
	WaitMaxWorkersPerType    WaitReason = "max_workers_per_type"
	WaitUpscalingSpeed       WaitReason = "upscaling_speed"
	WaitTypeUnavailable      WaitReason = "type_unavailable"
	WaitPinnedToDeadNode     WaitReason = "pinned_to_dead_node"
	WaitInsidePlacementGroup WaitReason = "inside_placement_group"
	WaitStaleView            WaitReason = "stale_view"
	WaitPaused               WaitReason = "paused"
	WaitReadOnly             WaitReason = "read_only"
	WaitPinnedToBusyNode     WaitReason = "pinned_to_busy_node" // it names one living node, which has no room
	WaitRayDataEcho          WaitReason = "ray_data_echo"       // Ray Data asks for it only because such a node exists
	WaitMaxCost              WaitReason = "max_cost"
	WaitMaxResources         WaitReason = "max_resources"
)

// WaitReasons lists every reason for demand to wait.
func WaitReasons() []WaitReason {
	return []WaitReason{
		WaitFitsExisting, WaitSettling, WaitNodesOnTheWay, WaitNoTypeFits, WaitMaxWorkers, WaitMaxWorkersPerType,
		WaitUpscalingSpeed, WaitTypeUnavailable, WaitPinnedToDeadNode, WaitInsidePlacementGroup, WaitStaleView,
		WaitPaused, WaitReadOnly, WaitPinnedToBusyNode, WaitRayDataEcho, WaitMaxCost, WaitMaxResources,
	}
}

// TypeReason says why a node type was or was not used for a demand.
type TypeReason string

// The outcomes of considering a node type.
const (
	TypeChosen            TypeReason = "chosen"
	TypeNotNeeded         TypeReason = "not_needed"
	TypeLacksResource     TypeReason = "lacks_resource"
	TypeLacksLabel        TypeReason = "lacks_label"
	TypeMaxWorkers        TypeReason = "max_workers"
	TypeMaxWorkersPerType TypeReason = "max_workers_per_type"
	TypeUnavailable       TypeReason = "type_unavailable"
	TypeGPUSpared         TypeReason = "gpu_spared"
	TypeLowerPriority     TypeReason = "lower_priority"
	TypeCostsMore         TypeReason = "costs_more"
	TypeResourcesUnknown  TypeReason = "resources_unknown"
	TypeDidNotServe       TypeReason = "did_not_serve" // nodes were launched for this demand, and did not run it
	TypeMaxCost           TypeReason = "max_cost"
	TypeMaxResources      TypeReason = "max_resources"
)

// TypeReasons lists every outcome of considering a node type.
func TypeReasons() []TypeReason {
	return []TypeReason{
		TypeChosen, TypeNotNeeded, TypeLacksResource, TypeLacksLabel, TypeMaxWorkers, TypeMaxWorkersPerType,
		TypeUnavailable, TypeGPUSpared, TypeLowerPriority, TypeCostsMore, TypeResourcesUnknown, TypeDidNotServe,
		TypeMaxCost, TypeMaxResources,
	}
}
