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

	// existing goes by node. order lists the same bins as they are filled.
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
	// stretching says that the work in hand is short of places, so that size counts for more than rank or price.
	stretching bool
	candidates []int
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
			node: i, copies: 1, free: m.ofNode(free, i), spare: m.ofNode(spare, i), accepts: m.accepts[i],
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
	return a
}

func (m *model) attempt(s style) *attempt {
	a := m.newAttempt(s)
	if a.style.sometimes(2) {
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
	if a.reinstate() {
		a.schedule(phases)
		a.improve(phases)
	}
	m.pinched = m.pinched || (a.slots <= 0 && a.crowded())
	a.figures = a.merit()
	return a
}

// improve alternates tidying and scheduling, because tidying frees room and slots that unserved work can use.
func (a *attempt) improve(phases [][]int) {
	const rounds = 8
	for range rounds {
		if !a.tidy() || !a.crowded() || !a.schedule(phases) {
			return
		}
	}
}

// addMinimums adds the nodes that min_workers calls for. They come before all work.
func (a *attempt) addMinimums() {
	for kind, o := range a.offers {
		var l *leeway
		a.displacing = o.forMinimum > a.open(kind)
		if a.displacing {
			l = a.leeway()
		}
		if count := min(o.forMinimum, a.reach(kind, l)); count > 0 {
			b := a.newBin(kind)
			b.copies = count
			a.keepDisplacing(b, l)
		}
	}
}

// addGiven adds the nodes that the style begins with.
func (a *attempt) addGiven() {
	for kind, count := range a.style.given {
		count = min(count-a.count[kind], a.open(kind))
		if count > 0 {
			b := a.newBin(kind)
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
	groupWorth := func(group []int) (sum float64) {
		for _, w := range group {
			sum += float64(a.works[w].worth * float64(a.works[w].Count))
		}
		return sum
	}
	slices.SortStableFunc(groups, func(x, y []int) int { return cmp.Compare(groupWorth(y), groupWorth(x)) })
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
			a.place(works)
		}
	}
	return !slices.Equal(before, a.todo)
}

func (a *attempt) waiting(works []int) bool {
	return slices.ContainsFunc(works, func(w int) bool { return a.todo[w] > 0 })
}

func (a *attempt) place(works []int) {
	a.fillExisting(works)
	a.fillLeads(works)
	a.fillAdded(works)
	a.addNodes(works)
	if a.stretching {
		a.stretching = false
		a.fillExisting(works)
	}
}

func (a *attempt) hopelessGroup(works []int) bool {
	return slices.ContainsFunc(works, func(w int) bool { return a.works[w].hopeless })
}

// placeGroup places all of a group's bundles, or takes them all off again.
func (a *attempt) placeGroup(works []int) (placed bool) {
	if !a.hopelessGroup(works) {
		a.place(works)
	}
	if !a.waiting(works) {
		return true
	}
	first, last := works[0], works[len(works)-1]
	for _, b := range slices.Concat(a.order, a.added) {
		a.effort++
		for i := len(b.loads) - 1; i >= 0; i-- {
			if load := b.loads[i]; load.Work >= first && load.Work <= last {
				a.add(b, load.Work, -load.Count)
			}
		}
	}
	for _, w := range works {
		a.todo[w] = a.works[w].Count
	}
	a.dismissLeads()
	a.dropEmpty()
	a.reinstate()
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
		result.New = append(result.New, Cohort{Offer: b.kind, Nodes: b.copies, Loads: b.loads, Lead: b.lead})
	}
	for kind, count := range a.count {
		if rest := a.bought(kind) - count; rest > 0 {
			result.New = append(result.New, Cohort{Offer: kind, Nodes: rest})
		}
	}
	return result
}
