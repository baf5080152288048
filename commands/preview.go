package commands

import (
	"slices"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/explain"
	"github.com/tidelog/tidelog/commands/internal/fleet"
	"github.com/tidelog/tidelog/commands/internal/gate"
	"github.com/tidelog/tidelog/events"
)

// Preview is what tidelog would do in a state if a policy came into force.
type Preview struct {
	// Plan is the first decision. Launches that a pause holds back are among its Deferred.
	Plan
	// Removals and Updates include those that would have to wait, and leave out those that have begun.
	Removals, Updates []Fate
	// Replacements counts, by type, the further nodes that are launched as the waiting removals happen.
	Replacements map[string]int
	// Sweeps are the stopped workers that would be terminated, sorted by instance.
	Sweeps []StoppedFate
	// Closings and Reopenings are those of the first decision.
	Closings   []events.Close
	Reopenings []events.NodeID
}

// StoppedFate is the termination of one stopped worker. Due is a log time, or zero while removals are paused.
type StoppedFate struct {
	events.StoppedWorker
	When Timing
	Due  time.Duration
}

// Fate is what would be done to one node.
type Fate struct {
	Node events.NodeID
	// A removal has a Reason, and an update a Mode.
	Reason events.RemovalReason
	Mode   events.UpdateMode
	When   Timing
	// Due is the log time at which a grace or an idle timeout runs out, or zero.
	Due time.Duration
	// EndsWork says that the removal does not wait for the node's work, and Restarts that the update restarts Ray.
	EndsWork, Restarts bool
}

// Timing is what a removal or an update waits for. Where it waits for several things, it is the last of this list.
type Timing string

// The timings.
const (
	AtOnce           Timing = "now"
	AsBudgetAllows   Timing = "removal_budget"
	AfterIdleTimeout Timing = "idle_timeout"
	OnceReady        Timing = "once_ready" // the node is being set up, updated or recovered
	OnceIdle         Timing = "once_idle"
	AfterGrace       Timing = "after_grace" // or once idle, if that comes first
	AfterSweepGrace  Timing = "sweep_grace" // only of a stopped worker
	OnceResumed      Timing = "once_resumed"
	OnceUnpinned     Timing = "once_unpinned"
)

// PreviewOf decides on copies of a state, as if a policy had just come into force and both views had been read again
// and shown no change. With restart, a new daemon does so.
func PreviewOf(state *aggregate.State, policy events.Policy, restart bool) (Preview, error) {
	checkpoint, err := state.Checkpoint()
	if err != nil {
		return Preview{}, err
	}
	edited, err := afterEdit(checkpoint, policy, restart)
	if err != nil {
		return Preview{}, err
	}
	decision, stages := decide(edited)
	verdicts := verdictsAfter(edited, decision)
	preview := Preview{Plan: writePlan(edited, verdicts, stages, byKey{}), Replacements: map[string]int{}}
	preview.addFates(stages, verdicts)
	preview.addSweeps(stages.Fleet)
	preview.addDoors(stages.Gate.Commands)
	if stages.Fleet.LaunchesPaused {
		for _, t := range stages.Types {
			if count := preview.Launch[t.Name]; count > 0 {
				preview.Deferred[t.Name] += count
				delete(preview.Launch, t.Name)
			}
		}
	}
	waits := func(fate Fate) bool { return fate.When != AtOnce && fate.When != AfterIdleTimeout }
	if !slices.ContainsFunc(preview.Removals, waits) {
		return preview, nil
	}
	edited, err = afterEdit(checkpoint, withoutWaits(policy), restart)
	if err != nil {
		return Preview{}, err
	}
	_, eventually := decide(edited)
	for i, pace := range eventually.Launches.Paces {
		if more := pace.Planned - stages.Launches.Paces[i].Planned; more > 0 {
			preview.Replacements[stages.Types[i].Name] = more
		}
	}
	return preview, nil
}

func afterEdit(checkpoint []byte, policy events.Policy, restart bool) (*aggregate.State, error) {
	state, err := aggregate.Restore(checkpoint)
	if err != nil {
		return nil, err
	}
	now, earlier := state.Now(), *state.Policy()
	state.Begin(events.Header{
		PolicyVersion: PolicyVersion, Epoch: state.Epoch(), Seq: now.Seq + 1, Time: now.Time, WallMS: now.WallMS,
	})
	if restart {
		state.Apply(&events.DaemonStarted{})
	}
	state.Apply(&events.ConfigChanged{Policy: policy})
	state.Apply(&events.SchedulesTurned{Active: policy.SchedulesAt(now.Wall())})
	for _, node := range state.Nodes() {
		// A pool's provider reads the same config, so its next listing would mark the hosts that have left the pool.
		before, after := poolOf(&earlier, node), poolOf(&policy, node)
		instance := node.Instance
		instance.Delisted = !slices.Contains(after, instance.ID)
		pooled := len(before)+len(after) > 0 && instance.Role == events.RoleWorker
		if pooled && instance != node.Instance {
			state.Apply(&events.InstanceSeen{Node: node.ID, Instance: instance})
		}
	}
	state.Apply(judgeStopped(state))
	state.Apply(&events.ViewSeen{View: events.ViewRay})
	state.Apply(&events.ViewSeen{View: events.ViewProvider})
	return state, nil
}

