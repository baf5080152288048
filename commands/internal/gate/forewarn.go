package gate

import (
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// The waits before a drain that Ray does not show is sent again.
const firstWarningRetry, longestWarningRetry = 5 * time.Second, time.Minute

// forewarn drains a host that its provider is about to end, so that Ray gives it no new work. A drained raylet exits as
// soon as it is idle, so the drain waits for pins and pauses, and while the node hosts a driver or owns something.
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
