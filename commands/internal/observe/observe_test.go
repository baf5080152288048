package observe

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/aggregate"
	"github.com/tidelog/tidelog/events"
)

// watcher is an observer whose every fact must fit a record.
type watcher struct {
	*Observer
	seq   events.Seq
	facts int
}

func newWatcher(t *testing.T, policy events.Policy) *watcher {
	w, state := &watcher{}, aggregate.New()
	w.Observer = New(state, func(fact events.Event) {
		if _, err := events.Seal(events.Commit{Events: []events.Event{fact}}); err != nil {
			t.Errorf("a %s cannot be logged: %v", events.KindOf(fact).Name, err)
		}
		w.facts++
		state.Apply(fact)
	}, func(problem events.Problem) events.Problem { return problem })
	state.Begin(events.Header{Seq: 1})
	state.Apply(&events.ConfigChanged{Policy: policy})
	return w
}

func (w *watcher) see(view View, listing ...events.Instance) {
	w.seq++
	now := time.Duration(w.seq) * time.Second
	w.state.Begin(events.Header{Seq: w.seq, Time: now})
	w.Listing(listing, now)
	w.Ray(view, now, now)
	w.state.Apply(&events.ViewSeen{View: events.ViewRay})
	w.state.Apply(&events.ViewSeen{View: events.ViewProvider})
	w.Identity()
}

func rayAt(cluster, ip string, port int, workers ...Node) View {
	head := Node{Life: events.Life{RayID: "head of " + cluster, IP: ip, Head: true}}
	return View{ClusterID: cluster, Port: port, Nodes: append([]Node{head}, workers...)}
}

var (
	listedHead = events.Instance{ID: "i-head", Role: events.RoleHead, State: events.InstanceRunning, IP: "10.0.0.1"}
	worker     = events.Instance{ID: "i-1", Role: events.RoleWorker, State: events.InstanceRunning, IP: "10.0.0.2", SetUp: true}
	raylet     = Node{Life: events.Life{RayID: "raylet", InstanceID: "i-1"}}
)

func TestARestartedHeadIsToldFromAnotherClustersRay(t *testing.T) {
	withHead, headless := []events.Instance{listedHead, worker}, []events.Instance{worker}
	otherCard := rayAt("b", "192.168.0.1", 6379)
	otherCard.HeadAddresses = []string{"192.168.0.1", listedHead.IP}
	for _, test := range []struct {
		name    string
		oldLog  bool
		rayPort int
		listing []events.Instance
		view    View
		doubt   string
	}{
		{"a restart", true, 6379, withHead, rayAt("b", "10.0.0.1", 6379), ""},
		{"a restart that lost the log", false, 6379, withHead, rayAt("b", "10.0.0.1", 6379), ""},
		{"a restart where no head is listed", true, 0, headless, rayAt("b", "10.0.0.1", 6379), ""},
		{"a restart on the machine's other card", true, 6379, withHead, otherCard, ""},
		{"a restart at the port that the config now has", true, 7000, withHead, rayAt("b", "10.0.0.1", 7000), ""},
		{"a head behind a tunnel that has the workers", false, 6379, withHead, rayAt("b", "172.17.0.2", 9999, raylet), ""},
		{"a new cluster", false, 0, nil, rayAt("b", "10.9.9.9", 6379), ""},
		{"another machine", true, 6379, withHead, rayAt("b", "10.9.9.9", 6379), "the cluster's is i-head at 10.0.0.1"},
		{"another machine and a new log", false, 6379, withHead, rayAt("b", "10.9.9.9", 6379), "its head is at 10.9.9.9"},
		{"another machine and no workers", false, 0, withHead[:1], rayAt("b", "10.9.9.9", 6379), "its head is at 10.9.9.9"},
		{"a second Ray on the head", true, 0, withHead, rayAt("b", "10.0.0.1", 6380), "knows none"},
		{"a second Ray on the head and a new log", false, 6379, withHead, rayAt("b", "10.0.0.1", 6380), "join port 6379"},
		{"another port where no head is listed", true, 0, headless, rayAt("b", "10.0.0.1", 6380), "knows none"},
		{"unknown workers and a new log", false, 0, headless, rayAt("b", "10.0.0.1", 6379), "knows none"},
	} {
		t.Run(test.name, func(t *testing.T) {
			policy := events.DefaultPolicy()
			policy.RayPort = test.rayPort
			w, own := newWatcher(t, policy), rayAt("a", "10.0.0.1", 6379, raylet)
			if test.oldLog {
				w.see(own, test.listing...)
			}
			w.see(test.view, test.listing...)
			if got := w.state.Cluster().Foreign; (got == "") != (test.doubt == "") || !strings.Contains(got, test.doubt) {
				t.Errorf("the doubt is %q, want %q", got, test.doubt)
			}
			w.see(own, withHead...)
			alive := 0
			for _, node := range w.state.Nodes() {
				if node.Alive {
					alive++
				}
			}
			if got := w.state.Cluster().Foreign; got != "" || (test.oldLog && alive != 2) {
				t.Errorf("back at its own Ray, %d nodes are alive and the doubt is %q", alive, got)
			}
		})
	}
}

