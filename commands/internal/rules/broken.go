package rules

import "github.com/tidelog/tidelog/commands/internal/fleet"

// broken removes the units that will not serve again. A vanished one is terminated too, in case the listings were wrong.
func broken(f *fleet.Fleet) (proposals []Proposal) {
	for _, unit := range f.Attention {
		if unit.Standing == fleet.Broken {
			proposals = append(proposals, remove(unit, unit.Fault, Must))
		}
	}
	return proposals
}
