package clusteryaml

import (
	"fmt"
	"strings"
	"testing"
)

func onGoogle(resources, nodeConfig string) string {
	return fmt.Sprintf(`cluster_name: c
provider: {type: gcp, region: us-central2, availability_zone: us-central2-b, project_id: p}
head_node_type: head
available_node_types:
  head: {resources: {CPU: 2}, node_config: {machineType: n2-standard-2}}
  worker:
    min_workers: 1
    resources: {%s}
    node_config: {%s}
`, resources, nodeConfig)
}

func TestATPUsHostsFollowFromItsAccelerator(t *testing.T) {
	for nodeConfig, want := range map[string]string{
		"acceleratorType: v2-8":                                "v2-8 0 {TPU: 4, TPU-v2-8-head: 1}",
		"acceleratorType: v3-32":                               "v3-32 4 {TPU: 4, TPU-v3-32-head: 1}",
		"acceleratorType: v4-8":                                "v4-8 0 {TPU: 4, TPU-v4-8-head: 1}",
		"acceleratorType: v4-16":                               "v4-16 2 {TPU: 4, TPU-v4-16-head: 1}",
		"acceleratorType: v5p-128":                             "v5p-128 16 {TPU: 4, TPU-v5p-128-head: 1}",
		"acceleratorType: tpu7x-16":                            "v7x-16 2 {TPU: 4, TPU-v7x-16-head: 1}",
		"acceleratorType: v5litepod-1":                         "v5litepod-1 0 {TPU: 1, TPU-v5litepod-1-head: 1}",
		"acceleratorType: v6e-8":                               "v6e-8 0 {TPU: 8, TPU-v6e-8-head: 1}",
		"acceleratorType: v6e-16":                              "v6e-16 4 {TPU: 4, TPU-v6e-16-head: 1}",
		"acceleratorConfig: {type: V4, topology: 2x2x2}":       "v4-16 2 {TPU: 4, TPU-v4-16-head: 1}",
		"acceleratorConfig: {type: V5LITE_POD, topology: 4x4}": "v5litepod-16 4 {TPU: 4, TPU-v5litepod-16-head: 1}",
	} {
		config := parseWith(t, onGoogle("", nodeConfig), strict())
		got := config.Policy.Type("worker")
		expect(t, nodeConfig, fmt.Sprint(got.InstanceType, " ", got.Hosts, " ", got.Resources), want)
		expect(t, nodeConfig, fmt.Sprint(got.Slice, got.MinWorkers, got.MaxWorkers), "true 1 2")
	}
}

func TestWhatIsWrittenOfATPUWins(t *testing.T) {
	config := parse(t, onGoogle("TPU: 1", "acceleratorType: v4-16"))
	expect(t, "the policy", config.Policy.Type("worker").Resources.String(), "{TPU: 1, TPU-v4-16-head: 1}")
	bootstrapped := parse(t, onGoogle("TPU: 1, TPU-v4-16-head: 1", "acceleratorType: v4-16"))
	expect(t, "the recipe after `ray up`", bootstrapped.Policy.RecipeHash, config.Policy.RecipeHash)

	vm := parse(t, onGoogle("CPU: 2", "machineType: n2-standard-2, acceleratorType: v4-16"))
	expect(t, "a VM", vm.Policy.Type("worker").Slice, false)
}

func TestMistakesInAFileForGCP(t *testing.T) {
	sound := onGoogle("", "acceleratorType: v4-8")
	for text, want := range map[string]string{
		onGoogle("", "acceleratorType: v9-16"):                                 `:9: node type "worker": node_config.acceleratorType "v9-16" is no TPU`,
		onGoogle("", "acceleratorType: v4-0"):                                  "planned as one host",
		onGoogle("", "acceleratorConfig: {type: V4}"):                          "a topology such as 2x2x2",
		onGoogle("", "acceleratorType: v4-8, acceleratorConfig: {type: V4}"):   "keep one of the two",
		onGoogle("", "runtimeVersion: base"):                                   `:9: node type "worker": node_config.machineType is missing`,
		strings.Replace(sound, "name: c", "name: My_Cluster", 1):               `write "my-cluster"`,
		strings.Replace(sound, "name: c", "name: "+strings.Repeat("c", 36), 1): `write "` + strings.Repeat("c", 35) + `"`,
		strings.Replace(sound, "  worker:", "  ray.worker.TPU:", 1):            `name it "ray-worker-tpu"`,
	} {
		if got := fmt.Sprint(parse(t, text).Warnings); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestASubclassOfRaysProviderHasSlicesToo(t *testing.T) {
	text := strings.Replace(onGoogle("", "acceleratorType: v4-16, runtimeVersion: r"), "gcp", "external, module: a.B", 1)
	expect(t, "the hosts", parse(t, text).Policy.Type("worker").Hosts, 2)
}
