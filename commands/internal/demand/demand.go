// Package demand turns what Ray reports as waiting into work to pack, and adds the headroom and the work of interrupted
// nodes. It leaves out what no new node could serve and what only seems to wait, and notes where work that seemed to
// fit was not placed.
package demand

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// Demand is one thing that waits.
type Demand struct {
	*aggregate.Waiting
	// Index is its position in the queue.
	Index int
	// Reason is set for demand that no launch could help.
	Reason events.WaitReason
	// Works are its entries in the queue's list, from First on.
	First int
	Works []Work
	// Settling says that some of it finds no room, but has not done so for long enough to launch.
	Settling bool
	// Echo says that it is a bundle that Ray Data has copied from a node or a type.
	Echo bool

	// bought says that no more is launched for displaced work. plainHeadroom marks headroom that a type without
	// accelerators can hold. groups are the placement groups of which displaced work has bundles.
	bought, plainHeadroom bool
	groups                []events.Holder
}

// Work is a packing.Work and where it comes from.
type Work struct {
	packing.Work
	Of *Demand
	// Bundles are the positions in a placement group that it stands for.
	Bundles []int

	index int
}

// Share names copies of a work in the log.
func (w *Work) Share(count int) events.Share {
	share := events.Share{Demand: w.Of.Key, Count: count}
	if len(w.Bundles) > 0 {
		share.Bundle = w.Bundles[0]
	}
	return share
}

// Queue is all that waits, sorted by key.
type Queue struct {
	Demands []*Demand
	Works   []Work
	// Named are the nodes on which work that is pinned to them is about to run, sorted.
	Named []events.NodeID
	// Shortfalls are those that have changed.
	Shortfalls []events.Event
	// Echoes are the works that stand for Ray Data's echo.
	Echoes []int
	// Wishes are the works that Ray's scheduler is not waiting to place: the echoes and the reserve. They must take no
	// place under a limit from work that does wait.
	Wishes []int

	f *fleet.Fleet
	// distrusting lists the works that Ray has not placed where they seemed to fit, so that room on busy nodes no
	// longer counts for them. For those in stuck, the idle nodes that Ray passed over do not count either.
	distrusting, stuck []int
	// looks counts the nodes that OnLivingNode has tried. Once those are many, holdable has its answer for each work.
	looks    int
	holdable []bool
	// hostsByName is made for the first demand that names a node.
	hostsByName map[nodeName][]*fleet.Host
	// spared says, by type, which ones are not launched for an echo. wantsGPUs is the one echo that is exempt, or nil.
	spared    []bool
	wantsGPUs *Demand
}

// Read reads a fleet's demand.
func Read(f *fleet.Fleet, types []health.Type) *Queue {
	q := &Queue{f: f}
	q.readDemands()
	echoes := q.readEchoes(types)
	ends := make([]int, 0, len(q.Demands))
	q.Works = make([]Work, 0, len(q.Demands))
	for _, each := range q.Demands {
		each.First = len(q.Works)
		switch work, served := echoes[each]; {
		case served:
			q.Echoes, q.Works = append(q.Echoes, len(q.Works)), append(q.Works, Work{Of: each, Work: work})
		case each.Reserve():
			each.plainHeadroom = q.isPlainHeadroom(each, types)
			work := packing.Work{Kind: packing.Reserve, Need: each.Demand.Need(0), Count: each.Demand.Count}
			q.Works = append(q.Works, Work{Of: each, Work: work})
		case each.Echo:
			each.Reason = events.WaitRayDataEcho
		default:
			each.Reason = q.beyondLaunching(each)
			if each.Reason == "" && each.Demand.Count > 0 {
				q.addWorks(each)
			}
		}
		ends = append(ends, len(q.Works))
	}
	for i, each := range q.Demands {
		each.Works = q.Works[each.First:ends[i]]
		for w := each.First; w < ends[i]; w++ {
			q.Works[w].index = w
			if each.Crowded {
				q.distrusting = append(q.distrusting, w)
			}
			if each.Crowded && each.Stuck() {
				q.stuck = append(q.stuck, w)
			}
		}
	}
	slices.Sort(q.Named)
	q.Wishes = slices.Concat(q.Echoes, q.reserve())
	q.settle()
	for _, each := range q.Demands {
		if len(each.Works) > 0 && each.Demand.Kind == events.DemandTasks && each.Stuck() {
			// Something that Ray does not report keeps it from running, so it gets one node at a time until one works.
			each.Works[0].Count = min(each.Works[0].Count, 1)
		}
	}
	return q
}

// Settling reports whether some demand awaits the next view of Ray.
func (q *Queue) Settling() bool {
	return slices.ContainsFunc(q.Demands, func(each *Demand) bool { return each.Settling })
}

