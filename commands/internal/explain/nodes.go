package explain

import (
	"cmp"
	"slices"

	"github.com/tidelog/tidelog/commands/internal/demand"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/packing"
	"github.com/tidelog/tidelog/events"
)

// A use is what the plan wants of one node.
type use struct {
	reasons events.KeepReasons
	shares  []events.Share
}

var useByKind = map[events.DemandKind]events.KeepReasons{
	events.DemandRequest:   events.KeepRequestedResources,
	events.DemandGroup:     events.KeepPendingPlacementGroup,
	events.DemandTasks:     events.KeepPendingDemand,
	events.DemandDisplaced: events.KeepPendingDemand,
	events.DemandHeadroom:  events.KeepHeadroom,
}

// Nodes returns the verdicts that differ from the last ones, and the first ones of the nodes being launched.
func (s *Stages) Nodes() (changes []events.Event) {
	uses := s.uses()
	minimum := s.forMinimums(uses)
	judge := func(host *fleet.Host, unit *fleet.Unit) {
		verdict := events.NodeVerdict{Node: host.ID, Reasons: host.Reasons, Due: host.Due}
		if len(uses) > 0 {
			verdict.Reasons, verdict.Shares = verdict.Reasons|uses[host.ID].reasons, uses[host.ID].shares
		}
		if unit != nil {
			s.judgeWorker(&verdict, host, unit, minimum[unit.Index])
		}
		last := &host.Verdict
		if last.Reasons != verdict.Reasons || last.Due != verdict.Due || last.Wanted != verdict.Wanted ||
			last.UpdateWaits != verdict.UpdateWaits || !slices.Equal(last.Shares, verdict.Shares) {
			changes = append(changes, new(verdict))
		}
	}
	for i := range s.Fleet.Others {
		judge(&s.Fleet.Others[i], nil)
	}
	for i := range s.Fleet.Units {
		unit := &s.Fleet.Units[i]
		for h := range unit.Hosts {
			judge(&unit.Hosts[h], unit)
		}
	}
	for _, command := range s.Launches.Commands {
		if launch, ok := command.(*events.Launch); ok {
			changes = append(changes, s.newcomers(launch)...)
		}
	}
	return changes
}

func (s *Stages) judgeWorker(verdict *events.NodeVerdict, host *fleet.Host, unit *fleet.Unit, forMinimum bool) {
	if forMinimum {
		verdict.Reasons |= events.KeepMinWorkers
	}
	if ruling, ruled := s.Gate.Rulings[host.ID]; ruled {
		if ruling.Begun {
			*verdict = events.NodeVerdict{Node: host.ID, Wanted: ruling.Wanted}
			return
		}
		verdict.Reasons |= ruling.Holds
		verdict.Wanted, verdict.UpdateWaits = ruling.Wanted, ruling.UpdateWaits
		verdict.Due = fleet.Sooner(verdict.Due, ruling.Due)
		if ruling.Updating {
			verdict.Reasons |= events.KeepUpdating
		}
	}
	starting := host.Phase.Starting() && host.Standing <= fleet.Stalled
	if starting && !verdict.Reasons.Has(events.KeepPlanned) && s.Fleet.Fresh {
		due := s.Fleet.Deadline(cmp.Or(host.Unneeded, s.Fleet.Now), s.Fleet.UnneededTimeout(unit))
		s.Fleet.WakeAt(due)
		if due > s.Fleet.Now.Time && len(unit.Hosts) == 1 {
			verdict.Due = fleet.Sooner(verdict.Due, due)
		}
	}
	if verdict.Reasons == 0 && !host.Phase.Leaving() && (len(unit.Hosts) > 1 || unit.Standing == fleet.Stalled) {
		verdict.Reasons = events.KeepReplicaInUse
	}
}

// uses returns what the plan wants of the nodes that it keeps.
func (s *Stages) uses() map[events.NodeID]use {
	uses := map[events.NodeID]use{}
	for i, loads := range s.Plan.Loads {
		host := s.Plan.Hosts[i]
		var found use
		for _, load := range loads {
			// The work planned for a busy node changes by the second, and is not why the node stays, so it is not
			// logged.
			w := &s.Queue.Works[load.Work]
			if w.Kind == packing.Requested || (s.Plan.Units[i] != nil && !host.Reasons.Has(events.KeepBusy)) {
				found.add(w, w.Share(load.Count))
			}
		}
		if found.reasons != 0 {
			uses[host.ID] = found
		}
	}
	for _, unit := range s.Plan.Successors {
		for _, host := range unit.Hosts {
			uses[host.ID] = s.useOf(host.Purpose)
		}
	}
	for _, id := range slices.Concat(s.Queue.Named, s.awaited()) {
		uses[id] = use{uses[id].reasons | events.KeepPendingDemand, uses[id].shares}
	}
	return uses
}

func (u *use) add(w *demand.Work, share events.Share) {
	u.reasons |= useByKind[w.Of.Demand.Kind]
	if w.Kind == packing.Requested || w.Kind == packing.Bundle {
		at, _ := slices.BinarySearchFunc(u.shares, share, func(a, b events.Share) int {
			return cmp.Or(cmp.Compare(a.Demand, b.Demand), cmp.Compare(a.Bundle, b.Bundle))
		})
		u.shares = slices.Insert(u.shares, at, share)
	}
}

