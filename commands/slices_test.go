package commands

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/commands/internal/observe"
	"github.com/tidelog/tidelog/events"
)

const sliceID = "projects/p/locations/z/nodes/n"

// A sliceRig observes and decides for a cluster that may have one slice.
type sliceRig struct {
	*testing.T
	state    *aggregate.State
	observer *observe.Observer
	now      time.Duration
	launch   events.UUID
	decided  []events.Event
}

func newSliceRig(t *testing.T, hosts, minimum int) *sliceRig {
	r := &sliceRig{T: t, state: aggregate.New()}
	r.observer = observe.New(r.state, r.state.Apply, func(problem events.Problem) events.Problem { return problem })
	r.configure(hosts, minimum)
	return r
}

func (r *sliceRig) begin(after time.Duration) {
	r.now += after
	r.state.Begin(events.Header{PolicyVersion: PolicyVersion, Seq: r.state.Now().Seq + 1, Time: r.now})
}

func (r *sliceRig) configure(hosts, minimum int) {
	policy := events.DefaultPolicy()
	policy.MaxWorkers, policy.IdleTimeout, policy.StartTimeout = 1, time.Minute, 2*time.Minute
	policy.Types = []events.NodeType{{
		Name: "tpu", Slice: true, Hosts: hosts, MinWorkers: minimum, MaxWorkers: 1,
		Resources: events.ResourcesOf(map[string]float64{"TPU": 4}),
	}}
	r.begin(time.Millisecond)
	r.state.Apply(&events.ConfigChanged{Policy: policy})
}

// listing has some hosts of the slice, of which the first few have addresses.
func (r *sliceRig) listing(hosts, addressed int) (listing []events.Instance) {
	for i := range hosts {
		host := events.Instance{
			ID: sliceID, Type: "tpu", Role: events.RoleWorker, State: events.InstancePending, Launch: r.launch,
		}
		if i > 0 {
			host.ID += fmt.Sprint("/host-", i)
		}
		if hosts > 1 {
			host.Replica = sliceID
		}
		if i < addressed {
			host.State, host.IP = events.InstanceRunning, fmt.Sprint("10.0.1.", i)
		}
		listing = append(listing, host)
	}
	return listing
}

// raylets are those of some hosts, the last one first. That one is busy.
func raylets(hosts int, instanceID string) (nodes []observe.Node) {
	for i := hosts - 1; i >= 0; i-- {
		life := events.Life{RayID: fmt.Sprint("ray-", i), InstanceID: instanceID, IP: fmt.Sprint("10.0.1.", i)}
		nodes = append(nodes, observe.Node{Life: life, Activity: events.Idle})
	}
	nodes[0].Activity = events.Busy
	return nodes
}

// see takes a step each second for some time.
func (r *sliceRig) see(span time.Duration, listing []events.Instance, workers []observe.Node) {
	for range span / time.Second {
		r.begin(time.Second)
		view := observe.View{ClusterID: "c", Nodes: slices.Clone(workers)}
		for i := range view.Nodes {
			view.Nodes[i].IdleFor = r.now
		}
		r.observer.Listing(listing, r.now)
		r.observer.Ray(view, r.now, r.now)
		r.state.Apply(&events.ViewSeen{View: events.ViewRay})
		r.state.Apply(&events.ViewSeen{View: events.ViewProvider})
		for _, event := range Decide(r.state).Events {
			r.decided = append(r.decided, event)
			r.state.Apply(event)
		}
	}
}

// grant answers the launch for the minimum with as many hosts as it asks for.
func (r *sliceRig) grant() {
	r.see(time.Second, nil, nil)
	command := r.state.Launches()[0].Command
	r.launch, r.decided = command.ID, nil
	r.begin(time.Second)
	r.observer.Grant(r.launch, r.listing(command.Count, 0))
	r.state.Apply(&events.LaunchSucceeded{Launch: r.launch, Granted: command.Count})
}

func (r *sliceRig) expectLeftAlone() {
	r.Helper()
	for _, event := range r.decided {
		switch event.(type) {
		case *events.Drain, *events.Terminate, *events.Launch:
			r.Fatalf("decided %T %+v", event, event)
		}
	}
}

func (r *sliceRig) expectServing(hosts int) {
	r.Helper()
	r.expectLeftAlone()
	if setback := r.state.Type("tpu").Setback; setback.Failures > 0 || len(r.state.Nodes()) != hosts {
		r.Fatalf("%d nodes, and the type has %+v", len(r.state.Nodes()), setback)
	}
	for i, host := range r.listing(hosts, hosts) {
		if node := r.state.NodeOfInstance(host.ID); !node.Alive || node.Life.RayID != fmt.Sprint("ray-", i) {
			r.Errorf("%s has the life %+v", host.ID, node.Life)
		}
	}
}

func TestTheLivesOfASliceAreToldApartByAddress(t *testing.T) {
	for _, instanceID := range []string{sliceID, ""} {
		lives := raylets(4, instanceID)
		for name, before := range map[string]func(*sliceRig){
			"the listing first": func(r *sliceRig) { r.see(time.Second, r.listing(4, 4), nil) },
			"Ray first":         func(r *sliceRig) { r.see(time.Second, nil, lives) },
			"addresses last":    func(r *sliceRig) { r.see(time.Second, r.listing(4, 0), lives) },
			"Ray first, then the addresses in turn": func(r *sliceRig) {
				r.see(time.Second, nil, lives)
				r.see(time.Second, r.listing(4, 0), lives)
				r.see(time.Second, r.listing(4, 2), lives)
			},
		} {
			t.Run(fmt.Sprintf("%s, naming %q", name, instanceID), func(t *testing.T) {
				r := newSliceRig(t, 4, 0)
				before(r)
				r.see(5*time.Minute, r.listing(4, 4), lives)
				r.expectServing(4)
			})
		}
	}
}

func TestABusyRayletThatMatchesNoHostKeepsItsSlice(t *testing.T) {
	r, lives := newSliceRig(t, 2, 0), raylets(2, sliceID)
	lives[0].IP = "192.168.0.1"
	r.see(5*time.Minute, r.listing(2, 2), lives)
	r.expectLeftAlone()

	lives[0].Activity = events.Idle
	r.see(time.Second, r.listing(2, 2), lives)
	if !slices.ContainsFunc(r.decided, func(e events.Event) bool { return events.KindOf(e).Name == "drain" }) {
		t.Error("the slice outlasts the work, although one host has not joined")
	}
}

func TestASliceServesWhateverHostsItTurnsOutToHave(t *testing.T) {
	for _, sizes := range [][2]int{{2, 4}, {1, 4}, {4, 2}, {4, 1}} {
		for _, correctedFirst := range []bool{false, true} {
			expected, actual := sizes[0], sizes[1]
			t.Run(fmt.Sprintf("%d for %d, corrected first: %t", actual, expected, correctedFirst), func(t *testing.T) {
				r := newSliceRig(t, expected, 1)
				r.grant()
				if correctedFirst {
					r.configure(actual, 1)
				}
				r.see(40*time.Second, r.listing(expected, 0), nil)
				once := r.listing(actual, actual)
				for _, surplus := range r.listing(expected, 0)[min(actual, expected):] {
					surplus.State = events.InstanceGone
					once = slices.Insert(once, 0, surplus)
				}
				r.see(time.Second, once, nil)
				r.see(40*time.Second, r.listing(actual, actual), raylets(actual, sliceID))
				r.configure(actual, 1)
				r.see(5*time.Minute, r.listing(actual, actual), raylets(actual, sliceID))
				r.expectServing(actual)
			})
		}
	}
}
