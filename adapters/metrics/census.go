package metrics

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// countedResources are Ray's three, and memory. Custom resources are left out, as there can be one for each node.
var countedResources = [...]string{events.CPU, events.GPU, "TPU", events.Memory}

// A census is the cluster in counts. Its size follows the number of types and reasons, not of nodes.
type census struct {
	at                time.Time
	cluster, provider string
	types             map[string]*typeCount
	byReason          map[events.KeepReasons]int
	byPhase           [aggregate.Terminated]int
	total, pending    [len(countedResources)]float64

	updating, recovering, workers int
	waiting                       map[demandClass]int
	// oldestWait is nil if no work waits.
	oldestWait *time.Duration
	// teams has the spend per hour of each.
	teams map[string]float64

	savings savings
}

type typeCount struct {
	active, pending, failed int
	// startFailures is the type's current run of failed rounds.
	startFailures int
	resources     events.Resources

	// spend is per hour, and means something only if the type is priced. unpriced counts the nodes that it leaves out.
	spend    float64
	priced   bool
	unpriced int
}

type demandClass struct {
	kind   events.DemandKind
	reason events.WaitReason
}

var failures = []events.RemovalReason{events.RemovedSetupFailed, events.RemovedStartTimeout, events.RemovedLostContact}

func takeCensus(state *aggregate.State, now time.Time, teams roster) *census {
	policy := state.Policy()
	c := &census{
		at: now, cluster: policy.Cluster, provider: policy.Provider,
		types: map[string]*typeCount{}, byReason: map[events.KeepReasons]int{}, waiting: map[demandClass]int{},
	}
	for _, nodeType := range policy.Types {
		known := state.Type(nodeType.Name)
		count := &typeCount{
			resources: nodeType.Resources, startFailures: known.Setback.Failures, priced: nodeType.Priced(),
		}
		if len(count.resources) == 0 {
			count.resources = known.Learnt
		}
		c.types[nodeType.Name] = count
	}
	for _, node := range state.Nodes() {
		c.addNode(node, state.RoleOf(node))
	}
	for _, node := range state.Ended() {
		if slices.Contains(failures, node.Removal.Reason) {
			c.ofType(node.Type).failed++
		}
	}
	for _, count := range c.types {
		addResources(&c.pending, count.resources, count.pending)
	}
	for _, waiting := range state.Demands() {
		c.addDemand(waiting, state.Now())
	}
	c.addSpend(state, teams)
	c.savings = countSavings(state)
	return c
}

func (c *census) addDemand(waiting *aggregate.Waiting, now aggregate.Moment) {
	c.waiting[demandClass{waiting.Demand.Kind, waiting.Verdict.Reason}] += waiting.Demand.Count
	// A wait is measured from the queue's last progress. request_resources is left out, as it stands until its caller
	// changes it.
	wait := now.Since(cmp.Or(waiting.Moved, waiting.Since))
	if waiting.Demand.Kind != events.DemandRequest && (c.oldestWait == nil || wait > *c.oldestWait) {
		c.oldestWait = &wait
	}
}

// otherType stands for every type that the config lacks. Nodes name their own, so there can be any number.
const otherType = "unknown"

func (c *census) ofType(name string) *typeCount {
	if count := c.types[name]; count != nil {
		return count
	}
	if c.types[otherType] == nil {
		c.types[otherType] = &typeCount{}
	}
	return c.types[otherType]
}

func (c *census) addNode(node *aggregate.Node, role events.Role) {
	if node.Phase < aggregate.Terminated {
		c.byPhase[node.Phase]++
	}
	if reason := node.Verdict.Reasons.First(); reason != 0 {
		c.byReason[reason]++
	}
	switch {
	case node.Alive:
		c.ofType(node.Type).active++
		addResources(&c.total, node.Life.Total, 1)
	case node.Phase.Starting() && role == events.RoleWorker:
		c.ofType(node.Type).pending++
	}
	if role == events.RoleWorker && node.Phase != aggregate.Requested && node.Phase != aggregate.Terminating {
		c.workers++
	}
	if node.Update.InFlight {
		c.updating++
		if node.Update.Mode == events.UpdateRecover {
			c.recovering++
		}
	}
}

func addResources(sums *[len(countedResources)]float64, resources events.Resources, copies int) {
	for _, each := range resources {
		if at := slices.Index(countedResources[:], each.Name); at >= 0 {
			sums[at] += each.Amount.Float() * float64(copies)
		}
	}
}
