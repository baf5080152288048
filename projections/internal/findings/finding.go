// Package findings finds the patterns in a log that cost money or keep work waiting, each with its cause and cure.
//
// A sign is a problem as one state shows it. Signs are read once per minute of the log, so a finding's times are exact
// to a minute. A sign that lasts for its Patience becomes a finding. Problems that only a series of nodes shows, such
// as a launch loop, are found from the fates of ended nodes. Each node's time is tagged with the problem that it may be
// part of, and the ledger then says what each finding has cost.
//
// tidelog sees what is reserved, not what is computed: an actor that holds a GPU and does nothing counts as work.
package findings

import (
	"cmp"
	"time"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
)

// The codes.
const (
	cannotAct          = "cannot_act"
	daemonDown         = "daemon_down"
	autoscalerDied     = "autoscaler_died"
	configRejected     = "config_rejected"
	rayCallFails       = "ray_call_fails"
	heldByEndedJob     = "held_by_ended_job"
	heldByRequest      = "held_by_request_resources"
	heldByObjects      = "held_by_objects"
	typeFails          = "type_fails"
	typePreempted      = "type_preempted"
	slowBoot           = "slow_boot"
	launchLoop         = "launch_loop"
	workCannotRun      = "work_cannot_run"
	workWaits          = "work_waits"
	paused             = "paused"
	pinned             = "pinned"
	overLimit          = "over_limit"
	nodeStuck          = "node_stuck"
	idleClockResets    = "idle_clock_resets"
	idleTooLong        = "idle_too_long"
	dearStandIn        = "dear_stand_in"
	acceleratorsUnused = "accelerators_unused"
	mostlyUnused       = "mostly_unused"
	typeUnpriced       = "type_unpriced"
	expiryFails        = "expiry_fails"
	expiryDue          = "expiry_due"
	cannotResize       = "cannot_resize"
	pricesUnknown      = "prices_unknown"
	headroomUnmet      = "headroom_unmet"
	consolidationPays  = "consolidation_pays"
)

// Codes lists every code. Of two findings that are otherwise as bad, the earlier code comes first.
func Codes() []string {
	return []string{
		cannotAct, daemonDown, autoscalerDied, configRejected, rayCallFails,
		heldByEndedJob, heldByRequest, heldByObjects,
		typeFails, typePreempted, slowBoot, launchLoop, workCannotRun, workWaits, paused, pinned, overLimit,
		nodeStuck, idleClockResets, idleTooLong, dearStandIn, acceleratorsUnused, mostlyUnused,
		typeUnpriced, expiryFails, expiryDue, cannotResize, pricesUnknown, headroomUnmet, consolidationPays,
	}
}

// LookBack is how much history it takes to tell which findings are open.
const LookBack = 6 * time.Hour

// Finding is one cause, with all its symptoms.
type Finding struct {
	Code    string `json:"code"`
	Summary string `json:"summary"`
	Cause   string `json:"cause"`
	// Cure says how to end an open finding. For one that is over, it says how to keep it from coming back.
	Cure   string `json:"cure"`
	Remedy Remedy `json:"remedy,omitzero"`
	// Open says that it still goes on. An Advisory finding does not fail `status --check`.
	Open     bool      `json:"open"`
	Advisory bool      `json:"advisory,omitempty"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Nodes    []string  `json:"nodes"`
	// Jobs are those that cause it and those that it holds up.
	Jobs []string `json:"jobs"`
	// Apps are the Serve applications that it holds up.
	Apps     []string     `json:"apps,omitempty"`
	Evidence []events.Seq `json:"evidence"`
	// Spend is that of the nodes while it lasted.
	money.Spend
	// WaitedS is the longest that it has held up some work, in seconds.
	WaitedS float64 `json:"waited_s,omitempty"`

	// blocks words the work that it holds up.
	blocks   string
	causeKey string
	ids      []events.NodeID
	spent    *money.Sum
	// spells has, for each node, the longest spell that is charged to the finding. inside, if set, is a time at which
	// the finding held, for one that no longer did at To.
	spells map[events.NodeID]money.Spell
	inside time.Time
}

// A Sighting is one of a finding's nodes. Until, unless zero, is a commit just before which the node showed the
// problem.
type Sighting struct {
	Node  events.NodeID
	Until events.Seq
}

// Sightings returns a time at which a finding held, and its nodes.
func Sightings(f Finding) (time.Time, []Sighting) {
	nodes := make([]Sighting, len(f.ids))
	for i, id := range f.ids {
		nodes[i] = Sighting{id, f.spells[id].Last}
	}
	return cmp.Or(f.inside, f.To), nodes
}

func (found *Finding) sight(id events.NodeID, spell money.Spell) {
	if spell.Length > found.spells[id].Length {
		found.spells[id] = spell
	}
}

// Remedy is the part of a cure that a program can carry out.
type Remedy struct {
	// Settings are named as `replay --set` takes them.
	Settings advice.Settings `json:"settings,omitempty"`
	// Commands are for a shell on the head.
	Commands []string `json:"commands,omitempty"`
}
