//go:build bench

package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/fakegcs"
	"github.com/tidelog/tidelog/adapters/jetstream"
	"github.com/tidelog/tidelog/adapters/ray"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
	"github.com/tidelog/tidelog/replay/sim"
)

func cpus(count int) events.Resources {
	return events.ResourcesOf(map[string]float64{"CPU": float64(count)})
}

func workerPolicy() events.Policy {
	policy := events.DefaultPolicy()
	policy.Cluster, policy.IdleTimeout = "bench", 100*day
	policy.Types = []events.NodeType{{Name: "worker", Resources: cpus(8), MaxWorkers: events.Unlimited, PricePerHour: events.One}}
	return policy
}

// fleet is a provider that takes a time for every call.
type fleet struct {
	sync.Mutex
	delay     time.Duration
	instances []events.Instance
	started   func(events.Instance)
}

func (f *fleet) List(context.Context) ([]events.Instance, error) {
	time.Sleep(f.delay)
	f.Lock()
	defer f.Unlock()
	return slices.Clone(f.instances), nil
}

func (f *fleet) Launch(_ context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	time.Sleep(f.delay)
	f.Lock()
	defer f.Unlock()
	for range request.Count {
		f.instances = append(f.instances, events.Instance{ID: fmt.Sprintf("i-%017x", len(f.instances)), Type: request.Type, State: events.InstanceRunning, Launch: request.ID})
		f.started(f.instances[len(f.instances)-1])
	}
	return slices.Clone(f.instances[len(f.instances)-request.Count:]), nil
}

func (*fleet) Terminate(context.Context, []string) error { return nil }

// churningRay changes 2% of its nodes for each view.
type churningRay struct {
	dispatch.Ray
	dice  *rand.Rand
	nodes []dispatch.RayNode
}

func (r *churningRay) View(context.Context) (dispatch.RayView, error) {
	for range len(r.nodes) / 50 {
		node := &r.nodes[1+r.dice.IntN(len(r.nodes)-1)]
		used := (int(node.InUse.Get("CPU")/events.One) + 1 + r.dice.IntN(8)) % 9
		if node.InUse, node.Activity = cpus(used), events.Busy; used == 0 {
			node.Activity = events.Idle
		}
	}
	return dispatch.RayView{ClusterID: "1", Nodes: r.nodes}, nil
}

func (*churningRay) Holders(context.Context) (map[string][]events.Holder, error) { return nil, nil }

// TestStep times the loop's own work on a step of 10,000 managed nodes: diffing, folding, deciding and sealing.
func TestStep(t *testing.T) {
	const large = 10_000
	provider, dice := &fleet{}, rand.New(rand.NewPCG(1, 1))
	gcs := &churningRay{dice: dice, nodes: []dispatch.RayNode{{Life: events.Life{RayID: "head", Head: true}}}}
	for i := range large {
		instance := events.Instance{ID: fmt.Sprintf("i-%017x", dice.Uint64()), Type: "worker", State: events.InstanceRunning, IP: fmt.Sprintf("10.0.%d.%d", i/250, i%250)}
		provider.instances = append(provider.instances, instance)
		gcs.nodes = append(gcs.nodes, dispatch.RayNode{InUse: cpus(1), Life: events.Life{
			RayID: fmt.Sprintf("%016x%016x%016x%08x", dice.Uint64(), dice.Uint64(), dice.Uint64(), dice.Uint32()), InstanceID: instance.ID, IP: instance.IP, Total: cpus(8),
		}})
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	log := &sim.Log{}
	var times []time.Duration
	check(t, dispatch.New(dispatch.Options{
		Log: log, Policy: workerPolicy(), Ray: gcs, Provider: provider, Silent: true, RayInterval: time.Millisecond,
		Observe: func(step dispatch.Step) {
			if times = append(times, step.Thinking); len(times) == 2000 {
				stop()
			}
		},
	}).Run(ctx))
	figure("a step in which 2% of 10,000 nodes change", "%s", median(times))

	// Each step stands for a second. What lies between the first and the last checkpoint is a whole number of cycles.
	var bytes, steps, wholeBytes, wholeSteps int
	base := events.Seq(1)
	for _, record := range log.Records {
		header := must(record.Header())
		if base > 1 {
			if bytes += len(record); header.Decided {
				steps++
			}
		}
		if header.Base != base {
			base, wholeBytes, wholeSteps = header.Base, bytes, steps
		}
	}
	figure("log growth at one such step a second, with checkpoints", "%.0f MB a day", float64(wholeBytes)/float64(max(1, wholeSteps))*day.Seconds()/1e6)
}

// TestRamp grows a cluster from 0 to 1,000 nodes through the real log and Ray client, against a provider that takes 2 s a call.
func TestRamp(t *testing.T) {
	const nodes = 1000
	for _, speed := range []events.Amount{1000 * events.One, events.One} {
		gcs := fakegcs.Start(t)
		gcs.SetNode(fakegcs.Node{Head: true, IP: "127.0.0.1"})
		waiting := events.Demand{Kind: events.DemandTasks, Shape: events.Shape{Resources: cpus(8)}, Count: nodes}
		provider := &fleet{delay: 2 * time.Second, started: func(instance events.Instance) {
			gcs.SetNode(fakegcs.Node{InstanceID: instance.ID, Type: "worker", Total: cpus(8).Floats(), InUse: cpus(8).Floats()})
			waiting.Count--
			gcs.SetDemands(waiting)
		}}
		client := must(ray.New(ray.Options{Address: gcs.Address}))
		log := must(jetstream.OpenEmbedded(jetstream.EmbeddedOptions{Dir: t.TempDir()}))
		check(t, log.Create(t.Context(), 1))
		policy := workerPolicy()
		policy.UpscalingSpeed = speed
		ctx, stop := context.WithCancel(t.Context())
		var began time.Time
		launched, waves := 0, 0
		check(t, dispatch.New(dispatch.Options{Log: log, Policy: policy, Ray: client, Provider: provider, Observe: func(step dispatch.Step) {
			if began.IsZero() && step.State.Fresh() {
				began = time.Now()
				gcs.SetDemands(waiting)
			}
			before, joined := launched, 0
			for _, event := range step.Events {
				if launch, ok := event.(*events.Launch); ok {
					launched += launch.Count
				}
			}
			if launched > before {
				waves++
			}
			for _, node := range step.State.Nodes() {
				if node.Alive && !node.Launch.IsZero() {
					joined++
				}
			}
			if joined >= nodes && ctx.Err() == nil {
				figure("ramp to 1,000 nodes at upscaling_speed "+speed.String(), "%s; %d launched; steps that launched: %d", time.Since(began).Round(100*time.Millisecond), launched, waves)
				stop()
			}
		}}).Run(ctx))
		stop()
		check(t, client.Close())
		check(t, log.Close())
	}
}
