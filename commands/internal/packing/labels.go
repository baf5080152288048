package packing

import (
	"slices"
	"strconv"

	"github.com/tidelog/tidelog/events"
)

// labelTable works out which works a node may take, once for each distinct set of labels that matters.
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

// row says, by work, whether it is not refused and suits any of the alternatives.
func (t *labelTable) row(alternatives []events.Labels, refused []int) []bool {
	t.name = t.name[:0]
	for _, labels := range alternatives {
		for _, key := range t.keys {
			if value, present := labels[key]; present {
				t.name = append(append(t.name, '='), value...)
			}
			t.name = append(t.name, 0)
		}
	}
	for _, w := range refused {
		t.name = strconv.AppendInt(append(t.name, ','), int64(w), 10)
	}
	row, known := t.rows[string(t.name)]
	if !known {
		row = make([]bool, len(t.works))
		for w := range t.works {
			row[w] = slices.ContainsFunc(alternatives, t.works[w].Accepts)
		}
		for _, w := range refused {
			row[w] = false
		}
		t.rows[string(t.name)] = row
	}
	return row
}
