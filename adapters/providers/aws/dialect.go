package aws

import "github.com/tidelog/tidelog/adapters/clusteryaml"

// Dialect is how the files of clusters on EC2 are read.
var Dialect = clusteryaml.Dialect{
	Name: "aws", EC2: true, SSHUser: "ubuntu",
	MaxWorkers: clusteryaml.DefaultMaxWorkers, HeadType: clusteryaml.DefaultHeadType,
	WorkerStart: clusteryaml.CloudStart,
	NodeTypes: `
ray.head.default:
  node_config: {InstanceType: m5.large, BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 256}}]}
ray.worker.default:
  node_config: {InstanceType: m5.large, InstanceMarketOptions: {MarketType: spot}}`,
}
