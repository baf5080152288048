package gate

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

// The waits before a failed terminate call is tried again.
const firstTerminateRetry, longestTerminateRetry = 2 * time.Second, 2 * time.Minute

// remove takes a removal one step further, unless something holds it.
func (g *gate) remove(p rules.Proposal) {
	holds := g.holds(p)
	for _, host := range p.Hosts {
		g.rule(host, func(r *Ruling) {
			if holds == 0 {
				*r = Ruling{Wanted: reasonFor(host, p)}
				return
			}
			// The grace above a limit runs from the first verdict that names the limit.
			if r.Wanted == "" || (p.Reason.OverLimit() && !host.Phase.Leaving()) {
				r.Wanted = reasonFor(host, p)
			}
			r.Holds |= holdsOn(host, holds)
			r.RemovalWaits |= holds
			r.dueBy(p.GraceEnds)
		})
	}
	failing := g.noteFailures(p.Hosts)
	if holds != 0 {
		return
	}
	for _, host := range p.Hosts {
		g.granted[host.Index] = true
	}
	if g.heeds(p).Has(budget) {
		g.budget -= len(p.Hosts)
	}
	whole := !p.Unit.Any(func(h fleet.Host) bool { return !g.granted[h.Index] })
	g.Going[p.Unit.Index] = whole && !failing
	if g.drain(p) && g.recheckedInRay(p) && g.endsNoOtherRaylet(p) {
		g.terminate(p)
	}
}

// reasonFor returns the reason to log for one host. One that is leaving keeps its reason, and the healthy hosts of a
// broken replica go as replica_broken.
func reasonFor(host fleet.Host, p rules.Proposal) events.RemovalReason {
	faulty := func(h fleet.Host) bool { return h.Standing == fleet.Broken && h.Fault == p.Reason }
	switch {
	case host.Phase.Leaving():
		return host.Removal.Reason
	case slices.ContainsFunc(p.Hosts, faulty) && host.Standing == fleet.Broken:
		return host.Fault
	case slices.ContainsFunc(p.Hosts, faulty):
		return events.RemovedReplicaBroken
	}
	return p.Reason
}

func (g *gate) noteFailures(hosts []fleet.Host) (failing bool) {
	for _, host := range hosts {
		if host.Phase == aggregate.Terminating && host.Removal.Failures > 0 {
			g.rule(host, func(r *Ruling) { r.Holds |= events.KeepTerminationFailing })
			failing = true
		}
	}
	return failing
}

// drain drains the hosts that are still alive in Ray, and reports whether none is left to drain. Terminating one host
// of a replica may end them all, so none is terminated before that.
func (g *gate) drain(p rules.Proposal) (done bool) {
	inRay := func(h fleet.Host) bool {
		given := h.Phase.Leaving() || (h.Vacating != nil && !h.Vacating.InFlight)
		return h.Alive && !given && g.Fresh
	}
	asked := func(h fleet.Host) bool { return h.DrainInFlight() }
	if !slices.ContainsFunc(p.Hosts, inRay) && !slices.ContainsFunc(p.Hosts, asked) {
		return true
	}
	turn := g.drains > 0
	for _, host := range p.Hosts {
		switch {
		case asked(host):
		case !inRay(host):
			g.rule(host, func(r *Ruling) { r.Holds |= events.KeepReplicaInUse })
		case turn:
			g.drains--
			g.begin(host, &events.Drain{
				Node: host.ID, Reason: reasonFor(host, p),
				Evict: p.Manner >= rules.Evict, Reclaim: p.Manner == rules.Reclaim && host.Reserved,
			})
		default:
			g.rule(host, func(r *Ruling) { r.Holds |= events.KeepRemovalQueue })
		}
	}
	return false
}

// recheckedInRay reports whether Ray has been read again since the hosts were drained or first wanted gone, so that a
// new raylet on them would have shown. Ray also accepts the drain of a life that has ended, and a node may join at any
// moment.
func (g *gate) recheckedInRay(p rules.Proposal) bool {
	seenAt := g.State.Cluster().Ray.SeenAt
	unseen := func(h fleet.Host) bool {
		switch {
		case p.Manner == rules.Force || h.Phase == aggregate.Terminating || h.Instance.ID == "":
			return false
		case h.Phase == aggregate.Draining && h.Removal.Evict:
			return false
		case h.Phase == aggregate.Draining && h.Alive && h.Activity != events.Idle:
			// It was reclaimed, and a task may have started in a bundle just before. Ray takes a while to show that.
			return !h.Reserved || seenAt < h.Removal.Drained+g.Policy.SettleWindow
		case h.Phase == aggregate.Draining:
			return seenAt < h.Removal.Drained
		case h.Instance.State == events.InstanceFailed || h.Fault == events.RemovedVanished:
			return false
		}
		return seenAt < cmp.Or(h.WantedSince, g.Now).Time
	}
	if !slices.ContainsFunc(p.Hosts, unseen) {
		return true
	}
	g.NeedsView = true
	for _, host := range p.Hosts {
		switch {
		case !host.Phase.Leaving():
			g.rule(host, func(r *Ruling) { r.Holds |= events.KeepRemovalQueue })
		case host.Alive && host.Activity == events.Draining && !host.Reserved:
			g.rule(host, func(r *Ruling) { r.Holds |= events.KeepBusy })
		}
	}
	return false
}

func (g *gate) terminate(p rules.Proposal) {
	for _, host := range p.Hosts {
		command := &events.Terminate{Node: host.ID, Reason: reasonFor(host, p)}
		removal := &host.Removal
		pause := fleet.Backoff(removal.Failures, firstTerminateRetry, longestTerminateRetry, host.Launch)
		retry := removal.FailedAt.Time + pause
		switch {
		case host.Phase != aggregate.Terminating:
			g.begin(host, command)
		case removal.InFlight || host.Instance.ID == "":
		case removal.Failures > 0 && !g.Reached(retry):
			g.rule(host, func(r *Ruling) { r.dueBy(retry) })
		default:
			g.Commands = append(g.Commands, command)
		}
	}
}

func (g *gate) begin(host fleet.Host, command events.Event) {
	g.Commands = append(g.Commands, command)
	g.rule(host, func(r *Ruling) { r.Begun = true })
}
