//go:build system

package python_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/gcptest"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/adapters/providers/python"
	"github.com/tidelog/tidelog/adapters/providertest"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

// gcpFile is as `ray up` leaves it: each type has the network keys of both APIs.
const gcpFile = `
cluster_name: %s
max_workers: 2000
provider: {%s, %s, tidelog: {vanish_timeout_s: 1}}
auth: {ssh_user: ubuntu}
setup_commands: []
head_node_type: head
available_node_types:
  head: {resources: {CPU: 2}, node_config: {machineType: n1-standard-2}}
  vm:
    resources: {CPU: 2}
    node_config:
      <<: &network
        networkInterfaces: [{subnetwork: default, accessConfigs: [{name: External NAT, type: ONE_TO_ONE_NAT}]}]
        networkConfig: {subnetwork: default}
      machineType: n1-standard-2
      labels: {team: research}
      disks: [{boot: true, autoDelete: false, initializeParams: {diskSizeGb: 50}}, {type: SCRATCH}]
  spot: {resources: {CPU: 2}, node_config: {<<: *network, machineType: n1-standard-2, scheduling: [{preemptible: true}]}}
  badlabel: {resources: {CPU: 2}, node_config: {machineType: n1-standard-2, labels: {team: R.and.D}}}
  tpu: {resources: {CPU: 240}, node_config: {acceleratorType: v4-8, runtimeVersion: tpu-vm-v4-base}}
  slice:
    resources: {CPU: 240, TPU: 4}
    node_config:
      <<: *network
      acceleratorType: v4-16
      runtimeVersion: tpu-vm-v4-base
      schedulingConfig: {spot: true}
      serviceAccounts: [{email: worker@example.com, scopes: [cloud-platform]}]
`

// gcpCluster is a cluster in the stand-in, and the provider that drives Ray's class for it.
type gcpCluster struct {
	*gcptest.Project
	t             *testing.T
	path, dataDir string
	config        *clusteryaml.Config
	provider      *python.Provider
	stop          context.CancelFunc
}

// gcpIsolate returns nil in the test that has only started its isolated copy.
func gcpIsolate(t *testing.T) *gcptest.Cloud {
	t.Helper()
	testbed.Need(t, "ray", "mount")
	if !testbed.Isolate(t) {
		return nil
	}
	return gcptest.Start(t)
}

// gcpNewCluster adds the keys to the provider section. They default to those of Ray's own class.
func gcpNewCluster(t *testing.T, project *gcptest.Project, name, keys string) *gcpCluster {
	t.Helper()
	c := &gcpCluster{Project: project, t: t, path: filepath.Join(t.TempDir(), "cluster.yaml"), dataDir: t.TempDir()}
	text := fmt.Appendf(nil, gcpFile, name, cmp.Or(keys, "type: gcp"), project.Provider())
	check(t, os.WriteFile(c.path, text, 0o600))
	var err error
	c.config, err = clusteryaml.Load(c.path, clusteryaml.Options{})
	check(t, err)
	return c
}

// start ends the earlier provider, if there is one.
func (c *gcpCluster) start() dispatch.Provider {
	c.t.Helper()
	if c.stop != nil {
		c.stop()
	}
	var ctx context.Context
	ctx, c.stop = context.WithCancel(c.t.Context())
	var err error
	c.provider, err = python.New(ctx, python.Options{
		Config: func() *clusteryaml.Config { return c.config }, ConfigPath: c.path, DataDir: c.dataDir,
	})
	check(c.t, err)
	return c.provider
}

// run empties the project after the case, so that cases can share one child.
func (c *gcpCluster) run(name string, check func(*gcpCluster)) {
	c.t.Run(name, func(t *testing.T) {
		t.Cleanup(func() {
			c.Inject(nil)
			for _, each := range c.Nodes() {
				c.Remove(each.Name)
			}
		})
		own := *c
		own.t = t
		check(&own)
	})
}

func (c *gcpCluster) tryLaunch(nodeType string, count int) ([]events.Instance, error) {
	return c.provider.Launch(c.t.Context(), dispatch.LaunchRequest{
		ID: events.UUID(uuid.New()), Type: nodeType, Count: count, RayVersion: testbed.RayVersion(c.t),
	})
}

// launch counts hosts, and returns their ids.
func (c *gcpCluster) launch(nodeType string, count int) (ids []string) {
	c.t.Helper()
	granted, err := c.tryLaunch(nodeType, count)
	if err != nil || len(granted) != count {
		c.t.Fatalf("a launch of %d of %s gave %+v, %v", count, nodeType, granted, err)
	}
	for _, each := range granted {
		ids = append(ids, each.ID)
	}
	return ids
}

func (c *gcpCluster) terminate(ids ...string) {
	c.t.Helper()
	check(c.t, c.provider.Terminate(c.t.Context(), ids))
}

func (c *gcpCluster) finishSetup(id string) {
	c.t.Helper()
	check(c.t, c.provider.SetTags(c.t.Context(), id, map[string]string{raytags.Status: raytags.StatusUpToDate}))
}

func (c *gcpCluster) list() map[string]events.Instance {
	c.t.Helper()
	listed, err := c.provider.List(c.t.Context())
	check(c.t, err)
	byID := map[string]events.Instance{}
	for _, each := range listed {
		byID[each.ID] = each
	}
	return byID
}

// addWorker puts in a node that someone else has made, and returns its id.
func (c *gcpCluster) addWorker(node gcptest.Node) string {
	nodeType, id := "vm", node.Name
	if node.TPU {
		nodeType, id = "slice", c.TPUName(node.Name)
	}
	node.Labels = map[string]string{
		raytags.Cluster: c.config.Policy.Cluster, raytags.Kind: raytags.KindWorker, raytags.Type: nodeType,
	}
	c.Add(node)
	return id
}

func (c *gcpCluster) expectListed(id string, state events.InstanceState, preempted bool) events.Instance {
	c.t.Helper()
	listed := c.list()[id]
	if listed.State != state || listed.Preempted != preempted {
		c.t.Errorf("%s is listed as %+v, want it %s with preempted %t", id, listed, state, preempted)
	}
	return listed
}

// expectStates compares the states of all of the project's nodes, in the order in which they were made.
func (c *gcpCluster) expectStates(want ...string) {
	c.t.Helper()
	var got []string
	for _, each := range c.Nodes() {
		got = append(got, each.State)
	}
	if !slices.Equal(got, want) {
		c.t.Errorf("the project's nodes are %q, want %q", got, want)
	}
}

func gcpProblem(t *testing.T, err error) *events.Problem {
	t.Helper()
	problem, ok := errors.AsType[*events.Problem](err)
	if !ok {
		t.Fatalf("got the error %v, want a problem", err)
	}
	return problem
}

func TestGCPContract(t *testing.T) {
	cloud := gcpIsolate(t)
	if cloud == nil {
		return
	}
	providertest.Run(t, func(t *testing.T) providertest.Fixture {
		project := cloud.NewProject()
		return providertest.Fixture{
			New: gcpNewCluster(t, project, "ours", "").start, Other: gcpNewCluster(t, project, "theirs", "").start,
			Type: "vm", UnknownID: "ray-ours-worker-00000000-compute", Lag: project.Lag,
		}
	})
}
