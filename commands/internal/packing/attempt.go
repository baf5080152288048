package packing

import (
	"cmp"
	"slices"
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
	// todo is what is not placed, by work. count is the new nodes, and gone the released ones, by type.
	todo        []int
	count, gone []int
	slots       int
	candidates  []int

	served      [kinds]float64
	cost, saved float64
}

func (m *model) newAttempt(s style) *attempt {
	a := &attempt{
		model: m, style: s, slots: m.Slots,
		existing: make([]bin, len(m.Nodes)), order: make([]*bin, len(m.Nodes)),
		todo: make([]int, len(m.works)), count: make([]int, len(m.types)), gone: make([]int, len(m.types)),
	}
	a.workBias, a.typeBias = a.style.biases(len(m.works)), a.style.biases(len(m.types))
	free, spare := slices.Clone(m.free), slices.Clone(m.total)
	for i := range m.Nodes {
		a.existing[i] = bin{node: i, kind: m.Nodes[i].Type, copies: 1, free: m.ofNode(free, i), spare: m.ofNode(spare, i), accepts: m.accepts[i]}
		a.order[i] = &a.existing[i]
	}
	for w := range m.works {
		a.todo[w] = m.works[w].Count
	}
	m.effort += attemptEffort + len(m.Nodes)
	return a
}

func (m *model) attempt(s style) *attempt {
	a := m.newAttempt(s)
	if a.style.sometimes(2) {
		shuffle(&a.style, a.order)
	}
	a.addGiven()
	a.resumeEarlier()
	phases := a.phases()
	a.schedule(phases)
	// Tidying frees room and slots, which unserved work may use, which calls for tidying again.
	const rounds = 8
	for range rounds {
		if !a.tidy() || !a.crowded() || !a.schedule(phases) {
			break
		}
	}
	a.score()
	return a
}

// addGiven adds the nodes that min_workers calls for, and those that the style begins with.
func (a *attempt) addGiven() {
	add := func(kind, count int) {
		if count = min(count, a.open(kind)); count > 0 {
			b := a.newBin(kind)
			b.copies = count
			a.keep(b)
		}
	}
	for kind, t := range a.types {
		add(kind, t.Min-t.Have)
	}
	for kind, count := range a.style.given {
		add(kind, count-a.count[kind])
	}
	if a.style.given != nil {
		shuffle(&a.style, a.added)
	}
}

// lessOne returns the attempt's new nodes, by type, but for one of the emptiest, which is sometimes swapped
// for one of another type. Filled in another order, they may hold as much for less, or more.
func (a *attempt) lessOne(s *style) []int {
	tail := a.tail()
	if len(tail) == 0 {
		return nil
	}
	counts := slices.Clone(a.count)
	counts[tail[s.next()%uint64(min(len(tail), 3))].kind]--
	if s.sometimes(2) {
		counts[s.next()%uint64(len(counts))]++
	}
	return counts
}

// open returns how many more nodes of a type may be added.
func (a *attempt) open(kind int) int {
	room := a.types[kind].Room
	if room < 0 {
		return 0
	}
	return max(0, min(a.slots, room+a.gone[kind]-a.count[kind]))
}

// keep makes a new bin part of the plan.
func (a *attempt) keep(b *bin) {
	a.added = append(a.added, b)
	a.count[b.kind] += b.copies
	a.slots -= b.copies
}

// drop takes some copies of a new bin out of the plan.
func (a *attempt) drop(b *bin, copies int) {
	a.count[b.kind] -= copies
	a.slots += copies
	if b.copies -= copies; b.copies == 0 {
		a.added = slices.DeleteFunc(a.added, func(other *bin) bool { return other == b })
	}
}

func (a *attempt) resumeEarlier() {
	for i := range a.Nodes {
		for _, load := range a.Nodes[i].Earlier {
			if a.style.resume || (a.works[load.Work].Kind == Requested && a.style.noise == 0) {
				if count := min(load.Count, a.todo[load.Work], a.room(&a.existing[i], load.Work)); count > 0 {
					a.add(&a.existing[i], load.Work, count)
					a.todo[load.Work] -= count
				}
			}
		}
	}
}

// phases returns the sets of works that are packed together, in order: the request, each group, the tasks.
func (a *attempt) phases() [][]int {
	var requested, tasks []int
	var groups [][]int
	for index, w := range a.works {
		switch {
		case w.Kind == Requested:
			requested = append(requested, index)
		case w.Kind == Task:
			tasks = append(tasks, index)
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
	if a.style.sometimes(3) {
		shuffle(&a.style, byKind)
	}
	return slices.Concat(byKind...)
}

// schedule places what is still to do, and reports whether it placed anything.
func (a *attempt) schedule(phases [][]int) bool {
	before := slices.Clone(a.todo)
	for _, works := range phases {
		switch {
		case !a.waiting(works):
		case a.works[works[0]].Kind == Bundle:
			a.placeGroup(works)
		default:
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
	a.fillAdded(works)
	a.addNodes(works)
}

// placeGroup places all of a group's bundles, or takes them all off again.
func (a *attempt) placeGroup(works []int) {
	if !slices.ContainsFunc(works, func(w int) bool { return a.works[w].hopeless }) {
		a.place(works)
	}
	if !a.waiting(works) {
		return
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
	a.dropEmpty()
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

// perfect reports whether no other attempt could serve more or launch less.
func (a *attempt) perfect() bool {
	for kind := range a.types {
		if a.surplus(kind) > 0 {
			return false
		}
	}
	return !a.crowded()
}

// surplus returns how many of a type's new nodes min_workers does not call for.
func (a *attempt) surplus(kind int) int {
	t := &a.types[kind]
	return a.count[kind] - max(0, t.Min-t.Have)
}

func (a *attempt) score() {
	for index, w := range a.works {
		a.served[w.Kind] += float64(w.worth * float64(w.Count-a.todo[index]))
	}
	for kind, t := range a.types {
		a.cost += float64(t.price * float64(a.count[kind]))
		a.saved += float64(t.price * float64(a.gone[kind]))
	}
}

// better prefers more work served, by priority, then a lower cost, then more released, then the earlier attempt.
func better(best, other *attempt) *attempt {
	for _, pair := range [][2]float64{
		{other.served[Requested], best.served[Requested]}, {other.served[Bundle], best.served[Bundle]},
		{other.served[Task], best.served[Task]}, {best.cost, other.cost}, {other.saved, best.saved},
	} {
		if exceeds(pair[0], pair[1]) {
			return other
		}
		if exceeds(pair[1], pair[0]) {
			break
		}
	}
	return best
}

func (a *attempt) result() Result {
	result := Result{Loads: make([][]Load, len(a.existing)), Released: make([]bool, len(a.existing)), Unserved: a.todo}
	for i := range a.existing {
		result.Loads[i], result.Released[i] = a.existing[i].loads, a.existing[i].released
	}
	for _, b := range a.added {
		result.New = append(result.New, Cohort{Type: b.kind, Nodes: b.copies, Loads: b.loads})
	}
	return result
}
