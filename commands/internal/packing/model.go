package packing

import (
	"math"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// A vector has one amount for each resource that some work needs.
type vector []int64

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
	// accepts says, by node and then by work, whether the node may take it. Alike nodes share a row.
	accepts [][]bool
	// spare and yielding are the units that may go, in the order in which they should. Spare ones yield too.
	spare, yielding        []*unit
	unitOf                 []*unit
	hasEarlier, hasRequest bool

	effort int
	// pinched says that some attempt has run out of slots.
	pinched bool
}

type work struct {
	*Work
	need  vector
	worth float64
	// size is a damped worth, and scarce the number of needs that few nodes can meet.
	size   float64
	scarce int
	// device is the dimension in which it must be fitted to single devices, or -1.
	device int
	// plain lists the offers without accelerators that can be relied on to hold it.
	plain []int
	// hopeless says that no offer and no node could hold it, even when empty.
	hopeless bool
}

type offer struct {
	*Offer
	capacity vector
	// head is the part of capacity that only the first host of a slice has, or nil.
	head    vector
	accepts []bool
	hosts   int
	price   float64
	spared  bool
	// level is the position of its rank.
	level int
	// forMinimum is how many of its hosts min_workers calls for.
	forMinimum int
}

// whole rounds hosts up to whole units.
func (o *offer) whole(hosts int) int { return (hosts + o.hosts - 1) / o.hosts * o.hosts }

func newModel(problem Problem) *model {
	m := &model{Problem: problem}
	for i := range problem.Works {
		m.hasRequest = m.hasRequest || problem.Works[i].Kind == Requested
		for _, need := range problem.Works[i].Resources {
			if !slices.Contains(m.dims, need.Name) {
				m.dims = append(m.dims, need.Name)
			}
		}
	}
	for i := range problem.Works {
		m.works = append(m.works, m.newWork(&problem.Works[i]))
	}
	m.findDevices()
	labels := newLabelTable(problem.Works)
	m.readOffers(labels)
	m.readNodes(labels)
	m.readUnits()
	m.findPlainOffers()
	for w := range m.works {
		m.works[w].hopeless = m.hopeless(w)
	}
	return m
}

func (m *model) newWork(source *Work) work {
	const leastWorth = 0.01 // so that work which needs only unpriced resources still counts
	worth := max(weigh(source.Resources), leastWorth)
	w := work{Work: source, need: make(vector, len(m.dims)), worth: worth, device: -1}
	w.size = math.Sqrt(math.Sqrt(w.worth))
	for _, need := range source.Resources {
		w.need[slices.Index(m.dims, need.Name)] = int64(need.Amount)
		if need.Name != events.CPU && need.Name != events.Memory {
			w.scarce++
		}
	}
	if slices.ContainsFunc(source.Where, func(s events.Shape) bool { return len(s.Selectors) > 0 }) {
		w.scarce++
	}
	return w
}

func (m *model) appendCapacity(to vector, resources events.Resources) vector {
	for _, name := range m.dims {
		amount := resources.Get(name)
		if amount == 0 && strings.HasPrefix(name, events.ImplicitPrefix) {
			amount = events.One
		}
		to = append(to, int64(amount))
	}
	return to
}

func (m *model) readOffers(labels *labelTable) {
	for _, o := range m.Offers {
		m.ranks = append(m.ranks, o.Rank)
	}
	slices.Sort(m.ranks)
	m.ranks = slices.Compact(m.ranks)
	offered := make([]bool, len(m.Types))
	for kind := range m.Offers {
		source := &m.Offers[kind]
		var barred []int
		for w := range m.Works {
			if slices.Contains(m.Works[w].Barred, kind) {
				barred = append(barred, w)
			}
		}
		t := &m.Types[source.Type]
		o := offer{
			Offer: source, capacity: m.appendCapacity(nil, source.Resources),
			accepts: labels.row(source.Labels, barred),
			hosts:   max(1, t.Hosts), price: t.Price, spared: t.Spared, level: slices.Index(m.ranks, source.Rank),
		}
		o.head = m.headOf(&o)
		if !offered[source.Type] {
			offered[source.Type], o.forMinimum = true, o.whole(max(0, t.Min-t.Have))
		}
		m.offers = append(m.offers, o)
	}
}

func (m *model) readNodes(labels *labelTable) {
	m.total = make(vector, 0, len(m.Nodes)*len(m.dims))
	m.free = make(vector, 0, cap(m.total))
	m.accepts = make([][]bool, len(m.Nodes))
	nothing := make([]bool, len(m.works))
	for i := range m.Nodes {
		node := &m.Nodes[i]
		m.total = m.appendCapacity(m.total, node.Total)
		for _, name := range m.dims {
			m.free = append(m.free, max(0, m.total[len(m.free)]-int64(node.InUse.Get(name))))
		}
		m.accepts[i] = nothing
		if !node.Closed {
			alternatives := node.Labels
			if len(alternatives) == 0 {
				alternatives = []events.Labels{node.Shows}
			}
			m.accepts[i] = labels.row(alternatives, node.Refuses)
		}
		m.hasEarlier = m.hasEarlier || len(node.Earlier) > 0
	}
}

func (m *model) ofNode(all vector, node int) vector {
	return all[node*len(m.dims) : (node+1)*len(m.dims) : (node+1)*len(m.dims)]
}

// holds reports whether an empty node from an offer takes a copy of a work.
func (m *model) holds(kind, w int) bool {
	return m.offers[kind].accepts[w] && covers(m.offers[kind].capacity, m.works[w].need)
}

func (m *model) hopeless(w int) bool {
	for kind, o := range m.offers {
		yields := func(u *unit) bool { return u.typ == o.Type }
		if m.holds(kind, w) && (m.Types[o.Type].Room > 0 || slices.ContainsFunc(m.yielding, yields)) {
			return false
		}
	}
	for i := range m.Nodes {
		if m.accepts[i][w] && covers(m.ofNode(m.total, i), m.works[w].need) {
			return false
		}
	}
	return true
}

func covers(have, need vector) bool {
	have = have[:len(need)]
	for d, amount := range need {
		if have[d] < amount {
			return false
		}
	}
	return true
}
