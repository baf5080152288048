//go:build system

package metrics

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
	"github.com/tidelog/tidelog/events"
)

func TestPrometheusRunsTheRulesAndEveryQueryOfTheDashboard(t *testing.T) {
	testbed.Need(t, "prometheus")
	if !testbed.Isolate(t) {
		return
	}
	d := troubled(t)
	d.addWorker(events.Labels{"team": "vision"})
	d.addWorker(nil)
	d.step(time.Hour)
	target := httptest.NewServer(d.Handler())
	defer target.Close()
	instance, dir := target.Listener.Addr().String(), t.TempDir()
	config := fmt.Sprintf(`{global: {scrape_interval: 1s, evaluation_interval: 1s}, rule_files: [%q],
  scrape_configs: [{job_name: ray, static_configs: [{targets: [%q]}]}]}`, filepath.Join(testbed.Root(t), "examples", "alerts.yml"), instance)
	if err := os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	const address = "127.0.0.1:9090"
	prometheus := testbed.Start(t, exec.Command("prometheus", "--web.listen-address", address,
		"--config.file", filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path", dir))
	ask := func(path string, into any) bool {
		response, err := http.Get("http://" + address + "/api/v1/" + path)
		if prometheus.Exited() {
			t.Fatal(prometheus.Output())
		} else if err != nil {
			return false
		}
		defer response.Body.Close()
		if response.StatusCode == http.StatusBadRequest {
			t.Fatalf("Prometheus refuses %s", path)
		}
		return json.NewDecoder(response.Body).Decode(&struct{ Data any }{into}) == nil
	}

	want := []string{
		"TidelogConfigRejected", "TidelogDemandUnserved", "TidelogFindingOpen", "TidelogIdleSpendHigh", "TidelogSpendHigh",
		"TidelogSpendIncomplete", "TidelogTeamSpendHigh", "TidelogViewStale", "TidelogWorkWaitsLong",
	}
	testbed.Wait(t, fmt.Sprint("the alerts ", want), func() bool {
		var answer struct {
			Alerts []struct{ Labels, Annotations map[string]string }
		}
		ask("alerts", &answer)
		var names []string
		for _, alert := range answer.Alerts {
			if summary := alert.Annotations["summary"]; strings.Contains(summary, "error expanding") {
				t.Fatal(summary)
			}
			names = append(names, alert.Labels["alertname"])
		}
		slices.Sort(names)
		return slices.Equal(slices.Compact(names), want)
	})

	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	if err := json.Unmarshal([]byte(readFile(t, "../../examples/grafana.json")), &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatal(err)
	}
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, each := range panel.Targets {
			queries = append(queries, each.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			queries = append(queries, regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(variable.Query, `count by ($2) ($1)`))
		}
	}
	for _, query := range queries {
		query = strings.NewReplacer("$instance", instance, "$cluster", "research").Replace(query)
		testbed.Wait(t, "an answer to "+query, func() bool {
			var answer struct{ Result []any }
			return ask("query?query="+url.QueryEscape(query), &answer) && len(answer.Result) > 0
		})
	}
}
