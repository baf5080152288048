package demand

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/events"
)

const (
	// nudgeAgainAfter doubles with each round of nudges that moves nothing.
	nudgeAgainAfter = 10 * time.Second
	// undoAfter is longer than a nudge's call may take. It doubles too.
	undoAfter    = 30 * time.Second
	longestPause = time.Hour
	// fairNudges is how many rounds must have failed before the nodes that stood idle are blamed.
	fairNudges = 2
	// mostDevices bounds the pieces of a nudge, whose number grows with its square.
	mostDevices = 32
)

// Nudges frees work that may be stuck in the queue of a raylet whose free fractions of devices add up to enough, though
// no single device has room. A new node alone does not help, as Ray goes on counting that sum and never moves the work.
func (q *Queue) Nudges() (commands []events.Event) {
	if q.f.Doubt != 0 {
		return nil
	}
	for _, node := range q.f.Nudged {
		open := node.OpenNudge()
		if q.f.Overdue(open.At, fleet.Doubled(undoAfter, open.Undos, longestPause)) {
			undo := open.Command
			undo.Undo = true
			commands = append(commands, &undo)
		}
	}
	taken := map[events.NodeID]bool{}
	for _, each := range q.Demands {
		if !each.Crowded {
			continue
		}
		// A raylet that is not nudged could take the work and keep it in turn, so all are nudged together or none is.
		nudges := q.nudgesFor(each)
		occupied := func(n *events.Nudge) bool { return taken[n.Node] || q.f.State.Node(n.Node).OpenNudge() != nil }
		if slices.ContainsFunc(nudges, occupied) {
			continue
		}
		for _, nudge := range nudges {
			commands, taken[nudge.Node] = append(commands, nudge), true
			q.f.WakeAt(q.f.Now.Time + nudgeAgainAfter)
		}
	}
	return commands
}

// A search is what the nodes that seem to have room for a demand offer it.
type search struct {
	// nudges has one for each node whose room may be split over several devices.
	nudges []*events.Nudge
	// elsewhere says that some other node has room, and newcomer that one has joined since the last nudge.
	elsewhere, newcomer bool
}

func (q *Queue) findScraps(each *Demand) (found search) {
	if len(each.Works) == 0 || each.Demand.Kind != events.DemandTasks || each.Works[0].Resources.Accelerators() == 0 {
		return found
	}
	need := each.Works[0].Need
	q.eachRunning(func(host fleet.Host) bool {
		if !need.FitsEmpty(host.Life.Total.Minus(host.InUse), host.Life.Labels) {
			return false
		}
		if nudge := scraps(host, need.Resources); nudge != nil {
			nudge.Demand, found.nudges = each.Key, append(found.nudges, nudge)
		} else {
			found.elsewhere, found.newcomer = true, found.newcomer || host.LifeBegan().Seq > each.Nudged.Seq
		}
		return false
	})
	return found
}

// nudgesFor returns the nudges that are due for a demand. There are none while it has nowhere else to go.
func (q *Queue) nudgesFor(each *Demand) []*events.Nudge {
	found := q.findScraps(each)
	nudges := found.nudges
	if len(nudges) == 0 {
		return nil
	}
	rounds := each.Nudges
	if !found.elsewhere {
		// One of these nodes may really have room, so each round leaves out another of them for the work to go to.
		spared := each.Nudges % len(nudges)
		nudges, rounds = slices.Delete(nudges, spared, spared+1), each.Nudges/len(nudges)
	}
	if found.newcomer {
		rounds = 0
	}
	if each.Nudges > 0 && !q.f.Overdue(each.Nudged, fleet.Doubled(nudgeAgainAfter, rounds, longestPause)) {
		return nil
	}
	return nudges
}

// scraps returns the nudge that leaves a host too little for a need, or nil if one of its devices surely has room.
func scraps(host fleet.Host, need events.Resources) *events.Nudge {
	for _, part := range need {
		total, used := host.Life.Total.Get(part.Name), host.InUse.Get(part.Name)
		devices, free := total/events.One, total-used
		divided := events.IsAccelerator(part.Name) && used > 0 && devices > 1 && devices <= mostDevices
		if !divided || free >= devices*part.Amount {
			continue
		}
		// What the pieces leave of all the devices together is then less than the need.
		piece := max(1, min(part.Amount, events.One)/(devices+1))
		pieces := int((free-part.Amount)/piece) + 1
		return &events.Nudge{Node: host.ID, Resource: part.Name, Piece: piece, Pieces: pieces}
	}
	return nil
}
