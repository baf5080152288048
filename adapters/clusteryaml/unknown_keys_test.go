package clusteryaml

import (
	"fmt"
	"strings"
	"testing"
)

func TestKeysOfALaterRayOnlyWarn(t *testing.T) {
	for text, want := range map[string]string{
		cloud + "    drain_policy: gentle\n":         `node type "gpu": unknown key "drain_policy" has no effect`,
		cloud + "telemetry: {on: true}\n":            `unknown key "telemetry" has no effect`,
		cloud + "auth: {ssh_port: 2222}\n":           `auth: unknown key "ssh_port" has no effect`,
		cloud + "docker: {registry: x}\n":            `docker: unknown key "registry" has no effect`,
		cloud + "downscaling_speed: 2\n":             `"downscaling_speed" has no effect`,
		cloud + "upscaling_mode: fast\n":             `"upscaling_mode" has no effect`,
		cloud + "worker_stop_ray_commands: []\n":     `"worker_stop_ray_commands" has no effect`,
		cloud + "head_initialization_commands: []\n": `"head_initialization_commands" has no effect`,
		cloud + "labels: {a: b}\n":                   `"labels" has no effect: it belongs in a node type`,
		cloud + "max_concurrent_launches: 3\n":       `has no effect: it belongs under provider.tidelog`,
		cloud + "    warm_workers: 1\n":              `"warm_workers" has no effect`,
		cloud + "    upscaling_speed: 1\n":           `"upscaling_speed" has no effect: it belongs at the top level`,
		cloud + "    price_per_hour: 1\n":            `has no effect: it belongs under provider.tidelog.node_types.TYPE`,
	} {
		if warnings := fmt.Sprint(parseWith(t, text, Options{Offline: true}).Warnings); !strings.Contains(warnings, want) {
			t.Errorf("%s\ngot %s, want %q", text, warnings, want)
		}
	}
}

func TestAKeyWithAWordLostOrChangedGetsASuggestion(t *testing.T) {
	for text, want := range map[string]string{
		inProvider("cache_stopped: false"):           `provider.cache_stopped has no effect: did you mean "cache_stopped_nodes"?`,
		inProvider("cache_stopped_instances: false"): `did you mean "cache_stopped_nodes"?`,
		cloud + "idle_timeout: 1\n":                  `has no effect: did you mean "idle_timeout_minutes"?`,
		cloud + "idle_timeout_seconds: 1\n":          `has no effect: did you mean "idle_timeout_minutes"?`,
		cloud + "    idle_timeout_seconds: 1\n":      `has no effect: did you mean "idle_timeout_s"?`,
	} {
		if warnings := fmt.Sprint(parseWith(t, text, Options{Offline: true}).Warnings); !strings.Contains(warnings, want) {
			t.Errorf("%s\ngot %s, want %q", text, warnings, want)
		}
	}
}

func TestTheHeadsCopyIsRecognisedInAnyLayout(t *testing.T) {
	const start = `{"provider": {"type": "process"}, "max_worker": 1, "region": "x", "no_restart": false, `
	for rest, isCopy := range map[string]bool{
		`"auth": {"ssh_private_key": "~/ray_bootstrap_key.pem"}}`:       true,
		`"auth": {}, "file_mounts": {}}`:                                true,
		`"auth": {"ssh_private_key": "~/mine.pem"}, "file_mounts": {}}`: false,
		`"max_workers": 1}`: false,
	} {
		for _, text := range []string{start + rest, strings.ReplaceAll(start+rest, ", ", ",\n")} {
			if _, err := Parse("cluster.yaml", []byte(text), offline); (err == nil) != isCopy {
				t.Errorf("%s\ngot %v", text, err)
			}
		}
	}
}

func TestPriorityIsReadWhereALaterRayHasIt(t *testing.T) {
	text := cloud + "    priority: 5\n"
	expect(t, "Ray's key", parseWith(t, text, Options{Offline: true}).Policy.Type("gpu").Priority, 5)
	text = strings.Replace(text, "provider: {", "provider: {tidelog: {node_types: {gpu: {priority: 7}}}, ", 1)
	expect(t, "beside tidelog's own", parseWith(t, text, Options{Offline: true}).Policy.Type("gpu").Priority, 7)
}
