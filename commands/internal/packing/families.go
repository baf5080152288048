package packing

import (
	"cmp"
	"slices"
)

// families returns how many families the works are split into. The gaps on many nodes differ more in their proportions
// than new nodes do, so a large cluster needs more.
func (m *model) families() int {
	const few, many = 16, 64
	if len(m.Nodes) > smallCluster {
		return many
	}
	return few
}

// findFamilies sorts the works into families of alike proportions, and ranks them: by family, and within each with
// the most urgent first. The best work for the space on a node is then near the first of some family that fits.
func (m *model) findFamilies() {
	if m.ranked != nil {
		return
	}
	sums := make([]float64, len(m.dims))
	for w := range m.works {
		m.ranked = append(m.ranked, w)
		for d, amount := range m.works[w].need {
			sums[d] += float64(amount)
		}
	}
	// A work's proportions are its shares of all that is needed of each resource, scaled to add up to one.
	proportions := make([]float64, len(m.works)*len(m.dims))
	for _, w := range m.ranked {
		own, sum := proportions[w*len(m.dims):][:len(m.dims)], 0.0
		for d, amount := range m.works[w].need {
			own[d] = float64(amount) / max(1, sums[d])
			sum += own[d]
		}
		for d := 0; sum > 0 && d < len(own); d++ {
			own[d] /= sum
		}
	}
	m.halve(m.ranked, proportions, 1)
	for rank, w := range m.ranked {
		m.works[w].rank = rank
	}
}

// halve splits some works by the resource in which their proportions differ most. Families are numbered like the
// nodes of a binary tree.
func (m *model) halve(works []int, proportions []float64, family int) {
	if family >= m.families() || len(m.dims) == 0 {
		slices.SortFunc(works, func(x, y int) int {
			if scarcer := cmp.Compare(m.works[y].scarce, m.works[x].scarce); scarcer != 0 {
				return scarcer
			}
			return cmp.Or(cmp.Compare(m.works[y].worth, m.works[x].worth), cmp.Compare(x, y))
		})
		for _, w := range works {
			m.works[w].family = family
		}
		return
	}
	widest, width := 0, 0.0
	for d := range m.dims {
		least, most := 1.0, 0.0
		for _, w := range works {
			least, most = min(least, proportions[w*len(m.dims)+d]), max(most, proportions[w*len(m.dims)+d])
		}
		if most-least > width {
			widest, width = d, most-least
		}
	}
	slices.SortFunc(works, func(x, y int) int {
		return cmp.Or(cmp.Compare(proportions[x*len(m.dims)+widest], proportions[y*len(m.dims)+widest]), x-y)
	})
	m.halve(works[:len(works)/2], proportions, 2*family)
	m.halve(works[len(works)/2:], proportions, 2*family+1)
}
