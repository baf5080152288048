package advice

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// Raise returns the settings that lift every limit in a demand's way.
func Raise(size work.Size) Settings {
	settings := Settings{}
	for _, limit := range size.Limits {
		if limit.Type == "" {
			settings["max_workers"] = limit.Enough
		} else {
			settings[OfType(limit.Type, "max_workers")] = limit.Enough
		}
	}
	for _, c := range size.Caps {
		settings[settingOf(c)] = int(math.Ceil(events.AmountOf(c.Used + c.Needed).Float()))
	}
	return settings
}

// Limits says how many nodes a demand needs, and which limits are in the way.
func Limits(size work.Size) string {
	var limits []string
	for _, limit := range size.Limits {
		if limit.Type == "" {
			limits = append(limits, fmt.Sprintf("the cluster's max_workers is %d", limit.Now))
		} else {
			limits = append(limits, fmt.Sprintf("max_workers of type %s is %d", limit.Type, limit.Now))
		}
	}
	for _, c := range size.Caps {
		limits = append(limits, Cap(c))
	}
	if len(limits) == 0 {
		return "the nodes that it needs would exceed a max_workers, beside those for other work"
	}
	needs := words.Count(size.Nodes, "node")
	if size.Hosts > size.Nodes {
		needs = fmt.Sprintf("%s (%d hosts)", words.Count(size.Nodes, "worker"), size.Hosts)
	}
	if !size.Never {
		needs += " of its own"
	}
	return fmt.Sprintf("it needs %s, but %s", needs, strings.Join(limits, " and "))
}

// HigherLimits is [Raise] as a sentence.
func HigherLimits(policy *events.Policy, size work.Size) string {
	if len(size.Limits)+len(size.Caps) == 0 {
		return "raise max_workers of the cluster and of a type that fits"
	}
	return Raise(size).In(policy)
}

// Impossible says why no node can serve a demand, and what to change.
func Impossible(waiting *aggregate.Waiting) (cause, cure string) {
	if waiting.Verdict.Reason == events.WaitPinnedToDeadNode {
		return "it names a node that is gone, so no new node can serve it", "cancel it and submit it again"
	}
	if waiting.Stuck() {
		return "Ray does not place it on nodes that have all that it reports as needed",
			"look at its scheduling strategy"
	}
	var lacks []string
	for _, t := range waiting.Verdict.Types {
		if t.Reason == events.TypeLacksLabel {
			t.Detail = "its labels do not meet " + t.Detail
		}
		lacks = append(lacks, fmt.Sprintf("%s (%s)", t.Type, cmp.Or(t.Detail, string(t.Reason))))
	}
	cause = words.Join(": ", "no node type fits", words.Some(lacks, 3))
	cure = "add a node type that has what it needs to available_node_types, or ask for less"
	if slices.ContainsFunc(waiting.Verdict.Types, lacksLabel) {
		cure = "give a node type that label, or change the label_selector. Ray does not show autoscalers a " +
			"fallback_strategy, so no node is launched for one: put the alternatives into the selector, with in(a,b)"
	}
	return cause, cure
}

func lacksLabel(t events.TypeVerdict) bool { return t.Reason == events.TypeLacksLabel }
