package gate

import (
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

// restarts reports whether an update would end a running Ray.
func (g *gate) restarts(p rules.Proposal) bool {
	return p.Update == events.UpdateInPlace && p.Hosts[0].Alive && !g.Policy.NoRestart
}

// update starts updaters. Where Ray would be restarted it drains the hosts instead, as work could land on an
// idle node while its set-up commands run. The updater follows once Ray has let go.
func (g *gate) update(p rules.Proposal) {
	holds, restarts := g.holds(p), g.restarts(p)
	if p.Hosts[0].Alive && g.Rulings[p.Hosts[0].ID].Wanted != "" && p.Update == events.UpdateInPlace {
		return
	}
	if restarts && holds == 0 && (g.drains <= 0 || g.updaters <= g.vacated) {
		holds = events.KeepRemovalQueue
	}
	for _, host := range p.Hosts {
		switch {
		case restarts && holds != 0:
			g.rule(host, func(r *Ruling) { r.UpdateWaits = holds })
		case restarts:
			g.drains, g.budget, g.vacated = g.drains-1, g.budget-1, g.vacated+1
			g.grantUpdate(host, &events.Drain{Node: host.ID, ForUpdate: true})
		case holds == 0 && g.updaters > 0:
			g.updaters--
			id := events.CommandID(g.State.Epoch(), g.Now.Seq, len(g.Commands))
			g.grantUpdate(host, &events.Update{ID: id, Node: host.ID, Mode: p.Update})
		}
	}
}

func (g *gate) grantUpdate(host fleet.Host, command events.Event) {
	g.Commands, g.granted[host.Index] = append(g.Commands, command), true
	if host.Alive {
		g.rule(host, func(r *Ruling) { r.Updating = true })
	}
}
