// Package providers is the one table of the providers that tidelog knows. It reads a cluster's config in its
// provider's dialect, follows edits to it, and connects the ports to its machines.
package providers

import (
	"context"
	"slices"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/providers/aws"
	"github.com/tidelog/tidelog/adapters/providers/kuberay"
	"github.com/tidelog/tidelog/adapters/providers/onprem"
	"github.com/tidelog/tidelog/adapters/providers/pods"
	"github.com/tidelog/tidelog/adapters/providers/process"
	"github.com/tidelog/tidelog/events"
)

// A connector makes the ports of a cluster that a file describes. Its ctx ends with the loop.
type connector func(ctx context.Context, site Site, config func() *clusteryaml.Config) (Ports, error)

// A row is one value of provider.type. Without a connector its files can be checked and planned, but not run.
type row struct {
	dialect clusteryaml.Dialect
	connect connector
}

const readOnly = "readonly"

var table = []row{
	{aws.Dialect, connectAWS},
	{onprem.Dialect, connectOnPremises},
	{pods.Dialect, connectPods},
	{process.Dialect, connectProcess},
	{clusteryaml.Dialect{
		Name: readOnly, ReadOnly: true, Standalone: true, MaxWorkers: events.Unlimited, HeadType: "head",
	}, connectNothing},

	{dialect: clusteryaml.Dialect{
		Name: kuberay.ProviderName, MaxWorkers: clusteryaml.DefaultMaxWorkers,
		Instead: "`tidelog run --kuberay NAMESPACE/NAME`",
	}},
	{dialect: cloud("gcp", "ray_head_default", `
ray_head_default: {resources: {CPU: 2}, node_config: {machineType: n1-standard-2}}
ray_worker_small: {resources: {CPU: 2}, node_config: {machineType: n1-standard-2}}`)},
	{dialect: cloud("azure", clusteryaml.DefaultHeadType, `
ray.head.default: {resources: {CPU: 2}, node_config: {azure_arm_parameters: {vmSize: Standard_D2s_v3}}}
ray.worker.default: {resources: {CPU: 2}, node_config: {azure_arm_parameters: {vmSize: Standard_D2s_v3}}}`)},
	{dialect: clusteryaml.Dialect{
		Name: "aliyun", MaxWorkers: clusteryaml.DefaultMaxWorkers,
		HeadType: clusteryaml.DefaultHeadType, WorkerStart: clusteryaml.CloudStart,
	}},
	{dialect: clusteryaml.Dialect{
		Name: "vsphere", MaxWorkers: 5, SSHUser: "ray",
		HeadType: clusteryaml.DefaultHeadType, WorkerStart: clusteryaml.HostStart,
	}},
	{dialect: plain("spark", clusteryaml.DefaultHeadType)},
	{dialect: plain("fake_multinode", clusteryaml.DefaultHeadType)},
	{dialect: plain("fake_multinode_docker", clusteryaml.DefaultHeadType)},
	{dialect: plain("external", "")},
}

func plain(name, headType string) clusteryaml.Dialect {
	return clusteryaml.Dialect{Name: name, MaxWorkers: clusteryaml.DefaultMaxWorkers, HeadType: headType}
}

func cloud(name, headType, nodeTypes string) clusteryaml.Dialect {
	dialect := plain(name, headType)
	dialect.SSHUser, dialect.WorkerStart, dialect.NodeTypes = "ubuntu", clusteryaml.CloudStart, nodeTypes
	return dialect
}

// Dialects returns the table as the reader of cluster files takes it.
func Dialects() []clusteryaml.Dialect {
	dialects := make([]clusteryaml.Dialect, len(table))
	for i, each := range table {
		dialects[i] = each.dialect
		dialects[i].Undriven = each.connect == nil
	}
	return dialects
}

// connectorOf is for a config that is drivable, and so has one.
func connectorOf(config *clusteryaml.Config) connector {
	return table[slices.IndexFunc(table, func(r row) bool { return r.dialect.Name == config.Dialect.Name })].connect
}
