package sim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// submitted is when a trace's burst begins, well after the daemon has settled in.
const submitted = 10 * time.Second

type traceLine struct {
	CPUs      float64   `json:"cpus_per_node"`
	Excess    int       `json:"true_excess"`
	MS        int       `json:"t_ms"`
	Pending   int       `json:"pending"`
	Free      []float64 `json:"avail"`
	Status    string    `json:"status"`
	Queued    int       `json:"u_queued"`
	Backlog   int       `json:"u_backlog"`
	UsageFree []float64 `json:"u_avail"`
}

// tracedCluster is Ray as a trace recorded it, and a provider of one-CPU nodes that never join.
type tracedCluster struct {
	dispatch.Ray
	clock     *clock
	header    traceLine
	lines     []traceLine
	usageView bool
	phase     time.Duration
	instances []events.Instance
	first     time.Duration
}

func cpus(count float64) events.Resources {
	return events.ResourcesOf(map[string]float64{"CPU": count})
}

func (c *tracedCluster) since() time.Duration { return c.clock.now - submitted - c.phase }

func (c *tracedCluster) View(context.Context) (dispatch.RayView, error) {
	view := dispatch.RayView{ClusterID: "1", Nodes: []dispatch.RayNode{{Life: events.Life{RayID: "head", Head: true}}}}
	var line traceLine
	for _, each := range c.lines {
		if time.Duration(each.MS)*time.Millisecond <= c.since() {
			line = each
		}
	}
	if c.usageView {
		line.Pending, line.Free = line.Queued+line.Backlog, line.UsageFree
	}
	for i := range c.lines[0].Free {
		node := dispatch.RayNode{Life: events.Life{RayID: fmt.Sprint(i), Total: cpus(c.header.CPUs)}, Activity: events.Idle}
		if line.Free != nil {
			if node.InUse = cpus(c.header.CPUs - line.Free[i]); line.Status[i] == 'R' {
				node.Activity = events.Busy
			}
		}
		view.Nodes = append(view.Nodes, node)
	}
	view.Demands = []events.Demand{{Kind: events.DemandTasks, Shape: events.Shape{Resources: cpus(1)}, Count: line.Pending}}
	return view, nil
}

func (*tracedCluster) Holders(context.Context) (map[string][]events.Holder, error) { return nil, nil }
func (c *tracedCluster) List(context.Context) ([]events.Instance, error)           { return c.instances, nil }
func (*tracedCluster) Terminate(context.Context, []string) error                   { return errors.New("unexpected") }

func (c *tracedCluster) Launch(_ context.Context, request dispatch.LaunchRequest) ([]events.Instance, error) {
	if len(c.instances) == 0 {
		c.first = c.since()
	}
	for range request.Count {
		c.instances = append(c.instances, events.Instance{ID: fmt.Sprint("new", len(c.instances)), Type: request.Type, State: events.InstancePending, Launch: request.ID})
	}
	return c.instances[len(c.instances)-request.Count:], nil
}

func (c *tracedCluster) play(t *testing.T) {
	policy := events.DefaultPolicy()
	policy.UpscalingSpeed = 1000 * events.One
	policy.Types = []events.NodeType{{Name: "one", Resources: cpus(1), MaxWorkers: 1000}}
	c.clock = &clock{}
	defer c.clock.close()
	ctx, end := context.WithCancel(t.Context())
	c.clock.after(submitted+c.phase+time.Duration(c.lines[len(c.lines)-1].MS)*time.Millisecond, end)
	if err := dispatch.New(dispatch.Options{Log: &Log{}, Policy: policy, Ray: c, Provider: c, Clock: c.clock, Silent: true}).Run(ctx); err != nil {
		t.Fatal(err)
	}
}

func TestBurstsLaunchOnlyForRealExcess(t *testing.T) {
	top, _ := filepath.Glob("testdata/bursts/*.jsonl")
	nested, _ := filepath.Glob("testdata/bursts/*/*.jsonl")
	if len(top) == 0 || len(nested) == 0 {
		t.Fatal("the traces are missing")
	}
	var slowest time.Duration
	for _, path := range append(top, nested...) {
		lines := readTrace(t, path)
		for run := range 10 {
			c := &tracedCluster{header: lines[0], lines: lines[1:], usageView: run%2 == 1, phase: time.Duration(run/2) * 20 * time.Millisecond}
			if c.usageView && lines[1].UsageFree == nil {
				continue
			}
			c.play(t)
			name := fmt.Sprintf("%s (usage view %t, phase %s)", strings.TrimPrefix(path, "testdata/bursts/"), c.usageView, c.phase)
			switch launched := len(c.instances); {
			case launched > c.header.Excess:
				t.Errorf("%s: launched %d CPUs, and %d were missing", name, launched, c.header.Excess)
			case c.header.Excess > 0 && (launched == 0 || c.first > 3*time.Second):
				t.Errorf("%s: %d CPUs were missing; %d were launched, the first after %s", name, c.header.Excess, launched, c.first)
			}
			slowest = max(slowest, c.first)
		}
	}
	t.Logf("the slowest first launch came %s of virtual time after its submission", slowest)
}

func readTrace(t *testing.T, path string) (lines []traceLine) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for text := range bytes.Lines(data) {
		var line traceLine
		if err := json.Unmarshal(text, &line); err != nil {
			t.Fatal(err)
		}
		lines = append(lines, line)
	}
	return lines
}

// Under constant churn every node has lately had room, so the peaks hide the excess. It must launch all the same.
func TestRealExcessLaunchesUnderConstantChurn(t *testing.T) {
	c := &tracedCluster{header: traceLine{CPUs: 8}}
	for step := range 50 {
		free := []float64{0, 0, 0, 0}
		free[step%4] = 2
		c.lines = append(c.lines, traceLine{MS: 100 * step, Pending: 5, Free: free, Status: "RRRR"})
	}
	c.play(t)
	if len(c.instances) != 3 || c.first > 2*time.Second {
		t.Errorf("3 CPUs were missing; %d were launched, the first after %s", len(c.instances), c.first)
	}
}
