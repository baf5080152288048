package packing

import (
	"math"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/events"
)

// A vector has one amount for each of the model's dimensions: the resources that works need, or the common ones if
// those are many. The others are rare, and are counted only on the nodes that hold work which needs them.
type vector []int64

const mostDims = 16

func (m *model) chooseDims() {
	uses := map[string]int{}
	for i := range m.Works {
		for _, need := range m.Works[i].Resources {
			uses[need.Name]++
			if uses[need.Name] == 1 {
				m.dims = append(m.dims, need.Name)
			}
		}
	}
	if len(m.dims) <= mostDims {
		return
	}
	common := 0
	m.dims = slices.DeleteFunc(m.dims, func(name string) bool {
		if events.IsAccelerator(name) || name == events.CPU || name == events.Memory || m.offersAsHead(name) {
			return false
		}
		if uses[name]*mostDims < len(m.Works) {
			return true
		}
		common++
		return common > mostDims
	})
}

func (m *model) offersAsHead(name string) bool {
	has := func(o Offer) bool { return m.Types[o.Type].Slice && o.Resources.Get(name) > 0 }
	return events.IsSliceHead(name) && slices.ContainsFunc(m.Offers, has)
}

func isImplicit(name string) bool { return strings.HasPrefix(name, events.ImplicitPrefix) }

func capacityOf(total events.Resources, name string) int64 {
	amount := total.Get(name)
	if amount == 0 && isImplicit(name) {
		amount = events.One
	}
	return int64(amount)
}

func (m *model) appendCapacity(to vector, total events.Resources) vector {
	for _, name := range m.dims {
		to = append(to, capacityOf(total, name))
	}
	return to
}

func (m *model) ofNode(all vector, node int) vector {
	return all[node*len(m.dims) : (node+1)*len(m.dims) : (node+1)*len(m.dims)]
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

// hasRare reports whether some totals have the rare resources for one copy of a work.
func (w *work) hasRare(total events.Resources) bool {
	lacks := func(need events.Resource) bool { return capacityOf(total, need.Name) < int64(need.Amount) }
	return !slices.ContainsFunc(w.rare, lacks)
}

// rareUse is what the work on a bin takes of rare resources. Requested work is counted apart.
type rareUse map[rareAccount]int64

type rareAccount struct {
	name      string
	requested bool
}

func (b *bin) takeRare(w *work, count int) {
	for _, need := range w.rare {
		if b.rare == nil {
			b.rare = rareUse{}
		}
		b.rare[rareAccount{need.Name, w.Kind == Requested}] += int64(need.Amount) * int64(count)
	}
}

// rareRoom counts the copies of a work that a bin's rare resources can still take.
func (m *model) rareRoom(b *bin, w *work) int64 {
	var total, inUse events.Resources
	if b.node < 0 {
		total = m.Offers[b.offer].Resources
	} else {
		total, inUse = m.Nodes[b.node].Total, m.Nodes[b.node].InUse
	}
	if w.Kind == Requested {
		inUse = nil
	}
	room := int64(math.MaxInt32)
	for _, need := range w.rare {
		free := max(0, capacityOf(total, need.Name)-int64(inUse.Get(need.Name)))
		room = min(room, (free-b.rare[rareAccount{need.Name, w.Kind == Requested}])/int64(need.Amount))
	}
	return room
}
