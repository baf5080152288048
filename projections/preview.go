package projections

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/work"
	"github.com/tidelog/tidelog/replay"
)

// Edit returns the policy that is to follow the one in force, and what a reader should know about it.
type Edit func(inForce events.Policy) (_ events.Policy, notes []string, _ error)

// Preview is what an edit of the config would do to a cluster, if work stays as it is and all launches and updates
// succeed. Its Terminate replaces that of the embedded plan.
type Preview struct {
	Cluster  string     `json:"cluster"`
	Provider string     `json:"provider"`
	At       time.Time  `json:"at"`
	Seq      events.Seq `json:"seq"`
	Unknown
	// Changes are the settings in which the edit differs from the config in force.
	Changes []Change `json:"changes"`
	commands.Plan
	// LaunchAnyway is how many of Launch and Deferred the config in force would launch too. Replacements
	// come on top of those two, as the removals that wait happen.
	LaunchAnyway map[string]int `json:"launch_anyway"`
	Replacements map[string]int `json:"replacements"`
	// Terminate has the nodes that go now or as the removal budget allows. TerminateLater has those that wait for
	// something else, and are among Kept until then.
	Terminate      []Effect `json:"terminate"`
	TerminateLater []Effect `json:"terminate_later"`
	Update         []Effect `json:"update"`
	// Close has the nodes that take no new work from now on, and Reopen the closed ones that do again.
	Close  []Effect `json:"close"`
	Reopen []Effect `json:"reopen"`
	// Spared has the removals and updates that the edit calls off.
	Spared []Effect `json:"spared"`
	// Sweep has the stopped workers that are terminated, and SweepSpared those that the edit saves from that.
	Sweep       []SweepEffect `json:"sweep"`
	SweepSpared []SweepEffect `json:"sweep_spared"`
	// Notes say what holds the cluster back, and what the preview does not know.
	Notes []string `json:"notes"`

	// replacedAnyway is Replacements under the config in force.
	replacedAnyway map[string]int
	groups         map[events.DemandKey]string
	launchesPaused bool
}

// Effect is the removal or the update of one node.
type Effect struct {
	Node string `json:"node"`
	Type string `json:"type"`
	// A removal has a Reason, and an update a Mode.
	Reason events.RemovalReason `json:"reason,omitempty"`
	Mode   events.UpdateMode    `json:"mode,omitempty"`
	When   commands.Timing      `json:"when"`
	// Due is when the grace or the idle timeout would run out, had the edit been made at the preview's time.
	Due         time.Time `json:"due,omitzero"`
	EndsWork    bool      `json:"ends_work"`
	RestartsRay bool      `json:"restarts_ray"`
	// Anyway says that the config in force does the same.
	Anyway  bool            `json:"anyway"`
	Holders []events.Holder `json:"holders"`
	HeldBy  []string        `json:"held_by"`
}

// Preview runs the daemon's rules on a copy of the state, once with an edit and once without. It writes nothing, and
// calls neither Ray nor the provider. The file is compared with the config as written, and both are decided under the
// schedules and prices in force at that moment.
func (h *History) Preview(ctx context.Context, when When, edit Edit) (Preview, error) {
	v, err := h.viewAt(ctx, when)
	if err != nil {
		return Preview{}, err
	}
	header, err := replay.HeaderAt(ctx, h.options.Source, v.Now().Seq)
	switch {
	case err != nil:
		return Preview{}, err
	case v.Cluster().Configured.IsZero():
		return Preview{}, errors.New("the log has no config by then, so there is nothing to compare the file with")
	}
	inForce := *v.Written()
	policy, notes, err := edit(inForce)
	if err != nil {
		return Preview{}, err
	}
	otherRules := header.PolicyVersion != commands.PolicyVersion
	restart := otherRules || !v.Cluster().Stopped.IsZero()
	before, errBefore := commands.PreviewOf(v.State, inForce, restart)
	after, errAfter := commands.PreviewOf(v.State, policy, restart)
	if err := errors.Join(errBefore, errAfter); err != nil {
		return Preview{}, err
	}
	preview := v.compare(before, after)
	preview.Sweep, preview.SweepSpared = v.compareSweeps(before.Sweeps, after.Sweeps)
	preview.Close, preview.Reopen = v.compareClosings(before, after)
	preview.Changes = changesBetween(inForce, policy, header.PolicyVersion == 1)
	preview.launchesPaused = policy.Suspended || v.Cluster().LaunchesPaused.InForce(v.Now())
	preview.Notes = slices.Concat(
		v.previewAge(h.options.Live || when != When{}), v.previewHolds(&policy), v.previewSettings(&policy), notes)
	if otherRules {
		preview.Notes = append(preview.Notes,
			"another release wrote this log: the preview is what this one would do after taking over")
	}
	preview.Notes = append([]string{}, preview.Notes...)
	return preview, nil
}

