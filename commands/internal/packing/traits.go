package packing

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// A trait counts as rarely asked for if at most mostAskers works name it.
const mostAskers = 64

// A trait is a label with a value, or a rare resource.
type trait struct {
	resource    bool
	name, value string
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

func (t *filters) findParticular() {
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
