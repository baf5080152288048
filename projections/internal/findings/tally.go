package findings

import "github.com/tidelog/tidelog/events"

// A tally adds up the resources of many nodes in place.
type tally struct{ events.Resources }

func (t *tally) find(name string) *events.Resource {
	for i := range t.Resources {
		if t.Resources[i].Name == name {
			return &t.Resources[i]
		}
	}
	return nil
}

func (t *tally) add(more events.Resources) {
	for _, each := range more {
		if sum := t.find(each.Name); sum != nil {
			sum.Amount = min(events.MaxAmount, sum.Amount+each.Amount)
		} else {
			t.Resources = t.With(each.Name, each.Amount)
		}
	}
}

// take may leave an amount of zero.
func (t *tally) take(part events.Resources) {
	for _, each := range part {
		if sum := t.find(each.Name); sum != nil {
			sum.Amount = max(0, sum.Amount-each.Amount)
		}
	}
}

// coversWithout reports whether it would cover a need if a part were taken.
func (t *tally) coversWithout(need, part events.Resources) bool {
	for _, each := range need {
		if t.Get(each.Name)-part.Get(each.Name) < each.Amount {
			return false
		}
	}
	return true
}
