//go:build bench

// Commits runs the loop on ports in memory, and prints the nanoseconds of CPU that a commit of some kind takes.
// It uses only documented names, so that it builds in any release's tree.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay/sim"
)

const gib = 1 << 30

// world is a Ray with only a head, and a provider whose instances never join. A view waits until it is given.
type world struct {
	dispatch.Ray
	views chan []events.Demand
	// granted gets the CPU time at which each launch call returned.
	granted chan time.Duration

	mutex     sync.Mutex
	instances []events.Instance
}

func (w *world) View(ctx context.Context) (dispatch.RayView, error) {
	head := dispatch.RayNode{Life: events.Life{RayID: "head", Head: true}}
	select {
	case demands := <-w.views:
		return dispatch.RayView{ClusterID: "1", Nodes: []dispatch.RayNode{head}, Demands: demands}, nil
	case <-ctx.Done():
		return dispatch.RayView{}, ctx.Err()
	}
}

func (*world) Holders(context.Context) (map[string][]events.Holder, error) { return nil, nil }
func (*world) Report(context.Context, dispatch.Report) error               { return nil }
func (*world) Terminate(context.Context, []string) error                   { return nil }

func (w *world) List(context.Context) ([]events.Instance, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.Clone(w.instances), nil
}

func (w *world) Launch(_ context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	instances := make([]events.Instance, request.Count)
	for i := range instances {
		instances[i] = events.Instance{
			ID: fmt.Sprint(request.ID, i), Type: request.Type, State: events.InstancePending, Launch: request.ID,
		}
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.instances = append(w.instances, instances...)
	w.granted <- cpuTime()
	return instances, nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func tasks(count int, cpus, memory float64) events.Demand {
	resources := events.ResourcesOf(map[string]float64{"CPU": cpus, "memory": memory})
	return events.Demand{Kind: events.DemandTasks, Count: count, Shape: events.Shape{Resources: resources}}
}

// A rig is a running loop. changed and succeeded get the CPU time after each commit that has such a fact.
type rig struct {
	*world
	changed, succeeded chan time.Duration
}

func start(speed events.Amount) *rig {
	const plenty = 1000
	r := &rig{
		world:   &world{views: make(chan []events.Demand), granted: make(chan time.Duration, plenty)},
		changed: make(chan time.Duration, plenty), succeeded: make(chan time.Duration, plenty),
	}
	policy := events.DefaultPolicy()
	policy.UpscalingSpeed, policy.ListInterval = speed, time.Hour
	policy.MaxLaunchBatch, policy.MaxConcurrentLaunches = events.Unlimited, events.Unlimited
	for name, node := range []events.Demand{tasks(1, 8, 32*gib), tasks(1, 32, 64*gib), tasks(1, 16, 128*gib)} {
		policy.Types = append(policy.Types, events.NodeType{
			Name: fmt.Sprint("type", name), Resources: node.Shape.Resources, MaxWorkers: events.Unlimited,
		})
	}
	loop := dispatch.New(dispatch.Options{
		Log: &sim.Log{}, Policy: policy, Ray: r.world, Provider: r.world, Observe: r.observe,
	})
	go func() { log.Fatal(loop.Run(context.Background())) }()
	return r
}

func (r *rig) observe(step dispatch.Step) {
	var to chan time.Duration
	for _, event := range step.Events {
		switch event.(type) {
		case *events.DemandChanged:
			to = r.changed
		case *events.LaunchSucceeded:
			r.succeeded <- cpuTime()
		}
	}
	if to != nil {
		to <- cpuTime()
	}
}

// oneMore returns the median cost of a view in which one more shape waits beside many.
func oneMore(size int, shape func() events.Demand) time.Duration {
	const warmUps, trials = 2, 3
	r := start(events.One)
	var demands []events.Demand
	for range size {
		demands = append(demands, shape())
	}
	var costs []time.Duration
	for range warmUps + trials {
		demands = append(demands, shape())
		costs = append(costs, r.show(demands))
	}
	return slices.Sorted(slices.Values(costs[warmUps:]))[trials/2]
}

// show returns the cost of the commit that logs a view. The loop may throw one away after a slow decision.
func (r *rig) show(demands []events.Demand) time.Duration {
	for began := cpuTime(); ; {
		select {
		case r.views <- demands:
			if len(r.changed) == 0 {
				began = cpuTime()
			}
		case ended := <-r.changed:
			return ended - began
		}
	}
}

// grant returns the cost of taking in one call's instances.
func grant(size int) time.Duration {
	r := start(events.Amount(size) * events.One)
	for demands := []events.Demand{tasks(size, 32, gib)}; ; {
		select {
		case r.views <- demands:
		case began := <-r.granted:
			return <-r.succeeded - began
		}
	}
}

func main() {
	kind, size := flag.String("kind", "", "waiting, infeasible or grant"), flag.Int("size", 0, "shapes or instances")
	flag.Parse()
	dice := rand.New(rand.NewPCG(1, 1))
	memory := func() float64 { return float64(gib/4 + dice.IntN(24*gib)) }
	var cost time.Duration
	switch *kind {
	case "waiting":
		cost = oneMore(*size, func() events.Demand { return tasks(1, float64(1+dice.IntN(6)), memory()) })
	case "infeasible":
		cost = oneMore(*size, func() events.Demand { return tasks(1, 100, memory()) })
	case "grant":
		cost = grant(*size)
	default:
		log.Fatalf("there is no kind %q", *kind)
	}
	fmt.Println(cost.Nanoseconds())
}
