package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const (
	named    = "cluster_name: demo\nsetup_commands: []\n"
	ec2Types = named + `head_node_type: head
available_node_types:
  head: {resources: {}, node_config: {InstanceType: m5.large}}
  gpu: {resources: {}, node_config: {InstanceType: g5.xlarge}, max_workers: 2}
  ray.worker.default: {resources: {}, node_config: {InstanceType: m5.large}}
`
	rayCluster = `apiVersion: ray.io/v1
kind: RayCluster
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template: {spec: {containers: [{name: ray, image: ray, resources: {limits: {cpu: 1}}}]}}
  workerGroupSpecs:
    - groupName: spot
      maxReplicas: 2
`
)

// wholeFiles has, for each YAML block of a page, a file with the block in place of HERE.
var wholeFiles = map[string][]string{
	"docs/clouds.md":        {named + "HERE"},
	"docs/configuration.md": {"HERE\n" + ec2Types},
	"docs/cost.md":          {ec2Types + "provider:\n  type: aws\n  region: us-west-2\n  tidelog:\n    HERE"},
	"docs/ec2.md":           {named + "HERE"},
	"docs/kubernetes.md": {
		rayCluster + "      template: {spec: {containers: [{name: ray, resources: {limits: {cpu: 1}}}]}}\nHERE\n  name: demo",
		"metadata: {name: demo}\n" + rayCluster + "      resources: {CPU: \"1\"}\n      template:\n        spec:\n          HERE",
	},
	"docs/node-setup.md": {"setup_commands: []\nHERE"},
	"docs/runbook.md":    {ec2Types + "HERE\n  type: aws\n  region: us-west-2"},
	"docs/simulation.md": {"HERE"},
}

func TestTheManualsYAMLIsTakenWithoutAWarning(t *testing.T) {
	warning, expected := regexp.MustCompile(`(?m)^warning:`), regexp.MustCompile(`.* will come from EC2 .*`)
	for _, page := range manualPages(t) {
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)\n```").FindAllStringSubmatch(readDoc(t, page), -1)
		if len(blocks) != len(wholeFiles[page]) {
			t.Fatalf("%s has %d blocks of YAML, and wholeFiles has %d", page, len(blocks), len(wholeFiles[page]))
		}
		for i, whole := range wholeFiles[page] {
			indent := regexp.MustCompile(`( *)HERE`).FindStringSubmatch(whole)[1]
			text := strings.Replace(whole, "HERE", strings.ReplaceAll(blocks[i][1], "\n", "\n"+indent), 1)
			file, verb := filepath.Join(t.TempDir(), "example.yaml"), "check"
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			if page == "docs/simulation.md" {
				verb = "simulate"
			}
			command := exec.Command("tidelog", verb, file)
			command.Env = []string{"HOME=" + t.TempDir(), "GORACE=" + quickExit}
			printed, err := command.CombinedOutput()
			if err != nil || warning.Match(expected.ReplaceAll(printed, nil)) {
				t.Errorf("%s: `tidelog %s` (%v) on\n%s\nprinted:\n%s", page, verb, err, text, printed)
			}
		}
	}
}
