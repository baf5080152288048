//go:build system

package metrics

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

// discover prints what Ray gives Prometheus to scrape.
const discover = `
from ray._private.metrics_agent import PrometheusServiceDiscoveryWriter
context = ray.get_runtime_context()
print(PrometheusServiceDiscoveryWriter(context.gcs_address, "/unused").get_file_discovery_content())
print("session", ray._private.worker._global_node.session_name)
`

func TestRaysDiscoveryLeadsToTheMetricsOfARealCluster(t *testing.T) {
	testbed.Need(t, "ray")
	if !testbed.Isolate(t) {
		return
	}
	const address = "127.0.0.1:44217"
	config := filepath.Join(t.TempDir(), "cluster.yaml")
	configure := func(limits string) {
		text := "provider: {type: process, tidelog: {node_types: {worker: {price_per_hour: 2}}}}\nidle_timeout_minutes: 0\navailable_node_types:\n  worker: {resources: {CPU: 3}, " + limits + "}\n"
		if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	await := func(path string, lines ...string) {
		t.Helper()
		for _, line := range lines {
			testbed.Wait(t, path+" to give "+line, func() bool {
				response, err := http.Get("http://" + address + path)
				if err != nil {
					return false
				}
				defer response.Body.Close()
				body, _ := io.ReadAll(response.Body)
				return strings.Contains("\n"+string(body), "\n"+line+"\n")
			})
		}
	}

	configure("min_workers: 0")
	testbed.StartDaemon(t, testbed.DaemonOptions{Args: []string{config}})
	await("/readyz", "the ray view is stale")
	await("/healthz", "ok")

	head := testbed.StartHead(t, testbed.HeadOptions{})
	await("/readyz", "ok")
	configure("min_workers: 1")
	await("/metrics", `tidelog_kept_nodes{reason="min_workers"} 1`)
	await("/metrics", `tidelog_spend_per_hour{NodeType="worker"} 2`, `tidelog_team_spend_per_hour{team="(idle)"} 2`,
		"tidelog_oldest_wait_seconds 0", openLine(0), "tidelog_findings_failing 0")
	found := head.Run(t, discover)
	session := regexp.MustCompile(`session (\S+)`).FindStringSubmatch(found)
	if session == nil || !strings.Contains(found, `"`+address+`"`) {
		t.Fatalf("Ray's discovery gives %s", found)
	}
	label := `SessionName="` + session[1] + `"`
	await("/metrics",
		`autoscaler_active_nodes{NodeType="worker",`+label+`} 1`,
		`autoscaler_cluster_resources{`+label+`,resource="CPU"} 3`)

	configure("min_wrokers: 0")
	await("/metrics", "tidelog_config_valid 0", `tidelog_open_findings{code="config_rejected"} 1`, `tidelog_kept_nodes{reason="min_workers"} 1`)
	configure("min_workers: 0")
	await("/metrics", "tidelog_config_valid 1", `tidelog_open_findings{code="config_rejected"} 0`, `tidelog_removed_nodes_total{reason="idle"} 1`, `autoscaler_active_nodes{NodeType="worker",`+label+`} 0`)
}
