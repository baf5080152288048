package projections

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// rayShapeCap is the most shapes that one raylet reports.
const rayShapeCap = 100

// Demand explains one waiting demand.
type Demand struct {
	// Demand is its readable name.
	Demand events.DemandKey  `json:"demand"`
	Kind   events.DemandKind `json:"kind"`
	// Resources are those of one copy or, for a placement group, of all its bundles.
	Resources events.Resources  `json:"resources"`
	Selectors []events.Selector `json:"selectors,omitempty"`
	Strategy  events.Strategy   `json:"strategy,omitempty"`
	Bundles   int               `json:"bundles,omitempty"`
	Count     int               `json:"count"`
	Reason    events.WaitReason `json:"reason"`
	// Since is when it began to wait.
	Since    time.Time    `json:"since"`
	Types    []TypeChoice `json:"types"`
	Evidence []events.Seq `json:"evidence"`
	// Waiters say whose it is, and BlockedBy who has what it needs.
	Waiters   []events.Holder `json:"waiters,omitempty"`
	BlockedBy []Blocker       `json:"blocked_by"`
	// Closed names the nodes that have room for it, but take no new work.
	Closed []string `json:"closed_nodes,omitempty"`
	// Summary is the answer in words, and Next what will happen or which setting to change.
	Summary string `json:"summary"`
	Next    string `json:"next,omitempty"`

	label  string
	closed string
	waited time.Duration
}

// TypeChoice says why a node type was or was not chosen for a demand.
type TypeChoice struct {
	Type   string            `json:"type"`
	Reason events.TypeReason `json:"reason"`
	Detail string            `json:"detail,omitempty"`
	// Retry is when an unavailable type is tried again.
	Retry time.Time `json:"retry,omitzero"`
}

// Pending explains all that waits at one moment.
type Pending struct {
	At time.Time `json:"at"`
	Unknown
	Demands []Demand `json:"demands"`
	// LowerBound says that so many shapes wait that Ray no longer reports them all.
	LowerBound bool `json:"lower_bound"`
}

// Pending explains the demand that waits.
func (h *History) Pending(ctx context.Context, when When) (Pending, error) {
	v, err := h.viewAt(ctx, when)
	if err != nil {
		return Pending{}, err
	}
	return v.pending(), nil
}

// PendingIn explains the demand of a state, such as one that [replay.Scan] visits.
func PendingIn(state *aggregate.State) Pending { return viewOf(state).pending() }

func (v view) pending() Pending {
	pending, shapes := Pending{At: v.at, Unknown: v.unknown(), Demands: []Demand{}}, 0
	// Explaining a demand in depth scans all nodes, so with very many demands only the first are.
	const budget = 1_000_000
	for i, waiting := range v.Demands() {
		if work.AwaitsGroup(waiting.Demand) {
			continue
		}
		pending.Demands = append(pending.Demands, v.explainDemand(waiting, i*len(v.Nodes()) < budget))
		if waiting.Demand.Kind == events.DemandTasks {
			shapes++
		}
	}
	pending.LowerBound = shapes >= rayShapeCap
	return pending
}

func (v view) explainDemand(waiting *aggregate.Waiting, inDepth bool) Demand {
	source := waiting.Demand
	demand := Demand{
		Demand: waiting.Key, Kind: source.Kind, Resources: work.Whole(source), Selectors: source.Shape.Selectors,
		Strategy: source.Strategy, Bundles: len(source.Bundles), Count: source.Count, Reason: waiting.Verdict.Reason,
		Since: waiting.Since.Wall(), waited: v.age(waiting.Since),
		Types: []TypeChoice{}, Evidence: []events.Seq{waiting.Since.Seq},
		Waiters: waiting.Waiters, BlockedBy: []Blocker{}, label: work.Label(v.State, waiting),
	}
	if waiting.VerdictSeq > waiting.Since.Seq {
		demand.Evidence = append(demand.Evidence, waiting.VerdictSeq)
	}
	var caps []work.Cap
	if inDepth {
		caps = work.CapsOf(v.State)
	}
	for _, verdict := range waiting.Verdict.Types {
		choice := TypeChoice{Type: verdict.Type, Reason: verdict.Reason, Detail: v.describeChoice(verdict, caps)}
		if verdict.Retry != 0 {
			choice.Retry = v.wallOf(verdict.Retry)
		}
		demand.Types = append(demand.Types, choice)
	}
	verb := "has waited"
	if source.Kind == events.DemandRequest {
		verb = "has stood for"
	}
	demand.Summary = fmt.Sprintf("%s %s %s: %s", demand.label, verb, words.Span(demand.waited), demand.Reason)
	demand.Next = v.describeWait(waiting)
	if inDepth {
		blockers := work.Blockers(v.State, waiting)
		demand.BlockedBy = v.describeBlockers(blockers)
		demand.noteClosed(work.ClosedWithRoom(v.State, waiting))
		if work.AtLimit(demand.Reason) && !work.OnlyUnpricedFit(v.State, waiting) {
			demand.Next = v.wayThroughLimit(waiting, blockers)
		}
	}
	if waiting.Verdict.Echo && (work.AtLimit(demand.Reason) || demand.Reason == events.WaitFitsExisting) {
		demand.Next = "a Ray Data job asks for the nodes that it has, and for one more while it is busy; " +
			"it runs on with what the limits allow"
	}
	if expiry := v.Expiry(""); expiry != nil && source.Kind == events.DemandRequest {
		demand.Next = words.Join("; ", demand.Next, advice.Expiry(v.State, expiry))
	}
	if work.OnlyLeftovers(waiting.Waiters) {
		demand.Next = "its job has ended; `tidelog why` says how to withdraw it"
		if first := waiting.Waiters[0]; advice.End(first) != "" {
			demand.Next = "its job has ended; " + advice.Unless(v.State, first.Job) + "run `" + advice.End(first) + "`"
		}
	}
	return demand
}

