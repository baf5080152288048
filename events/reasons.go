package events

import (
	"encoding/json"
	"slices"
)

// KeepReasons is a set of reasons for which a node is kept. The bits are part of the stored format.
type KeepReasons uint64

// The reasons to keep a node, in order of precedence.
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
)

var keepCodes = []string{
	"head", "unmanaged", "pinned", "termination_failing", "starting", "updating", "recovering", "stale_view",
	"busy", "driver", "drain_refused", "min_workers", "requested_resources", "pending_placement_group",
	"pending_demand", "idle_timeout_not_reached", "removal_budget", "paused", "read_only",
	"replica_in_use", "liveness_check_off",
}

// Has reports whether any of the given reasons is in the set.
func (k KeepReasons) Has(some KeepReasons) bool { return k&some != 0 }

// First returns the reason that takes precedence, or none.
func (k KeepReasons) First() KeepReasons { return k & -k }

// Codes returns the reason codes in order of precedence.
func (k KeepReasons) Codes() []string {
	codes := []string{}
	for bit, code := range keepCodes {
		if k.Has(1 << bit) {
			codes = append(codes, code)
		}
	}
	return codes
}

// String returns the code of the first reason, or "".
func (k KeepReasons) String() string {
	for bit, code := range keepCodes {
		if k.Has(1 << bit) {
			return code
		}
	}
	return ""
}

// MarshalJSON writes the list of codes.
func (k KeepReasons) MarshalJSON() ([]byte, error) { return json.Marshal(k.Codes()) }

// UnmarshalJSON reads a list of codes, skipping those that it does not know.
func (k *KeepReasons) UnmarshalJSON(data []byte) error {
	var codes []string
	err := json.Unmarshal(data, &codes)
	*k = 0
	for _, code := range codes {
		if bit := slices.Index(keepCodes, code); bit >= 0 {
			*k |= 1 << bit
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
	RemovedLaunchFailed      RemovalReason = "launch_failed" // the provider never granted an instance
)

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
)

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
)
