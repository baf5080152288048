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
	headAddress = "__internal_head__"
	labelNodeID = "ray.io/node-id"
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
		if need, names := namedNodes(shape); names != nil {
			return q.pinnedTo(each, need, q.hostsNamed(names))
		}
	}
	return ""
}

func insideGroup(shape events.Shape) bool {
	return slices.ContainsFunc(shape.Resources, func(need events.Resource) bool {
		return strings.Contains(need.Name, "_group_") && groupResource.MatchString(need.Name)
	})
}

// A nodeName is an address or a Ray id. Every head also has the address headAddress.
type nodeName struct{ address, rayID string }

// namedNodes returns the only nodes on which a shape may run, or nil, and what it needs of them.
func namedNodes(shape events.Shape) (events.Resources, []nodeName) {
	for _, need := range shape.Resources {
		address, found := strings.CutPrefix(need.Name, "node:")
		if found && !strings.HasPrefix(need.Name, events.ImplicitPrefix) {
			return shape.Resources.With(need.Name, 0), []nodeName{{address: address}}
		}
	}
	for i := 0; len(shape.Selectors) == 1 && i < len(shape.Selectors[0]); i++ {
		if term := shape.Selectors[0][i]; term.Key == labelNodeID && !term.Negated {
			names := make([]nodeName, len(term.Values))
			for at, value := range term.Values {
				names[at].rayID = value
			}
			return shape.Resources, names
		}
	}
	return nil, nil
}

// hostsNamed returns the nodes that have any of some names.
func (q *Queue) hostsNamed(names []nodeName) (hosts []*fleet.Host) {
	if q.hostsByName == nil {
		q.hostsByName = map[nodeName][]*fleet.Host{}
		q.indexNames(q.f.Others)
		for i := range q.f.Units {
			q.indexNames(q.f.Units[i].Hosts)
		}
	}
	for _, name := range names {
		hosts = append(hosts, q.hostsByName[name]...)
	}
	return hosts
}

func (q *Queue) indexNames(hosts []fleet.Host) {
	for i := range hosts {
		life := &hosts[i].Life
		names := []nodeName{{address: life.IP}, {rayID: life.RayID}}
		if life.Head {
			names = append(names, nodeName{address: headAddress})
		}
		for _, name := range names {
			q.hostsByName[name] = append(q.hostsByName[name], &hosts[i])
		}
	}
}

// pinnedTo gives the reason for a need that only some nodes may serve, and keeps one that is about to.
func (q *Queue) pinnedTo(each *Demand, need events.Resources, hosts []*fleet.Host) events.WaitReason {
	reason := events.WaitPinnedToDeadNode
	lastMoved := cmp.Or(each.Moved, each.Since)
	stuck := each.Demand.Kind != events.DemandRequest && q.f.Overdue(lastMoved, stuckAfter+fitLasts)
	for _, host := range hosts {
		if host.Runs() || host.StaysClosed() {
			reason = events.WaitPinnedToBusyNode
		}
		if !host.Runs() || !host.Life.Total.Minus(host.InUse).Covers(need) {
			continue
		}
		if !stuck || (host.Activity == events.Idle && !q.f.Reached(host.IdleSince+fitLasts)) {
			q.Named = append(q.Named, host.ID)
			return events.WaitFitsExisting
		}
	}
	return reason
}
