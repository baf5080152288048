package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
)

type finder struct {
	state  *aggregate.State
	ledger money.Ledger
	notes  Notes
	found  []*Finding
	// byTag has the finding that accounts for a tag, and charged the nodes whose whole life one does.
	byTag   map[money.Tag]*Finding
	charged map[events.NodeID]bool
}

// Find returns the findings of a stretch of history that ended in a state: open ones first, and then the worst.
// It adds that state's signs to the notes.
func Find(state *aggregate.State, ledger money.Ledger, notes Notes) []Finding {
	f := &finder{
		state: state, ledger: ledger, notes: notes, byTag: map[money.Tag]*Finding{}, charged: map[events.NodeID]bool{},
	}
	f.episodes(notes.read(state))
	byType, fates := map[string][]fate{}, slices.AppendSeq(make([]fate, 0, len(notes.Fates)), maps.Values(notes.Fates))
	slices.SortFunc(fates, func(a, b fate) int {
		return cmp.Or(cmp.Compare(a.Ended.Seq, b.Ended.Seq), cmp.Compare(a.ID, b.ID))
	})
	for _, each := range fates {
		byType[each.Type] = append(byType[each.Type], each)
	}
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		f.failingType(name, byType[name])
		f.loops(name, byType[name])
	}
	f.briefWork()
	f.absences()
	f.consolidation()
	return f.finish()
}

func (f *finder) age(moment aggregate.Moment) time.Duration { return f.state.Now().Since(moment) }

func (f *finder) blank(code string) *Finding {
	return &Finding{Code: code, spent: &money.Sum{}, spells: map[events.NodeID]money.Spell{}}
}

func (found *Finding) stretch(from, to time.Time) {
	if found.From.IsZero() || from.Before(found.From) {
		found.From = from
	}
	if to.After(found.To) {
		found.To = to
	}
}

// charge adds a node's whole time to a finding.
func (f *finder) charge(found *Finding, id events.NodeID) {
	if account := f.ledger.Nodes[id]; account != nil && !f.charged[id] {
		f.ledger.Total(account, found.spent)
	}
	found.ids, f.charged[id] = append(found.ids, id), true
}

// episodes makes a finding of each sign that lasted long enough, and charges it with the node time that has its tag.
func (f *finder) episodes(now map[money.Tag]*sign) {
	runsOf := map[*Finding][]run{}
	tags := slices.SortedFunc(maps.Keys(f.notes.Episodes), func(a, b money.Tag) int {
		return cmp.Or(strings.Compare(a.Code, b.Code), strings.Compare(a.Subject, b.Subject))
	})
	for _, t := range tags {
		runs := f.notes.Episodes[t].Runs
		latest := runs[len(runs)-1]
		open := now[t] != nil && latest.length() >= now[t].Patience
		runs = slices.DeleteFunc(slices.Clone(runs), func(r run) bool {
			return !r.memorable() && (!open || r.Last != latest.Last)
		})
		if len(runs) == 0 {
			continue
		}
		found := f.ofRuns(runs, open, now[t])
		f.found, f.byTag[t], runsOf[found] = append(f.found, found), found, runs
		for _, each := range runs {
			for _, covered := range each.Sign.Covers {
				f.byTag[covered] = cmp.Or(f.byTag[covered], found)
			}
		}
	}
	for _, id := range f.ledger.IDs() {
		for spell, charge := range f.ledger.Charges(f.ledger.Nodes[id]) {
			found := f.byTag[spell.Standing.Tag]
			during := func(r run) bool { return spell.First <= r.Last.Seq && spell.Last >= r.First.Seq }
			if found != nil && slices.ContainsFunc(runsOf[found], during) {
				found.spent.Add(charge)
				found.ids = append(found.ids, id)
				found.sight(id, spell)
			}
		}
	}
}

func (f *finder) ofRuns(runs []run, open bool, now *sign) *Finding {
	s := runs[len(runs)-1].Sign
	found := f.blank(s.Code)
	found.Summary, found.Cause, found.Cure, found.Remedy = s.Summary, s.Cause, s.Cure, s.Remedy
	found.Open, found.Advisory, found.causeKey, found.Evidence = open, s.Advisory, s.CauseKey, slices.Clone(s.Evidence)
	if !open {
		found.Cure, found.Remedy.Commands = cmp.Or(s.Lesson, s.Cure), nil
	}
	for _, each := range runs {
		found.stretch(each.Last.Wall().Add(-each.length()), each.Last.Wall())
		found.ids, found.Jobs = append(found.ids, each.Sign.Nodes...), union(found.Jobs, each.Sign.Jobs...)
		found.Apps = union(found.Apps, each.Sign.Apps...)
		found.WaitedS = max(found.WaitedS, each.Sign.Blocked.Seconds())
	}
	switch {
	case open && now.Blocks != "":
		found.blocks = fmt.Sprintf("%s has waited %s", now.Blocks, words.Span(now.Blocked))
	case s.Blocks != "":
		found.blocks = fmt.Sprintf("%s waited %s", s.Blocks, words.Span(s.Blocked))
	}
	return found
}