func TestANodeTooLargeToLogWholeIsLoggedInPart(t *testing.T) {
	amounts, huge := map[string]float64{events.GPU: 1, events.Memory: 8}, raylet
	huge.Labels = events.Labels{"zone": "a"}
	for i := range 40_000 {
		name := fmt.Sprintf("A%x", events.CommandID(events.UUID{}, 0, i))
		amounts[name], huge.Labels[name] = 1, name
	}
	huge.Total = events.ResourcesOf(amounts)
	huge.InUse = huge.Total
	w := newWatcher(t, events.DefaultPolicy())
	w.see(rayAt("a", "10.0.0.1", 6379, huge), worker)
	node, facts := w.state.NodeOfInstance(worker.ID), w.facts
	if !node.Alive || node.Activity != events.Busy || node.Life.Total.Get(events.GPU) == 0 || node.InUse.Get(events.Memory) == 0 {
		t.Errorf("the node is %s, alive: %t, with %s GPUs", node.Activity, node.Alive, node.Life.Total.Get(events.GPU))
	}
	if w.see(rayAt("a", "10.0.0.1", 6379, huge), worker); w.facts != facts {
		t.Errorf("the same view gave %d more facts", w.facts-facts)
	}
}

func TestALifeSeenBeforeItsInstanceComesAlong(t *testing.T) {
	w, launch := newWatcher(t, events.DefaultPolicy()), events.UUID{1}
	w.state.Apply(&events.Launch{ID: launch, First: 1, Count: 1})
	w.state.Apply(&events.LaunchFailed{Launch: launch, Problem: events.Problem{Class: events.ProblemUnknown}})
	w.state.Apply(&events.Terminate{Node: 1, Reason: events.RemovedMaxWorkers})
	w.see(rayAt("a", "10.0.0.1", 6379, raylet))
	granted := worker
	granted.Launch = launch
	w.Listing([]events.Instance{granted}, time.Second)
	if node := w.state.Node(1); !node.Alive || node.Phase != aggregate.Running || node.Activity != events.Busy {
		t.Errorf("the cancelled node is %s and %s, alive: %t", node.Phase, node.Activity, node.Alive)
	}
}

func TestAnEndKeepsTheProvidersFirstTime(t *testing.T) {
	w, view := newWatcher(t, events.DefaultPolicy()), rayAt("a", "10.0.0.1", 6379)
	w.see(view, worker)
	ended := worker
	ended.State, ended.EndedMS = events.InstanceFailed, 1000
	w.see(view, ended)
	facts := w.facts
	ended.EndedMS = 0
	w.see(view, ended)
	if w.facts != facts {
		t.Error("a listing that had lost the time was logged")
	}
	ended.State, ended.EndedMS = events.InstanceGone, 2000
	w.see(view, ended)
	if node := w.state.NodeOfInstance(worker.ID); node.Phase != aggregate.Terminated || node.Instance.EndedMS != 1000 {
		t.Errorf("the node is %s, with %+v", node.Phase, node.Instance)
	}
}

func TestAnEndAfterTheStartIsNoLag(t *testing.T) {
	for _, each := range []struct {
		name               string
		startedMS, endedMS int64
		want               aggregate.Phase
	}{
		{"a fresh instance", 1000, 2000, aggregate.Terminated},
		{"a reused one, with its earlier stop", 0, 500, aggregate.Booting},
		{"an end with no time", 1000, 0, aggregate.Booting},
	} {
		w, launch := newWatcher(t, events.DefaultPolicy()), events.UUID{1}
		instance := events.Instance{ID: "i-1", State: events.InstancePending, Launch: launch, StartedMS: each.startedMS}
		w.state.Apply(&events.Launch{ID: launch, First: 1, Count: 1})
		w.Grant(launch, []events.Instance{instance})
		w.state.Apply(&events.DaemonStarted{})
		instance.State, instance.EndedMS = events.InstanceGone, each.endedMS
		w.see(rayAt("a", "10.0.0.1", 6379), instance)
		if got := w.state.Node(1).Phase; got != each.want {
			t.Errorf("%s is %s, want %s", each.name, got, each.want)
		}
	}
}
