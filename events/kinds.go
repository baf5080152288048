package events

import (
	"reflect"
	"slices"
)

// Event is a pointer to one of this package's facts, commands or verdicts.
type Event any

// Class says where an event comes from.
type Class string

// The classes of event.
const (
	ClassFact    Class = "fact"    // something that was observed
	ClassCommand Class = "command" // something that tidelog decided to do
	ClassVerdict Class = "verdict" // something that tidelog concluded
)

// Unknown stands for an event of a kind that a later version of tidelog wrote.
type Unknown struct {
	Code uint16 `json:"code"`
}

// Kind describes one type of event.
type Kind struct {
	Name  string
	Class Class

	code   uint16
	goType reflect.Type
	decode func(data []byte, into []Event) (list []Event, rest []byte, err error)
}

var kinds = []Kind{
	kind[DaemonStarted](1, "daemon_started", ClassFact),
	kind[DaemonStopped](2, "daemon_stopped", ClassFact),
	kind[Gap](3, "gap", ClassFact),
	kind[ConfigChanged](4, "config_changed", ClassFact),
	kind[ConfigRejected](5, "config_rejected", ClassFact),
	kind[ViewSeen](6, "view_seen", ClassFact),
	kind[ViewFailed](7, "view_failed", ClassFact),
	kind[CheckpointPart](8, "checkpoint", ClassFact),
	kind[Repaired](9, "repaired", ClassFact),

	kind[RayClusterChanged](10, "ray_cluster_changed", ClassFact),
	kind[RivalChanged](11, "rival_changed", ClassFact),
	kind[RayJoined](12, "ray_joined", ClassFact),
	kind[Heartbeat](13, "heartbeat", ClassFact),
	kind[RayLost](14, "ray_lost", ClassFact),
	kind[DemandChanged](15, "demand_changed", ClassFact),
	kind[HoldersChanged](16, "holders_changed", ClassFact),
	kind[DrainAnswered](17, "drain_answered", ClassFact),
	kind[RayIdentified](18, "ray_identified", ClassFact),
	kind[Nudged](19, "nudged", ClassFact),
	kind[DemandOmitted](20, "demand_omitted", ClassFact),
	kind[JobsChanged](21, "jobs_changed", ClassFact),
	kind[WaitersChanged](22, "waiters_changed", ClassFact),
	kind[RayVersionSeen](23, "ray_version_seen", ClassFact),
	kind[RayCallsFailing](24, "ray_calls_failing", ClassFact),
	kind[Resized](25, "resized", ClassFact),
	kind[Forewarned](26, "forewarned", ClassFact),
	kind[Expired](27, "expired", ClassFact),

	kind[InstanceSeen](30, "instance_seen", ClassFact),
	kind[InstanceMissing](31, "instance_missing", ClassFact),
	kind[NodeMerged](32, "node_merged", ClassFact),
	kind[LaunchSucceeded](33, "launch_succeeded", ClassFact),
	kind[LaunchFailed](34, "launch_failed", ClassFact),
	kind[Terminated](35, "terminated", ClassFact),
	kind[TerminateFailed](36, "terminate_failed", ClassFact),
	kind[UpdaterStep](37, "updater_step", ClassFact),
	kind[UpdaterExited](38, "updater_exited", ClassFact),
	kind[StoppedChanged](39, "stopped_changed", ClassFact),
	kind[Swept](40, "swept", ClassFact),
	kind[Interrupted](41, "interrupted", ClassFact),
	kind[PricesSeen](42, "prices_seen", ClassFact),

	kind[Pinned](50, "pinned", ClassFact),
	kind[Unpinned](51, "unpinned", ClassFact),
	kind[RemovalRequested](52, "removal_requested", ClassFact),
	kind[Paused](53, "paused", ClassFact),
	kind[Resumed](54, "resumed", ClassFact),
	kind[RemovalCancelled](55, "removal_cancelled", ClassFact),

	kind[NotRun](60, "not_run", ClassFact),
	kind[SchedulesTurned](61, "schedules_turned", ClassFact),

	kind[Launch](70, "launch", ClassCommand),
	kind[RepeatLaunch](71, "repeat_launch", ClassCommand),
	kind[AbandonLaunch](72, "abandon_launch", ClassCommand),
	kind[Update](73, "update", ClassCommand),
	kind[Drain](74, "drain", ClassCommand),
	kind[Terminate](75, "terminate", ClassCommand),
	kind[ReportInfeasible](76, "report_infeasible", ClassCommand),
	kind[Nudge](77, "nudge", ClassCommand),
	kind[Sweep](78, "sweep", ClassCommand),
	kind[Close](79, "close", ClassCommand),
	kind[Reopen](80, "reopen", ClassCommand),
	kind[Forewarn](81, "forewarn", ClassCommand),
	kind[Expire](82, "expire", ClassCommand),

	kind[NodeVerdict](90, "node_verdict", ClassVerdict),
	kind[DemandVerdict](91, "demand_verdict", ClassVerdict),
	kind[Shortfall](92, "shortfall", ClassVerdict),
	kind[Advice](93, "advice", ClassVerdict),
	kind[Fit](94, "fit", ClassVerdict),
	kind[FitExpired](95, "fit_expired", ClassVerdict),
	kind[Outcome](96, "outcome", ClassVerdict),
	kind[ExpiryWarning](97, "expiry_warning", ClassVerdict),
	kind[HeadroomShort](98, "headroom_short", ClassVerdict),
}

var kindByType, kindByCode = indexKinds()

func kind[T any](code uint16, name string, class Class) Kind {
	return Kind{Name: name, Class: class, code: code, goType: reflect.TypeFor[*T](), decode: decodeRun[T]}
}

func indexKinds() (map[reflect.Type]*Kind, map[uint16]*Kind) {
	byType, byCode := map[reflect.Type]*Kind{}, map[uint16]*Kind{}
	for i := range kinds {
		byType[kinds[i].goType], byCode[kinds[i].code] = &kinds[i], &kinds[i]
	}
	return byType, byCode
}

// Kinds lists every kind of event.
func Kinds() []Kind { return slices.Clone(kinds) }

// KindOf describes an event. Anything that this version does not know is a fact named "unknown".
func KindOf(event Event) Kind {
	if known := kindByType[reflect.TypeOf(event)]; known != nil {
		return *known
	}
	return Kind{Name: "unknown", Class: ClassFact}
}

// New returns an empty event of one of the [Kinds].
func (k Kind) New() Event { return reflect.New(k.goType.Elem()).Interface() }
