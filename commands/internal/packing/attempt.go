package packing

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/events"
)

// An attempt is one greedy packing.
type attempt struct {
	*model
	style              style
	workBias, typeBias []float64

	// existing goes by node. order lists the same bins as they are filled, which for many works is by node too.
	existing []bin
	order    []*bin
	added    []*bin
	// todo is what is not placed, by work, and count the new hosts, by offer.
	todo, count []int
	// leads is how many of those are the first of a slice.
	leads []int
	// slots is the room that is left in all. rooms and have go by type.
	slots       int
	rooms, have []int
	caps        []events.Amount
	// displacing says that units may now be made to yield, and displaced has those that were.
	displacing bool
	displaced  []*unit
	// stretching says that the limits leave too few nodes for the work in hand, so that size counts for more than rank
	// or price. It applies to groups and requests, which need all their nodes at once. Tasks can run one after another.
	stretching bool
	candidates []int
	// While scheduling, a new bin stays in added when its last copy goes. lasting is the leeway that many groups share.
	scheduling bool
	gaps       gaps
	lasting    *leeway
	// figures is its merit, once it is complete.
	figures []float64
}

func (m *model) newAttempt(s style) *attempt {
	a := &attempt{
		model: m, style: s, slots: m.Slots, caps: slices.Clone(m.Caps),
		existing: make([]bin, len(m.Nodes)), order: make([]*bin, len(m.Nodes)),
		todo: make([]int, len(m.works)), count: make([]int, len(m.offers)), leads: make([]int, len(m.offers)),
		rooms: make([]int, len(m.Types)), have: make([]int, len(m.Types)),
	}
	a.workBias, a.typeBias = a.style.biases(len(m.works)), a.style.biases(len(m.offers))
	free, spare := slices.Clone(m.free), slices.Clone(m.total)
	for i := range m.Nodes {
		a.existing[i] = bin{
			node: i, copies: 1, free: m.ofNode(free, i), spare: m.ofNode(spare, i), filter: m.filters[i],
		}
		a.order[i] = &a.existing[i]
	}
	for w := range m.works {
		a.todo[w] = m.works[w].Count
	}
	for i, t := range m.Types {
		a.rooms[i], a.have[i] = t.Room, t.Have
	}
	m.effort += attemptEffort + len(m.Nodes)
	if m.many() {
		m.effort += len(m.works)
	}
	return a
}

func (m *model) attempt(s style) *attempt {
	a := m.newAttempt(s)
	if a.style.sometimes(2) && !m.many() {
		shuffle(&a.style, a.order)
	}
	a.addMinimums()
	a.addGiven()
	a.resumeEarlier()
	phases := a.phases()
	a.displacing = s.displaceEarly
	a.schedule(phases)
	a.improve(phases)
	if !a.displacing && len(a.yielding) > 0 && a.crowded() {
		a.displacing = true
		a.schedule(phases)
		a.improve(phases)
	}
	a.undoSwaps()
	a.displacing = false
	if a.reinstate(0) {
		a.schedule(phases)
		a.improve(phases)
	}
	m.outOfSlots = m.outOfSlots || (a.slots <= 0 && a.crowded())
	a.figures = a.merit()
	return a
}

// improve alternates tidying and scheduling, because tidying frees room and slots that unserved work can use.
func (a *attempt) improve(phases [][]int) {
	const rounds, mostEffort = 8, 1_000_000
	for range rounds {
		if !a.tidy() || !a.crowded() || !a.schedule(phases) || (a.many() && a.effort > mostEffort) {
			return
		}
	}
}

// addMinimums adds the nodes that min_workers calls for. They come before all work.
func (a *attempt) addMinimums() {
	for offer, o := range a.offers {
		var l *leeway
		a.displacing = o.forMinimum > a.open(offer)
		if a.displacing {
			l = a.leeway()
		}
		if count := min(o.forMinimum, a.reach(offer, l)); count > 0 {
			b := a.newBin(offer)
			b.copies = count
			a.keepDisplacing(b, l)
		}
	}
}

// addGiven adds the nodes that the style begins with.
func (a *attempt) addGiven() {
	for offer, count := range a.style.given {
		count = min(count-a.count[offer], a.open(offer))
		if count > 0 {
			b := a.newBin(offer)
			b.copies = count
			a.keep(b)
		}
	}
	if a.style.given != nil {
		shuffle(&a.style, a.added)
	}
}

func (a *attempt) resumeEarlier() {
	for i := range a.Nodes {
		for _, load := range a.Nodes[i].Earlier {
			plain := a.style.noise == 0 && !a.style.requestLast && !a.style.stretchRequest
			requested := a.works[load.Work].Kind == Requested && plain
			if a.existing[i].fate == Kept && (a.style.resume || requested) {
				if count := min(load.Count, a.todo[load.Work], a.room(&a.existing[i], load.Work)); count > 0 {
					a.add(&a.existing[i], load.Work, count)
					a.todo[load.Work] -= count
				}
			}
		}
	}
}

