package providers

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAPreviewKeepsTheHostsThatASliceWasFoundToHave(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	read := func(accelerator string) Configs {
		path := filepath.Join(t.TempDir(), "cluster.yaml")
		check(t, os.WriteFile(path, []byte(`cluster_name: c
provider: {type: gcp, region: us-central2, availability_zone: us-central2-b, project_id: p}
head_node_type: head
available_node_types:
  head: {node_config: {machineType: n2-standard-2}}
  tpu: {node_config: {acceleratorType: `+accelerator+`}}
`), 0o600))
		configs, err := ReadOffline(path)
		check(t, err)
		return configs
	}
	inForce := read("v6e-8")[0].Policy
	inForce.Type("tpu").Hosts = 2
	for accelerator, want := range map[string]int{"v6e-8": 2, "v6e-16": 4} {
		policy, _, err := read(accelerator).PolicyAfter(inForce, "")
		check(t, err)
		if got := policy.Type("tpu").Hosts; got != want {
			t.Errorf("%s has %d hosts, want %d", accelerator, got, want)
		}
	}
}
