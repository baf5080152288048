package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Wheel packs [Binary] as `make dist` packs a release, and returns the wheel's path.
func Wheel(t testing.TB) string {
	t.Helper()
	var built struct{ Version string }
	Query(t, &built, "version")
	folder := t.TempDir()
	pack := exec.Command("go", "run", "./cmd/tidelog/internal/dist", "wheel", Binary(t), folder)
	pack.Dir, pack.Env = Root(t), append(os.Environ(), "VERSION="+built.Version)
	mustSucceed(t, pack)
	wheels, err := filepath.Glob(filepath.Join(folder, "*.whl"))
	must(t, err)
	return wheels[0]
}

// InstallWheel has pip install a wheel into a new virtual environment, and returns the path of its tidelog.
func InstallWheel(t testing.TB, wheel string) string {
	t.Helper()
	environment := t.TempDir()
	mustSucceed(t, exec.Command("python3", "-m", "venv", environment))
	mustSucceed(t, exec.Command(filepath.Join(environment, "bin", "pip"), "install", "--no-index", wheel))
	return filepath.Join(environment, "bin", "tidelog")
}

func mustSucceed(t testing.TB, command *exec.Cmd) {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
}
