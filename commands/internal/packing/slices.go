package packing

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// Only one host of a TPU slice, its lead, has the head resource. A new bin is a lead only while it holds work that
// needs that, and there are never more leads than slices.

// headOf returns the part of an offer's capacity that only a lead has, or nil if no work needs any.
func (m *model) headOf(o *offer) (head vector) {
	for d, name := range m.dims {
		if m.Types[o.Type].Slice && o.hosts > 1 && events.IsSliceHead(name) && o.capacity[d] > 0 {
			if head == nil {
				head = make(vector, len(m.dims))
			}
			head[d] = o.capacity[d]
		}
	}
	return head
}

// setLead gives a new bin the head resource, or takes it away.
func (m *model) setLead(b *bin, lead bool) {
	if b.lead == lead {
		return
	}
	b.lead = lead
	for d, amount := range m.offers[b.offer].head {
		if !lead {
			amount = -amount
		}
		b.free[d] += amount
		b.spare[d] += amount
	}
}

func (m *model) usesHead(b *bin) bool {
	for d, amount := range m.offers[b.offer].head {
		if amount > 0 && (b.free[d] < amount || b.spare[d] < amount) {
			return true
		}
	}
	return false
}

// bought returns how many hosts an offer's new bins come to, in whole units.
func (a *attempt) bought(offer int) int {
	o := &a.offers[offer]
	return max(o.whole(a.count[offer]), a.leads[offer]*o.hosts)
}

// openLeads returns how many more leads an offer has, if some more hosts may be added from it.
func (a *attempt) openLeads(offer, open int) int {
	if a.offers[offer].head == nil {
		return 0
	}
	return min(open, (a.count[offer]+open)/a.offers[offer].hosts-a.leads[offer])
}

// freeLeads returns how many of the slices that are bought have no lead yet.
func (a *attempt) freeLeads(offer int) int {
	return a.bought(offer)/a.offers[offer].hosts - a.leads[offer]
}

// fillLeads makes leads of the new bins that can then take work which needs one, in the slices that have none yet.
func (l *backlog) fillLeads() {
	leaderless := false
	for offer := range l.offers {
		leaderless = leaderless || (l.offers[offer].head != nil && l.freeLeads(offer) > 0 && len(l.forLeads(offer)) > 0)
	}
	for i := 0; leaderless && i < len(l.added); i++ {
		b := l.added[i]
		for b.copies > 0 && !b.lead && l.offers[b.offer].head != nil && l.freeLeads(b.offer) > 0 {
			lead := b.one()
			l.setLead(lead, true)
			filled, gained := l.fillCopy(lead)
			if !l.usesHead(filled) {
				break
			}
			filled.copies = min(b.copies, l.repeats(gained), l.freeLeads(b.offer))
			l.take(gained, filled.copies)
			l.drop(b, filled.copies)
			l.keep(filled)
		}
	}
}

// forLeads returns the works that need what only an offer's leads have.
func (l *backlog) forLeads(offer int) []int {
	needsNone := func(w int) bool { return !overlap(l.works[w].need, l.offers[offer].head) }
	return slices.DeleteFunc(slices.Clone(l.list), needsNone)
}

// dismissLeads makes plain hosts of the leads among some bins whose work has been taken off again.
func (a *attempt) dismissLeads(bins []*bin) {
	for _, b := range bins {
		if b.lead && !a.usesHead(b) {
			a.buy(b, -b.copies)
			a.setLead(b, false)
			a.buy(b, b.copies)
		}
	}
}

// ridesWithLeads reports whether a new bin is in a slice that would be bought for its lead anyway.
func (a *attempt) ridesWithLeads(b *bin) bool {
	return !b.lead && a.leads[b.offer]*a.offers[b.offer].hosts >= a.count[b.offer]
}

// slotsFor returns how many of the problem's slots some hosts of a type take, in whole units.
func (m *model) slotsFor(typ, hosts int) int {
	if t := &m.Types[typ]; t.Slice {
		return hosts / max(1, t.Hosts)
	}
	return hosts
}

// hostsIn is the reverse of slotsFor.
func (m *model) hostsIn(typ, slots int) int {
	if t := &m.Types[typ]; t.Slice {
		return min(unbounded, slots*max(1, t.Hosts))
	}
	return slots
}

func overlap(x, y vector) bool {
	for d, amount := range x {
		if amount > 0 && y[d] > 0 {
			return true
		}
	}
	return false
}
