package clusteryaml

import "github.com/tidelog/tidelog/events"

// providerDefaults are what a provider's file gets for the top-level keys that it leaves out.
type providerDefaults struct {
	maxWorkers int
	sshUser    string
	headType   string
	// nodeTypes is the YAML of available_node_types.
	nodeTypes   string
	workerStart []string
	// standalone providers have no use for a head type.
	standalone bool
}

const (
	defaultMaxWorkers = 2
	defaultHeadType   = "ray.head.default"
	stopRay           = "ray stop"
	joinHead          = "ray start --address=$RAY_HEAD_IP:6379"
)

var cloudStart = []string{stopRay, "ulimit -n 65536; " + joinHead + " --object-manager-port=8076"}

// defaultsOf has an entry for every provider type that Ray or tidelog knows.
var defaultsOf = map[string]providerDefaults{
	ProviderAWS: {
		maxWorkers: defaultMaxWorkers, sshUser: "ubuntu", headType: defaultHeadType, workerStart: cloudStart,
		nodeTypes: `
ray.head.default: {node_config: {InstanceType: m5.large, BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 256}}]}}
ray.worker.default: {node_config: {InstanceType: m5.large, InstanceMarketOptions: {MarketType: spot}}}`,
	},
	"gcp": {
		maxWorkers: defaultMaxWorkers, sshUser: "ubuntu", headType: "ray_head_default", workerStart: cloudStart,
		nodeTypes: `
ray_head_default: {resources: {CPU: 2}, node_config: {machineType: n1-standard-2}}
ray_worker_small: {resources: {CPU: 2}, node_config: {machineType: n1-standard-2}}`,
	},
	"azure": {
		maxWorkers: defaultMaxWorkers, sshUser: "ubuntu", headType: defaultHeadType, workerStart: cloudStart,
		nodeTypes: `
ray.head.default: {resources: {CPU: 2}, node_config: {azure_arm_parameters: {vmSize: Standard_D2s_v3}}}
ray.worker.default: {resources: {CPU: 2}, node_config: {azure_arm_parameters: {vmSize: Standard_D2s_v3}}}`,
	},
	"aliyun":  {maxWorkers: defaultMaxWorkers, headType: defaultHeadType, workerStart: cloudStart},
	"vsphere": {maxWorkers: 5, sshUser: "ray", headType: defaultHeadType, workerStart: []string{stopRay, joinHead}},

	ProviderLocal:      {maxWorkers: events.Unlimited, headType: LocalType, workerStart: []string{stopRay, joinHead}},
	ProviderKubernetes: {maxWorkers: defaultMaxWorkers, headType: "head_node", workerStart: cloudStart},
	ProviderProcess:    {maxWorkers: events.Unlimited, headType: "head", standalone: true, nodeTypes: "worker: {resources: {CPU: 1}}"},
	ProviderReadOnly:   {maxWorkers: events.Unlimited, headType: "head", standalone: true},

	"kuberay":               {maxWorkers: defaultMaxWorkers},
	"spark":                 {maxWorkers: defaultMaxWorkers, headType: defaultHeadType},
	"fake_multinode":        {maxWorkers: defaultMaxWorkers, headType: defaultHeadType},
	"fake_multinode_docker": {maxWorkers: defaultMaxWorkers, headType: defaultHeadType},
	"external":              {maxWorkers: defaultMaxWorkers},
}
