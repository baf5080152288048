package main

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestExitStatus(t *testing.T) {
	const golden = "--from testdata/golden/format-1.tlog"
	for line, want := range map[string]int{
		"version": 0, "completion bash": 0, "status --check " + golden: 0, "stop": 0, "why " + golden: 0,
		"status": 1, "why nobody " + golden: 1, "status --at @9999 " + golden: 1, "run missing.yaml": 1, "pin x --from testdata/golden/format-1-data": 1,
		"nonsense": 2, "why --job": 2, "why a --since 2h": 2, "audit --by colour " + golden: 2, "why a --pending": 2, "status --at soon": 2, "export": 2, "log --kind nonsense": 2, "plan": 2, "plan one two --at 2h": 2,
		"run --kuberay x": 2, "pause --for 0s": 2, "remove x --within 0s": 2, "remove x --within 1h --force": 2, "remove x --within 1h --cancel": 2, "replay --set nonsense=1 " + golden: 2, "replay --verify --set a=1": 2,
	} {
		command := exec.Command("tidelog", strings.Fields(line)...)
		command.Env = []string{"HOME=" + t.TempDir()}
		output, err := command.CombinedOutput()
		if _, exited := errors.AsType[*exec.ExitError](err); (err != nil && !exited) || command.ProcessState.ExitCode() != want || len(output) == 0 {
			t.Errorf("tidelog %s: %v, want status %d; it printed %s", line, err, want, output)
		}
	}
}

func TestQueriesLeaveADataDirectoryAsItIs(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	if err := os.CopyFS(dir, os.DirFS("testdata/golden/format-1-data")); err != nil {
		t.Fatal(err)
	}
	contents := func() map[string]string {
		files := map[string]string{}
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			info, _ := entry.Info()
			files[path] = info.ModTime().String() + string(data)
			return nil
		})
		return files
	}
	before := contents()
	for _, line := range []string{"status", "why node-2", "why --pending", "timeline", "audit", "replay --verify", "export -o " + filepath.Join(t.TempDir(), "x.tlog")} {
		command := exec.Command("tidelog", append(strings.Fields(line), "--from", dir)...)
		command.Env = []string{"HOME=" + t.TempDir()}
		if output, err := command.CombinedOutput(); err != nil || !maps.Equal(before, contents()) {
			t.Fatalf("tidelog %s failed or changed the directory: %v, %s", line, err, output)
		}
	}
}
