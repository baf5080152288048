//go:build system

package aws_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
)

func TestAgainstMoto(t *testing.T) {
	_, moto := ec2test.StartMoto(t, "127.0.0.1")
	t.Run("resources", func(t *testing.T) { checkResources(t, newAccount(t, moto)) })
	t.Run("subnet and template", func(t *testing.T) { checkSubnetAndTemplate(t, newAccount(t, moto)) })
	t.Run("end time", func(t *testing.T) { checkEndTime(t, newAccount(t, moto)) })
	checkBehaviour(t, func() http.Handler {
		// Listings slow down as moto fills up.
		moto.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/moto-api/reset", strings.NewReader("")))
		return moto
	})
}

// checkResources expects the figures that `ray up` arrives at.
func checkResources(t *testing.T, a *account) {
	a.Do("CreateLaunchTemplate", url.Values{"LaunchTemplateName": {"gpu"}, "LaunchTemplateData.InstanceType": {"g5.xlarge"}}, nil)
	a.configureTypes("", `
  metal: {resources: {}, node_config: {InstanceType: m7g.metal}},
  neuron: {resources: {}, node_config: {InstanceType: inf2.xlarge}},
  template: {resources: {CPU: 1}, node_config: {LaunchTemplate: {LaunchTemplateName: gpu, Version: 1}}}`)
	policy, err := a.provider.Complete(t.Context(), a.config.Load())
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"head":     "{CPU: 2}",
		"metal":    "{CPU: 64, memory: 192414534860}",
		"neuron":   "{CPU: 4, accelerator_type:aws-neuron-core: 1, memory: 12025908428, neuron_cores: 2}",
		"template": "{CPU: 1, GPU: 1, accelerator_type:A10G: 1, memory: 12025908428}",
	} {
		if got := policy.Type(name).Resources.String(); got != want {
			t.Errorf("%s has %s, want %s", name, got, want)
		}
	}
}

func (a *account) subnets() []string {
	var reply struct {
		IDs []string `xml:"subnetSet>item>subnetId"`
	}
	a.Do("DescribeSubnets", url.Values{}, &reply)
	return reply.IDs
}

func checkSubnetAndTemplate(t *testing.T, a *account) {
	subnets := a.subnets()
	a.Do("CreateLaunchTemplate", url.Values{"LaunchTemplateName": {"base"}, "LaunchTemplateData.ImageId": {image}}, nil)
	a.configure("", "{LaunchTemplate: {LaunchTemplateName: base, Version: 1}, SubnetIds: ["+strings.Join(subnets, ", ")+"]}")
	for _, subnet := range subnets[:2] {
		launch := request(1)
		launch.Subnet = subnet
		if got := a.instance(a.launch(launch)[0]); got.Subnet != subnet {
			t.Errorf("the instance is in %s, want %s", got.Subnet, subnet)
		}
	}
}

func checkEndTime(t *testing.T, a *account) {
	ids := a.launch(request(2))
	a.terminate(ids[0])
	a.Do("TerminateInstances", url.Values{"InstanceId.1": {ids[1]}}, nil)
	for _, id := range ids {
		if got := a.list()[id]; got.EndedMS < got.StartedMS || got.EndedMS > time.Now().UnixMilli() {
			t.Errorf("it is listed as %+v", got)
		}
	}
}
