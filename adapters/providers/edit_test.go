package providers

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/ec2test"
	"github.com/tidelog/tidelog/adapters/providers/aws"
	"github.com/tidelog/tidelog/adapters/providers/kuberay"
	"github.com/tidelog/tidelog/events"
)

const (
	onEC2 = `cluster_name: c
max_workers: 4
provider: {type: aws, region: us-west-2}
auth: {ssh_user: ubuntu, ssh_private_key: ~/key.pem}
cluster_synced_files: [~/code.py]
file_mounts_sync_continuously: true
setup_commands: [echo a]
head_node_type: head
available_node_types:
  head: {node_config: {InstanceType: m5.large}, resources: {}}
  cpu: {node_config: {InstanceType: m5.large, ImageId: ami-1}, resources: {disk: 1}}
  gpu: {node_config: {InstanceType: g5.xlarge}, resources: {CPU: 1}}
`
	onPremises = `cluster_name: c
provider: {type: local, head_ip: 192.0.2.1, worker_ips: [192.0.2.2, 192.0.2.3]}
auth: {ssh_user: ubuntu, ssh_private_key: ~/key.pem}
setup_commands: [echo a]
`
	inPods = `cluster_name: c
max_workers: 4
provider: {type: kubernetes, namespace: ml}
setup_commands: [echo a]
available_node_types:
  head_node: {node_config: {}}
  cpu: {node_config: {spec: {containers: [{name: ray, image: ray, resources: {limits: {cpu: 2}}}]}}}
`
	inProcesses = `cluster_name: c
max_workers: 4
provider: {type: process}
available_node_types: {cpu: {node_config: {}, resources: {disk: 1}}}
`
	manifest = `{"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "c"}, "spec": {"enableInTreeAutoscaling": true,
"headGroupSpec": {"template": {"spec": {"containers": [{"resources": {"limits": {"cpu": 1}}}]}}},
"workerGroupSpecs": [{"groupName": "cpu", "maxReplicas": 4, "template": {"spec": {"containers": [{"resources": {"limits": {"cpu": 2}}}]}}}]}}`
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A head has key files, a data directory and an environment that the person who previews need not have.
type head struct {
	*testing.T
	home, dataDir string
}

func newHead(t *testing.T) head {
	h := head{t, t.TempDir(), t.TempDir()}
	for _, name := range []string{"key.pem", "code.py"} {
		check(t, os.WriteFile(filepath.Join(h.home, name), []byte(name), 0o600))
	}
	t.Setenv("HOME", h.home)
	ec2 := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		const item = `<item><instanceType>%s</instanceType><vCpuInfo><defaultVCpus>%d</defaultVCpus></vCpuInfo><memoryInfo><sizeInMiB>8192</sizeInMiB></memoryInfo>%s</item>`
		fmt.Fprintf(w, "<r><instanceTypeSet>"+item+item+"</instanceTypeSet></r>", "m5.large", 2, "",
			"g5.xlarge", 4, "<gpuInfo><gpus><item><name>A10G</name><count>1</count></item></gpus></gpuInfo>")
	}))
	t.Cleanup(ec2.Close)
	ec2test.SetEnvironment(t, ec2.URL)
	return h
}

// run returns the policy that a daemon logs for a file, and leaves the file in a data directory as it does.
func (h head) run(text, dataDir string) events.Policy {
	getenv := func(name string) string {
		return map[string]string{"HOME": h.home, "AUTOSCALER_HEARTBEAT_TIMEOUT_S": "300"}[name]
	}
	if clusteryaml.IsManifest([]byte(text)) {
		environment, _ := clusteryaml.ReadEnvironmentFor("kuberay", getenv)
		config, err := kuberay.Derive([]byte(strings.Replace(text, `"name": "c"`, `"name": "c", "namespace": "ml"`, 1)), environment.Policy)
		check(h.T, err)
		return config.Policy
	}
	config, err := clusteryaml.Parse("cluster.yaml", []byte(text), clusteryaml.Options{Getenv: getenv})
	check(h.T, err)
	check(h.T, new(recipes).save(dataDir, config))
	if !config.Dialect.EC2 {
		return config.Policy
	}
	provider, err := aws.New(h.Context(), aws.Options{Config: func() *clusteryaml.Config { return config }})
	check(h.T, err)
	policy, err := provider.Complete(h.Context(), config)
	check(h.T, err)
	return policy
}

func (h head) preview(text string, inForce events.Policy, dataDir string) (events.Policy, string, error) {
	path := filepath.Join(h.TempDir(), "edited.yaml")
	check(h.T, os.WriteFile(path, []byte(text), 0o600))
	file, err := ReadOffline(path)
	check(h.T, err)
	policy, notes, err := file.PolicyAfter(inForce, dataDir)
	return policy, strings.Join(notes, "\n"), err
}

// decisive leaves of a policy's hashes only whether they have changed.
func decisive(policy, inForce events.Policy) string {
	types := make([]events.NodeType, len(policy.Types))
	for i, t := range policy.Types {
		was := inForce.Type(t.Name)
		t.LaunchHash, t.KeylessHash = fmt.Sprint(was != nil && was.LaunchHash == t.LaunchHash), ""
		types[i] = t
	}
	policy.Types, policy.RecipeHash = types, ""
	data, _ := json.Marshal(policy)
	return string(data)
}