// judgeStopped returns what the next listing would tell of the stopped workers.
func judgeStopped(state *aggregate.State) *events.StoppedChanged {
	var change events.StoppedChanged
	for _, each := range state.Stopped() {
		worker := each.Worker
		worker.Prospect = state.Policy().ProspectOf(worker.Type, worker.Condition)
		switch {
		case each.Terminated:
			change.Gone = append(change.Gone, worker.Instance)
		case worker != each.Worker:
			change.Set = append(change.Set, worker)
		}
	}
	return &change
}

func (p *Preview) addSweeps(f *fleet.Fleet) {
	for _, each := range f.State.Stopped() {
		fate := StoppedFate{StoppedWorker: each.Worker, When: AfterSweepGrace, Due: gate.SweepDue(f, each)}
		switch {
		case fate.Due == 0:
			continue
		case f.RemovalsPaused:
			fate.When, fate.Due = OnceResumed, 0
		}
		p.Sweeps = append(p.Sweeps, fate)
	}
}

func (p *Preview) addDoors(commands []events.Event) {
	for _, event := range commands {
		switch command := event.(type) {
		case *events.Close:
			if !command.Again {
				p.Closings = append(p.Closings, *command)
			}
		case *events.Reopen:
			p.Reopenings = append(p.Reopenings, command.Node)
		}
	}
}

func poolOf(policy *events.Policy, node *aggregate.Node) []string {
	if nodeType := policy.Type(node.Type); nodeType != nil {
		return nodeType.Pool
	}
	return nil
}

// withoutWaits lets every removal through that waits only for the budget or for work to end.
func withoutWaits(policy events.Policy) events.Policy {
	// The last minute's removals come off the budget, so 100% would not be enough.
	policy.RemovalBudgetPercent = 100 * aggregate.MaxNodes
	policy.OutdatedGrace, policy.OverLimitGrace = new(time.Duration), new(time.Duration)
	return policy
}

func (p *Preview) addFates(stages *explain.Stages, verdicts verdicts) {
	f := stages.Fleet
	for i := range f.Units {
		unit := &f.Units[i]
		timeout := idleUntil(unit, verdicts)
		for _, host := range unit.Hosts {
			if host.Phase.Leaving() {
				continue
			}
			ruling := stages.Gate.Rulings[host.ID]
			if ruling.Wanted != "" {
				p.Removals = append(p.Removals, removalOf(host, unit, ruling))
				continue
			}
			if timeout != 0 {
				idle := Fate{Node: host.ID, Reason: events.RemovedIdle, When: AfterIdleTimeout, Due: timeout}
				p.Removals = append(p.Removals, idle)
			}
			if update := updateOf(f, host, unit, ruling); update.Mode != "" {
				p.Updates = append(p.Updates, update)
			}
		}
	}
}

// idleUntil returns the log time at which a unit goes that nothing but its idle timeout keeps, or zero.
func idleUntil(unit *fleet.Unit, verdicts verdicts) (due time.Duration) {
	const passing = events.KeepReplicaInUse | events.KeepUpdating | events.KeepClosed
	for _, host := range unit.Hosts {
		reasons := verdicts.nodes[host.ID].Reasons
		if reasons&^(events.KeepIdleTimeoutNotReached|passing) != 0 {
			return 0
		}
		if reasons.Has(events.KeepIdleTimeoutNotReached) {
			due = max(due, host.Due)
		}
	}
	return due
}

func removalOf(host fleet.Host, unit *fleet.Unit, ruling gate.Ruling) Fate {
	fate := Fate{Node: host.ID, Reason: ruling.Wanted, When: timingOf(ruling.RemovalWaits)}
	if ruling.RemovalWaits.Has(events.KeepWork) {
		fate.Due = ruling.Due
	}
	if fate.When == OnceIdle && fate.Due != 0 {
		fate.When = AfterGrace
	}
	fate.EndsWork = unit.Reasons.Has(events.KeepWork) && (fate.Due != 0 || !ruling.RemovalWaits.Has(events.KeepWork))
	return fate
}

func updateOf(f *fleet.Fleet, host fleet.Host, unit *fleet.Unit, ruling gate.Ruling) Fate {
	// An updater that runs will leave the node as the config was when it began.
	node := *host.Node
	if node.Update.InFlight {
		node.SetupHash, node.FilesHash = node.Update.SetupHash, node.Update.FilesHash
	}
	fate := Fate{Node: host.ID, When: timingOf(ruling.UpdateWaits)}
	switch {
	case unit.Type == nil || host.Phase < aggregate.SettingUp:
	case f.LacksCommands(&node, unit.Type):
		fate.Mode, fate.Restarts = events.UpdateInPlace, !f.Policy.NoRestart
	case f.LacksFiles(&node):
		fate.Mode = events.UpdateSync
	}
	if host.Phase != aggregate.Running || !host.Runs() {
		fate.When = OnceReady
	}
	return fate
}

func timingOf(waits events.KeepReasons) Timing {
	switch {
	case waits.Has(events.KeepPinned):
		return OnceUnpinned
	case waits.Has(events.KeepPaused):
		return OnceResumed
	case waits.Has(events.KeepWork | events.KeepDrainRefused):
		return OnceIdle
	case waits.Has(events.KeepUpdating):
		return OnceReady
	case waits.Has(events.KeepRemovalBudget):
		return AsBudgetAllows
	}
	return AtOnce
}
