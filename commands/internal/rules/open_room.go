package rules

import (
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

// turnover is how long after a closing the node's short tasks are taken to have been followed by others on the open
// nodes.
const turnover = 2 * time.Minute

// openRoom is what the nodes that stay open have, and what they would have to run.
type openRoom struct {
	f      *fleet.Fleet
	prices []float64
	// byType has the open workers, and others the head and the unmanaged nodes.
	byType []pool
	others pool
	// closedUse is what runs on the nodes that have just been closed. If it is short tasks, more will come.
	closedUse events.Resources
	// used says that some worker is in use. Where none is, the idle timeout does all that is needed.
	used bool
}

type pool struct{ total, inUse events.Resources }

func (p pool) plus(other pool) pool {
	return pool{p.total.Plus(other.total), p.inUse.Plus(other.inUse)}
}

func newOpenRoom(f *fleet.Fleet, going map[*fleet.Unit]bool, prices []float64) *openRoom {
	r := &openRoom{f: f, prices: prices, byType: make([]pool, len(f.Types))}
	for _, host := range f.Others {
		if host.Runs() {
			r.others = r.others.plus(pool{host.Life.Total, host.InUse})
		}
	}
	longClosed := func(h fleet.Host) bool { return h.Closing != nil && f.Reached(h.Closing.Since.Time+turnover) }
	for i := range f.Units {
		switch unit := &f.Units[i]; {
		case unit.Standing > fleet.Serving || (unit.Expired && !lingers(unit)):
		case unit.Any(longClosed):
		case unit.ClosedFor() != "" || going[unit] || unit.Type == nil:
			r.closedUse = r.closedUse.Plus(useOf(unit))
		default:
			r.byType[unit.TypeIndex] = r.byType[unit.TypeIndex].plus(pool{capacityOf(unit), useOf(unit)})
		}
		r.used = r.used || f.Units[i].Standing == fleet.Serving
	}
	return r
}

// poolFor adds up the nodes that may take over a unit's work: the head, unmanaged nodes, types of the same priority
// that cost no more, and types of a higher one. Work that went to a more expensive node would keep that node running,
// so a plain unit never counts on more expensive accelerators.
func (r *openRoom) poolFor(unit *fleet.Unit) pool {
	sum, own := r.others, unit.Type
	for i, t := range r.f.Types {
		cheaper := r.prices[i] <= r.prices[unit.TypeIndex]
		accelerators := r.byType[i].total.Accelerators() > 0 && capacityOf(unit).Accelerators() == 0
		if (t.Priority == own.Priority && cheaper) || (t.Priority > own.Priority && (cheaper || !accelerators)) {
			sum = sum.plus(r.byType[i])
		}
	}
	return sum
}

// takesOver reports whether the others have room for an open unit's work, and a CPU for more.
func (r *openRoom) takesOver(unit *fleet.Unit) bool {
	all, own := r.poolFor(unit), useOf(unit)
	free := all.total.Minus(capacityOf(unit)).Minus(all.inUse.Minus(own).Plus(r.closedUse))
	return r.used && free.Get(events.CPU) > 0 && free.Covers(own)
}

// existsFor reports whether a closed unit's work has anywhere else to go.
func (r *openRoom) existsFor(unit *fleet.Unit) bool { return r.poolFor(unit).total.Get(events.CPU) > 0 }

func (r *openRoom) close(unit *fleet.Unit) {
	own := &r.byType[unit.TypeIndex]
	own.total, own.inUse = own.total.Minus(capacityOf(unit)), own.inUse.Minus(useOf(unit))
	r.closedUse = r.closedUse.Plus(useOf(unit))
}

// lingers reports whether something keeps a unit beyond its idle timeout.
func lingers(unit *fleet.Unit) bool {
	return unit.Hosts[0].Verdict.Reasons.Has(events.KeepPlanned | events.KeepPinned)
}
