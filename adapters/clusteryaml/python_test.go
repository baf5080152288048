package clusteryaml

import (
	"fmt"
	"strings"
	"testing"
)

const external = `cluster_name: c
provider: {type: external, module: barn.Provider, regoin_id: 7, pin: 48151623429, password: of-the-section, tidelog: {python: ~/env/python}}
auth: {ssh_user: me, ssh_port: 2222}
docker: {image: i, container_name: n, run_options: [a]}
head_node_type: head
available_node_types:
  head: {resources: {CPU: 2}}
  worker: {resources: {CPU: 1}, docker: {worker_image: w}}
`

func TestAPythonProviderGetsItsSectionsWhole(t *testing.T) {
	c := parseWith(t, external, Options{Offline: true, Getenv: environment("HOME", "/home/me")})
	expect(t, "the interpreter", c.Python, "/home/me/env/python")
	expect(t, "auth", string(c.Auth.JSON), `{"ssh_port": 2222, "ssh_user": "me"}`)
	expect(t, "docker", string(c.Type("worker").DockerJSON),
		`{"container_name": "n", "image": "i", "run_options": ["a"], "worker_image": "w"}`)
	if warnings := fmt.Sprint(c.Warnings); strings.Contains(warnings, "regoin") {
		t.Errorf("the provider's own keys get the warnings %s", warnings)
	}
}

func TestMistakesInAFileForAPythonProvider(t *testing.T) {
	for from, c := range map[string]struct{ to, want string }{
		"module: barn.Provider, ": {"", ":2: provider.module must name the provider's class"},
		"barn.Provider":           {"barn", ":2: provider.module must name the provider's class"},
		"external":                {"gpc", `did you mean "gcp"`},
		"type: external":          {"type: python", "keep the type that Ray knows"},
	} {
		_, err := Parse("cluster.yaml", []byte(strings.Replace(external, from, c.to, 1)), Options{Offline: true})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: the error is %v, want %q", c.to, err, c.want)
		}
	}
}

func TestAnEditMayNotHideTheWorkersFromAPythonProvider(t *testing.T) {
	file := onGoogle("", "machineType: m")
	for from, to := range map[string]string{"us-central2-b": "us-central2-a", "project_id: p": "project_id: q"} {
		err := parse(t, file).CheckSuccessor(parse(t, strings.Replace(file, from, to, 1)))
		if !strings.Contains(fmt.Sprint(err), "would no longer be found") {
			t.Errorf("%s: the error is %v", to, err)
		}
	}
}

func TestWhatAPythonProviderSaysIsRedactedBeyondTheConfig(t *testing.T) {
	t.Setenv("BARN_API_TOKEN", "of-the-environment")
	c := parse(t, external)
	for text, want := range map[string]string{
		"of-the-section, of-the-environment":        "[redacted], [redacted]",
		"pin 48151623429 in 7":                      "pin [redacted] in 7",
		"Authorization: Bearer abc.DEF-0123456789":  "Authorization: Bearer [redacted]",
		"got ya29.a0Af_x and eyJh.eyJz.c2ln":        "got [redacted] and [redacted]",
		"GET /x?sv=1&sig=AbCdEf%2B0123456 failed":   "GET /x?sv=1&sig=[redacted] failed",
		`{'client_secret': 'a b', "api_key": "cd"}`: `{'client_secret': [redacted], "api_key": [redacted]}`,
		"barn.Provider: the token has expired":      "barn.Provider: the token has expired",
	} {
		expect(t, text, Redact(text, c), want)
	}
}

func TestWhatWouldStopRaysClassGetsAWarning(t *testing.T) {
	sound := onGoogle("CPU: 8, TPU: 4", "acceleratorType: v4-16, runtimeVersion: r")
	expect(t, "the warnings of a sound file", len(parse(t, sound).Warnings), 0)
	for _, c := range [][3]string{
		{"availability_zone", "zone", "provider.availability_zone is missing"},
		{"us-central2-b", `"a,b"`, "several zones"},
		{"project_id: p", "project_id: p, python: /p", "move it under provider.tidelog"},
		{", runtimeVersion: r", "", "runtimeVersion is missing"},
		{"CPU: 8, ", "", "has no CPU"},
		{"TPU: 4", "TPU: 16", "only 4 TPU"},
		{"runtimeVersion: r", "machineType: m", "makes this type a VM"},
		{"type: gcp", "type: azure", "no azure_arm_parameters.vmSize"},
	} {
		text := strings.Replace(sound, c[0], c[1], 1)
		if c[1] == "type: azure" {
			text = strings.Replace(text, "acceleratorType", "size", 1)
		}
		if warnings := fmt.Sprint(parse(t, text).Warnings); !strings.Contains(warnings, c[2]) {
			t.Errorf("%s: the warnings are %s", c[1], warnings)
		}
	}
}
