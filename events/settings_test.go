package events_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/events"
)

// twoTypes returns a policy with further settings, given as KEY=VALUE.
func twoTypes(t *testing.T, settings ...string) events.Policy {
	t.Helper()
	policy := events.DefaultPolicy()
	policy.MaxWorkers = 10
	policy.Types = []events.NodeType{
		{Name: "cpu", Resources: events.ResourcesOf(map[string]float64{"CPU": 8}), MaxWorkers: 10, PricePerHour: events.One},
		{Name: "gpu", Resources: events.ResourcesOf(map[string]float64{"CPU": 8, "GPU": 4}), MaxWorkers: 4, PricePerHour: 5 * events.One},
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if err := policy.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	return policy
}

func TestCapsAndHeadroomAreReadAsYAMLOrJSON(t *testing.T) {
	for setting, want := range map[string]string{
		"max_cost_per_hour=0":                                "0 map[] []",
		"max_cost_per_hour=12.5":                             "12.5 map[] []",
		"max_cost_per_hour=.inf":                             "<nil> map[] []",
		"max_resources={GPU: 0, CPU: .inf, memory: 2 TiB}":   "<nil> map[GPU:0 memory:2199023255552] []",
		`max_resources={"GPU":64,"memory":"1Gi"}`:            "<nil> map[GPU:64 memory:1073741824] []",
		"headroom=[{resources: {GPU: 0.5}, count: 2}]":       "<nil> map[] [{{GPU: 0.5} 2}]",
		`headroom=[{"resources":{"memory":1e10},"count":1}]`: "<nil> map[] [{{memory: 10000000000} 1}]",
		"headroom={resources: {CPU: 1}}":                     "<nil> map[] [{{CPU: 1} 1}]",
		"headroom=[{resources: {CPU: 1}, count: 0}]":         "<nil> map[] []",
	} {
		policy := twoTypes(t, setting)
		if got := fmt.Sprint(policy.MaxCostPerHour, policy.MaxResources, policy.Headroom); got != want {
			t.Errorf("%s gave %s", setting, got)
		}
	}
}

func TestOneResourceIsLimitedAndTheOthersStay(t *testing.T) {
	original := twoTypes(t, "max_resources={GPU: 4, CPU: 9}")
	policy := original
	err := errors.Join(policy.Set("max_resources.GPU", "8"), policy.Set("max_resources.CPU", "none"), policy.Set("max_resources.x.y", "1"))
	if got := fmt.Sprint(policy.MaxResources, original.MaxResources, err); got != "map[GPU:8 x.y:1] map[CPU:9 GPU:4] <nil>" {
		t.Error(got)
	}
}

func TestNoneUnsetsEveryOptionalSetting(t *testing.T) {
	for _, setting := range []string{
		"max_cost_per_hour=1", "max_resources={GPU: 1}", "headroom=[{resources: {GPU: 1}}]", "max_node_age_s=9", "leak_expiry_s=9",
		"request_expiry_s=9", "return_to_preferred_s=9", "slow_start_s=9", "outdated_grace_s=0", "over_limit_grace_s=0",
		"schedules=[{zone: UTC, set: {max_workers: 1}}]", "node_types.gpu.idle_timeout_s=9", "node_types.gpu.start_timeout_s=9",
	} {
		key, _, _ := strings.Cut(setting, "=")
		if got := twoTypes(t, setting, key+"=none"); !reflect.DeepEqual(got, twoTypes(t)) {
			t.Errorf("%s is still set: %+v", key, got)
		}
	}
	if policy := twoTypes(t, "node_types.gpu.price_per_hour=none", "leak_expiry_s=.inf"); policy.Types[1].Priced() || policy.LeakExpiry != nil {
		t.Errorf("got %+v", policy)
	}
}

func TestSchedulesAreReadAsPeopleTypeThem(t *testing.T) {
	for written, want := range map[string]string{
		`days: [Mon, tuesday, WED, thurs], from: 8:00, to: 24:00`: "mon-thu 08:00-24:00",
		`days: mon-fri, from: 08:00, to: "19:30:00"`:              "mon-fri 08:00-19:30",
		`days: [fri – mon], from: 10pm, to: 6:30 AM`:              "mon,fri-sun 22:00-06:30",
		`days: "mon, wed"`:       "mon,wed",
		`days: [weekends]`:       "sat-sun",
		`from: 19:00, to: 00:00`: "daily 19:00-00:00",
	} {
		policy := twoTypes(t, "schedules=[{"+written+", zone: utc, set: {max_workers: 1}}]")
		if got := policy.Schedules[0].String(); got != want+" UTC" {
			t.Errorf("%s gave %s", written, got)
		}
	}
}

func TestAScheduleSetsWhatSetDoes(t *testing.T) {
	policy := twoTypes(t, "max_cost_per_hour=9", `schedules=[{"zone": "UTC", "set": {"node_types": {"gpu": {"min_workers": 2}},
		"max_cost_per_hour": null, "consolidate": "on", "headroom": [{"resources": {"accelerator_type:A100": "1"}}]}}]`)
	want := twoTypes(t, "node_types.gpu.min_workers=2", "consolidate=true", `headroom=[{resources: {"accelerator_type:A100": 1}}]`)
	want.Schedules = policy.Schedules
	if got := policy.During([]int{0}); !reflect.DeepEqual(got, want) || policy.Types[1].MinWorkers != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestMistakesInSettingsNameTheirPlaceAndCure(t *testing.T) {
	schedule := func(fields string) string { return "schedules=[{" + fields + "}]" }
	const sets, utc = ", set: {max_workers: 1}", "zone: UTC, set: {max_workers: 1}, "
	for setting, want := range map[string]string{
		"max_node_age_s=7d":                                       `"7d" is not a number: write 604800, in seconds`,
		"idle_timeout_minutes=90s":                                "write 1.5, in minutes",
		"max_resources={CPU: 500m}":                               "write 0.5, in CPUs",
		"max_cost_per_hour=$250":                                  `"$250" is not a number: write it without a unit or a comma`,
		"max_resources=64":                                        "write a mapping such as {GPU: 64}",
		"max_resources=":                                          "give it one, or write none",
		"max_resources={GPU: 1":                                   "check its brackets",
		"max_resources={GPU:64}":                                  "put a space after the colon",
		"max_resources={gpus: 64}":                                `did you mean "GPU"? @gpus`,
		"max_resources={nvidia.com/gpu: 4}":                       `did you mean "GPU"?`,
		"max_resources={GPU: 1, GPU: 2}":                          "there twice",
		"max_resources={GPU: -1}":                                 "too small",
		`max_resources={memory: "1,5G"}`:                          "without a unit or a comma",
		"max_resources={memory: lots}":                            "such as 64GiB",
		"max_resources={a: &x 1, b: *x}":                          "alias",
		"headroom=[{GPU: 1}]":                                     `entry 1: unknown key "GPU": use resources, count, as in`,
		"headroom=[{count: 1}]":                                   "resources is missing",
		"headroom=[{resources: {GPU: 0}}]":                        "asks for nothing",
		"headroom=[{resources: {GPU: 1}, count: 1e9}]":            "count: it is above the limit of 10000 @0.count",
		"headroom=[{resources: {GPU: 1}}, {resources: {GPU: 1}}]": "add up their counts @1",
		"headroom=[" + strings.Repeat("1,", 40) + "]":             "keep at most 32",
		"headroom=" + strings.Repeat("[", 1<<20):                  "limit of 64 KiB",
		schedule("days: mon" + sets):                              "zone is missing",
		schedule("zone: Local" + sets):                            `"Local" names no place`,
		schedule("zone: EST" + sets):                              `"EST" names no place`,
		schedule("zone: Europe/Munich" + sets):                    "IANA database does, such as America/New_York @0.zone",
		schedule("zone: UTC"):                                     "set is missing",
		schedule(utc + "timezone: UTC"):                           `unknown key "timezone": use days, from, to, zone, set`,
		schedule(utc + "days: []"):                                "leave it out for every day",
		schedule(utc + "days: [mon, 2]"):                          `days: "2" is not a day: write names such as [mon, wed] or [mon-fri] @0.days.1`,
		schedule(utc + "from: 8:00"):                              "give both",
		schedule(utc + "from: 8, to: 19"):                         `from: "8" is not a time of day`,
		schedule(utc + "from: 8:00, to: 25:00"):                   `to: "25:00" is not a time of day`,
		schedule(utc + "from: 24:00, to: 6:00"):                   `write "00:00"`,
		schedule("zone: UTC, set: {}"):                            "it is empty",
		schedule("zone: UTC, set: {schedules: []}"):               `cannot set "schedules"`,
		schedule("zone: UTC, set: {list_interval_s: 1}"):          `cannot set "list_interval_s": use one of conserve_gpu_nodes,`,
		schedule("zone: UTC, set: {min_workers: 1}"):              "write node_types.TYPE.min_workers",
		schedule("zone: UTC, set: {max_workers: -1}"):             "entry 1: set: max_workers: -1 is too small: use 0 or more @0.set.max_workers",
		schedule("zone: UTC, set: {node_types.tpu.priority: 1}"):  `no node type "tpu": use one of cpu, gpu`,
	} {
		key, value, _ := strings.Cut(setting, "=")
		policy := twoTypes(t)
		if got := placed(policy.Set(key, value)); !strings.Contains(got, want) {
			t.Errorf("%.80s gave %s", setting, got)
		}
	}
}

func placed(err error) string {
	if at, ok := errors.AsType[*events.SettingError](err); ok {
		return err.Error() + " @" + strings.Join(at.Path, ".")
	}
	return fmt.Sprint(err)
}

func TestSettingsAreReviewedTogether(t *testing.T) {
	const berlin = `{days: mon, from: "14:00", to: "15:00", zone: Europe/Berlin, set: {node_types.gpu.min_workers: 3}}`
	lower := func(hours string) string {
		return "schedules=[" + berlin + ", {days: mon, " + hours + ", zone: America/New_York, set: {node_types.gpu.max_workers: 2}}]"
	}
	for _, c := range []struct {
		settings []string
		want     string
	}{
		{[]string{"max_cost_per_hour=20", "max_resources={GPU: 4, memory: 1TB}", "headroom={resources: {GPU: 4, memory: 1GB}}"}, ""},
		{[]string{"max_cost_per_hour=20", "node_types.gpu.price_per_hour=none"}, `fault: max_cost_per_hour needs a price for node type "gpu": set node_types.gpu.price_per_hour @max_cost_per_hour`},
		{[]string{"max_cost_per_hour=20", "node_types.gpu.price_per_hour=none", "node_types.gpu.max_workers=0"}, ""},
		{[]string{"max_cost_per_hour=9", "node_types.gpu.min_workers=2"}, "9 is below the 10 that min_workers cost"},
		{[]string{"max_cost_per_hour=4"}, `4 is below the 5 that one "gpu" costs`},
		{[]string{"max_resources={GPU: 7}", "node_types.gpu.min_workers=2"}, "GPU 7 is below the 8 that min_workers have"},
		{[]string{"max_resources={TPU: 7}"}, "no type of worker has TPU"},
		{[]string{"max_resources={memory: 512}"}, "counted in bytes"},
		{[]string{"headroom={resources: {GPU: 8}}"}, "no type of worker can hold {GPU: 8}"},
		{[]string{"headroom={resources: {GPU: 1}, count: 16}"}, ""},
		{[]string{"headroom={resources: {GPU: 1}, count: 17}"}, "the limits allow room for at most 16 of 17 x {GPU: 1}"},
		{[]string{"headroom={resources: {GPU: 1}, count: 5}", "max_workers=1"}, "at most 4 of 5"},
		{[]string{"headroom={resources: {GPU: 1}}", "max_resources={GPU: 0}"}, "at most 0 of 1"},
		{[]string{"headroom={resources: {GPU: 1}}", "schedules={from: 20:00, to: 6:00, zone: UTC, set: {max_workers: 0}}"}, ""},
		{[]string{"return_to_preferred_s=60"}, "set consolidate: true @return_to_preferred_s"},
		{[]string{"return_to_preferred_s=60", "consolidate=true"}, ""},
		{[]string{"schedules={from: 8:00, to: 8:00, zone: UTC, set: {max_workers: 1}}"}, "lasts for 24 hours"},
		{[]string{"schedules={zone: UTC, set: {node_types.gpu.min_workers: 5}}"}, `fault: schedules: during entry 1, node type "gpu" has min_workers 5 above max_workers 4`},
		{[]string{"node_types.cpu.min_workers=3", "schedules={zone: UTC, set: {max_workers: 2}}"}, "fault: schedules: during entry 1, the min_workers of all types come to 3"},
		{[]string{"max_cost_per_hour=9", "schedules=" + berlin}, "schedules: during entry 1, max_cost_per_hour 9 is below the 15"},
		// These two meet only in the weeks in which one country has changed its clocks and the other has not.
		{[]string{lower(`from: "09:00", to: "10:00"`)}, "fault: schedules: where entries 1 and 2 overlap, node type \"gpu\" has min_workers 3 above max_workers 2"},
		{[]string{lower(`from: "10:00", to: "11:00"`)}, ""},
	} {
		policy := twoTypes(t, c.settings...)
		doubts, fault := policy.Review(events.Surroundings{})
		got := ""
		if fault != nil {
			got = "fault: " + placed(fault)
		}
		for _, doubt := range doubts {
			got += placed(doubt)
		}
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || len(doubts) > 1 {
			t.Errorf("%s gave %q", c.settings, got)
		}
	}
}

func TestAScheduledMaximumCountsHosts(t *testing.T) {
	policy := twoTypes(t, "schedules={zone: UTC, set: {node_types.gpu.max_workers: 2}}")
	policy.Type("gpu").Hosts = 4
	doubts, _ := policy.Review(events.Surroundings{})
	if len(doubts) != 1 || !strings.Contains(doubts[0].Error(), "max_workers 2, which counts hosts") {
		t.Error(doubts)
	}
}