func (s *Stages) useOf(shares []events.Share) (found use) {
	for _, share := range shares {
		if w := s.Queue.Find(share); w >= 0 {
			found.add(&s.Queue.Works[w], share)
		}
	}
	return found
}

// awaited returns the starting nodes that are not counted on, but could hold work that no running node has room for.
// They keep their place in their queue until other nodes have joined, as those may get no further.
func (s *Stages) awaited() (nodes []events.NodeID) {
	var wanted []bool
	for _, unit := range s.Fleet.Attention {
		if unit.Standing != fleet.Stalled || !unit.Reasons.Has(events.KeepStarting) || unit.Type == nil {
			continue
		}
		if wanted == nil {
			wanted = s.wantedTypes()
		}
		for i := 0; wanted[unit.TypeIndex] && i < len(unit.Hosts); i++ {
			nodes = append(nodes, unit.Hosts[i].ID)
		}
	}
	return nodes
}

// wantedTypes says, by type, whether it could hold any work that has no room on a running node.
func (s *Stages) wantedTypes() []bool {
	wanted := make([]bool, len(s.Types))
	for w, lacksRunningNode := range s.lacksRunningNode() {
		for i := 0; lacksRunningNode && i < len(s.Types); i++ {
			wanted[i] = wanted[i] || len(s.Types[i].Resources) == 0 || s.Types[i].Fits(s.Queue.Works[w].Need)
		}
	}
	return wanted
}

// lacksRunningNode says, by work, whether some of it is unserved, or planned for nodes that have yet to join.
func (s *Stages) lacksRunningNode() []bool {
	lacksRunningNode := make([]bool, len(s.Plan.Unserved))
	for w, left := range s.Plan.Unserved {
		lacksRunningNode[w] = left > 0
	}
	note := func(loads []packing.Load) {
		for _, load := range loads {
			lacksRunningNode[load.Work] = true
		}
	}
	for _, cohort := range s.Plan.New {
		note(cohort.Loads)
	}
	for i, loads := range s.Plan.Loads {
		if s.Plan.Hosts[i].Phase.Starting() {
			note(loads)
		}
	}
	return lacksRunningNode
}

// forMinimums says, by unit, which ones stay for their type's min_workers: all but as many of the most expendable
// as the type has to spare. The plan has released none that a minimum needs.
func (s *Stages) forMinimums(uses map[events.NodeID]use) []bool {
	named := make([]bool, len(s.Fleet.Units))
	for typeIndex, least := range s.Room.Min {
		if least == 0 {
			continue
		}
		spare := s.Room.Have[typeIndex] - least
		var units []*fleet.Unit
		for i := range s.Fleet.Units {
			unit := &s.Fleet.Units[i]
			switch {
			case unit.TypeIndex != typeIndex || s.Gate.Going[i] || unit.Standing >= fleet.Broken:
			case !unit.Counts():
				named[i] = spare < 0 && unit.Reasons.Has(events.KeepStarting)
			case unit.Expired && s.Gate.Rulings[unit.Hosts[0].ID].Wanted != "":
				// It has been released, and only something else holds it.
				spare -= unit.Size()
			default:
				units = append(units, unit)
			}
		}
		if spare > 0 {
			units = slices.DeleteFunc(units, func(unit *fleet.Unit) bool {
				used := func(h fleet.Host) bool { return uses[h.ID].reasons != 0 }
				return unit.Standing == fleet.Serving || unit.Any(used)
			})
			slices.SortStableFunc(units, fleet.ByExpendability)
		}
		for _, unit := range units {
			named[unit.Index] = unit.Size() > spare
			if !named[unit.Index] {
				spare -= unit.Size()
			}
		}
	}
	return named
}

func (s *Stages) newcomers(launch *events.Launch) (verdicts []events.Event) {
	typeIndex := s.Fleet.TypeIndex(launch.Type)
	due := s.Fleet.Now.Time + s.Fleet.Policy.StartTimeoutOf(&s.Fleet.Types[typeIndex])
	next, end := launch.First, launch.First+events.NodeID(launch.Count)
	// The rest of a replica comes along with no purpose of its own.
	for _, purpose := range append(slices.Clip(launch.Purposes), events.Purpose{Nodes: launch.Count}) {
		found := s.useOf(purpose.Shares)
		verdict := events.NodeVerdict{Reasons: events.KeepStarting | found.reasons, Due: due, Shares: found.shares}
		switch {
		case len(purpose.Shares) > 0:
		case len(launch.Replaces) > 0:
			verdict.Reasons |= events.KeepReplacement
		case s.Room.Short(typeIndex) > 0:
			verdict.Reasons |= events.KeepMinWorkers
		}
		for last := min(next+events.NodeID(purpose.Nodes), end); next < last; next++ {
			verdict.Node = next
			verdicts = append(verdicts, new(verdict))
		}
	}
	return verdicts
}
