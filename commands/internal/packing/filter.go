package packing

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tidelog/tidelog/events"
)

// A filter says which works a node may take, going by its labels, its refusals and the rare resources that it has.
// Alike nodes share one.
type filter struct {
	// general has all but the particular works, and own lists those. barred are exceptions from general.
	general     *row
	own, barred []int
}

// A row says, by work, whether it is accepted.
type row struct {
	mark    marks
	accepts []bool
}

func (w *filter) accepts(work int) bool {
	general, exceptions := w.general.accepts[work], w.own
	if general {
		exceptions = w.barred
	}
	if len(exceptions) == 0 {
		return general
	}
	_, excepted := slices.BinarySearch(exceptions, work)
	return general != excepted
}

// A host is what decides a node's filter.
type host struct {
	total events.Resources
	// labels are alternatives, and shuns is sorted.
	labels         []events.Labels
	refuses, shuns []int
}

// filters works out each distinct filter once. Where works are many, one that needs a trait which few others ask
// for is particular: it is looked up by that trait, so that nodes which differ only in such traits share a row.
// A work that avoids such a trait is looked up by it too.
type filters struct {
	works                []work
	particular, avoiding map[trait][]int
	// byLabel says that some particular works are looked up by labels.
	byLabel bool
	// asked has the other traits that works name. keys and names list their labels and their resources.
	asked       map[trait]bool
	keys, names []string

	rows   []*row
	known  map[string]*filter
	shared map[*int]int
	name   []byte
}

func (m *model) newFilters() *filters {
	t := &filters{
		works: m.works, particular: map[trait][]int{}, avoiding: map[trait][]int{},
		asked: map[trait]bool{}, known: map[string]*filter{}, shared: map[*int]int{},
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
					if m.many() && term.Negated && len(t.avoiding[each]) < mostAskers {
						t.avoiding[each] = append(t.avoiding[each], i)
					} else {
						t.asked[each] = true
					}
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

// of returns a host's filter.
func (t *filters) of(h *host) *filter {
	t.setKey(h)
	found := t.known[string(t.name)]
	if found == nil {
		found = &filter{general: t.newRow(h)}
		t.known[string(t.name)] = found
	}
	own, barred := t.ownWorks(h), t.barredWorks(h)
	if len(own)+len(barred) == 0 {
		return found
	}
	for _, w := range own {
		t.name = strconv.AppendInt(append(t.name, '+'), int64(w), 10)
	}
	for _, w := range barred {
		t.name = strconv.AppendInt(append(t.name, '-'), int64(w), 10)
	}
	if t.known[string(t.name)] == nil {
		t.known[string(t.name)] = &filter{general: found.general, own: own, barred: barred}
	}
	return t.known[string(t.name)]
}

// setKey sets name to a key of all that decides a host's row.
func (t *filters) setKey(h *host) {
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

func (t *filters) newRow(h *host) *row {
	r := &row{mark: markOf(len(t.rows)), accepts: make([]bool, len(t.works))}
	// The row is also that of hosts which lack the labels that few works avoid.
	plain := host{total: h.total}
	for _, labels := range h.labels {
		if len(t.avoiding) > 0 {
			labels = maps.Clone(labels)
			maps.DeleteFunc(labels, func(key, value string) bool { return !t.asked[trait{name: key, value: value}] })
		}
		plain.labels = append(plain.labels, labels)
	}
	for w := range t.works {
		r.accepts[w] = !t.works[w].particular && plain.suits(&t.works[w])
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

func (t *filters) ownWorks(h *host) (own []int) {
	if len(t.particular) == 0 {
		return nil
	}
	for _, each := range h.total {
		own = append(own, t.particular[trait{resource: true, name: each.Name}]...)
	}
	if t.byLabel {
		own = append(own, h.lookUpLabels(t.particular)...)
	}
	slices.Sort(own)
	return slices.DeleteFunc(slices.Compact(own), func(w int) bool {
		_, shunned := slices.BinarySearch(h.shuns, w)
		return shunned || slices.Contains(h.refuses, w) || !h.suits(&t.works[w])
	})
}

func (t *filters) barredWorks(h *host) []int {
	if len(t.avoiding) == 0 {
		return nil
	}
	barred := slices.DeleteFunc(h.lookUpLabels(t.avoiding), func(w int) bool { return h.suits(&t.works[w]) })
	slices.Sort(barred)
	return slices.Compact(barred)
}

func (h *host) lookUpLabels(index map[trait][]int) (works []int) {
	for _, labels := range h.labels {
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			works = append(works, index[trait{name: key, value: labels[key]}]...)
		}
	}
	return works
}
