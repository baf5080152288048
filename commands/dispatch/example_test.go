package dispatch_test

import (
	"context"
	"fmt"
	"log"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay/sim"
)

// garage is a provider of one's own. A real one would also remember what it has launched.
type garage struct{ launched func() }

func (garage) List(context.Context) ([]events.Instance, error) { return nil, nil }
func (garage) Terminate(context.Context, []string) error       { return nil }

func (g garage) Launch(_ context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	fmt.Println("launch", request.Count, request.Type)
	g.launched()
	return nil, &events.Problem{Class: events.ProblemCapacity, Message: "the garage is full"}
}

// Run the loop with a provider of your own. A real program would take its Ray from adapters/ray, its
// log from adapters/jetstream, and random ids for Journal.
func Example() {
	policy := events.DefaultPolicy()
	policy.Types = []events.NodeType{{Name: "desktop", Resources: oneCPU, MinWorkers: 2, MaxWorkers: 4}}
	head := &rig{view: dispatch.RayView{ClusterID: "1", Nodes: []dispatch.RayNode{{Life: events.Life{RayID: "head", Head: true}}}}}

	ctx, stop := context.WithCancel(context.Background())
	loop := dispatch.New(dispatch.Options{Log: &sim.Log{}, Policy: policy, Ray: head, Provider: garage{launched: stop}})
	if err := loop.Run(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: launch 2 desktop
}
