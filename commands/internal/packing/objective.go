package packing

import "slices"

// merit is the objective. It returns figures that are compared in order, and of which more is better. The better plan
// is the one that buys fewer accelerator nodes for plain work, then serves more of each Kind of work, then spends less
// on each rank from the lowest up, then displaces fewer units, and last releases more.
func (a *attempt) merit() []float64 {
	var wasted, saved float64
	var served [kinds]float64
	spent := make([]float64, len(a.ranks))
	for _, b := range a.added {
		if a.surplus(b.offer) > 0 && a.wastesAccelerators(b) {
			wasted += float64(b.copies)
		}
	}
	for index, w := range a.works {
		served[w.Kind] += float64(w.worth * float64(w.Count-a.todo[index]))
	}
	for offer, o := range a.offers {
		spent[o.level] -= a.price(offer, a.bought(offer))
	}
	for _, u := range a.spare {
		if a.existing[u.first].fate == Released {
			saved += u.price
		}
	}
	return slices.Concat([]float64{-wasted}, served[:], spent, []float64{-float64(len(a.displaced)), saved})
}

// better returns the attempt with more merit, or else the earlier one.
func better(best, other *attempt) *attempt {
	for i, figure := range other.figures {
		if exceeds(figure, best.figures[i]) {
			return other
		}
		if exceeds(best.figures[i], figure) {
			break
		}
	}
	return best
}

// exceeds compares sums of prices, ignoring the error of rounding.
func exceeds(a, b float64) bool { return a-b > 1e-7 && a-b > 1e-12*max(a, -a) }
