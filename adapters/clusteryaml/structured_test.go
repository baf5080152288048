package clusteryaml

import (
	"fmt"
	"strings"
	"testing"
)

// withSettings is a file whose settings begin on line 7.
func withSettings(lines string) string {
	return "max_workers: 4\navailable_node_types:\n  gpu: {resources: {CPU: 4, GPU: 1}}\nprovider:\n  type: process\n  tidelog:\n    " +
		strings.ReplaceAll(lines, "\n", "\n    ") + "\n"
}

func TestTheSettingsThatCutTheBillAreRead(t *testing.T) {
	config := parse(t, withSettings(`consolidate: yes
max_cost_per_hour: 250
max_resources: {GPU: 1_000, memory: 1Gi}
leak_expiry_s: none
headroom:
- resources: {GPU: 1}
  count: 2
schedules:
- {days: &work [mon-fri], from: 8:00, to: 19:00, zone: Europe/Berlin, set: {max_workers: 9, node_types.gpu.min_workers: 6}}
- {days: *work, from: 08:00, to: 24:00, zone: UTC, set: {max_cost_per_hour: null, consolidate: off}}
node_types: {gpu: {price_per_hour: 3}}`))
	p := config.Policy
	expect(t, "warnings", config.Warnings, nil)
	expect(t, "settings", fmt.Sprint(p.Consolidate, p.MaxCostPerHour, p.MaxResources, p.LeakExpiry, p.Headroom, p.Schedules),
		"true 250 map[GPU:1000 memory:1073741824] <nil> [{{GPU: 1} 2}] [mon-fri 08:00-19:00 Europe/Berlin mon-fri 08:00-24:00 UTC]")
	p = p.During([]int{0, 1})
	expect(t, "by day", fmt.Sprint(p.Consolidate, p.MaxCostPerHour, p.MaxWorkers, p.Types[0].MaxWorkers), "false <nil> 9 9")
}

func TestTimesSurviveRayUp(t *testing.T) {
	const onHead = `{"provider": {"type": "process", "tidelog": {"schedules": [{"from": 480, "to": 1440, "zone": "UTC", "set": {"max_workers": 1}}]}},
		"auth": {}, "file_mounts": {}, "no_restart": false}`
	expect(t, "the schedule", parse(t, onHead).Policy.Schedules[0].String(), "daily 08:00-24:00 UTC")
}

func TestMistakesInListsOfSettingsNameTheirLine(t *testing.T) {
	const entry = "schedules:\n- zone: UTC\n  set:\n    "
	for text, want := range map[string]string{
		withSettings("max_cost_per_hour: $250"):                                                                          `:7: provider.tidelog.max_cost_per_hour must be a number such as 4 or 0.5, without a unit`,
		withSettings("consolidate: true\nmax_cost_per_hour: 9"):                                                          `:8: provider.tidelog.max_cost_per_hour needs a price for node type "gpu"`,
		withSettings("max_node_age_s: 7d"):                                                                               `:7: provider.tidelog.max_node_age_s must be a number such as 4 or 0.5, without a unit or a comma, and is "7d": write 604800, in seconds`,
		withSettings("{}") + "  max_resources: {GPU: 1}\n":                                                               `:8: provider.max_resources has no effect: it belongs under provider.tidelog`,
		withSettings("headroom:"):                                                                                        `:7: provider.tidelog.headroom has no value`,
		withSettings("headroom:\n- count: 1\n  resources: {gpu: 1}"):                                                     `:9: provider.tidelog.headroom: entry 1: resources: no node type has a resource "gpu": did you mean "GPU"?`,
		withSettings(entry + "node_types.cpu.min_workers: 1"):                                                            `:10: provider.tidelog.schedules: entry 1: set: node_types.cpu.min_workers: there is no node type "cpu": use one of gpu`,
		withSettings(entry + "max_workers:"):                                                                             `:10: provider.tidelog.schedules: entry 1: set: max_workers: "" is not a number`,
		withSettings(entry + "max_workers: 1\n  from: 900\n  to: 9:30"):                                                  `:11: provider.tidelog.schedules: entry 1: from: "900" is not a time of day`,
		withSettings(entry + "node_types.gpu.min_workers: 5"):                                                            `:9: provider.tidelog.schedules: during entry 1, node type "gpu" has min_workers 5 above max_workers 4`,
		withSettings("{}") + "max_cost_per_hour: 9\n":                                                                    `:8: unknown key "max_cost_per_hour": it belongs under provider.tidelog`,
		"provider: {type: local, head_ip: a, worker_ips: [b], tidelog: {schedules: {zone: UTC, set: {max_workers: 2}}}}": `:1: provider.tidelog.schedules: during entry 1, max_workers 2 is above the 1 host(s)`,
	} {
		_, err := Parse("cluster.yaml", []byte(text), offline)
		if !strings.HasPrefix(fmt.Sprint(err), "cluster.yaml"+want) {
			t.Errorf("\n got %v\nwant cluster.yaml%s", err, want)
		}
	}
}

func TestOnEC2WhatIsNotWrittenIsLookedUp(t *testing.T) {
	expect(t, "warnings", parse(t, inProvider("tidelog: {node_types: {head: {price_per_hour: 1}}, headroom: {resources: {neuron_cores: 1}}}")).Warnings, nil)
	got := fmt.Sprint(parse(t, inProvider("tidelog: {max_cost_per_hour: 9}")).Warnings)
	if !strings.Contains(got, `cluster.yaml:2: provider.tidelog.max_cost_per_hour relies on looked-up prices for node type "gpu"`) {
		t.Error(got)
	}
}
