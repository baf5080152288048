//go:build system

package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// newEnvironment returns the bin folder of a fresh virtual environment, whose pip sees only the folder's wheels.
func newEnvironment(t *testing.T, wheels string) string {
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	t.Setenv("PIP_NO_INDEX", "1")
	t.Setenv("PIP_FIND_LINKS", wheels)
	environment := t.TempDir()
	execute(t, "python3", "-m", "venv", environment)
	return filepath.Join(environment, "bin")
}

func TestPipTakesTheWheels(t *testing.T) {
	t.Chdir(repository)
	bin := newEnvironment(t, packStandIns(t))
	pip, installed := filepath.Join(bin, "pip"), filepath.Join(bin, "tidelog")

	for asked, want := range map[string]string{
		"manylinux2014_x86_64":   "musllinux_1_1_x86_64.whl",
		"manylinux_2_17_aarch64": "musllinux_1_1_aarch64.whl",
		"musllinux_1_1_x86_64":   "musllinux_1_1_x86_64.whl",
		"macosx_12_0_x86_64":     "macosx_12_0_x86_64.whl",
		"macosx_15_0_arm64":      "macosx_12_0_arm64.whl",
	} {
		folder := t.TempDir()
		printed := execute(t, pip, "download", "--no-deps", "--platform", asked, "--dest", folder, "tidelog")
		if !strings.Contains(printed, want) {
			t.Errorf("for %s pip did not take %s:\n%s", asked, want, printed)
		}
	}

	execute(t, pip, "install", "tidelog==1.2.0")
	content, err := os.ReadFile(installed)
	must(t, err)
	info, err := os.Stat(installed)
	must(t, err)
	if string(content) != string(standIn(platform{runtime.GOOS, runtime.GOARCH}).binary) || info.Mode()&0o100 == 0 {
		t.Errorf("pip installed %q with the mode %v", content, info.Mode())
	}
	execute(t, pip, "uninstall", "--yes", "tidelog")
	_, err = os.Stat(installed)
	if err == nil {
		t.Error("pip uninstall left the program")
	}
}