func (d *Demand) noteClosed(nodes []*aggregate.Node) {
	if len(nodes) == 0 {
		return
	}
	for _, node := range nodes {
		d.Closed = append(d.Closed, node.Name())
	}
	d.closed = d.Closed[0] + " has room, but is closed to new work, " + closedAs(nodes[0].Closing.Reason)
	if len(nodes) > 1 {
		d.closed += fmt.Sprintf(" (and %d more)", len(nodes)-1)
	}
}

func (v view) describeChoice(verdict events.TypeVerdict, caps []work.Cap) string {
	switch verdict.Reason {
	case events.TypeMaxCost, events.TypeMaxResources:
		return v.describeCap(verdict, caps)
	case events.TypeLacksLabel:
		return "its labels do not meet " + verdict.Detail
	case events.TypeMaxWorkers:
		return fmt.Sprintf("it fits, but the cluster's max_workers is %d", v.Policy().MaxWorkers) +
			advice.BySchedule(v.State, "max_workers")
	case events.TypeMaxWorkersPerType:
		if nodeType := v.Policy().Type(verdict.Type); nodeType != nil {
			return fmt.Sprintf("it fits, but its max_workers is %d", nodeType.Workers(nodeType.MaxWorkers)) +
				advice.BySchedule(v.State, advice.OfType(verdict.Type, "max_workers"))
		}
	case events.TypeUnavailable:
		if verdict.Detail == "" {
			return v.describeOutage(verdict.Type, verdict.Retry)
		}
		return fmt.Sprintf("%s; next try %s", verdict.Detail, v.in(verdict.Retry))
	case events.TypeDidNotServe:
		return fmt.Sprintf("%s; next try %s", verdict.Detail, v.in(verdict.Retry))
	case events.TypeGPUSpared:
		return "it has accelerators, which this work does not need"
	case events.TypeLowerPriority:
		return "another type has a higher priority"
	case events.TypeCostsMore:
		return "it fits, but the plan is cheaper without it"
	case events.TypeResourcesUnknown:
		return "its resources are not known until one of its nodes has joined"
	}
	return verdict.Detail
}

// describeOutage gives the provider's own words on why a type is unavailable.
func (v view) describeOutage(name string, retry time.Duration) string {
	if retry != 0 {
		return fmt.Sprintf("%s; next try %s", advice.Problem(v.Type(name).Setback.Problem), v.in(retry))
	}
	for _, node := range v.Nodes() {
		if obstacle, found := v.Obstacle(node); found && node.Type == name {
			return node.Name() + " cannot start: " + advice.Problem(obstacle)
		}
	}
	return advice.Problem(v.Type(name).Setback.Problem)
}

