package gate

import (
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// The waits before a drain that Ray does not show is sent again.
const firstWarningRetry, longestWarningRetry = 5 * time.Second, time.Minute

// forewarn drains a host that its provider is about to end. The raylet then exits as soon as it is idle, which would
// end a driver, or what the node owns, before its time.
func (g *gate) forewarn(unit *fleet.Unit, host fleet.Host) {
	notice := host.Interruption
	if !host.Doomed || notice == nil || !host.Alive || host.Activity == events.Draining || g.granted[host.Index] {
		return
	}
	held := g.Doubt != 0 || g.RemovalsPaused || unit.Reasons.Has(events.KeepPinned) ||
		host.Reasons.Has(events.KeepDriver|events.KeepOwner)
	retry := notice.Warned + fleet.Doubled(firstWarningRetry, notice.Warnings-1, longestWarningRetry)
	if !held && !host.Phase.Leaving() && (notice.Warnings == 0 || g.Reached(retry)) {
		g.Commands = append(g.Commands, &events.Forewarn{Node: host.ID})
	}
}
