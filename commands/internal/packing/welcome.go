package packing

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tidelog/tidelog/events"
)

// A welcome is the works that a node may take, going by its labels, its refusals and the rare resources that it has.
// Alike nodes share one.
type welcome struct {
	// general has all but the particular works, and own lists those.
	general *row
	own     []int
}

// A row says, by work, whether it is accepted.
type row struct {
	mark    marks
	accepts []bool
}

func (w *welcome) accepts(work int) bool {
	if w.general.accepts[work] || len(w.own) == 0 {
		return w.general.accepts[work]
	}
	_, found := slices.BinarySearch(w.own, work)
	return found
}

// A trait is a label with a value, or a rare resource.
type trait struct {
	resource    bool
	name, value string
}

// A host is what decides a node's welcome.
type host struct {
	total events.Resources
	// labels are alternatives, and shuns is sorted.
	labels         []events.Labels
	refuses, shuns []int
}

// welcomes works out each distinct welcome once. Where works are many, one that needs a trait which few others ask
// for is particular: it is looked up by that trait, so that nodes which differ only in such traits share a row.
type welcomes struct {
	works      []work
	particular map[trait][]int
	// byLabel says that some of those traits are labels.
	byLabel bool
	// asked has the traits that the other works name. keys and names list their labels and their resources.
	asked       map[trait]bool
	keys, names []string

	rows   []*row
	known  map[string]*welcome
	shared map[*int]int
	name   []byte
}

func (m *model) newWelcomes() *welcomes {
	t := &welcomes{
		works: m.works, particular: map[trait][]int{}, asked: map[trait]bool{},
		known: map[string]*welcome{}, shared: map[*int]int{},
	}
	if m.many() {
		t.findParticular()
	}
	keys, names := map[string]bool{}, map[string]bool{}
	for i := range m.works {
		w := &m.works[i]
		if w.particular {
			continue
		}
		for _, shape := range w.Where {
			for _, term := range slices.Concat(shape.Selectors...) {
				keys[term.Key] = true
				for _, each := range traitsOf(term) {
					t.asked[each] = true
				}
			}
		}
		for _, need := range w.rare {
			if !isImplicit(need.Name) {
				names[need.Name] = true
			}
		}
	}
	t.keys, t.names = slices.Sorted(maps.Keys(keys)), slices.Sorted(maps.Keys(names))
	return t
}

func traitsOf(term events.Term) (traits []trait) {
	for _, value := range term.Values {
		traits = append(traits, trait{name: term.Key, value: value})
	}
	return traits
}

// conditions returns sets of traits. A node that takes the work has one of each set.
func (w *work) conditions() (sets [][]trait) {
	for _, need := range w.rare {
		if !isImplicit(need.Name) {
			sets = append(sets, []trait{{resource: true, name: need.Name}})
		}
	}
	for _, shape := range w.Where {
		for i := 0; len(shape.Selectors) == 1 && i < len(shape.Selectors[0]); i++ {
			if term := shape.Selectors[0][i]; !term.Negated {
				sets = append(sets, traitsOf(term))
			}
		}
	}
	return sets
}

func (t *welcomes) findParticular() {
	const mostAskers = 64
	askers := map[trait]int{}
	for i := range t.works {
		for _, each := range slices.Concat(t.works[i].conditions()...) {
			askers[each]++
		}
	}
	for i := 0; len(askers) > 0 && i < len(t.works); i++ {
		var rarest []trait
		fewest := mostAskers + 1
		for _, set := range t.works[i].conditions() {
			most := 0
			for _, each := range set {
				most = max(most, askers[each])
			}
			if most < fewest {
				rarest, fewest = set, most
			}
		}
		for _, each := range rarest {
			t.particular[each], t.works[i].particular = append(t.particular[each], i), true
			t.byLabel = t.byLabel || !each.resource
		}
	}
}

// of returns a host's welcome.
func (t *welcomes) of(h *host) *welcome {
	t.spell(h)
	found := t.known[string(t.name)]
	if found == nil {
		found = &welcome{general: t.newRow(h)}
		t.known[string(t.name)] = found
	}
	own := t.ownWorks(h)
	if len(own) == 0 {
		return found
	}
	for _, w := range own {
		t.name = strconv.AppendInt(append(t.name, '+'), int64(w), 10)
	}
	if t.known[string(t.name)] == nil {
		t.known[string(t.name)] = &welcome{general: found.general, own: own}
	}
	return t.known[string(t.name)]
}

// spell sets name to all of a host that matters to its row.
func (t *welcomes) spell(h *host) {
	t.name = t.name[:0]
	for _, labels := range h.labels {
		for _, key := range t.keys {
			if value, present := labels[key]; present && t.asked[trait{name: key, value: value}] {
				t.name = strconv.AppendQuote(t.name, value)
			}
			t.name = append(t.name, 0)
		}
		t.name = append(t.name, '|')
	}
	for i, name := range t.names {
		if h.total.Get(name) > 0 {
			t.name = strconv.AppendInt(append(t.name, '#'), int64(i), 10)
		}
	}
	for _, w := range h.refuses {
		t.name = strconv.AppendInt(append(t.name, ','), int64(w), 10)
	}
	if len(h.shuns) > 0 {
		if t.shared[&h.shuns[0]] == 0 {
			t.shared[&h.shuns[0]] = len(t.shared) + 1
		}
		t.name = strconv.AppendInt(append(t.name, ';'), int64(t.shared[&h.shuns[0]]), 10)
	}
}

func (t *welcomes) newRow(h *host) *row {
	r := &row{mark: markOf(len(t.rows)), accepts: make([]bool, len(t.works))}
	for w := range t.works {
		r.accepts[w] = !t.works[w].particular && h.suits(&t.works[w])
	}
	for _, w := range slices.Concat(h.refuses, h.shuns) {
		r.accepts[w] = false
	}
	t.rows = append(t.rows, r)
	return r
}

func (h *host) suits(w *work) bool {
	lacks := func(need events.Resource) bool { return capacityOf(h.total, need.Name) == 0 }
	return slices.ContainsFunc(h.labels, w.Accepts) && !slices.ContainsFunc(w.rare, lacks)
}

func (t *welcomes) ownWorks(h *host) (own []int) {
	if len(t.particular) == 0 {
		return nil
	}
	for _, each := range h.total {
		own = append(own, t.particular[trait{resource: true, name: each.Name}]...)
	}
	for i := 0; t.byLabel && i < len(h.labels); i++ {
		for _, key := range slices.Sorted(maps.Keys(h.labels[i])) {
			own = append(own, t.particular[trait{name: key, value: h.labels[i][key]}]...)
		}
	}
	slices.Sort(own)
	return slices.DeleteFunc(slices.Compact(own), func(w int) bool {
		_, shunned := slices.BinarySearch(h.shuns, w)
		return shunned || slices.Contains(h.refuses, w) || !h.suits(&t.works[w])
	})
}
