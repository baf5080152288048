package rules

import (
	"maps"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// Expiry proposes to end a job's leftovers or, with no Job, to drop request_resources.
type Expiry struct {
	Job string
	// After is how long after the warning.
	After time.Duration
	// Renewed says that it has been used since the warning that stands, and Pinned that it is on a pinned node.
	Renewed, Pinned bool
}

// Expiries returns all that leak_expiry_s and request_expiry_s apply to, due or not, sorted by job.
func Expiries(f *fleet.Fleet) []Expiry { return append(abandonedRequest(f), leftovers(f)...) }

func abandonedRequest(f *fleet.Fleet) []Expiry {
	running := func(job events.Job) bool { return !job.Ended }
	if f.Policy.RequestExpiry == nil || slices.ContainsFunc(f.State.Jobs(), running) {
		return nil
	}
	var changed events.Seq
	for _, waiting := range f.State.Demands() {
		if waiting.Demand.Kind == events.DemandRequest {
			changed = max(changed, waiting.ChangedSeq)
		}
	}
	if changed == 0 {
		return nil
	}
	expiry := Expiry{After: *f.Policy.RequestExpiry}
	if warning := f.State.Expiry(""); warning != nil {
		expiry.Renewed = changed > warning.Warned.Seq || warning.LastJobEndMS != f.State.Cluster().LastJobEndMS
	}
	return []Expiry{expiry}
}

func leftovers(f *fleet.Fleet) (expiries []Expiry) {
	if f.Policy.LeakExpiry == nil {
		return nil
	}
	pinned := map[string]bool{}
	note := func(holders []events.Holder, pin *aggregate.Intervention) {
		for i := range holders {
			if job := holders[i].Job; holders[i].Leftover() {
				pinned[job] = pinned[job] || pin.InForce(f.Now)
			}
		}
	}
	for _, node := range f.State.Nodes() {
		if node.Alive {
			note(node.Holders, node.Pin)
		}
	}
	for _, waiting := range f.State.Demands() {
		note(waiting.Waiters, nil)
	}
	for _, job := range slices.Sorted(maps.Keys(pinned)) {
		expiries = append(expiries, Expiry{Job: job, After: *f.Policy.LeakExpiry, Pinned: pinned[job]})
	}
	return expiries
}
