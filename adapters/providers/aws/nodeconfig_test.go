package aws_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/events"
)

func TestNodeConfigReachesEC2(t *testing.T) {
	for _, each := range []struct {
		nodeConfig string
		// want is by parameter; "" means that it must be absent.
		want map[string]string
	}{
		{`{SubnetIds: [subnet-a, subnet-b], SecurityGroupIds: [sg-1], MinCount: 9, MaxCount: 9, KeyName: null}`,
			map[string]string{"SubnetId": "subnet-b", "SecurityGroupId.1": "sg-1", "MinCount": "1", "MaxCount": "2", "KeyName": ""}},
		{`{SubnetIds: [subnet-b], SecurityGroupIds: [sg-1], NetworkInterfaces: [{DeviceIndex: 0, SubnetId: subnet-n, Groups: [sg-1]}]}`,
			map[string]string{"SubnetId": "", "SecurityGroupId.1": "", "NetworkInterface.1.SubnetId": "subnet-n", "NetworkInterface.1.DeviceIndex": "0"}},
		{`{UserData: "echo é"}`, map[string]string{"UserData": "ZWNobyDDqQ=="}},
		{`{LaunchTemplate: {LaunchTemplateName: base, Version: 3}}`,
			map[string]string{"LaunchTemplate.LaunchTemplateName": "base", "LaunchTemplate.Version": "3", "InstanceType": ""}},
		{`{InstanceMarketOptions: {MarketType: spot, SpotOptions: {MaxPrice: 0.25, ValidUntil: "2031-02-03 04:05:06"}}}`,
			map[string]string{"InstanceMarketOptions.SpotOptions.MaxPrice": "0.25", "InstanceMarketOptions.SpotOptions.ValidUntil": "2031-02-03T04:05:06Z"}},
		{`{BlockDeviceMappings: [{Ebs: {VolumeSize: 100.0, Iops: "3000", Encrypted: "True"}}], EbsOptimized: no}`,
			map[string]string{"BlockDeviceMapping.1.Ebs.VolumeSize": "100", "BlockDeviceMapping.1.Ebs.Iops": "3000", "BlockDeviceMapping.1.Ebs.Encrypted": "true", "EbsOptimized": "false"}},
		{`{TagSpecifications: [{ResourceType: volume, Tags: [{Key: centre, Value: 4711}]}]}`,
			map[string]string{"TagSpecification.1.ResourceType": "instance", "TagSpecification.2.ResourceType": "volume", "TagSpecification.2.Tag.1.Value": "4711"}},
	} {
		a := newAccount(t, &ec2test.Fake{})
		a.configure("", each.nodeConfig)
		launch := request(2)
		launch.Subnet = "subnet-b"
		a.launch(launch)
		each.want["ClientToken"] = launch.ID.String()
		for name, want := range each.want {
			if got := a.Calls("RunInstances")[0].Form.Get(name); got != want {
				t.Errorf("%s: %s is %q, want %q", each.nodeConfig, name, got, want)
			}
		}
	}
}

func TestBadNodeConfigNamesTheKeyAndNotTheValue(t *testing.T) {
	for nodeConfig, want := range map[string]string{
		`{InstanceTyp: hunter2}`:                                        `node_config has the key "InstanceTyp"`,
		`{noSmithyDocumentSerde: {}}`:                                   `node_config has the key "noSmithyDocumentSerde"`,
		`{BlockDeviceMappings: [{}, {Ebs: {VolumeSize: hunter2}}]}`:     "node_config.BlockDeviceMappings[1].Ebs.VolumeSize must be a whole number",
		`{Ipv6AddressCount: 1.5}`:                                       "must be a whole number",
		`{Ipv6AddressCount: 4294967297}`:                                "must be a whole number",
		`{SecurityGroupIds: hunter2}`:                                   "node_config.SecurityGroupIds must be a list",
		`{IamInstanceProfile: hunter2}`:                                 "node_config.IamInstanceProfile must be a mapping",
		`{UserData: [hunter2]}`:                                         "node_config.UserData must be a single value",
		`{EbsOptimized: hunter2}`:                                       "must be true or false",
		`{InstanceMarketOptions: {SpotOptions: {ValidUntil: hunter2}}}`: "must be a time",
		`{Monitoring: {}}`:                                              "Monitoring.Enabled",
	} {
		a := newAccount(t, &ec2test.Fake{})
		a.configure("", nodeConfig)
		got := a.failToLaunch(request(1), events.ProblemConfig)
		if !strings.Contains(got.Message, want) || strings.Contains(fmt.Sprintf("%#v", got), "hunter2") || got.Fix == "" {
			t.Errorf("%s gave %#v, want %q", nodeConfig, got, want)
		}
	}
}

func TestUsersMayNameWorkersButNotDisownThem(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	a.configure("", `{TagSpecifications: [{ResourceType: instance, Tags: [{Key: Name, Value: mine}, {Key: team, Value: ml}, {Key: ray-cluster-name, Value: other}]}]}`)
	launch := request(1)
	made := a.instance(a.launch(launch)[0])
	want := map[string]string{
		"Name": "mine", "team": "ml", "ray-cluster-name": a.cluster, "ray-node-type": "worker", "ray-user-node-type": "worker",
		"ray-node-status": "uninitialized", "ray-launch-config": a.config.Load().Type("worker").LaunchHash.SHA256, "tidelog-launch-id": launch.ID.String(),
	}
	for key, value := range want {
		if made.Tag(key) != value || len(made.Tags) != len(want) {
			t.Fatalf("the tags are %v, want %v", made.Tags, want)
		}
	}
}

func TestAWorkerGetsTheLaunchHashOfTheHeadsRay(t *testing.T) {
	a := newAccount(t, &ec2test.Fake{})
	launch := request(1)
	launch.RayVersion = "2.52.1"
	if got := a.instance(a.launch(launch)[0]).Tag("ray-launch-config"); got != a.config.Load().Type("worker").LaunchHash.SHA1 {
		t.Errorf("the tag is %s", got)
	}
}
