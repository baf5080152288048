package clusteryaml

import (
	"fmt"
	"strings"
	"testing"
)

func TestKeysOfALaterRayOnlyWarn(t *testing.T) {
	for text, want := range map[string]string{
		cloud + "    drain_policy: gentle\n": `node type "gpu": unknown key "drain_policy" has no effect`,
		cloud + "telemetry: {on: true}\n":    `unknown key "telemetry" has no effect`,
		cloud + "auth: {ssh_port: 2222}\n":   `auth: unknown key "ssh_port" has no effect`,
		cloud + "docker: {registry: x}\n":    `docker: unknown key "registry" has no effect`,
		`{"provider": {"type": "process"}, "max_workers_gpu": 1, "region": "x", "no_restart": false}`: `it belongs under provider`,
	} {
		if warnings := fmt.Sprint(parseWith(t, text, Options{Offline: true}).Warnings); !strings.Contains(warnings, want) {
			t.Errorf("%s\ngot %s, want %q", text, warnings, want)
		}
	}
}

func TestPriorityIsReadWhereALaterRayHasIt(t *testing.T) {
	text := cloud + "    priority: 5\n"
	expect(t, "Ray's key", parseWith(t, text, Options{Offline: true}).Policy.Type("gpu").Priority, 5)
	text = strings.Replace(text, "provider: {", "provider: {tidelog: {node_types: {gpu: {priority: 7}}}, ", 1)
	expect(t, "beside tidelog's own", parseWith(t, text, Options{Offline: true}).Policy.Type("gpu").Priority, 7)
}
