package main

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidelog/tidelog/adapters/clusteryaml"
	"github.com/tidelog/tidelog/events"
)

func TestEverySettingIsShownByCheckAndDocumented(t *testing.T) {
	docs, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	policy := events.DefaultPolicy()
	policy.SlowStart = new(time.Second)
	for key, value := range map[string]string{
		"max_cost_per_hour": "1", "max_resources": "{GPU: 1}", "max_node_age_s": "1", "leak_expiry_s": "1", "request_expiry_s": "1",
		"return_to_preferred_s": "1", "headroom": "[{resources: {GPU: 1}}]", "schedules": "[{zone: UTC, set: {max_workers: 1}}]",
	} {
		if err := policy.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	policy.Types = []events.NodeType{{Name: "a", IdleTimeout: new(time.Second), StartTimeout: new(time.Second), Priority: 1, PricePerHour: 1}}
	text := checkResults{{Policy: policy, Log: clusteryaml.LogSettings{Archive: "/a", Ephemeral: true}}}.text()
	ofCluster, ofType := events.SettingNames()
	for _, name := range slices.Concat(ofCluster, ofType, []string{clusteryaml.ArchiveKey, clusteryaml.EphemeralKey}) {
		// A type's limits are shown together, as "workers".
		if name != "min_workers" && !strings.Contains(text, "  "+name+" ") {
			t.Errorf("check does not show %s", name)
		}
		if !strings.Contains(string(docs), "`"+name+"`") {
			t.Errorf("docs/configuration.md does not describe %s", name)
		}
	}
}