func (v view) compare(before, after commands.Preview) Preview {
	preview := Preview{
		Cluster: v.Policy().Cluster, Provider: v.Policy().Provider, At: v.at, Seq: v.Now().Seq, Plan: after.Plan,
		Unknown:      v.unknown(),
		LaunchAnyway: map[string]int{}, Replacements: after.Replacements, replacedAnyway: before.Replacements,
		Terminate: []Effect{}, TerminateLater: []Effect{}, Update: []Effect{}, Spared: []Effect{},
	}
	preview.groups = map[events.DemandKey]string{}
	for _, waiting := range v.Demands() {
		if waiting.Demand.Kind == events.DemandGroup {
			preview.groups[waiting.Key] = work.Label(v.State, waiting)
		}
	}
	earlier := slices.Concat(before.Removals, before.Updates)
	anyway := make(map[commands.Fate]bool, len(earlier))
	for _, fate := range earlier {
		anyway[fate] = true
	}
	removed, updated := map[events.NodeID]commands.Timing{}, map[events.NodeID]bool{}
	for _, fate := range after.Removals {
		removed[fate.Node] = fate.When
		switch {
		case fate.When == commands.AtOnce || fate.When == commands.AsBudgetAllows:
			effect := v.effectOf(fate, anyway[fate])
			preview.Terminate = append(preview.Terminate, effect)
			delete(preview.Kept, effect.Node)
		case fate.When != commands.AfterIdleTimeout || !anyway[fate]:
			preview.TerminateLater = append(preview.TerminateLater, v.effectOf(fate, anyway[fate]))
		}
	}
	for _, fate := range after.Updates {
		updated[fate.Node] = true
		preview.Update = append(preview.Update, v.effectOf(fate, anyway[fate]))
	}
	for _, fate := range earlier {
		when := removed[fate.Node]
		stays := when == "" || (fate.Mode != "" && when == commands.AfterIdleTimeout)
		if stays && (fate.Mode == "" || !updated[fate.Node]) {
			preview.Spared = append(preview.Spared, v.effectOf(fate, false))
		}
	}
	for _, counts := range []map[string]int{before.Launch, before.Deferred} {
		for name := range counts {
			both := min(before.Launch[name]+before.Deferred[name], after.Launch[name]+after.Deferred[name])
			if both > 0 {
				preview.LaunchAnyway[name] = both
			}
		}
	}
	return preview
}

func (v view) effectOf(fate commands.Fate, anyway bool) Effect {
	node := v.explain(v.Node(fate.Node))
	effect := Effect{
		Node: node.Node, Type: node.Type, Reason: fate.Reason, Mode: fate.Mode, When: fate.When,
		EndsWork: fate.EndsWork, RestartsRay: fate.Restarts, Anyway: anyway,
		Holders: node.Holders, HeldBy: append([]string{}, node.HeldBy...),
	}
	if fate.Due != 0 {
		effect.Due = v.wallOf(fate.Due)
	}
	return effect
}
