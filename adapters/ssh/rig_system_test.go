//go:build system

package ssh_test

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/adapters/internal/testing/sshhosts"
	"github.com/tidelog/tidelog/adapters/providers/table"
	"github.com/tidelog/tidelog/adapters/ssh"
	"github.com/tidelog/tidelog/commands/dispatch"
	"github.com/tidelog/tidelog/events"
)

const (
	hostIP = "172.31.0.11"
	// hostile would leave the file "expanded" behind if any shell ran a part of it.
	hostile = "a b'c\"d $(touch expanded) `touch expanded`;*!%h\\n é"
)

type object = map[string]any

// rig is one host, an updater for it, and the fleet that it belongs to.
type rig struct {
	t        *testing.T
	network  *sshhosts.Network
	host     *sshhosts.Host
	dataDir  string
	client   *ssh.Client
	config   *clusteryaml.Config
	instance events.Instance
	node     events.NodeID
	tags     map[string]string
	output   bytes.Buffer
}

func newRig(t *testing.T) *rig { return newRigOn(t, sshhosts.Options{}) }

func newRigOn(t *testing.T, host sshhosts.Options) *rig {
	host.IP, host.Name = hostIP, "worker-1"
	r := &rig{t: t, network: sshhosts.NewNetwork(t), node: 1, tags: map[string]string{}}
	r.host = r.network.Start(t, host)
	r.instance = events.Instance{ID: "i-1", Type: "worker", Role: events.RoleWorker, State: events.InstanceRunning, IP: hostIP}
	r.dataDir = filepath.Join(t.TempDir(), hostile+"${HOME}", strings.Repeat("long", 30))
	r.restart()
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("output of the last update:\n%s", &r.output)
		}
	})
	return r
}

func (r *rig) restart() {
	var err error
	r.client, err = ssh.New(ssh.Options{Config: func() *clusteryaml.Config { return r.config }, DataDir: r.dataDir})
	must(r.t, err)
}

// configure lays keys over a config that has nothing to do.
func (r *rig) configure(keys object) {
	r.t.Helper()
	document := object{
		"cluster_name": "c", "provider": object{"type": "aws", "region": "r"}, "head_node_type": "head",
		"auth":                      object{"ssh_user": sshhosts.User, "ssh_private_key": r.network.Key},
		"available_node_types":      nodeTypes("worker", object{"node_config": object{}, "resources": object{"CPU": 1}}),
		"worker_start_ray_commands": []string{"true"},
	}
	maps.Copy(document, keys)
	maps.DeleteFunc(document, func(_ string, value any) bool { return value == nil })
	text, err := json.Marshal(document)
	must(r.t, err)
	r.config, err = clusteryaml.Parse("cluster.yaml", text, clusteryaml.Options{})
	must(r.t, err)
}

// onPremises makes the rig's host one of a list, known by name.
func (r *rig) onPremises(keys object) {
	r.t.Helper()
	maps.Copy(keys, object{
		"provider":       object{"type": "local", "head_ip": sshhosts.Gateway, "worker_ips": []string{r.host.Name}},
		"head_node_type": nil, "available_node_types": nil,
	})
	r.configure(keys)
	r.instance.ID, r.instance.Type = r.host.Name, table.LocalType
}

func nodeTypes(name string, worker object) object {
	return object{"head": object{"node_config": object{}, "resources": object{}}, name: worker}
}

func (r *rig) List(context.Context) ([]events.Instance, error) {
	return []events.Instance{r.instance, {ID: "i-0", Role: events.RoleHead, State: events.InstanceRunning, IP: sshhosts.Gateway}}, nil
}

func (r *rig) Tags(context.Context, string) (map[string]string, error) {
	return maps.Clone(r.tags), nil
}

func (r *rig) SetTags(_ context.Context, _ string, tags map[string]string) error {
	maps.Copy(r.tags, tags)
	return nil
}

func (r *rig) try(ctx context.Context, request dispatch.UpdateRequest) error {
	r.output.Reset()
	request.Node, request.Instance, request.Output = r.node, r.instance, &r.output
	return r.client.Updater(r).Update(ctx, request)
}

func (r *rig) update(mode events.UpdateMode) {
	r.t.Helper()
	must(r.t, r.try(r.t.Context(), dispatch.UpdateRequest{Mode: mode}))
}

func (r *rig) expectFailure(mode events.UpdateMode, part string) {
	r.t.Helper()
	if err := r.try(r.t.Context(), dispatch.UpdateRequest{Mode: mode}); err == nil || !strings.Contains(err.Error(), part) {
		r.t.Fatalf("got %v, want an error with %q", err, part)
	}
}

func (r *rig) pins() []os.DirEntry {
	entries, err := os.ReadDir(filepath.Join(r.dataDir, "ssh", "host-keys"))
	must(r.t, err)
	return entries
}

func expectFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
