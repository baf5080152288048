package commands_test

import (
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands"
	"github.com/tidelog/tidelog/events"
)

// lab is a pool of hosts that differ, and a provider that grants the first free one that it may.
type lab struct {
	*commands.Journal
	hosts map[string]amounts
	down  string
	now   time.Duration
	// granted lists the hosts in the order in which they were.
	granted []string
}

func newLab(most int) *lab {
	pool := events.NodeType{Name: "host", MaxWorkers: most, Pool: []string{"a", "b", "c"}}
	policy := policyOf(pool)
	policy.MaxWorkers = most
	return &lab{Journal: startJournal(policy), hosts: map[string]amounts{"a": {"CPU": 4}, "b": {"CPU": 4}, "c": {"CPU": 4, "GPU": 1}}}
}

// run takes steps in which every call succeeds and every node is idle, until a GPU is there or the time is up.
func (l *lab) run(t *testing.T, length time.Duration, untilGPU bool) {
	for end := l.now + length; l.now < end && (!untilGPU || !l.has("c")); l.now += time.Second {
		decided := l.Decide().Events
		if _, err := l.Seal(); err != nil {
			t.Fatal(err)
		}
		l.Begin(time.Time{}, l.now)
		l.Note(&events.ViewSeen{View: events.ViewRay})
		l.Note(&events.ViewSeen{View: events.ViewProvider})
		for _, event := range decided {
			switch command := event.(type) {
			case *events.Launch:
				l.grant(command)
			case *events.Drain:
				l.Note(&events.DrainAnswered{Node: command.Node, RayID: l.State().Node(command.Node).Life.RayID, Accepted: true})
			case *events.Terminate:
				l.Note(&events.Terminated{Node: command.Node})
			}
		}
	}
}

func (l *lab) has(name string) bool {
	node := l.State().NodeOfInstance(name)
	return node != nil && node.Alive
}

func (l *lab) grant(launch *events.Launch) {
	for _, name := range []string{"a", "b", "c"} {
		if l.has(name) || name == l.down || (len(launch.Hosts) > 0 && !slices.Contains(launch.Hosts, name)) {
			continue
		}
		l.granted = append(l.granted, name)
		instance := events.Instance{ID: name, Type: "host", Role: events.RoleWorker, State: events.InstanceRunning}
		l.Note(&events.InstanceSeen{Node: launch.First, Instance: instance})
		l.Note(&events.LaunchSucceeded{Launch: launch.ID, Granted: 1})
		l.Note(&events.RayJoined{Node: launch.First, Life: events.Life{RayID: launch.ID.String(), Total: events.ResourcesOf(l.hosts[name])}})
		l.Note(&events.Heartbeat{Node: launch.First, Activity: events.Idle})
		return
	}
	l.Note(&events.LaunchFailed{Launch: launch.ID, Problem: events.Problem{Class: events.ProblemCapacity}})
}

func (l *lab) want(need amounts) events.DemandKey {
	demand := events.Demand{Kind: events.DemandTasks, Count: 1, Shape: events.Shape{Resources: events.ResourcesOf(need)}}
	l.Note(&events.DemandChanged{Set: []events.Demand{demand}})
	return demand.Key()
}

func (l *lab) withdraw(key events.DemandKey) {
	l.Note(&events.DemandChanged{Gone: []events.DemandKey{key}})
}

func TestEachHostOfAPoolIsTriedOnceAndThenKnown(t *testing.T) {
	for _, most := range []int{3, 1} {
		l := newLab(most)
		gpu := l.want(amounts{"GPU": 1})
		l.run(t, 5*time.Minute, true)
		l.withdraw(gpu)
		l.run(t, 5*time.Minute, false)

		cpu := l.want(amounts{"CPU": 1})
		l.run(t, 5*time.Second, false)
		l.withdraw(cpu)
		gpu = l.want(amounts{"GPU": 1})
		l.run(t, 5*time.Minute, true)
		l.withdraw(gpu)

		tpu := l.want(amounts{"TPU": 1})
		l.run(t, time.Hour, false)
		if !slices.Equal(l.granted, []string{"a", "b", "c", "a", "c"}) || l.State().Demand(tpu).Verdict.Reason != events.WaitNoTypeFits {
			t.Errorf("with room for %d, the hosts %q were granted and the verdict is %+v", most, l.granted, l.State().Demand(tpu).Verdict)
		}
	}
}

func TestAnUntriedHostThatIsDownHoldsUpNoOtherWork(t *testing.T) {
	l := newLab(3)
	l.down = "c"
	gpu := l.want(amounts{"GPU": 1})
	l.run(t, time.Hour, false)
	if got := l.State().Demand(gpu).Verdict.Reason; got != events.WaitTypeUnavailable {
		t.Errorf("the work that the host might serve waits as %s", got)
	}
	l.want(amounts{"CPU": 1})
	if l.run(t, 3*time.Second, false); !slices.Equal(l.granted, []string{"a", "b", "a"}) {
		t.Errorf("the hosts %q were granted", l.granted)
	}
}

func TestAPinHoldsNoInstanceThatHasFailed(t *testing.T) {
	l := newLab(1)
	l.want(amounts{"CPU": 1})
	l.run(t, 3*time.Second, false)
	node := l.State().NodeOfInstance("a")
	failed := node.Instance
	failed.State = events.InstanceFailed
	l.Note(&events.Pinned{Node: node.ID})
	l.Note(&events.InstanceSeen{Node: node.ID, Instance: failed})
	l.Note(&events.RayLost{Node: node.ID, Death: events.DeathUnexpected})
	l.run(t, 3*time.Second, false)
	if node.Phase != aggregate.Terminated {
		t.Errorf("the node is %s, and kept as %s", node.Phase, node.Verdict.Reasons)
	}
}

func TestAFailedInstanceThatRayStillCountsPutsNoReplacementOverTheLimit(t *testing.T) {
	l := newLab(1)
	l.want(amounts{"CPU": 1})
	l.run(t, 3*time.Second, false)
	node := l.State().NodeOfInstance("a")
	failed, replacement := node.Instance, node.Instance
	failed.State, replacement.ID = events.InstanceFailed, "b"
	l.Note(&events.Heartbeat{Node: node.ID, Activity: events.Busy})
	l.Note(&events.InstanceSeen{Node: node.ID, Instance: failed})
	l.Note(&events.InstanceSeen{Node: l.State().NextNodeID(), Instance: replacement})
	l.run(t, 5*time.Second, false)
	if adopted := l.State().NodeOfInstance("b"); !adopted.Phase.Starting() {
		t.Errorf("the replacement is %s as %s", adopted.Phase, adopted.Removal.Reason)
	}
}