func (v view) describeWait(waiting *aggregate.Waiting) string {
	switch waiting.Verdict.Reason {
	case events.WaitFitsExisting:
		if waiting.Demand.Kind == events.DemandRequest {
			return "the cluster is large enough for it; `ray.autoscaler.sdk.request_resources(bundles=[])` clears it"
		}
		return "the nodes at hand have room, so it is Ray's turn to place it"
	case events.WaitSettling:
		return "Ray may just have placed it; if it still finds no room in a second or two, nodes are launched"
	case events.WaitNodesOnTheWay:
		return "it runs when they have joined; `tidelog status` shows how far they are"
	case events.WaitNoTypeFits, events.WaitPinnedToDeadNode:
		cause, cure := advice.Impossible(waiting)
		if waiting.Verdict.Reason == events.WaitNoTypeFits && !waiting.Stuck() {
			// The types' own lines have the cause.
			return cure
		}
		return cause + "; " + cure
	case events.WaitMaxWorkers, events.WaitMaxWorkersPerType:
		return advice.HigherLimits(v.Policy(), work.Size{})
	case events.WaitMaxCost:
		for _, verdict := range waiting.Verdict.Types {
			if verdict.Reason == events.TypeMaxCost && work.NeedsPrice(v.Policy(), v.Policy().Type(verdict.Type)) {
				return "a cost cap needs the type's price: " + advice.GivePrice(v.State, verdict.Type)
			}
		}
		return "raise max_cost_per_hour"
	case events.WaitMaxResources:
		return "raise max_resources"
	case events.WaitUpscalingSpeed:
		return fmt.Sprintf("more nodes follow as those that are starting join; "+
			"raise upscaling_speed (now %s) to start more at once", v.Policy().UpscalingSpeed)
	case events.WaitTypeUnavailable:
		return "tidelog tries again by itself; mend what makes the type unavailable, or add another node type that fits"
	case events.WaitPinnedToBusyNode:
		return "it names one node, which has no room for it; no new node can serve it"
	case events.WaitInsidePlacementGroup:
		return "it waits for room in its placement group, which no new node adds to; enlarge the group, or wait"
	case events.WaitRayDataEcho:
		return "Ray Data asks for nodes of every shape, whatever its job needs, " +
			"so none is launched or kept for this; a pipeline with GPUs gets nodes as its own work waits, " +
			"or fills those that it has"
	case events.WaitStaleView:
		return "nothing is launched until both views are back: " + advice.Doubt(v.State)
	case events.WaitPaused:
		detail, next := v.describePause("launches are paused", v.Cluster().LaunchesPaused)
		return detail + "; " + next
	case events.WaitReadOnly:
		if v.Cluster().Foreign != "" {
			return advice.Watching(v.State) + "; " + advice.ForeignCure
		}
		chosen := func(t events.TypeVerdict) bool { return t.Reason == events.TypeChosen }
		if !slices.ContainsFunc(waiting.Verdict.Types, chosen) {
			return advice.Watching(v.State) + "; tidelog has seen no node that fits, and " +
				"can say more if it is given the cluster's config"
		}
		return advice.Watching(v.State) + "; tidelog would launch the chosen types now"
	}
	return ""
}

const lowerBoundNote = "Ray reports at most 100 shapes from each node, so more may be waiting than is shown."

func (p Pending) String() string {
	var page words.Page
	p.writeUnknown(&page)
	if len(p.Demands) == 0 && p.NotKnown != "" {
		page.Line("No work waited then.")
	} else if len(p.Demands) == 0 {
		page.Line("Nothing is waiting at %s.", words.Clock(p.At))
	}
	if p.LowerBound {
		page.Line("These counts are a lower bound: %s", lowerBoundNote)
	}
	for _, demand := range p.Demands {
		page.Line("%s", demand.Summary)
		writeBlockers(&page, demand.BlockedBy)
		page.Field("closed", demand.closed)
		page.Field("next", demand.Next)
		var rows [][]string
		for _, choice := range demand.Types {
			rows = append(rows, []string{"type     " + choice.Type, string(choice.Reason), choice.Detail})
		}
		page.Table("  ", rows)
		trail := fmt.Sprintf("@%d first seen", demand.Evidence[0])
		if len(demand.Evidence) > 1 {
			trail += fmt.Sprintf(" · @%d %s", demand.Evidence[1], demand.Reason)
		}
		page.Field("log", trail)
	}
	return page.String()
}

// describeCap words a verdict on a type that a cap holds back.
func (v view) describeCap(verdict events.TypeVerdict, caps []work.Cap) string {
	t := v.Policy().Type(verdict.Type)
	if verdict.Reason == events.TypeMaxCost && work.NeedsPrice(v.Policy(), t) {
		return "it fits, but max_cost_per_hour is set and its price is not known"
	}
	at := slices.IndexFunc(caps, func(c work.Cap) bool { return c.Binds(verdict) })
	if at < 0 || t == nil {
		return verdict.Detail
	}
	binding := caps[at]
	binding.Needed = binding.Takes(v.State, t, max(1, t.Hosts))
	return "it fits, but " + advice.Cap(binding)
}
