package packing

import (
	"math"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// ImplicitPrefix starts the resources of which Ray gives every node one without saying so.
const ImplicitPrefix = "node:__internal_implicit_resource_"

// A vector has one amount for each resource that some work needs.
type vector []int64

// model is a problem in the form that attempts share.
type model struct {
	Problem
	dims []string
	// gpu is the dimension of GPUs, or -1.
	gpu   int
	works []work
	types []nodeType
	// free and total hold the vectors of all nodes, one after the other.
	free, total vector
	// accepts says, by node and then by work, whether the labels suit. Nodes with alike labels share a row.
	accepts    [][]bool
	hasEarlier bool
	effort     int
}

type work struct {
	*Work
	need  vector
	worth float64
	// size is a damped worth, and scarce the number of needs that few nodes can meet.
	size   float64
	scarce int
	// gpuShare is its GPU need where that does not divide a device evenly, and else 0.
	gpuShare int64
	usesGPU  bool
	// hopeless says that no type and no node could hold it, even when empty.
	hopeless bool
}

type nodeType struct {
	*Type
	capacity vector
	accepts  []bool
	price    float64
	// spared says that the type has GPUs, which work without them should leave alone.
	spared bool
}

func newModel(problem Problem) *model {
	m := &model{Problem: problem}
	for i := range problem.Works {
		for _, need := range problem.Works[i].Need {
			if !slices.Contains(m.dims, need.Name) {
				m.dims = append(m.dims, need.Name)
			}
		}
	}
	m.gpu = slices.Index(m.dims, events.GPU)
	for i := range problem.Works {
		m.works = append(m.works, m.newWork(&problem.Works[i]))
	}
	labels := newLabelTable(problem.Works)
	prices := priceList(problem.Types)
	for i := range problem.Types {
		t := &problem.Types[i]
		m.types = append(m.types, nodeType{
			Type: t, capacity: m.appendCapacity(nil, t.Resources), accepts: labels.row(t.Labels), price: prices[i],
			spared: problem.ConserveGPUs && t.Resources.Get(events.GPU) > 0,
		})
	}
	m.addNodes(labels)
	for w := range m.works {
		m.works[w].hopeless = m.hopeless(w)
	}
	return m
}

func (m *model) newWork(source *Work) work {
	const leastWorth = 0.01 // so that work which needs only unpriced resources still counts
	w := work{Work: source, need: make(vector, len(m.dims)), worth: max(weigh(source.Need), leastWorth)}
	w.size = math.Sqrt(math.Sqrt(w.worth))
	for _, need := range source.Need {
		w.need[slices.Index(m.dims, need.Name)] = int64(need.Amount)
		if need.Name != events.CPU && need.Name != events.Memory {
			w.scarce++
		}
	}
	if slices.ContainsFunc(source.Where, func(s events.Shape) bool { return len(s.Selectors) > 0 }) {
		w.scarce++
	}
	gpus := source.Need.Get(events.GPU)
	w.usesGPU = gpus > 0
	if gpus > 0 && gpus < events.One && events.One%gpus != 0 {
		w.gpuShare = int64(gpus)
	}
	return w
}

func (m *model) appendCapacity(to vector, resources events.Resources) vector {
	for _, name := range m.dims {
		amount := resources.Get(name)
		if amount == 0 && strings.HasPrefix(name, ImplicitPrefix) {
			amount = events.One
		}
		to = append(to, int64(amount))
	}
	return to
}

func (m *model) addNodes(labels *labelTable) {
	m.total = make(vector, 0, len(m.Nodes)*len(m.dims))
	m.free = make(vector, 0, cap(m.total))
	m.accepts = make([][]bool, len(m.Nodes))
	for i := range m.Nodes {
		node := &m.Nodes[i]
		m.total = m.appendCapacity(m.total, node.Total)
		for _, name := range m.dims {
			m.free = append(m.free, max(0, m.total[len(m.free)]-int64(node.InUse.Get(name))))
		}
		m.accepts[i] = labels.row(node.Labels)
		m.hasEarlier = m.hasEarlier || len(node.Earlier) > 0
	}
}

func (m *model) ofNode(all vector, node int) vector {
	return all[node*len(m.dims) : (node+1)*len(m.dims) : (node+1)*len(m.dims)]
}

func (m *model) hopeless(w int) bool {
	for i := range m.types {
		if t := &m.types[i]; t.Room >= 0 && t.Room+t.Have > 0 && t.accepts[w] && covers(t.capacity, m.works[w].need) {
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

// labelTable works out which works suit a set of labels, once for each distinct set that matters.
type labelTable struct {
	works []Work
	keys  []string
	rows  map[string][]bool
	name  []byte
}

func newLabelTable(works []Work) *labelTable {
	table := &labelTable{works: works, rows: map[string][]bool{}}
	for i := range works {
		for _, shape := range works[i].Where {
			for _, term := range slices.Concat(shape.Selectors...) {
				if !slices.Contains(table.keys, term.Key) {
					table.keys = append(table.keys, term.Key)
				}
			}
		}
	}
	return table
}

func (t *labelTable) row(labels events.Labels) []bool {
	t.name = t.name[:0]
	for _, key := range t.keys {
		if value, present := labels[key]; present {
			t.name = append(append(t.name, '='), value...)
		}
		t.name = append(t.name, 0)
	}
	row, known := t.rows[string(t.name)]
	if !known {
		row = make([]bool, len(t.works))
		for w := range t.works {
			row[w] = !slices.ContainsFunc(t.works[w].Where, func(s events.Shape) bool { return !s.Accepts(labels) })
		}
		t.rows[string(t.name)] = row
	}
	return row
}
