package packing

import (
	"math"
	"slices"

	"github.com/tidelog/tidelog/events"
)

// model is a problem in the form that attempts share.
type model struct {
	Problem
	dims   []string
	works  []work
	offers []offer
	// ranks are those of the offers, lowest first.
	ranks []int64
	// free and total hold the vectors of all nodes, one after the other.
	free, total vector
	// filters go by node, and sizes sieves the nodes by their totals.
	filters []*filter
	sizes   *sieve
	// smallest is the least that any work needs of each resource. ranked lists the works once they have families.
	smallest vector
	ranked   []int
	// spare and yielding are the units that may go, in the order in which they should. Spare ones yield too.
	spare, yielding        []*unit
	unitOf                 []*unit
	hasEarlier, hasRequest bool

	effort int
	// outOfSlots says that some attempt has run out of slots with work unserved.
	outOfSlots bool
}

type work struct {
	*Work
	need  vector
	rare  events.Resources
	worth float64
	// size is the fourth root of worth, and scarce the number of needs that few nodes can meet.
	size   float64
	scarce int
	// device is the dimension in which it must be fitted to single devices, or -1.
	device int
	// plain lists the offers without accelerators that can be relied on to hold it.
	plain []int
	// hopeless says that no offer and no node could hold it, even when empty.
	hopeless bool

	// The rest is only for many works. The marks are of the nodes and the offers that accept it, and homes are the
	// nodes that accept a particular one.
	family, rank      int
	onNodes, onOffers marks
	particular        bool
	homes             []int
}

type offer struct {
	*Offer
	capacity vector
	// head is the part of capacity that only the first host of a slice has, or nil.
	head   vector
	filter *filter
	hosts  int
	price  float64
	spared bool
	// level is the position of its rank.
	level int
	// forMinimum is how many of its hosts min_workers calls for.
	forMinimum int
}

// whole rounds hosts up to whole units.
func (o *offer) whole(hosts int) int { return (hosts + o.hosts - 1) / o.hosts * o.hosts }

func newModel(problem Problem) *model {
	m := &model{Problem: problem}
	m.chooseDims()
	m.readWorks()
	m.findDevices()
	filters := m.newFilters()
	m.readOffers(filters)
	m.readNodes(filters)
	if m.many() {
		m.markHomes(filters.rows)
	}
	m.readUnits()
	m.findPlainOffers()
	m.findHopeless()
	return m
}

func (m *model) readWorks() {
	m.works = make([]work, len(m.Works))
	needs := make(vector, len(m.Works)*len(m.dims))
	m.smallest = slices.Repeat(vector{math.MaxInt64}, len(m.dims))
	for i := range m.Works {
		w := &m.works[i]
		w.need = m.ofNode(needs, i)
		m.readWork(w, &m.Works[i])
		m.hasRequest = m.hasRequest || w.Kind == Requested
		for d, amount := range w.need {
			if w.Count > 0 {
				m.smallest[d] = min(m.smallest[d], amount)
			}
		}
	}
}

func (m *model) readWork(w *work, source *Work) {
	const leastWorth = 0.01 // so that work which needs only unpriced resources still counts
	w.Work, w.worth, w.device = source, max(weigh(source.Resources), leastWorth), -1
	w.size = math.Sqrt(math.Sqrt(w.worth))
	for _, need := range source.Resources {
		if d := slices.Index(m.dims, need.Name); d >= 0 {
			w.need[d] = int64(need.Amount)
		} else {
			w.rare = append(w.rare, need)
		}
		if need.Name != events.CPU && need.Name != events.Memory {
			w.scarce++
		}
	}
	if slices.ContainsFunc(source.Where, func(s events.Shape) bool { return len(s.Selectors) > 0 }) {
		w.scarce++
	}
}

func (m *model) readOffers(filters *filters) {
	for _, o := range m.Offers {
		m.ranks = append(m.ranks, o.Rank)
	}
	slices.Sort(m.ranks)
	m.ranks = slices.Compact(m.ranks)
	offered := make([]bool, len(m.Types))
	for i := range m.Offers {
		source := &m.Offers[i]
		var barred []int
		for w := range m.Works {
			if slices.Contains(m.Works[w].Barred, i) {
				barred = append(barred, w)
			}
		}
		t := &m.Types[source.Type]
		o := offer{
			Offer: source, capacity: m.appendCapacity(nil, source.Resources),
			filter: filters.of(&host{total: source.Resources, labels: source.Labels, shuns: barred}),
			hosts:  max(1, t.Hosts), price: t.Price, spared: t.Spared, level: slices.Index(m.ranks, source.Rank),
		}
		o.head = m.headOf(&o)
		if !offered[source.Type] {
			offered[source.Type], o.forMinimum = true, o.whole(max(0, t.Min-t.Have))
		}
		m.offers = append(m.offers, o)
	}
}

func (m *model) readNodes(filters *filters) {
	m.total = make(vector, 0, len(m.Nodes)*len(m.dims))
	m.free = make(vector, 0, cap(m.total))
	m.filters = make([]*filter, len(m.Nodes))
	nothing := filters.of(&host{})
	for i := range m.Nodes {
		node := &m.Nodes[i]
		m.total = m.appendCapacity(m.total, node.Total)
		for _, name := range m.dims {
			m.free = append(m.free, max(0, m.total[len(m.free)]-int64(node.InUse.Get(name))))
		}
		m.filters[i] = nothing
		if !node.Unusable {
			h := host{total: node.Total, labels: node.Labels, refuses: node.Refuses, shuns: node.Shuns}
			if len(h.labels) == 0 {
				h.labels = []events.Labels{node.Shows}
			}
			m.filters[i] = filters.of(&h)
		}
		m.hasEarlier = m.hasEarlier || len(node.Earlier) > 0
	}
}
