package demand

import (
	"slices"
	"strings"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/health"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// From Ray 2.54, a busy Ray Data job calls request_resources for every living worker, and for one more node of each
// type, whatever its stages need. When it is less busy, it asks for all that it has been given of each node. These
// bundles are its echo: they say that the job could use more, but not of what. Serving them as written would launch
// every type up to its limit.
//
// So a copy of a plain type is served by plain workers only. Copies of GPU nodes stand for one spare node, and only
// while the job's own GPU work fills the nodes that it is on. The rest is never served, and waits as ray_data_echo.
// Work that needs other accelerators waits in Ray, and gets nodes as any work does.

// memorySlack covers the rounding of later Rays, to a tenth of a GiB or down to a whole one.
const memorySlack = 1 << 30 * events.One

// size is what Ray Data tells nodes apart by, other than their memory. It does not see other accelerators.
type size struct{ cpus, gpus events.Amount }

func sizeOf(r events.Resources) size {
	return size{r.Get(events.CPU) / events.One * events.One, r.Get(events.GPU) / events.One * events.One}
}

// original sums up the types and nodes of one size that Ray Data may have copied.
type original struct {
	leastMemory, mostMemory events.Amount
	// plain says that work without accelerators may buy one of them, and promised is the most memory that the config
	// gives such a one.
	plain    bool
	promised events.Amount
}

type originals map[size]*original

func (all originals) add(total events.Resources, plain bool) *original {
	least := total.Get(events.Memory)
	most := least
	if least == 0 {
		most = events.MaxAmount
	}
	o := all[sizeOf(total)]
	if o == nil {
		o = &original{leastMemory: least}
		all[sizeOf(total)] = o
	}
	o.leastMemory, o.mostMemory, o.plain = min(o.leastMemory, least), max(o.mostMemory, most), o.plain || plain
	return o
}

// of returns what a bundle is a copy of, or nil.
func (all originals) of(demand events.Demand) *original {
	o, memory := all[sizeOf(demand.Shape.Resources)], demand.Shape.Resources.Get(events.Memory)
	if demand.Form != events.FormNode || o == nil {
		return nil
	}
	if memory < o.leastMemory-memorySlack || memory > o.mostMemory+memorySlack {
		return nil
	}
	return o
}

// readEchoes marks the demands that are Ray Data's echo, and returns the work of those that are served.
func (q *Queue) readEchoes(types []health.Type) map[*Demand]packing.Work {
	if !slices.ContainsFunc(q.Demands, func(each *Demand) bool { return each.Demand.Form != "" }) {
		return nil
	}
	q.spared = sparedTypes(q.f, types)
	all := q.originals(types)
	if !q.fromData(all, types) {
		return nil
	}
	works := map[*Demand]packing.Work{}
	var firstOfGPUs *Demand
	gpuNodes, worthwhile := 0, q.plainNodesOfUse()
	for _, each := range q.Demands {
		o, bundle := all.of(each.Demand), each.Demand.Shape.Resources
		each.Echo = o != nil || each.Demand.Form == events.FormRest
		switch count := min(each.Demand.Count, worthwhile(sizeOf(bundle))); {
		case o == nil:
		case o.plain && count > 0 && bundle.Get(events.CPU)+bundle.Get(events.GPU) > 0:
			// The memory that Ray measures differs from node to node, so no new one would be sure to have as much.
			need := each.Demand.Need(0)
			need.Resources = bundle.With(events.Memory, min(bundle.Get(events.Memory), o.promised))
			works[each] = packing.Work{Kind: packing.Requested, Need: need, Count: count}
		case bundle.Get(events.GPU) > 0:
			if firstOfGPUs == nil {
				firstOfGPUs = each
			}
			gpuNodes += each.Demand.Count
		}
	}
	if step := q.nextGPUStep(gpuNodes); step != nil && !q.declinesSpare(step) {
		need := firstOfGPUs.Demand.Need(0)
		need.Resources, q.wantsGPUs = step, firstOfGPUs
		works[firstOfGPUs] = packing.Work{Kind: packing.Requested, Need: need, Count: 1}
	}
	return works
}

// sparedTypes says, by type, which ones are not bought for an echo that stands for CPUs. Where only types with
// accelerators have any CPUs, the cheapest of them has to do.
func sparedTypes(f *fleet.Fleet, types []health.Type) []bool {
	spared, resources := make([]bool, len(types)), make([]events.Resources, len(types))
	for i := range types {
		spared[i], resources[i] = types[i].Spared(f), types[i].Resources
	}
	prices, cheapest := packing.Prices(f.Types, resources), -1
	price := func(i int) float64 { return prices[i] * float64(types[i].Size()) }
	for i := range types {
		switch t := &types[i]; {
		case t.MaxWorkers == 0 || (len(t.Resources) > 0 && t.Resources.Get(events.CPU) == 0):
		case !spared[i]:
			return spared
		case cheapest < 0 || price(i) < price(cheapest):
			cheapest = i
		}
	}
	if cheapest >= 0 {
		spared[cheapest] = false
	}
	return spared
}

// originals lists all that Ray Data may have copied. Its request outlasts a node by some seconds or, if its driver was
// killed, by minutes.
func (q *Queue) originals(types []health.Type) originals {
	all := originals{}
	plain := func(i int) bool { return i != fleet.NoType && !q.spared[i] && types[i].MaxWorkers > 0 }
	for i := range types {
		t := &types[i]
		all.add(t.NodeType.Resources, plain(i))
		o := all.add(reported(t), plain(i))
		if plain(i) {
			o.promised = max(o.promised, min(t.NodeType.Resources.Get(events.Memory), t.Resources.Get(events.Memory)))
		}
	}
	for _, node := range slices.Concat(q.f.State.Nodes(), q.f.State.Ended()) {
		if len(node.Life.Total) > 0 {
			all.add(node.Life.Total, !node.Life.Head && plain(q.f.TypeIndex(node.Type)))
		}
	}
	return all
}

// fromData tells Ray Data's request from that of a person who asks for whole nodes, memory included. Only Ray Data
// writes GPU: 0, asks for the rest of a node, or asks for every type. Without those signs, a copy counts as Ray Data's
// once its actors or tasks have been seen running.
func (q *Queue) fromData(all originals, types []health.Type) bool {
	echoed := map[size]bool{}
	for _, each := range q.Demands {
		copied, asked := all.of(each.Demand) != nil, sizeOf(each.Demand.Shape.Resources)
		if each.Demand.Form == events.FormRest || (copied && (asked.gpus == 0 || each.Verdict.Echo)) {
			return true
		}
		if copied {
			echoed[asked] = true
		}
	}
	missing := func(t health.Type) bool { return t.MaxWorkers > 0 && !echoed[sizeOf(reported(&t))] }
	atWork := func(host fleet.Host) bool { return slices.ContainsFunc(host.Holders, ofData) }
	return (len(echoed) > 1 && !slices.ContainsFunc(types, missing)) || (len(echoed) > 0 && q.eachRunning(atWork))
}

// reported returns what Ray is told that a type has.
func reported(t *health.Type) events.Resources { return t.NodeType.Resources.Max(t.Known.Learnt) }

// nextGPUStep returns what one more of a pipeline's GPU actors or tasks would need, or nil if no node is to be had for
// that. Ray Data submits no more of them than the cluster has room for, so the pipeline grows only by its echo.
// asked is the number of GPU nodes in the echo.
func (q *Queue) nextGPUStep(asked int) (step events.Resources) {
	if asked == 0 {
		return nil
	}
	roomLeft := q.eachRunning(func(host fleet.Host) bool {
		total, inUse := host.Life.Total.Get(events.GPU), host.InUse.Get(events.GPU)
		if inUse == 0 {
			return false
		}
		if !host.Life.Head && q.spares(q.f.TypeIndex(host.Type)) {
			asked--
		}
		// This is the use at which Ray Data itself wants more.
		full := inUse >= total/4*3
		for _, holder := range host.Holders {
			if ofData(holder) && holder.Resources.Get(events.GPU) > 0 {
				step = holder.Resources
				full = full || !host.Life.Total.Covers(step.Times(holder.Count+1))
			}
		}
		return !full
	})
	if roomLeft || asked <= 0 {
		return nil
	}
	return step
}

// A pipeline that has not taken a spare node is offered the next after a pause.
const firstSparePause, longestSparePause = 10 * time.Minute, 24 * time.Hour

// declinesSpare reports whether a pipeline leaves, or has lately left, a node idle that would hold its next step.
// A pool of a fixed size does, and Ray Data asks for more all the same.
func (q *Queue) declinesSpare(step events.Resources) bool {
	unused := q.f.State.Cluster().UnusedSpare
	if unused.Rounds > 0 && q.f.State.GPUsInUse() <= unused.GPUs &&
		!q.f.Reached(unused.At.Time+fleet.Doubled(firstSparePause, unused.Rounds-1, longestSparePause)) {
		return true
	}
	return q.eachRunning(func(host fleet.Host) bool {
		idle := host.Activity == events.Idle && host.Life.Total.Covers(step)
		return idle && q.f.Reached(host.IdleSince+aggregate.SpareTaken)
	})
}

// plainNodesOfUse returns how many plain nodes of a size an echo may stand for. A job without GPUs asks because CPUs or
// the object store are short, so any plain node helps. A job with GPUs also asks when only GPUs are short. It gets one
// spare node, and only while other work uses half of the CPUs that its GPU stages leave. Idle nodes are left out of
// that share, or the spare node itself would bring it below half.
func (q *Queue) plainNodesOfUse() func(size) int {
	usesGPUs := slices.ContainsFunc(q.Demands, func(each *Demand) bool {
		return each.Demand.Shape.Resources.Get(events.GPU) > 0 && slices.ContainsFunc(each.Waiters, ofData)
	})
	var used, free events.Amount
	working := map[size]int{}
	q.eachRunning(func(host fleet.Host) bool {
		inUse := host.InUse.Get(events.CPU)
		besideGPUs := inUse
		for _, holder := range host.Holders {
			if ofData(holder) && holder.Resources.Get(events.GPU) > 0 {
				usesGPUs = true
				besideGPUs -= holder.Resources.Times(holder.Count).Get(events.CPU)
			}
		}
		if besideGPUs > 0 {
			used, free = used+besideGPUs, free+host.Life.Total.Get(events.CPU)-inUse
			if !host.Life.Head {
				working[sizeOf(host.Life.Total)]++
			}
		}
		return false
	})
	return func(of size) int {
		switch {
		case !usesGPUs:
			return events.Unlimited
		case used == 0 || used < free:
			return 0
		}
		return working[of] + 1
	}
}

// ofData recognises the actors and tasks in which Ray Data runs a pipeline's functions.
func ofData(holder events.Holder) bool {
	actor := holder.Kind == events.HolderActor && strings.HasPrefix(strings.TrimPrefix(holder.Class, "_"), "MapWorker")
	return !holder.JobEnded && (actor || (holder.Kind == events.HolderTask && holder.Name == "_map_task"))
}

func (q *Queue) spares(typeIndex int) bool { return typeIndex == fleet.NoType || q.spared[typeIndex] }

// Bars reports whether a demand is an echo that must not be served by a type's accelerators.
func (q *Queue) Bars(each *Demand, typeIndex int) bool {
	return each.Echo && each != q.wantsGPUs && q.spares(typeIndex)
}

// EchoesRefusedBy returns the echoes' works that a node does not count towards. unit is nil for all but workers.
func (q *Queue) EchoesRefusedBy(host *fleet.Host, unit *fleet.Unit) (works []int) {
	for _, w := range q.Echoes {
		of := q.Works[w].Of
		// Ray Data counts workers, so room on the head would only keep it from getting one more.
		refused := unit == nil || q.Bars(of, unit.TypeIndex)
		if of == q.wantsGPUs {
			refused = host.InUse.Get(events.GPU) > 0
		}
		if refused {
			works = append(works, w)
		}
	}
	return works
}
