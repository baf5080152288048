//go:build system

package switchover

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidelog/tidelog/adapters/internal/testing/testbed"
)

func TestRayAcceptsTheResultAndKeepsItsDefaults(t *testing.T) {
	testbed.Need(t, "ray", "python3")
	if !testbed.Isolate(t) {
		return
	}
	texts, dir := map[string]string{"local": localHead}, t.TempDir()
	for _, provider := range []string{"aws", "azure", "vsphere"} {
		texts[provider] = "cluster_name: c\nprovider: {type: " + provider + ", region: r}\n"
	}
	texts["vsphere"] += "head_node_type: h\navailable_node_types: {h: {resources: {CPU: 1}, node_config: {}}}\n"
	for _, path := range samples(t, "launcher") {
		texts[filepath.Base(path)] = readText(t, path)
	}
	fileOf := func(name string, mode Mode) string { return filepath.Join(dir, string(mode), name) }
	args := []string{"testdata/ray_verdict.py"}
	for name, text := range texts {
		args = append(args, writeText(t, fileOf(name, Off), text),
			writeText(t, fileOf(name, Observe), to(t, text, Observe)),
			writeText(t, fileOf(name, Scale), with(t, text, Options{Mode: Scale, Archive: "s3://logs/ray"})))
	}
	var stderr bytes.Buffer
	python := exec.CommandContext(t.Context(), "python3", args...)
	python.Env, python.Stderr = append(os.Environ(), "HOME="+dir), &stderr
	output, err := python.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	var configs map[string]map[string]any
	must(t, json.Unmarshal(output[bytes.LastIndexByte(bytes.TrimSpace(output), '\n')+1:], &configs))
	for name := range texts {
		before := configs[fileOf(name, Off)]
		for _, mode := range []Mode{Observe, Scale} {
			after := configs[fileOf(name, mode)]
			if (before == nil || after == nil) && name != "legacy.yaml" {
				t.Fatalf("Ray refuses %s, or its rewrite to %s:\n%s", name, mode, &stderr)
			}
			// An older Ray has other defaults than those that are written out.
			if before != nil && testbed.RayAtLeast(t, "2.54") {
				same(t, name+", to "+string(mode), asJSON(withoutTidelog(after, mode)), asJSON(withoutTidelog(before, mode)))
			}
		}
	}
}

// withoutTidelog leaves of a config, as Ray has filled it in, what a rewrite must not change.
func withoutTidelog(config map[string]any, mode Mode) map[string]any {
	config = maps.Clone(config)
	delete(config, "metadata")
	isOurs := func(command any) bool { return strings.Contains(command.(string), "tidelog") }
	for _, key := range []string{"initialization_commands", "head_setup_commands", "head_start_ray_commands"} {
		config[key] = slices.DeleteFunc(slices.Clone(config[key].([]any)), isOurs)
	}
	if mode == Scale {
		for _, key := range []string{"head_start_ray_commands", "file_mounts", "docker", "provider"} {
			delete(config, key)
		}
	}
	return config
}

// writeWheel makes a wheel whose tidelog prints a greeting and its arguments.
func writeWheel(t *testing.T, dir, platform, greeting string) {
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for name, text := range map[string]string{
		"data/scripts/tidelog": fmt.Sprintf("#!/bin/sh\necho %s \"$@\"\n", greeting),
		"dist-info/METADATA":   "Metadata-Version: 2.1\nName: tidelog\nVersion: 1.0\n",
		"dist-info/WHEEL":      "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-" + platform + "\n",
		"dist-info/RECORD":     "",
	} {
		header := &zip.FileHeader{Name: "tidelog-1.0." + name}
		header.SetMode(0o755)
		file, err := archive.CreateHeader(header)
		must(t, err)
		_, err = file.Write([]byte(text))
		must(t, err)
	}
	must(t, archive.Close())
	writeText(t, filepath.Join(dir, wheelName("1.0", platform)), wheel.String())
}

// A head runs commands as `ray up` does, each in a shell of its own that has read ~/.bashrc.
type head struct {
	t    *testing.T
	home string
}

func (h head) run(command string) (string, error) {
	shell := exec.CommandContext(h.t.Context(), "bash", "-c", "source ~/.bashrc; ("+command+")")
	shell.Env = []string{"HOME=" + h.home, "PATH=" + os.Getenv("PATH"), "PIP_DISABLE_PIP_VERSION_CHECK=1"}
	output, err := shell.CombinedOutput()
	return string(output), err
}

// up sends the mounts and runs the setup commands, and returns the first failure.
func (h head) up(options Options) error {
	config := meaningOf(h.t, with(h.t, localHead, options))
	mounts, _ := config["file_mounts"].(map[string]any)
	for remote, local := range mounts {
		writeText(h.t, strings.Replace(remote, "~", h.home, 1), readText(h.t, local.(string)))
	}
	for _, command := range config["head_setup_commands"].([]any) {
		if output, err := h.run(command.(string)); err != nil {
			return fmt.Errorf("%s: %w: %s", command, err, output)
		}
	}
	return nil
}

func (h head) expect(greeting string) {
	h.t.Helper()
	output, _ := h.run("tidelog status")
	same(h.t, "tidelog on the head", output, greeting+" status\n")
}

func TestTheInstallStepWithPip(t *testing.T) {
	testbed.Need(t, "python3", "bash")
	if !testbed.Isolate(t) {
		return
	}
	h, wheels := head{t, t.TempDir()}, filepath.Join(t.TempDir(), `it's "my" $HOME: #1`)
	writeText(t, filepath.Join(h.home, ".bashrc"), "true # with no line break")
	machine, _ := h.run("uname -m")
	platform := "linux_" + strings.TrimSpace(machine)

	writeWheel(t, wheels, "linux_s390x", "foreign")
	if h.up(Options{Mode: Scale, Wheel: wheels}) == nil {
		t.Fatal("a wheel for another machine was installed")
	}
	must(t, h.up(Options{Mode: Observe, Wheel: wheels}))
	for _, build := range []string{"first", "rebuilt"} {
		writeWheel(t, wheels, platform, build)
		must(t, h.up(Options{Mode: Scale, Wheel: wheels}))
		h.expect(build)
	}

	shared := filepath.Join(t.TempDir(), "it's $HOME")
	writeWheel(t, shared, platform, "fetched")
	must(t, h.up(Options{Mode: Scale, Wheel: "file://" + filepath.Join(shared, wheelName("1.0", platform))}))
	h.expect("fetched")

	program := func(text string) Options {
		return Options{Mode: Scale, Self: Program{Path: writeText(t, filepath.Join(wheels, "program"), text), OS: "linux"}}
	}
	if h.up(program("\x7fELF for another machine\x00")) == nil {
		t.Fatal("a binary for another machine was installed")
	}
	h.expect("fetched")
	must(t, h.up(program("#!/bin/sh\necho copied \"$@\"\n")))
	h.expect("copied")
	if count := strings.Count(readText(t, filepath.Join(h.home, ".bashrc")), "PATH="); count != 1 {
		t.Errorf("~/.bashrc sets PATH %d times", count)
	}
}