func TestAPreviewHasThePolicyThatTheDaemonWouldMake(t *testing.T) {
	edits := [][2]string{
		{"", ""}, {"max_workers: 4", "max_workers: 2"}, {"echo a", "echo b"}, {"ami-1", "ami-2"}, {"disk: 1", "ssd: 2"},
		{"ssh_user: ubuntu", "ssh_user: ray"}, {", 192.0.2.3", ""}, {"  cpu: {node_config: {Inst", "  renamed: {node_config: {Inst"},
		{`"maxReplicas": 4`, `"maxReplicas": 1`},
	}
	for _, text := range []string{onEC2, onPremises, inPods, inProcesses, manifest} {
		h := newHead(t)
		inForce := h.run(text, h.dataDir)
		for _, edit := range edits {
			if !strings.Contains(text, edit[0]) {
				continue
			}
			edited := strings.Replace(text, edit[0], edit[1], 1)
			want := decisive(h.run(edited, t.TempDir()), inForce)
			for home, dataDir := range map[string]string{h.home: h.dataDir, t.TempDir(): ""} {
				t.Setenv("HOME", home)
				policy, _, err := h.preview(edited, inForce, dataDir)
				if got := decisive(policy, inForce); err != nil || got != want {
					t.Errorf("%s with %q, from %q: %v\n got %s\nwant %s", inForce.Provider, edit, dataDir, err, got, want)
				}
			}
		}
	}
}

func TestAPreviewSaysWhatItCannotKnow(t *testing.T) {
	h := newHead(t)
	inForce := h.run(onEC2, h.dataDir)
	for _, each := range []struct{ old, edited, dataDir, want string }{
		{"", "", h.dataDir, ""},
		{"g5.xlarge", "p5.48xlarge", h.dataDir, `node type "gpu": the daemon asks EC2`},
		{"{CPU: 1}", "{}", h.dataDir, `node type "gpu": the daemon asks EC2`},
		{"key.pem", "lost.pem", h.dataDir, "the daemon refuses this file"},
		{"ssh_user: ubuntu", "ssh_user: ray", h.dataDir, "ray_bootstrap_config.yaml"},
		{"", "", "", "heartbeat_timeout_s: the log's value is assumed"},
		{"", "", "", "synced files are taken to be"},
	} {
		_, notes, err := h.preview(strings.Replace(onEC2, each.old, each.edited, 1), inForce, each.dataDir)
		if err != nil || !strings.Contains(notes, each.want) || (each.want == "" && notes != "") {
			t.Errorf("%+v gives %v and the notes %q", each, err, notes)
		}
	}
}

func TestOnlyTheHeadSeesThatItsFilesHaveChanged(t *testing.T) {
	h := newHead(t)
	inForce := h.run(onEC2, h.dataDir)
	for _, name := range []string{"key.pem", "code.py"} {
		check(t, os.WriteFile(filepath.Join(h.home, name), []byte("another"), 0o600))
	}
	for dataDir, changed := range map[string]bool{h.dataDir: true, "": false} {
		policy, _, err := h.preview(onEC2, inForce, dataDir)
		if err != nil || (policy.FilesHash != inForce.FilesHash) != changed || (policy.Types[0].LaunchHash != inForce.Types[0].LaunchHash) != changed {
			t.Errorf("from %q: %v, %+v", dataDir, err, policy)
		}
	}
}

func TestAFirstReleaseLogNeedsTheKeyOnlyIfTheRecipeIsEdited(t *testing.T) {
	h := newHead(t)
	inForce := h.run(onEC2, h.dataDir)
	for i := range inForce.Types {
		inForce.Types[i].KeylessHash = ""
	}
	limit, image := strings.Replace(onEC2, "max_workers: 4", "max_workers: 2", 1), strings.Replace(onEC2, "ami-1", "ami-2", 1)
	expect := func(text string, replaced ...bool) {
		t.Helper()
		policy, _, err := h.preview(text, inForce, "")
		check(t, err)
		for i, want := range replaced {
			if got := policy.Types[i].LaunchHash != inForce.Types[i].LaunchHash; got != want {
				t.Errorf("%s is replaced: %t", policy.Types[i].Name, got)
			}
		}
	}
	expect(image, true, false, false)
	check(t, os.Remove(filepath.Join(h.home, "key.pem")))
	expect(limit, false, false, false)
	if _, _, err := h.preview(image, inForce, ""); err == nil || !strings.Contains(err.Error(), "cannot be told") {
		t.Errorf("with no key, an edited image gives %v", err)
	}
}

func TestAnotherClustersFileIsRefused(t *testing.T) {
	h := newHead(t)
	for _, pair := range [][2]string{
		{onEC2, strings.Replace(onEC2, "cluster_name: c", "cluster_name: d", 1)},
		{onEC2, strings.Replace(onEC2, "us-west-2", "us-east-1", 1)},
		{inProcesses, onPremises},
		{manifest, strings.Replace(manifest, `"name": "c"`, `"name": "c", "namespace": "other"`, 1)},
	} {
		inForce := h.run(pair[0], h.dataDir)
		if _, _, err := h.preview(pair[1], inForce, ""); err == nil || !strings.Contains(err.Error(), `the log is that of cluster "c"`) {
			t.Errorf("%s gives %v", pair[1], err)
		}
	}
}
