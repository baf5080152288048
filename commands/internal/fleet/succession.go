package fleet

import (
	"time"

	"github.com/tidelog/tidelog/events"
)

// longestHandOver is how long a successor stays without work.
const longestHandOver = time.Hour

// readSuccession finds the aged units, and pairs those that are being replaced with their successors.
func (f *Fleet) readSuccession() {
	if f.Policy.MaxNodeAge == nil && f.Policy.ReturnToPreferred == nil {
		return
	}
	byFirstHost := make(map[events.NodeID]*Unit, len(f.Units))
	for i := range f.Units {
		unit := &f.Units[i]
		if unit.Standing > Coming {
			continue
		}
		byFirstHost[unit.Hosts[0].ID] = unit
		unit.Aged = f.HasRunFor(unit, f.Policy.MaxNodeAge)
		if old := byFirstHost[unit.Hosts[0].Replaces]; old != nil {
			old.Successor, unit.Predecessor = unit, old
			f.keepForClosed(unit)
		}
	}
	for _, unit := range f.Attention {
		old := unit.Predecessor
		if old == nil || !unit.Reasons.Has(events.KeepStarting) {
			continue
		}
		if old.Aged {
			old.keep(events.KeepReplacement)
		}
		if old.Aged || old.Standing == Serving {
			unit.keep(events.KeepReplacement)
		}
	}
}

// keepForClosed keeps an idle successor while the unit that it replaces is closed and busy. Without it, the next task
// would reopen that unit.
func (f *Fleet) keepForClosed(successor *Unit) {
	old := successor.Predecessor
	waits := successor.Standing == Idle && old.Standing == Serving && old.ClosedFor() == events.RemovedReplaced
	if waits && !f.HasRunFor(successor, new(longestHandOver)) {
		successor.keep(events.KeepReplacement)
	}
}

func (u *Unit) keep(reason events.KeepReasons) {
	u.Reasons |= reason
	for i := range u.Hosts {
		u.Hosts[i].Reasons |= reason
	}
}

// HasRunFor reports whether a unit joined at least so long ago. nil stands for never.
// An adopted one counts from the start of its instance.
func (f *Fleet) HasRunFor(unit *Unit, length *time.Duration) bool {
	first := unit.Hosts[0]
	if length == nil || first.Joined.IsZero() {
		return false
	}
	age := f.Now.Since(first.Joined)
	if started := first.Instance.StartedMS; first.Launch.IsZero() && started > 0 {
		age += max(0, first.Joined.Wall().Sub(time.UnixMilli(started)))
	}
	return f.Reached(f.Now.Time + *length - age)
}