// finish joins the findings of one cause, and puts them in order.
func (f *finder) finish() []Finding {
	f.joinStandIns()
	for _, found := range f.found {
		found.Spend = found.spent.Spend()
	}
	slices.SortStableFunc(f.found, worse)
	type cause struct{ code, causeKey string }
	first, others := map[cause]*Finding{}, f.joinLimits()
	f.found = slices.DeleteFunc(f.found, func(found *Finding) bool {
		main := first[cause{found.Code, found.causeKey}]
		if main == nil || found.causeKey == "" {
			first[cause{found.Code, found.causeKey}] = found
			return false
		}
		main.absorb(found)
		others[main]++
		return true
	})
	slices.SortStableFunc(f.found, worse)
	all := make([]Finding, len(f.found))
	for i, found := range f.found {
		if others[found] > 0 {
			found.Summary += fmt.Sprintf(" (and %d more of the same)", others[found])
		}
		f.complete(found)
		all[i] = *found
	}
	return all
}

// joinLimits merges into a finding on work that is too large for the limits the other waits at that time that its cure
// would end too. It returns how many each has absorbed.
func (f *finder) joinLimits() map[*Finding]int {
	others := map[*Finding]int{}
	for _, main := range slices.Clone(f.found) {
		if main.Code != workCannotRun || !slices.Contains(f.found, main) {
			continue
		}
		f.found = slices.DeleteFunc(f.found, func(other *Finding) bool {
			atLimit := (other.Code == workCannotRun || other.Code == workWaits) && len(other.Remedy.Settings) > 0
			together := other.Open == main.Open && !other.From.After(main.To) && !other.To.Before(main.From)
			if other == main || !atLimit || !together || !main.Remedy.Settings.Reach(other.Remedy.Settings) {
				return false
			}
			main.absorb(other)
			others[main] += 1 + others[other]
			return true
		})
	}
	return others
}

// joinStandIns merges a mostly_unused into a dear_stand_in on the same nodes. A checkpoint of format 1 forgets why a
// node was launched, so there the one turns into the other.
func (f *finder) joinStandIns() {
	for t, standIn := range f.byTag {
		unused := f.byTag[tag(mostlyUnused, t.Subject)]
		if t.Code != dearStandIn || unused == nil {
			continue
		}
		if slices.ContainsFunc(unused.ids, func(id events.NodeID) bool { return !slices.Contains(standIn.ids, id) }) {
			continue
		}
		if unused.Open && !standIn.Open {
			standIn.Open, standIn.Cure = true, unused.Cure
		}
		standIn.absorb(unused)
		f.found = slices.DeleteFunc(f.found, func(found *Finding) bool { return found == unused })
	}
}

func (found *Finding) absorb(other *Finding) {
	found.stretch(other.From, other.To)
	found.ids, found.Jobs = append(found.ids, other.ids...), union(found.Jobs, other.Jobs...)
	found.Evidence, found.WaitedS = append(found.Evidence, other.Evidence...), max(found.WaitedS, other.WaitedS)
	found.Apps = union(found.Apps, other.Apps...)
	for id, spell := range other.spells {
		found.sight(id, spell)
	}
	found.spent.Join(other.spent)
	found.Spend = found.spent.Spend()
	if len(other.Remedy.Commands) == 0 {
		return
	}
	found.Remedy.Commands = union(found.Remedy.Commands, other.Remedy.Commands...)
	lead, _, _ := strings.Cut(found.Cure, "run `")
	found.Cure = lead + runAll(found.Remedy.Commands)
}

func (f *finder) complete(found *Finding) {
	const mostEvidence = 8
	found.Summary = words.Join("; ", found.Summary, found.blocks)
	slices.Sort(found.ids)
	found.ids, found.Nodes, found.Jobs = slices.Compact(found.ids), []string{}, append([]string{}, found.Jobs...)
	for _, id := range found.ids {
		if account := f.ledger.Nodes[id]; account != nil {
			found.Nodes = append(found.Nodes, account.Name)
		} else if node := f.state.Node(id); node != nil {
			found.Nodes = append(found.Nodes, node.Name())
		}
	}
	evidence := slices.DeleteFunc(found.Evidence, func(seq events.Seq) bool { return seq == 0 })
	if len(evidence) == 0 {
		evidence = append(evidence, f.state.Now().Seq)
	}
	slices.Sort(evidence)
	evidence = slices.Compact(evidence)
	found.Evidence = evidence[:min(len(evidence), mostEvidence)]
	if found.Open {
		found.To = f.state.Now().Wall()
	}
}

// worse orders findings: those that stop all scaling, those that hold up work for a known cause, the other open ones,
// advisory ones, and those that are over. Within each the dearest is first.
func worse(a, b *Finding) int {
	rank := func(found *Finding) int {
		switch {
		case !found.Open:
			return 4
		case found.Advisory:
			return 3
		case found.Code == cannotAct || found.Code == autoscalerDied:
			return 0
		case found.WaitedS > 0 && found.Code != workWaits:
			return 1
		}
		return 2
	}
	return cmp.Or(
		cmp.Compare(rank(a), rank(b)), money.Dearest(a.Spend, b.Spend), cmp.Compare(b.WaitedS, a.WaitedS),
		cmp.Compare(slices.Index(Codes(), a.Code), slices.Index(Codes(), b.Code)), a.From.Compare(b.From),
	)
}
