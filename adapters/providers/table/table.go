// Package table is the one list of the values of provider.type: how each one's files are read, and what drives it.
package table

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidelog/tidelog/events"
)

// Drivers has a method for each way to drive machines. The daemon implements it, so a provider that the daemon
// cannot connect does not compile.
type Drivers interface {
	AWS() error
	OnPremises() error
	Pods() error
	Processes() error
	Python() error
	Nothing() error
}

// Provider is one row.
type Provider struct {
	Name string
	// Connect is nil if the daemon cannot run from such a file. Instead, if set, then names the command to use.
	Connect func(Drivers) error
	Instead string

	// These are the defaults of top-level keys. NodeTypes is the YAML of available_node_types.
	MaxWorkers                   int
	SSHUser, HeadType, NodeTypes string
	WorkerStart                  []string

	// Standalone providers set no node up, and need no type for the head.
	Standalone bool
	// ReadOnly says that something else sizes the cluster.
	ReadOnly bool
	// Processes says that workers are processes on the daemon's own machine.
	Processes bool
	// ListedHosts says that workers are the machines in worker_ips, which are all of one type.
	ListedHosts bool
	// Pods says that a node_config is a pod.
	Pods bool
	// EC2 says that a node_config is a request to EC2, which knows the resources.
	EC2 bool
	// Stops says that a worker can be stopped and reused, and CachesStopped that this is the default.
	Stops, CachesStopped bool
	// Python says that Ray's own class for the provider is driven.
	Python bool
	// Rare ones are left out where a message offers a choice.
	Rare bool
}

const (
	// KubeRay is the provider of a RayCluster.
	KubeRay = "kuberay"
	// ReadOnly is the provider of a cluster that is only watched.
	ReadOnly = "readonly"
	// DefaultMaxWorkers is Ray's limit for a file that sets none.
	DefaultMaxWorkers = 2
	// LocalType is the one node type of the local provider. It serves the head and the workers.
	LocalType = "local.cluster.node"
	// StopRay is the first of a worker's default start commands.
	StopRay = "ray stop"

	joinHead        = "ray start --address=$RAY_HEAD_IP:6379"
	defaultHeadType = "ray.head.default"
)

var (
	hostStart  = []string{StopRay, joinHead}
	cloudStart = []string{StopRay, "ulimit -n 65536; " + joinHead + " --object-manager-port=8076"}
)

var providers = []Provider{
	{
		Name: "aws", Connect: Drivers.AWS, EC2: true, Stops: true, CachesStopped: true,
		MaxWorkers: DefaultMaxWorkers, SSHUser: "ubuntu", HeadType: defaultHeadType, WorkerStart: cloudStart,
		NodeTypes: `
ray.head.default:
  node_config: {InstanceType: m5.large, BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 256}}]}
ray.worker.default:
  node_config: {InstanceType: m5.large, InstanceMarketOptions: {MarketType: spot}}`,
	},
	{
		Name: "kubernetes", Connect: Drivers.Pods, Pods: true,
		MaxWorkers: DefaultMaxWorkers, HeadType: "head_node", WorkerStart: cloudStart,
	},
	{
		Name: "local", Connect: Drivers.OnPremises, ListedHosts: true,
		MaxWorkers: events.Unlimited, HeadType: LocalType, WorkerStart: hostStart,
	},
	{
		Name: "process", Connect: Drivers.Processes, Standalone: true, Processes: true,
		MaxWorkers: events.Unlimited, HeadType: "head", NodeTypes: "worker: {resources: {CPU: 1}}",
	},
	{
		Name: ReadOnly, Connect: Drivers.Nothing, Standalone: true, ReadOnly: true,
		MaxWorkers: events.Unlimited, HeadType: "head",
	},

	{Name: KubeRay, Instead: "`tidelog run --kuberay NAMESPACE/NAME`", MaxWorkers: DefaultMaxWorkers},

	{
		Name: "gcp", Connect: Drivers.Python, Python: true, Stops: true,
		MaxWorkers: DefaultMaxWorkers, SSHUser: "ubuntu", HeadType: "ray_head_default", WorkerStart: cloudStart,
		NodeTypes: `
ray_head_default: {resources: {CPU: 2}, node_config: {machineType: n1-standard-2}}
ray_worker_small: {resources: {CPU: 2}, node_config: {machineType: n1-standard-2}}`,
	},
	{
		Name: "azure", Connect: Drivers.Python, Python: true, Stops: true, CachesStopped: true,
		MaxWorkers: DefaultMaxWorkers, SSHUser: "ubuntu", HeadType: defaultHeadType, WorkerStart: cloudStart,
		NodeTypes: `
ray.head.default: {resources: {CPU: 2}, node_config: {azure_arm_parameters: {vmSize: Standard_D2s_v3}}}
ray.worker.default: {resources: {CPU: 2}, node_config: {azure_arm_parameters: {vmSize: Standard_D2s_v3}}}`,
	},
	{Name: "external", Connect: Drivers.Python, Python: true, MaxWorkers: DefaultMaxWorkers},
	rare(Provider{Name: "aliyun", HeadType: defaultHeadType, WorkerStart: cloudStart}),
	rare(Provider{Name: "vsphere", MaxWorkers: 5, SSHUser: "ray", HeadType: defaultHeadType, WorkerStart: hostStart}),
	rare(Provider{Name: "spark", HeadType: defaultHeadType}),
	rare(Provider{Name: "fake_multinode", HeadType: defaultHeadType}),
	rare(Provider{Name: "fake_multinode_docker", HeadType: defaultHeadType}),
}

func rare(p Provider) Provider {
	p.Connect, p.Python, p.Rare, p.MaxWorkers = Drivers.Python, true, true, cmp.Or(p.MaxWorkers, DefaultMaxWorkers)
	return p
}

// Find returns a provider's row. An unknown name may come from a fork of Ray, so it gets the row of a Python provider.
func Find(name string) (_ Provider, known bool) {
	at := slices.IndexFunc(providers, func(p Provider) bool { return p.Name == name })
	if at < 0 {
		return rare(Provider{Name: name}), false
	}
	return providers[at], true
}

// DefaultPolicy has the settings of a cluster that sets none.
func (p Provider) DefaultPolicy() events.Policy {
	policy := events.DefaultPolicy()
	if p.Pods || p.Name == KubeRay {
		// A pod that is deleted loses its place in a queue, so it stays for as long as Ray would let it. Its work
		// waits no longer than on any other provider.
		policy.SlowStart, policy.StartTimeout = new(policy.StartTimeout), time.Hour
	}
	return policy
}

// Names lists the providers that meet a condition.
func Names(wanted func(Provider) bool) (names []string) {
	for _, provider := range providers {
		if wanted(provider) {
			names = append(names, provider.Name)
		}
	}
	return names
}