// phases returns the sets of works that are packed together, in order: the request, each group, the tasks, the reserve.
func (a *attempt) phases() [][]int {
	var requested, tasks, reserve []int
	var groups [][]int
	for index, w := range a.works {
		switch {
		case w.Kind == Requested:
			requested = append(requested, index)
		case w.Kind == Task:
			tasks = append(tasks, index)
		case w.Kind == Reserve:
			reserve = append(reserve, index)
		case index > 0 && a.works[index-1].Kind == Bundle && a.works[index-1].Group == w.Group:
			groups[len(groups)-1] = append(groups[len(groups)-1], index)
		default:
			groups = append(groups, []int{index})
		}
	}
	// A group's worth is kept under its first work.
	worths := make([]float64, len(a.works))
	for _, group := range groups {
		for _, w := range group {
			worths[group[0]] += float64(a.works[w].worth * float64(a.works[w].Count))
		}
	}
	slices.SortFunc(groups, func(x, y []int) int { return cmp.Or(cmp.Compare(worths[y[0]], worths[x[0]]), x[0]-y[0]) })
	if a.style.sometimes(2) {
		shuffle(&a.style, groups)
	}
	byKind := [][][]int{{requested}, groups, {tasks}}
	if a.style.requestLast {
		byKind = [][][]int{groups, {tasks}, {requested}}
	}
	if a.style.sometimes(3) {
		shuffle(&a.style, byKind)
	}
	return append(slices.Concat(byKind...), reserve)
}

// schedule places what is still to do, and reports whether it placed anything.
func (a *attempt) schedule(phases [][]int) bool {
	before := slices.Clone(a.todo)
	a.scheduling = true
	for _, works := range phases {
		switch {
		case !a.waiting(works):
		case a.works[works[0]].Kind == Bundle:
			if !a.placeGroup(works) && !a.hopelessGroup(works) {
				a.stretching = true
				a.placeGroup(works)
			}
		default:
			a.stretching = a.style.stretchRequest && a.works[works[0]].Kind == Requested
			a.lasting = nil
			a.place(works)
		}
	}
	a.added = slices.DeleteFunc(a.added, func(b *bin) bool { return b.copies == 0 })
	a.scheduling, a.gaps.added, a.gaps.touched, a.lasting = false, nil, nil, nil
	return !slices.Equal(before, a.todo)
}

func (a *attempt) waiting(works []int) bool {
	return slices.ContainsFunc(works, func(w int) bool { return a.todo[w] > 0 })
}

func (a *attempt) place(works []int) {
	l := a.newBacklog(works)
	l.fillExisting()
	l.fillLeads()
	l.fillAdded()
	l.addNodes()
	if a.stretching {
		a.stretching = false
		l.fillExisting()
	}
}

func (a *attempt) hopelessGroup(works []int) bool {
	return slices.ContainsFunc(works, func(w int) bool { return a.works[w].hopeless })
}

// placeGroup places all of a group's bundles, or takes them all off again.
func (a *attempt) placeGroup(works []int) (placed bool) {
	a.gaps.touched = a.gaps.touched[:0]
	displaced := len(a.displaced)
	if !a.hopelessGroup(works) {
		a.place(works)
	}
	if !a.waiting(works) {
		return true
	}
	bins := a.gaps.touched
	if a.many() {
		a.effort += groupEffort
	} else {
		bins, displaced = slices.Concat(a.order, a.added), 0
	}
	first, last := works[0], works[len(works)-1]
	for _, b := range bins {
		a.effort += min(1, b.copies)
		for i := len(b.loads) - 1; i >= 0; i-- {
			if load := b.loads[i]; load.Work >= first && load.Work <= last {
				a.add(b, load.Work, -load.Count)
			}
		}
	}
	for _, w := range works {
		a.todo[w] = a.works[w].Count
	}
	a.dismissLeads(bins)
	a.dropEmpty(bins)
	a.reinstate(displaced)
	return false
}

// crowded reports whether work is unserved that some node could hold.
func (a *attempt) crowded() bool {
	for w, left := range a.todo {
		if left > 0 && !a.works[w].hopeless {
			return true
		}
	}
	return false
}

func (a *attempt) result() Result {
	result := Result{Loads: make([][]Load, len(a.existing)), Fates: make([]Fate, len(a.existing)), Unserved: a.todo}
	for i := range a.existing {
		result.Loads[i], result.Fates[i] = a.existing[i].loads, a.existing[i].fate
	}
	for _, b := range a.added {
		result.New = append(result.New, Cohort{Offer: b.offer, Nodes: b.copies, Loads: b.loads, Lead: b.lead})
	}
	for offer, count := range a.count {
		if rest := a.bought(offer) - count; rest > 0 {
			result.New = append(result.New, Cohort{Offer: offer, Nodes: rest})
		}
	}
	return result
}
