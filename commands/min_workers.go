package commands

import (
	"slices"

	"github.com/tidelog/tidelog/events"
)

// keepMinimums names the workers that stay for their type's min_workers: all but as many of the most
// expendable as the type has to spare. The plan has already launched for a shortfall, and released
// no node that a minimum needs.
func (d *decision) keepMinimums() {
	for _, t := range d.types {
		if t.MinWorkers == 0 {
			continue
		}
		staying := d.workersWhere(func(n *node) bool { return n.kind == t && !n.expired })
		if spare := len(staying) - t.MinWorkers; spare > 0 {
			staying = slices.DeleteFunc(staying, func(n *node) bool { return n.reasons.Has(uses | events.KeepBusy | events.KeepDriver) })
			if len(staying) <= spare {
				continue
			}
			slices.SortStableFunc(staying, byExpendability)
			staying = staying[spare:]
		}
		for _, n := range staying {
			n.reasons |= events.KeepMinWorkers
		}
	}
}
