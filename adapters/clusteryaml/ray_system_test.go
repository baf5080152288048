//go:build system

package clusteryaml

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

const sharedWithRay = `
auth: {ssh_user: ubuntu, ssh_private_key: ~/key.pem}
file_mounts: {/z: ~/code/, /a: ~/key.pem}
cluster_synced_files: [~/code/sub, ~/absent]
setup_commands: ["echo é > /tmp/x"]
worker_setup_commands: [ls]
`

type rayType struct {
	Launch   string
	Min, Max int
}

type rayView struct {
	Runtime, RuntimeV2, Contents string
	Types                        map[string]rayType
}

func TestRayReadsAFileTheSameWay(t *testing.T) {
	testbed.Need(t, "ray", "python3")
	if !testbed.Isolate(t) {
		return
	}
	home := t.TempDir()
	expect(t, "error", os.MkdirAll(filepath.Join(home, "code", "sub"), 0o700), nil)
	for name, text := range map[string]string{"key.pem": "KEY\r\n", "code/b": "b", "code/sub/a": "a", "code/A": ""} {
		writeFile(t, filepath.Join(home, name), text)
	}
	for name, text := range map[string]string{
		"default types": "cluster_name: c\nprovider: {type: aws, region: us-west-2, tidelog: {outdated_grace_s: 60}}",
		"local":         "cluster_name: c\nprovider: {type: local, head_ip: a, worker_ips: [b, c, d]}\nmin_workers: 1",
		"scalars": `cluster_name: c
provider: {type: aws, region: us-west-2}
max_workers: 7
available_node_types:
  ray.head.default: &base {resources: {}, node_config: {a: [yes, Off, 1e3, 1.0e+3, 089, 0755, 1:30, 0x1F, 1_0.5, ~, 1.5e-7, "<é>"]}}
  other: {<<: *base, min_workers: 2}`,
	} {
		text += sharedWithRay
		path := filepath.Join(home, "cluster.yaml")
		writeFile(t, path, text)
		var stderr bytes.Buffer
		python := exec.CommandContext(t.Context(), "python3", "testdata/ray_view.py", path)
		python.Env, python.Stderr = append(os.Environ(), "HOME="+home), &stderr
		output, err := python.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, &stderr)
		}
		var want struct {
			Bootstrap string
			rayView
		}
		lines := bytes.Split(bytes.TrimSpace(output), []byte("\n"))
		expect(t, "error", json.Unmarshal(lines[len(lines)-1], &want), nil)
		expect(t, name+", as saved", viewOf(testbed.RayVersion(t), parseWith(t, text, at(home))), want.rayView)
		expect(t, name+", on the head", viewOf(testbed.RayVersion(t), parseWith(t, want.Bootstrap, at(home))), want.rayView)
	}
}

func viewOf(version events.RayVersion, c *Config) rayView {
	view := rayView{
		Runtime: c.RuntimeHash.For(version), RuntimeV2: c.RuntimeHashV2.For(version), Contents: c.ContentsHash.For(version),
		Types: map[string]rayType{},
	}
	for i, each := range c.Policy.Types {
		view.Types[each.Name] = rayType{c.Types[i].LaunchHash.For(version), each.MinWorkers, each.MaxWorkers}
	}
	return view
}
