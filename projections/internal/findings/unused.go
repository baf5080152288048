package findings

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/projections/internal/advice"
	"github.com/tidelog/tidelog/projections/internal/money"
	"github.com/tidelog/tidelog/projections/internal/words"
	"github.com/tidelog/tidelog/projections/internal/work"
)

// restartCure is for work that runs on more than it needs. Ray cannot move it, and tidelog ends no work.
func (r *reading) restartCure(node *aggregate.Node, gain string) string {
	cure := fmt.Sprintf("when it suits, stop the work on %s, and start it again once the node has gone: %s",
		node.Name(), gain)
	if r.Policy().ReadOnly {
		return cure
	}
	return cure + ". " + advice.Command("remove", node) + " lets it go as soon as it is idle"
}

func (r *reading) readStandIn(t money.Tag, nodes []*aggregate.Node) {
	node, holders := nodes[0], holdersOn(nodes)
	cheap := node.Instead.Type
	gain := fmt.Sprintf("type %s is tried first again", cheap)
	if r.Type(cheap).Setback.AfterGrant {
		gain = fmt.Sprintf("it moves once nodes of type %s work again", cheap)
	}
	s := r.add(t, sign{
		Summary: fmt.Sprintf("%s of type %s does the work of the much cheaper %s", some(nodes), t.Subject, cheap),
		Cause: fmt.Sprintf("%s, and has %s in use of %s",
			advice.PassedOver(node), node.InUse, withoutMemory(node.Life.Total)),
		Cure:   r.restartCure(node, gain),
		Lesson: fmt.Sprintf("add a second node type of about the size of %s to fall back on", cheap),
		Jobs:   r.jobsOf(holders), Advisory: true, Lasted: r.kept(nodes), Patience: 30 * time.Minute,
	}, nodes...)
	if r.Policy().ReturnToPreferred == nil && work.Only(events.HolderTask, holders) {
		s.Cure += "; return_to_preferred_s, with consolidate, moves tasks back by itself"
	}
	s.cite(node.Created)
}

// withoutMemory leaves out the resources that every node has and little work asks for.
func withoutMemory(total events.Resources) events.Resources {
	return total.With(events.ObjectStoreMemory, 0).With(events.Memory, 0)
}

func (r *reading) readIdleAccelerators(t money.Tag, nodes []*aggregate.Node) {
	if r.minimumKeeps(t.Subject) || headroomOn(r.State, nodes[0]).Accelerators() > 0 {
		return
	}
	holders := holdersOn(nodes)
	selector := fmt.Sprintf(`label_selector={"ray.io/node-group": %q}`, "!"+t.Subject)
	s := r.add(t, sign{
		Summary: fmt.Sprintf("no accelerator is in use on %s of type %s", some(nodes), t.Subject),
		Cause:   words.Join(": ", "work that asks for none keeps it", r.describe(holders)),
		Cure:    r.restartCure(nodes[0], selector+" keeps it off this type"),
		Lesson:  "keep plain work off this type with " + selector,
		Jobs:    r.jobsOf(holders), Advisory: true, Patience: 30 * time.Minute,
	}, nodes...)
	plain := func(other events.NodeType) bool {
		room, _ := work.Capacity(r.State, &other)
		return other.MaxWorkers > 0 && room.Accelerators() == 0 && !math.IsInf(nodesToHold(nodes[0].InUse, room), 1)
	}
	if !slices.ContainsFunc(r.Policy().Types, plain) {
		s.Cure = "add a node type without accelerators that holds this work; it goes there from its next start"
		s.Lesson = s.Cure
	}
}

func (r *reading) readReserved(t money.Tag, nodes []*aggregate.Node) {
	holders := holdersOn(nodes)
	r.add(t, sign{
		Code:    acceleratorsUnused,
		Summary: fmt.Sprintf("accelerators on %s are reserved, and nothing runs on them", some(nodes)),
		Cause:   r.describe(holders),
		Cure:    "have the job call ray.util.remove_placement_group while it has nothing to run in the group",
		Jobs:    r.jobsOf(holders), Advisory: true, Patience: time.Hour,
	}, nodes...)
}

func (r *reading) readWarmPool(t money.Tag, nodes []*aggregate.Node) {
	nodeType := r.Policy().Type(t.Subject)
	if nodeType == nil {
		return
	}
	s := sign{
		Code:    acceleratorsUnused,
		Summary: fmt.Sprintf("accelerators on %s of type %s are paid for, and idle", some(nodes), t.Subject),
		Cause:   fmt.Sprintf("its min_workers is %d", nodeType.Workers(nodeType.MinWorkers)),
		Lasted:  r.kept(nodes), Patience: 2 * time.Hour, Advisory: true,
	}
	enough := nodeType.Workers(max(0, nodeType.MinWorkers-len(nodes)))
	s.Cure, s.Remedy = r.edit(advice.Settings{advice.OfType(t.Subject, "min_workers"): enough})
	s.Cure = "unless they are meant to stand by, " + s.Cure
	r.add(t, s, nodes...)
}

// readMostlyUnused has a sign only where fewer nodes, or a much cheaper type, would do.
func (r *reading) readMostlyUnused(t money.Tag, nodes []*aggregate.Node) {
	own := r.Policy().Type(t.Subject)
	if own == nil || len(nodes) <= own.MinWorkers {
		return
	}
	var sum tally
	emptiest, least := nodes[0], math.Inf(1)
	for _, node := range nodes {
		sum.add(node.InUse)
		if fullness := work.Fullness(node.InUse, node.Life.Total); fullness < least {
			emptiest, least = node, fullness
		}
	}
	used := sum.Resources
	var gain string
	headroom := headroomOn(r.State, emptiest)
	enough := nodesToHold(used.Plus(headroom), emptiest.Life.Total)
	if !math.IsInf(enough, 1) && int(enough) < len(nodes) {
		gain = words.Count(int(enough), "node") + " would hold it all"
	}
	for i := range r.Policy().Types {
		other := &r.Policy().Types[i]
		open := gain == "" && other.MaxWorkers > 0 && len(emptiest.InUse) > 0 && len(headroom) == 0
		if open && muchCheaper(r.State, other, own, emptiest) {
			gain = "a node of type " + other.Name + " would hold it"
		}
	}
	if gain == "" {
		return
	}
	holders := holdersOn(nodes)
	r.add(t, sign{
		Summary: fmt.Sprintf("%s of type %s stayed mostly unused, with %s in use: %s",
			some(nodes), t.Subject, used, gain),
		Cause:  words.Join(": ", "a little work keeps a whole node, and Ray does not move it", r.describe(holders)),
		Cure:   r.restartCure(emptiest, gain),
		Lesson: "start long-lived actors before or after a burst, so that they share a node",
		Jobs:   r.jobsOf(holders), Advisory: true, Patience: time.Hour,
	}, nodes...)
}
