package demand

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

const (
	headResource = "node:__internal_head__"
	labelNodeID  = "ray.io/node-id"
)

// groupResource matches the resources that exist only inside a placement group.
var groupResource = regexp.MustCompile(`_group_([0-9]+_)?[0-9a-f]{36}$`)

// beyondLaunching gives the reason for demand that waits inside a placement group or for one particular node.
func (q *Queue) beyondLaunching(each *Demand) events.WaitReason {
	shapes := each.Demand.Bundles
	if each.Demand.Kind != events.DemandGroup {
		shapes = []events.Shape{each.Demand.Shape}
	}
	for _, shape := range shapes {
		if insideGroup(shape) {
			return events.WaitInsidePlacementGroup
		}
		if need, named := namedNodes(shape); named != nil {
			return q.pinnedTo(each, need, named)
		}
	}
	return ""
}

func insideGroup(shape events.Shape) bool {
	return slices.ContainsFunc(shape.Resources, func(need events.Resource) bool {
		return strings.Contains(need.Name, "_group_") && groupResource.MatchString(need.Name)
	})
}

// namedNodes returns a test for the only nodes on which a shape may run, or nil, and what it needs of them.
func namedNodes(shape events.Shape) (events.Resources, func(events.Life) bool) {
	for _, need := range shape.Resources {
		address, found := strings.CutPrefix(need.Name, "node:")
		if found && !strings.HasPrefix(need.Name, events.ImplicitPrefix) {
			return shape.Resources.With(need.Name, 0), func(life events.Life) bool {
				return life.IP == address || (need.Name == headResource && life.Head)
			}
		}
	}
	if len(shape.Selectors) == 1 {
		for _, term := range shape.Selectors[0] {
			if term.Key == labelNodeID && !term.Negated {
				return shape.Resources, func(life events.Life) bool { return slices.Contains(term.Values, life.RayID) }
			}
		}
	}
	return nil, nil
}

// pinnedTo gives the reason for a need that only the named nodes may serve, and keeps one that is about to.
func (q *Queue) pinnedTo(each *Demand, need events.Resources, named func(events.Life) bool) events.WaitReason {
	reason := events.WaitPinnedToDeadNode
	closedToIt := func(unit *fleet.Unit) bool {
		return unit.Any(func(h fleet.Host) bool { return h.Shut() && named(h.Life) })
	}
	if slices.ContainsFunc(q.f.Attention, closedToIt) {
		reason = events.WaitPinnedToBusyNode
	}
	lastMoved := cmp.Or(each.Moved, each.Since)
	stuck := each.Demand.Kind != events.DemandRequest && q.f.Overdue(lastMoved, stuckAfter+fitLasts)
	q.eachRunning(func(host fleet.Host) bool {
		if !named(host.Life) {
			return false
		}
		reason = events.WaitPinnedToBusyNode
		if !host.Life.Total.Minus(host.InUse).Covers(need) {
			return false
		}
		if stuck && (host.Activity != events.Idle || q.f.Reached(host.IdleSince+fitLasts)) {
			return false
		}
		reason, q.Named = events.WaitFitsExisting, append(q.Named, host.ID)
		return true
	})
	return reason
}
