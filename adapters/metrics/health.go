package metrics

import (
	"fmt"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// health is what may keep the daemon from acting, as of one step.
type health struct {
	configValid, rival, foreign    bool
	launchesPaused, removalsPaused bool
	views                          []viewHealth
}

type viewHealth struct {
	name events.View
	// freshFor is negative for a view that is stale already.
	age, freshFor time.Duration
}

func healthOf(state *aggregate.State) health {
	cluster, policy, now := state.Cluster(), state.Policy(), state.Now()
	h := health{
		configValid: cluster.ConfigError == "", rival: cluster.Rival != "" && !policy.ReadOnly,
		foreign:        cluster.Foreign != "",
		launchesPaused: policy.Suspended || cluster.LaunchesPaused.InForce(now),
		removalsPaused: policy.Suspended || cluster.RemovalsPaused.InForce(now),
	}
	for _, name := range []events.View{events.ViewRay, events.ViewProvider} {
		if name == events.ViewRay || !policy.ReadOnly {
			age := now.Time - cluster.View(name).SeenAt
			h.views = append(h.views, viewHealth{name, age, state.FreshUntil(name) - now.Time})
		}
	}
	return h
}

// stalls says why the daemon should be restarted. No outside fault is a reason, as a restart would not mend it.
func (r reading) stalls() []string {
	if r.hung != nil {
		return []string{r.hung.Error()}
	}
	return nil
}

// obstacles says why the daemon cannot scale. It quotes no error, since anyone who reaches the port may ask.
func (r reading) obstacles(now time.Time) []string {
	found := r.stalls()
	if r.logDown {
		found = append(found, "the log cannot be appended to")
	} else if r.at.IsZero() {
		found = append(found, "starting, or standing by")
	}
	if r.health.rival {
		found = append(found, "another autoscaler is live in the cluster")
	}
	if r.health.foreign {
		found = append(found, "this Ray may not be the cluster's own")
	}
	for _, view := range r.health.views {
		if now.Sub(r.at) >= view.freshFor {
			found = append(found, fmt.Sprintf("the %s view is stale", view.name))
		}
	}
	return found
}