// Find returns the work that a logged share names, or -1.
func (q *Queue) Find(share events.Share) int {
	at, found := slices.BinarySearchFunc(q.Demands, share.Demand, func(each *Demand, key events.DemandKey) int {
		return cmp.Compare(each.Key, key)
	})
	if !found {
		return -1
	}
	for i := range q.Demands[at].Works {
		if q.Demands[at].Works[i].Share(0).Bundle == share.Bundle {
			return q.Demands[at].First + i
		}
	}
	return -1
}

func (q *Queue) addWorks(each *Demand) {
	source := each.Demand
	if source.Kind != events.DemandGroup {
		kind := packing.Task
		if source.Kind == events.DemandRequest {
			kind = packing.Requested
		}
		work := packing.Work{Kind: kind, Need: source.Need(0), Count: source.Count}
		q.Works = append(q.Works, Work{Of: each, Work: work})
		return
	}
	// Alike bundles are one work. Those of a STRICT_PACK group are one copy of their sum.
	byShape, name := map[string]int{}, ""
	for position, bundle := range source.Bundles {
		repeated := position > 0 && plainlyAlike(bundle, source.Bundles[position-1])
		if source.Strategy != events.StrictPack && !repeated {
			name = bundle.String()
		}
		at, known := byShape[name]
		if !known {
			at, byShape[name] = len(q.Works), len(q.Works)
			q.Works = append(q.Works, Work{Of: each, Work: packing.Work{
				Kind: packing.Bundle, Need: needOf(source, position), Group: each.Index,
				Spread: source.Strategy == events.StrictSpread,
			}})
		}
		w := &q.Works[at]
		w.Bundles = append(w.Bundles, position)
		if !known || source.Strategy != events.StrictPack {
			w.Count++
		}
	}
}

func plainlyAlike(a, b events.Shape) bool {
	return len(a.Selectors)+len(b.Selectors) == 0 && slices.Equal(a.Resources, b.Resources)
}

// needOf returns a bundle's need. For a STRICT_PACK group it counts whole devices if the fractions do not pack into
// their sum.
func needOf(group events.Demand, bundle int) events.Need {
	need := group.Need(bundle)
	for _, sum := range need.Resources {
		if group.Strategy != events.StrictPack || !events.IsAccelerator(sum.Name) {
			continue
		}
		if devices := packing.Devices(sum.Name, group.Bundles); devices >= sum.Amount+events.One {
			need.Resources = need.Resources.With(sum.Name, devices)
		}
	}
	return need
}

// Bin describes a node that runs to the packer.
func (q *Queue) Bin(host fleet.Host) packing.Node {
	bin := packing.Node{Type: packing.NoType, Running: true, Total: host.Life.Total, Shows: host.Life.Labels}
	if !q.JustJoined(host) {
		bin.InUse = host.InUse
	}
	bin.Refuses = q.besideOwnGroup(host)
	if q.untried(host) {
		return bin
	}
	if len(q.distrusting) > 0 && q.inUse(host) {
		bin.Shuns = q.distrusting
		return bin
	}
	for _, w := range q.stuck {
		if q.Works[w].Of.Passed(host.Node) {
			bin.Refuses = append(bin.Refuses, w)
		}
	}
	return bin
}

// untried reports whether Ray has had no chance to place waiting work on a host, as it is closed or was just reopened.
func (q *Queue) untried(host fleet.Host) bool {
	if len(q.distrusting) == 0 {
		return false
	}
	reopened := host.Resize.Needed
	return host.Closed() || (!reopened.IsZero() && !q.f.Reached(reopened.Time+q.showsWithin()))
}

func (q *Queue) inUse(host fleet.Host) bool {
	return host.Activity != events.Idle && !q.JustJoined(host)
}

// eachRunning visits the nodes that Ray can give work, until visit returns true. It reports whether it did.
func (q *Queue) eachRunning(visit func(fleet.Host) bool) bool {
	running := func(host fleet.Host) bool { return host.Runs() && visit(host) }
	if slices.ContainsFunc(q.f.Others, running) {
		return true
	}
	for i := range q.f.Units {
		if q.f.Units[i].Any(running) {
			return true
		}
	}
	return false
}

// OnLivingNode reports whether some node that runs could take a copy of a work when empty.
func (q *Queue) OnLivingNode(w *Work) bool {
	const passes = 4
	if q.looks < passes*(len(q.f.State.Nodes())+len(q.Works)) {
		return q.eachRunning(func(host fleet.Host) bool {
			q.looks++
			return w.FitsEmpty(host.Life.Total, host.Life.Labels)
		})
	}
	if q.holdable == nil {
		problem := packing.Problem{Works: make([]packing.Work, len(q.Works))}
		for i := range q.Works {
			problem.Works[i].Need = q.Works[i].Need
		}
		q.eachRunning(func(host fleet.Host) bool {
			problem.Nodes = append(problem.Nodes, packing.Node{Total: host.Life.Total, Shows: host.Life.Labels})
			return false
		})
		q.holdable = packing.Holdable(problem)
	}
	return q.holdable[w.index]
}
