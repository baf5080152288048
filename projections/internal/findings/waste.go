package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
)

// The kinds of waste that are no code of a finding.
const neverUsed, thrash = "never_used", "thrash"

// Waste is time that was probably paid for nothing, however little. Each hour counts as at most one kind.
type Waste struct {
	// Kind is held_by_ended_job, held_by_objects, held_by_request_resources, idle_clock_resets, never_used or thrash.
	Kind string `json:"kind"`
	Type string `json:"type"`
	// Cause is what was to blame, and Cure what to do about it.
	Cause string   `json:"cause"`
	Cure  string   `json:"cure"`
	Nodes []string `json:"nodes"`
	money.Spend
}

// wasteWords are the cause and cure of waste that was too short to have a sign.
var wasteWords = map[string]struct{ cause, cure string }{
	heldByEndedJob:  {"what an ended job left behind", "have the job end its detached actors and groups"},
	heldByObjects:   {"objects alone", "drop the references, or keep such objects on a node that stays anyway"},
	heldByRequest:   {"request_resources", "clear it with ray.autoscaler.sdk.request_resources(bundles=[])"},
	idleClockResets: {"Ray's idle clock kept restarting with nothing running", resetsCure},
	neverUsed:       {"never ran anything", "none is needed while this is rare"},
	thrash:          {"booted within 10m of a needless removal of its type", "raise the idle timeout"},
}

// Wastes sorts a ledger's wasted time by kind, type and cause, the largest first.
func Wastes(ledger money.Ledger, notes Notes, found []Finding) []Waste {
	cures := map[events.NodeID]string{}
	for _, each := range found {
		if slices.Contains([]string{typeFails, typePreempted, slowBoot, launchLoop, workCannotRun}, each.Code) {
			for _, id := range each.ids {
				cures[id] = each.Cure
			}
		}
	}
	type key struct{ kind, nodeType, cause string }
	all, places, sums, thrashed := []Waste{}, map[key]int{}, money.Sums[key]{}, thrashedIn(ledger)
	for _, id := range ledger.IDs() {
		account := ledger.Nodes[id]
		for spell, charge := range ledger.Charges(account) {
			row := wasteOf(account, spell.Standing, thrashed[id], notes)
			if row.Kind == "" {
				continue
			}
			if row.Kind == neverUsed || row.Kind == thrash {
				row.Cure = cmp.Or(cures[id], row.Cure)
			}
			k := key{row.Kind, row.Type, row.Cause}
			if sums[k] == nil {
				places[k], all = len(all), append(all, row)
			}
			sums.Add(k, charge)
			nodes := &all[places[k]].Nodes
			if len(*nodes) == 0 || (*nodes)[len(*nodes)-1] != account.Name {
				*nodes = append(*nodes, account.Name)
			}
		}
	}
	for k, at := range places {
		all[at].Spend = sums[k].Spend()
	}
	slices.SortFunc(all, func(a, b Waste) int {
		return cmp.Or(money.Dearest(a.Spend, b.Spend),
			strings.Compare(a.Kind, b.Kind), strings.Compare(a.Type, b.Type), strings.Compare(a.Cause, b.Cause))
	})
	return all
}

func wasteOf(node *money.Account, s money.Standing, thrashed bool, notes Notes) Waste {
	starting, kind := s.Reason == events.KeepStarting.String(), s.Tag.Code
	_, tagged := wasteWords[kind]
	switch {
	case tagged:
	case s.Reason == money.Unobserved:
		return Waste{}
	case node.Worker && !node.Worked && node.Launched && (!node.Ended.IsZero() || !starting):
		kind = neverUsed
	case thrashed && starting:
		kind = thrash
	default:
		return Waste{}
	}
	row := Waste{Kind: kind, Type: node.Type, Cause: wasteWords[kind].cause, Cure: wasteWords[kind].cure}
	if kind == neverUsed {
		row.Cause = words.Join(", and went as ", row.Cause, string(node.Removal))
	}
	if seen := notes.Episodes[s.Tag]; tagged && seen != nil {
		latest := seen.Runs[len(seen.Runs)-1].Sign
		row.Cause, row.Cure = latest.Cause, cmp.Or(latest.Lesson, latest.Cure)
		if kind == heldByEndedJob {
			row.Cause = latest.Summary
		}
	}
	return row
}

// thrashedIn pairs each launch with a needless removal of the same type shortly before it, if there is one.
func thrashedIn(ledger money.Ledger) map[events.NodeID]bool {
	ids, removed := ledger.IDs(), map[string][]*money.Account{}
	for _, id := range ids {
		node := ledger.Nodes[id]
		needless := []events.RemovalReason{events.RemovedIdle, events.RemovedConsolidated, events.RemovedNotNeeded}
		if !node.Ended.IsZero() && slices.Contains(needless, node.Removal) {
			removed[node.Type] = append(removed[node.Type], node)
		}
	}
	for _, nodes := range removed {
		slices.SortStableFunc(nodes, func(a, b *money.Account) int { return cmp.Compare(a.Ended.Seq, b.Ended.Seq) })
	}
	thrashed := map[events.NodeID]bool{}
	for _, id := range ids {
		node := ledger.Nodes[id]
		queue := removed[node.Type]
		for len(queue) > 0 && node.Began.Since(queue[0].Ended) > thrashWindow {
			queue = queue[1:]
		}
		if node.Launched && len(queue) > 0 && queue[0].Ended.Seq <= node.Began.Seq {
			thrashed[id], queue = true, queue[1:]
		}
		removed[node.Type] = queue
	}
	return thrashed
}
