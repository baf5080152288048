package gate

import (
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/rules"
	"github.com/tidelog/tidelog/events"
)

const (
	// A resize that Ray does not show is repeated after firstResizePause, which doubles after each quickResizes.
	firstResizePause, longestResizePause = 300 * time.Millisecond, time.Minute
	quickResizes                         = 8
	firstResizeRetry                     = time.Second
)

// close closes a unit or keeps it closed. If something holds the proposal back, Pass reopens the unit.
func (g *gate) close(p rules.Proposal) {
	if g.holds(p) != 0 {
		return
	}
	g.KeepsClosed = true
	for _, host := range p.Hosts {
		g.granted[host.Index] = true
		news := host.Closing == nil || host.Closing.Reason != p.Reason
		if !host.Resize.InFlight && g.closings > 0 && (news || g.resizeIsDue(host)) {
			g.closings--
			g.Commands = append(g.Commands, &events.Close{Node: host.ID, Reason: p.Reason, Again: !news})
		}
	}
}

// reopen reopens a closed host that no granted proposal keeps closed, also one that an earlier daemon closed, in this
// log or another. Reopening ends no work, so it needs only a fresh view of Ray, and also happens while the provider
// cannot be read.
func (g *gate) reopen(host fleet.Host, needed bool) {
	if !host.Closed() || g.granted[host.Index] || host.Resize.InFlight || host.Phase.Leaving() {
		return
	}
	cluster := g.State.Cluster()
	reachable := g.Now.Time < g.State.FreshUntil(events.ViewRay) && cluster.OwnRayID == cluster.RayID
	// The other autoscaler may be a tidelog that has closed the node itself.
	ours := cluster.Rival == "" || host.Closing != nil || host.Resize.Tries > 0
	if reachable && ours && !g.Policy.ReadOnly && (host.Closing != nil || g.resizeIsDue(host)) {
		g.Commands = append(g.Commands, &events.Reopen{Node: host.ID, Needed: needed})
	}
}

// resizeIsDue reports whether a view of Ray, read since the last call, shows that another is needed.
func (g *gate) resizeIsDue(host fleet.Host) bool {
	if host.DoorIsAsMeant() {
		return false
	}
	last := host.Resize
	pause := fleet.Doubled(firstResizePause, last.Tries/quickResizes, longestResizePause)
	if last.Error != "" {
		pause = fleet.Backoff(last.Tries, firstResizeRetry, longestResizePause, host.Launch)
	}
	if !g.Reached(last.At + pause) {
		return false
	}
	seen := g.State.Cluster().Ray.SeenAt > last.At
	g.NeedsView = g.NeedsView || !seen
	return seen
}
