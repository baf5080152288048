//go:build system

package onprem

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/raytags"
	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// asRay runs Python with `provider` bound to Ray's own provider for the cluster.
func asRay(t *testing.T, script string) {
	t.Helper()
	ray, err := exec.LookPath("ray")
	must(t, err)
	ray, err = filepath.EvalSymlinks(ray)
	must(t, err)
	output, err := exec.Command(filepath.Join(filepath.Dir(ray), "python3"), "-c", `
from ray.autoscaler._private.local.node_provider import LocalNodeProvider
provider = LocalNodeProvider({"head_ip": "head", "worker_ips": ["a", "b", "c"]}, "c")
worker = {"ray-node-type": "worker", "ray-user-node-type": "local.cluster.node", "ray-node-status": "up-to-date"}
`+script).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

func TestTheStateFileChangesHandsBothWays(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	r := newRack(t, "a", "b", "c")
	r.rayDir = ""
	must(t, os.Mkdir(rayTempDir(), 0o755))
	asRay(t, `provider.create_node({}, worker, 1)`)

	p := r.provider()
	expectListing(t, p, "a:running head:running")
	expectLaunch(t, p, 2, "b", "c")
	must(t, p.SetTags(t.Context(), "b", map[string]string{raytags.Status: raytags.StatusUpToDate}))
	r.set("c", down)
	must(t, p.Terminate(t.Context(), []string{"c"}))

	asRay(t, `
assert provider.non_terminated_nodes(worker) == ["a", "b"], provider.state.get()
assert provider.non_terminated_nodes({"ray-node-type": "head"}) == ["head"]
assert provider.node_tags("b")["ray-launch-config"] == "`+r.config.Load().Types[0].LaunchHash.SHA256+`"
provider.create_node({}, worker, 1)
provider.terminate_node("b")
`)

	// Ray has put the host that owed a stop to work again, so the debt is off.
	p = r.provider()
	expectListing(t, p, "a:running b:gone c:running head:running")
	if owing, err := p.owing(t.Context()); err != nil || len(owing) != 0 {
		t.Errorf("owing: %v, %v", owing, err)
	}
}
