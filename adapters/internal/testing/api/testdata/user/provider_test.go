package user

import (
	"context"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay/sim"
)

func TestTheProviderKeepsTheContract(t *testing.T) {
	providertest.Run(t, func(*testing.T) providertest.Fixture {
		provider := newGarage(4)
		return providertest.Fixture{New: func() dispatch.Provider { return provider }, Type: "desktop"}
	})
}

// loneHead is a Ray that has no workers and no work. It implements each method itself, so that a new one is noticed.
type loneHead struct{}

func (loneHead) View(context.Context) (dispatch.RayView, error) {
	head := dispatch.RayNode{Life: events.Life{RayID: "head", Head: true}}
	return dispatch.RayView{ClusterID: "1", Nodes: []dispatch.RayNode{head}}, nil
}

func (loneHead) Holders(context.Context) (map[string][]events.Holder, error) { return nil, nil }
func (loneHead) Report(context.Context, dispatch.Report) error               { return nil }

func (loneHead) Drain(context.Context, dispatch.DrainRequest) (dispatch.DrainAnswer, error) {
	return dispatch.DrainAnswer{}, nil
}

// watchedGarage tells of each launch.
type watchedGarage struct {
	*garage
	launched func(dispatch.LaunchRequest)
}

func (g watchedGarage) Launch(ctx context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	defer g.launched(request)
	return g.garage.Launch(ctx, request)
}

func TestTheLoopLaunchesThroughTheProvider(t *testing.T) {
	oneCPU := events.ResourcesOf(map[string]float64{"CPU": 1})
	policy := events.DefaultPolicy()
	policy.Types = []events.NodeType{{Name: "desktop", Resources: oneCPU, MinWorkers: 2, MaxWorkers: 4}}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	requests := make(chan dispatch.LaunchRequest, 1)
	provider := watchedGarage{newGarage(4), func(request dispatch.LaunchRequest) {
		requests <- request
		stop()
	}}
	loop := dispatch.New(dispatch.Options{Log: &sim.Log{}, Policy: policy, Ray: loneHead{}, Provider: provider})
	if err := loop.Run(ctx); err != nil {
		t.Fatal(err)
	}
	if request := <-requests; request.Count != 2 || request.Type != "desktop" {
		t.Errorf("the loop asked for %d of type %s, want 2 of type desktop", request.Count, request.Type)
	}
}

// The ssh updater takes its commands from a cluster file, and the loop its policy.
func TestTheClusterFileIsRead(t *testing.T) {
	config, err := clusteryaml.Load("cluster.yaml", clusteryaml.Options{Offline: true})
	if err != nil {
		t.Fatal(err)
	}
	if policy := config.Policy; !policy.Updaters || len(policy.Types) != 2 {
		t.Errorf("the policy is %+v, want updaters and two node types", policy)
	}
}
