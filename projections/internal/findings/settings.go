package findings

import "github.com/tidelog/tidelog/projections/internal/advice"

// readSettings finds the settings that cannot have their effect.
func (r *reading) readSettings() {
	if why := advice.CannotResize(r.State); why != "" && r.Policy().Consolidate {
		r.add(tag(cannotResize, ""), sign{
			Summary: "consolidate is set, but no node can be closed, so nodes go only once they are idle",
			Cause:   why, Cure: "use a later Ray, or take consolidate out of the settings", Advisory: true,
		}).cite(r.Cluster().Configured)
	}
	r.readPrices()
	r.readHeadroom()
}
