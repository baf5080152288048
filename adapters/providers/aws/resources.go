package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

// taskMemoryShare is what Ray leaves of a machine's memory beside its object store.
const taskMemoryShare = 0.7

const neuronCores, acceleratorType = "neuron_cores", "accelerator_type:"

// Complete returns the config's policy with each type's resources filled in from its instance type,
// as `ray up` does. Those that the file spells out win. The policy is usable even with an error,
// which names the types that were left as they are.
func (p *Provider) Complete(ctx context.Context, config *clusteryaml.Config) (events.Policy, error) {
	policy := config.Policy
	policy.Types = slices.Clone(policy.Types)
	failures := make([]error, len(policy.Types))
	var names []types.InstanceType
	for i := range policy.Types {
		nodeType := &policy.Types[i]
		var name types.InstanceType
		name, failures[i] = p.instanceTypeOf(ctx, config.Type(nodeType.Name))
		if failures[i] == nil {
			nodeType.InstanceType, names = string(name), append(names, name)
		}
	}
	missing := p.learn(ctx, names)
	for i := range policy.Types {
		nodeType := &policy.Types[i]
		name := types.InstanceType(nodeType.InstanceType)
		if info, known := p.instanceTypes.Load(name); known {
			resources := resourcesOf(info.(types.InstanceTypeInfo), nodeType.Name == policy.HeadType)
			maps.Copy(resources, config.Type(nodeType.Name).Resources)
			nodeType.Resources = events.ResourcesOf(resources)
		} else {
			undescribed := error(nodeConfigProblem("EC2 does not describe its InstanceType"))
			cause := cmp.Or(failures[i], missing[name], undescribed)
			failures[i] = fmt.Errorf("node type %q: resources not filled in: %w", nodeType.Name, cause)
		}
	}
	return policy, errors.Join(failures...)
}

func (p *Provider) instanceTypeOf(ctx context.Context, recipe *clusteryaml.NodeRecipe) (types.InstanceType, error) {
	input, err := parseNodeConfig(recipe.NodeConfig)
	if err != nil {
		return "", err
	}
	if input.InstanceType != "" {
		return input.InstanceType, nil
	}
	template, err := templateOf(input, func(query *templateQuery) (*templateAnswer, error) {
		return call(ctx, p.ec2, p.ec2.lookups, p.ec2.api.DescribeLaunchTemplateVersions, query)
	})
	if err == nil && template.InstanceType == "" {
		err = errNoInstanceType()
	}
	return template.InstanceType, err
}

// learn caches what EC2 says of instance types, and returns the errors by name.
func (p *Provider) learn(ctx context.Context, names []types.InstanceType) map[types.InstanceType]error {
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name types.InstanceType) bool {
		_, known := p.instanceTypes.Load(name)
		return known
	})
	failures := map[types.InstanceType]error{}
	for chunk := range slices.Chunk(names, idsPerCall) {
		err := p.describeTypes(ctx, chunk)
		for _, name := range chunk {
			// One misspelt name fails the call for all.
			failures[name] = err
			if err != nil && len(chunk) > 1 && problemOf(err).Class == events.ProblemConfig {
				failures[name] = p.describeTypes(ctx, []types.InstanceType{name})
			}
		}
	}
	return failures
}

func (p *Provider) describeTypes(ctx context.Context, names []types.InstanceType) error {
	for token := (*string)(nil); ; {
		input := &ec2.DescribeInstanceTypesInput{InstanceTypes: names, NextToken: token}
		page, err := call(ctx, p.ec2, p.ec2.lookups, p.ec2.api.DescribeInstanceTypes, input)
		if err != nil {
			return err
		}
		for _, info := range page.InstanceTypes {
			p.instanceTypes.Store(info.InstanceType, info)
		}
		token = page.NextToken
		if sdk.ToString(token) == "" {
			return nil
		}
	}
}

// Detects reports whether Complete can fill in a resource of that name for a worker's type, or for the head's.
func Detects(resource string, head bool) bool {
	return slices.Contains([]string{events.CPU, events.GPU, neuronCores}, resource) ||
		strings.HasPrefix(resource, acceleratorType) || (resource == events.Memory && !head)
}

func resourcesOf(info types.InstanceTypeInfo, head bool) map[string]float64 {
	resources := map[string]float64{}
	if info.VCpuInfo != nil {
		resources[events.CPU] = float64(sdk.ToInt32(info.VCpuInfo.DefaultVCpus))
	}
	if info.MemoryInfo != nil && !head {
		bytes := float64(sdk.ToInt64(info.MemoryInfo.SizeInMiB) << 20)
		resources[events.Memory] = math.Trunc(bytes * taskMemoryShare)
	}
	accelerator := func(resource, model string, count int32) {
		if count > 0 {
			resources[resource], resources[acceleratorType+model] = float64(count), 1
		}
	}
	if info.GpuInfo != nil && len(info.GpuInfo.Gpus) > 0 {
		gpu := info.GpuInfo.Gpus[0]
		// A slice of a GPU has a Count of 0, and is one device to the machine.
		count := cmp.Or(sdk.ToInt32(gpu.Count), sdk.ToInt32(gpu.LogicalGpuCount))
		accelerator(events.GPU, sdk.ToString(gpu.Name), count)
	}
	if info.NeuronInfo != nil && len(info.NeuronInfo.NeuronDevices) > 0 {
		if device := info.NeuronInfo.NeuronDevices[0]; device.CoreInfo != nil {
			accelerator(neuronCores, "aws-neuron-core", sdk.ToInt32(device.Count)*sdk.ToInt32(device.CoreInfo.Count))
		}
	}
	return resources
}
