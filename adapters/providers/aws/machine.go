package aws

import (
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
)

// A machine is all that this package reads of an instance. It is a fifth of what EC2 sends.
type machine struct {
	id, ip      string
	state       types.InstanceStateName
	launched    time.Time
	lifecycle   types.InstanceLifecycleType
	rootDevice  types.DeviceType
	spotRequest string
	// reasonCode and reasonMessage say why it has stopped or ended, and transition may say when.
	reasonCode, reasonMessage, transition string
	// tags are under Ray's names. Machines may share the map, so it is never changed.
	tags map[string]string
}

func machinesOf(instances []types.Instance) []*machine {
	machines := make([]*machine, len(instances))
	for i, from := range instances {
		m := &machine{
			id: sdk.ToString(from.InstanceId), ip: sdk.ToString(from.PrivateIpAddress),
			launched: sdk.ToTime(from.LaunchTime), lifecycle: from.InstanceLifecycle, rootDevice: from.RootDeviceType,
			spotRequest: sdk.ToString(from.SpotInstanceRequestId), transition: sdk.ToString(from.StateTransitionReason),
			tags: tagsOf(from.Tags),
		}
		if from.State != nil {
			m.state = from.State.Name
		}
		if from.StateReason != nil {
			m.reasonCode, m.reasonMessage = sdk.ToString(from.StateReason.Code), sdk.ToString(from.StateReason.Message)
		}
		machines[i] = m
	}
	return machines
}

func tagsOf(list []types.Tag) map[string]string {
	tags := make(map[string]string, len(list))
	for _, each := range list {
		tags[rayTagName(sdk.ToString(each.Key))] = sdk.ToString(each.Value)
	}
	return tags
}

func rayTagName(key string) string {
	if key == nameTag {
		return raytags.Name
	}
	return key
}

func ended(instance *machine) bool {
	state := instance.state
	return terminated(instance) || state == types.InstanceStateNameStopping || state == types.InstanceStateNameStopped
}

func terminated(instance *machine) bool {
	return instance.state == types.InstanceStateNameShuttingDown || instance.state == types.InstanceStateNameTerminated
}

func idsOf(instances []*machine) []string {
	ids := make([]string, len(instances))
	for i, each := range instances {
		ids[i] = each.id
	}
	return ids
}
