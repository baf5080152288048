package kuberay

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/events"
)

const oneCPU = `"template": {"spec": {"containers": [{"resources": {"limits": {"cpu": 1}}}]}}`

// manifest is a RayCluster with the given settings, further spec fields and worker groups.
func manifest(settings, spec string, groups ...string) []byte {
	return fmt.Appendf(nil, `{"apiVersion": "ray.io/v1", "kind": "RayCluster",
		"metadata": {"name": "demo", "namespace": "ml", "annotations": {"tidelog/settings": %q}},
		"spec": {%s "enableInTreeAutoscaling": true, "headGroupSpec": {"rayStartParams": {"num-cpus": "0"}, %s},
		"workerGroupSpecs": [%s]}}`, settings, spec, oneCPU, strings.Join(groups, ","))
}

func simpleGroup(name, fields string) string {
	return fmt.Sprintf(`{"groupName": %q, %s %s}`, name, fields, oneCPU)
}

func TestPolicyFollowsTheRayCluster(t *testing.T) {
	policy, warnings, err := policyOf(manifest(
		"start_timeout_s: 60\nnode_types:\n  slice.v4: {priority: 2, price_per_hour: 0.5}",
		`"suspend": true, "autoscalerOptions": {"idleTimeoutSeconds": 5, "upscalingMode": "Conservative"},`,
		simpleGroup("slice.v4", `"minReplicas": 1, "maxReplicas": 3, "numOfHosts": 4, "idleTimeoutSeconds": 0,`),
		simpleGroup("cpu", `"maxReplicas": 5, "labels": {"zone": "a"},`)))
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	got := fmt.Sprintln(policy.Cluster, policy.Scope, policy.MaxWorkers, policy.IdleTimeout, policy.UpscalingSpeed, policy.Suspended, policy.StartTimeout)
	for _, each := range policy.Types {
		got += fmt.Sprintln(each.Name, each.Resources, each.MinWorkers, each.MaxWorkers, each.Hosts, each.IdleTimeout, each.Priority, each.PricePerHour, len(each.Labels))
	}
	want := `demo ml 17 5s 1 true 1m0s
cpu {CPU: 1} 0 5 0 <nil> 0 0 1
headgroup {} 0 0 0 <nil> 0 0 0
slice.v4 {CPU: 1} 4 12 4 0s 2 0.5 0
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestAGroupsPriorityYieldsToTheSettings(t *testing.T) {
	policy, warnings, err := policyOf(manifest("node_types: {b: {priority: 0}}", "",
		simpleGroup("a", `"priority": 7,`), simpleGroup("b", `"priority": 9,`)))
	if err != nil || len(warnings) > 0 || policy.Type("a").Priority != 7 || policy.Type("b").Priority != 0 {
		t.Errorf("%+v %v %v", policy.Types, warnings, err)
	}
}

func TestFieldsOfANewerOperatorArePassedOver(t *testing.T) {
	newer := manifest("", `"authOptions": {"mode": "token"}, "upgradeStrategy": {"type": "Recreate"}, "unheardOf": [1],
		"autoscalerOptions": {"version": "v3", "command": ["tidelog-entry"], "env": [{"name": "A", "valueFrom": {}}]},`,
		simpleGroup("g", `"unheardOf": {"a": null}, "scaleStrategy": {"unheardOf": 1},`))
	if _, warnings, err := policyOf(newer); err != nil || len(warnings) > 0 {
		t.Error(warnings, err)
	}
}

func TestPolicyDefaultsDoNotOverflow(t *testing.T) {
	policy, _, err := policyOf(manifest("", "", simpleGroup("a", `"numOfHosts": 4,`), simpleGroup("b", "")))
	if err != nil {
		t.Fatal(err)
	}
	if policy.MaxWorkers != events.Unlimited || policy.Type("a").MaxWorkers != events.Unlimited-3 ||
		policy.StartTimeout != time.Hour ||
		policy.IdleTimeout != time.Minute || policy.UpscalingSpeed != 1000*events.One || policy.Updaters || policy.CheckOutdated {
		t.Errorf("%+v", policy)
	}
}

func TestResourcesComeFromTheFirstPlaceThatHasThem(t *testing.T) {
	for _, c := range []struct{ fields, pod, container, want string }{
		{container: `"requests": {"cpu": "1500m", "memory": "1Gi"}`, want: "{CPU: 2, memory: 1073741824}"},
		{container: `"limits": {"cpu": 4, "memory": "1G"}, "requests": {"cpu": 1, "memory": "1M"}`, want: "{CPU: 4, memory: 1000000000}"},
		{container: `"limits": {"cpu": 1, "amd.com/gpu": 0, "nvidia.com/gpu": "2"}`, want: "{CPU: 1, GPU: 2}"},
		{container: `"limits": {"cpu": 1, "nvidia.com/mig-1g.5gb": 1, "aws.amazon.com/neuroncore": 2}`, want: "{CPU: 1, GPU: 1, neuron_cores: 2}"},
		{fields: `"rayStartParams": {"num-cpus": "0", "num-gpus": "0"},`, container: `"limits": {"cpu": 8, "nvidia.com/gpu": 1}`, want: "{}"},
		{fields: `"rayStartParams": {"resources": "\"{\\\"A\\\": 2}\""},`, container: `"limits": {"cpu": 1}`, want: "{A: 2, CPU: 1}"},
		{fields: `"rayStartParams": {"resources": "'{\"A\": 0.5}'"},`, container: `"limits": {"cpu": 1}`, want: "{A: 0.5, CPU: 1}"},
		{fields: `"resources": {"cpu": "3", "GPU": "1", "A": "500m"},`, container: `"limits": {"cpu": 8}`, want: "{A: 0.5, CPU: 3, GPU: 1}"},
		{
			pod:       `"nodeSelector": {"cloud.google.com/gke-tpu-accelerator": "tpu-v4-podslice", "cloud.google.com/gke-tpu-topology": "2x2x2"},`,
			container: `"limits": {"cpu": 1, "google.com/tpu": 4}`, want: "{CPU: 1, TPU: 4, TPU-v4-16-head: 1}",
		},
		{
			pod:       `"nodeSelector": {"cloud.google.com/gke-tpu-accelerator": "tpu-v5-lite-podslice", "cloud.google.com/gke-tpu-topology": "4x4"},`,
			container: `"limits": {"cpu": 1, "google.com/tpu": 4}`, want: "{CPU: 1, TPU: 4, TPU-v5litepod-16-head: 1}",
		},
		{
			pod:       `"nodeSelector": {"cloud.google.com/gke-tpu-accelerator": "tpu7x", "cloud.google.com/gke-tpu-topology": "2x2x2"},`,
			container: `"limits": {"cpu": 1, "google.com/tpu": 4}`, want: "{CPU: 1, TPU: 4, TPU-v7x-16-head: 1}",
		},
		{pod: `"resources": {"limits": {"cpu": 4, "memory": "2G"}},`, container: `"limits": {"memory": "1G"}`, want: "{CPU: 4, memory: 1000000000}"},
	} {
		policy, warnings, err := policyOf(manifest("", "", fmt.Sprintf(
			`{"groupName": "g", %s "template": {"spec": {%s "containers": [{"resources": {%s}}]}}}`, c.fields, c.pod, c.container)))
		if err != nil || len(warnings) > 0 {
			t.Errorf("%+v: %v %v", c, err, warnings)
		} else if got := policy.Type("g").Resources.String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	g := simpleGroup("g", `"minReplicas": 1, "maxReplicas": 2,`)
	for want, input := range map[string][]byte{
		"this is no RayCluster":                                []byte(`{"kind": "Pod"}`),
		"metadata.name is missing":                             []byte(`{"kind": "RayCluster"}`),
		"maxReplicas must be a whole number":                   manifest("", "", simpleGroup("g", `"maxReplicas": "many",`)),
		`[0] ("g"): minReplicas 3 is above maxReplicas 2`:      manifest("", "", simpleGroup("g", `"minReplicas": 3, "maxReplicas": 2,`)),
		`[1] ("g"): another group has this groupName`:          manifest("", "", g, g),
		"numOfHosts is 0":                                      manifest("", "", simpleGroup("g", `"numOfHosts": 0,`)),
		"containers is empty":                                  manifest("", "", `{"groupName": "g"}`),
		"the number of CPUs is unknown":                        manifest("", "", `{"groupName": "g", "template": {"spec": {"containers": [{}]}}}`),
		`"1e-999999999" is no quantity`:                        manifest("", "", simpleGroup("g", `"resources": {"A": "1e-999999999"},`)),
		"is not quoted JSON":                                   manifest("", "", simpleGroup("g", `"rayStartParams": {"resources": "A=1"},`)),
		`line 1: job_metadata_keys must be a list`:             manifest("job_metadata_keys: team", "", g),
		`line 1: job_metadata_keys names "a" twice`:            manifest("job_metadata_keys: [a, a]", "", g),
		`tidelog/settings, line 2: unknown setting "idle"`:     manifest("max_workers: 2\nidle: 1", "", g),
		`"backoff_max_s" takes a single value`:                 manifest("backoff_min_s: &a 1\nbackoff_max_s: *a", "", g),
		"would have 1 to 9 workers, but the operator keeps 1 ": manifest("node_types: {g: {max_workers: 9}}", "", g),
		"max_workers 0 is below the 1 workers":                 manifest("max_workers: 0", "", g),
	} {
		if _, _, err := policyOf(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLikelyMistakesAreWarnedOf(t *testing.T) {
	for want, input := range map[string][]byte{
		`upscalingMode: "Fast"`:                  manifest("", `"autoscalerOptions": {"upscalingMode": "Fast"},`, simpleGroup("g", "")),
		"noDriverTimeoutSeconds is ignored":      manifest("", `"autoscalerOptions": {"noDriverTimeoutSeconds": 60},`, simpleGroup("g", "")),
		"spec.idleTerminationOptions is ignored": manifest("", `"idleTerminationOptions": {"timeoutSeconds": 60},`, simpleGroup("g", "")),
		"ray.io/ippr is ignored":                 bytes.Replace(manifest("{}", "", simpleGroup("g", "")), []byte(settingsAnnotation), []byte("ray.io/ippr"), 1),
		"nothing to scale":                       manifest("", ""),
		`there is no node type "gone"`:           manifest("node_types: {gone: {priority: 1}}", "", simpleGroup("g", "")),
		"is suspended":                           manifest("", "", simpleGroup("g", `"suspend": true, "minReplicas": 1,`)),
		"rayStartParams.labels is not":           manifest("", "", simpleGroup("g", `"rayStartParams": {"labels": "a=b"},`)),
		"beside the group's resources":           manifest("", "", simpleGroup("g", `"resources": {"A": "1"}, "rayStartParams": {"num-cpus": "1"},`)),
		"no known gke-tpu-accelerator ":          manifest("", "", simpleGroup("g", `"resources": {"TPU": "4"},`)),
	} {
		if _, warnings, err := policyOf(input); err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("got %q and %v, want %q", warnings, err, want)
		}
	}
}

func FuzzPolicy(f *testing.F) {
	f.Add(manifest("node_types: {g: {priority: 1}}", "", simpleGroup("g", `"numOfHosts": 2, "resources": {"TPU": "4"},`)))
	f.Fuzz(func(t *testing.T, input []byte) {
		policy, _, _ := policyOf(input)
		for _, each := range policy.Types {
			if each.MinWorkers < 0 || each.MinWorkers > each.MaxWorkers || each.MaxWorkers > events.Unlimited {
				t.Errorf("%+v", each)
			}
		}
	})
}

func policyOf(manifest []byte) (events.Policy, []string, error) {
	config, err := Parse(manifest)
	var warnings []string
	for _, each := range config.Warnings {
		warnings = append(warnings, each.Message)
	}
	return config.Policy, warnings, err
}

func TestJobMetadataKeys(t *testing.T) {
	for setting, want := range map[string]string{
		"": "team user owner project", "job_metadata_keys: []": "", "job_metadata_keys:\n- squad": "squad",
	} {
		config, err := Parse(manifest(setting, ""))
		if got := strings.Join(config.Policy.JobMetadataKeys, " "); err != nil || got != want {
			t.Errorf("%q gives the keys %q (%v)", setting, got, err)
		}
	}
}
